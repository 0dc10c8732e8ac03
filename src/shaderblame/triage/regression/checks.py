"""FileCheck lines that tell a guilty compiler's IR from right IR."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shaderblame.triage.locate.line import Instruction, without_attachments

ANYTHING = "{{.*}}"
INCIDENTAL = re.compile(
    r"%[\w.]+|\b(?:nsw|nuw|nneg|exact|disjoint|samesign|inbounds|noundef|noalias|nonnull|spir_func|reassoc|nnan"
    r"|ninf|nsz|arcp|afn|contract|fast|dead_on_return)\b|\b(?:range|nofpclass|dereferenceable|captures)\([^)]*\)"
    r"|,? align \d+"
)
IN_HEADER = re.compile(r"@_ZNK?4hlsl")
CALLEE = re.compile(r"call .*?(@(?:llvm(?:\.(?![pifv]\d)\w+)+|\w+))")
NAMED_TYPE = re.compile(r"(?m)^(%\S+) = type .*")


class Checks(NamedTuple):
    groups: tuple[tuple[str, ...], ...]
    functions: tuple[str, ...] = ()
    """Source that follows each group of lines."""
    folded: str = ""
    """A pattern for every function's end. Without it, the test may fail only because nothing was folded."""
    is_guess: bool = False
    """Whether it only forbids the guilty instruction, which a right fix might keep."""


def pattern(instruction: Instruction) -> str:
    """Without the names and flags that a harmless change would alter."""
    text = re.sub(r"^%\S+ = |\btail ", "", instruction.text)
    text = re.sub(r"(?:\s*\0\s*)+", ANYTHING, INCIDENTAL.sub("\0", text))
    return text.removesuffix(ANYTHING).replace("[[", "{{\\[\\[}}")


def exactly(text: str, count: int) -> tuple[str, ...]:
    found = [f"CHECK-COUNT-{count}: {text}" if count > 1 else f"CHECK: {text}"] * bool(count)
    return (*found, f"CHECK-NOT: {text}")


def differing_instructions(
    wrong: Sequence[Instruction], right: Sequence[Instruction], whole: Sequence[Instruction]
) -> Iterator[Checks]:
    """`wrong` and `right` come from one part of the source, and `whole` is all of the right module."""
    # The headers' functions get other names in every release.
    if any(IN_HEADER.search(each.text) for each in (*wrong, *right) if each.computes):
        return
    most = max((each.work for each in (*wrong, *right)), default=0)
    bad, good = (Counter(pattern(each) for each in some if each.work == most) for some in (wrong, right))
    if missing := [text for text in good if text not in bad]:
        yield Checks(((f"CHECK: {missing[-1]}",),))
    for text in bad - good:
        yield Checks((exactly(text, sum(pattern(each) == text for each in whole)),))


def differing_order(wrong: Sequence[Instruction], right: Sequence[Instruction]) -> Iterator[Checks]:
    bad, good = ([call[1] for each in some if (call := CALLEE.search(each.text))] for some in (wrong, right))
    if bad != good and sorted(bad) == sorted(good):
        start = next(i for i, name in enumerate(good) if name != bad[i])
        early, late = good[start], bad[start]
        following = good[good.index(late, start) + 1 :][:1]
        lines = [("CHECK", late), ("CHECK-NOT", early), *(("CHECK", name) for name in following)]
        yield Checks((tuple(f"{check}: call {ANYTHING}{name}" for check, name in lines),))


def body_of(module: str, function: str) -> Checks:
    """All that a small function computes."""
    body = re.search(rf"(?ms)^define [^\n]*{function}.*?^}}", module)
    lines = (
        Instruction(without_attachments(line), ())
        for line in re.findall(r"(?m)^  (.*)", body[0] if body else "")
    )
    label = f"CHECK-LABEL: define {ANYTHING}{function}"
    return Checks(((label, *(f"CHECK: {pattern(line)}" for line in lines if line.computes)),))


def differing_types(wrong: str, right: str, source: str) -> Iterator[Checks]:
    """Of those that the shader declares. A load can be wrong only by its place in a struct."""
    words = set(re.findall(r"\w+", source))
    lines = [
        f"CHECK-DAG: {found[0]}"
        for found in NAMED_TYPE.finditer(right)
        if found[0] not in wrong and re.sub(r"^%(?:struct\.|__cblayout_)", "", found[1]) in words
    ]
    if lines:
        yield Checks((tuple(lines),))


def forbidding(culprit: Instruction, before: Sequence[Instruction]) -> Checks:
    """No more of the guilty instruction than there were before the guilty stage."""
    text = pattern(culprit)
    return Checks((exactly(text, sum(pattern(each) == text for each in before)),), is_guess=True)
