"""The title of a finding."""

import os
import re
from collections.abc import Sequence

from shaderblame.compilers.passes import plain_name
from shaderblame.compilers.signatures import VERIFIER, first_error
from shaderblame.formats.markdown import code
from shaderblame.hlsl.tokens import spaced
from shaderblame.model import SourceLine, Verdict
from shaderblame.model.findings import FindingKind
from shaderblame.reduce.workarounds.sites import ANY_INTRINSIC
from shaderblame.triage.causes import Cause
from shaderblame.triage.cures import Cure
from shaderblame.triage.location import BACK_END, FRONT_END, breaks_verifier
from shaderblame.wording import count, join

FAMILIES_IN_TITLE = PARTS_IN_TITLE = 3
SIGNATURE_ROOM = 90
GENERAL_WORKAROUNDS = ("copies", "part_reads", "constructors", "compound_assignments")
"""They cure bugs in many other constructs too, so they name a bug only where nothing else does."""
PLAIN_PARTS = ("function", "if", "comparison scalar")
HEADLINES = {
    FindingKind.MISCOMPILE: "Miscompilation of",
    FindingKind.COMPILER_CRASH: "A compiler crash on",
    FindingKind.INVALID: "Invalid output for",
    FindingKind.DEVICE_ERROR: "A device error in",
    FindingKind.TIMEOUT: "A hang on",
    FindingKind.COMPILE_ERROR: "A compile error in",
}


def family_pattern(names: Sequence[str]) -> str:
    """The names' common start, cut where a word ends: `CumulativeOperation.*`."""
    if len(names) == 1:
        return names[0]
    start = os.path.commonprefix(names)  # noqa: RUF071
    while (
        start and any(re.match("[a-z0-9]", name[len(start) :]) for name in names) and not start.endswith("_")
    ):
        start = start[:-1]
    return start.rstrip("_.") + ".*"


def title(kind: FindingKind, families: Sequence[Sequence[str]], tests: Sequence[str]) -> str:
    patterns = list(dict.fromkeys(code(family_pattern(names)) for names in families))
    nameless = code(".*") in patterns
    shaders = {name for names in families for name in names}
    if len(shaders) == 1:
        subject = f"the {patterns[0]} shader"
    elif nameless or len(patterns) > FAMILIES_IN_TITLE:
        subject = f"{len(shaders)} shaders"
    else:
        subject = f"{join(patterns)} shaders"
    noun = "operator test failure" if all("::" in test for test in tests) else "test failure"
    return f"[HLSL] {HEADLINES[kind]} {subject} directly causes {count(len(tests), noun)}"


def statement(cause: Cause, line: SourceLine | None) -> str:
    """The bug in a sentence. Empty where no experiment has shown what it is."""
    first, stage = cause.first, cause.location.stage
    where = code(plain_name(stage)) if stage and stage not in (FRONT_END, BACK_END) else ""
    if first.kind is FindingKind.COMPILE_ERROR:
        return (
            f"[HLSL] Valid code is refused: {code(first_error(cause.shown.result.detail)[:SIGNATURE_ROOM])}"
        )
    what = subject(cause, line)
    if first.kind is FindingKind.MISCOMPILE:
        effect = f"{what[:1].upper()}{what[1:]} {wrong_value(cause)}" + f" after {where}" * bool(where)
        return f"[HLSL] {effect}" if what else ""
    on = f" on {what[:1].lower()}{what[1:]}" * bool(what)
    signature = code(first.signature.removeprefix(f"{stage}: ").removeprefix(VERIFIER)[:SIGNATURE_ROOM])
    if first.kind is FindingKind.COMPILER_CRASH:
        part = where or {FRONT_END: "The front end", BACK_END: "The back end"}.get(
            stage or "", "The compiler"
        )
        return f"[HLSL] {part} crashes{on}" + f": {signature}" * (not on or "crash in" not in signature)
    if first.kind is FindingKind.INVALID:
        maker = where or ("The front end" if stage == FRONT_END else "The compiler")
        product = "IR" if breaks_verifier(cause.shown) else "output"
        return f"[HLSL] {maker} makes invalid {product}{on}: {signature}"
    return f"[HLSL] {HEADLINES[first.kind]} {what}" if what else ""


def subject(cause: Cause, line: SourceLine | None) -> str:
    if cause.cures:
        on_line = spaced(line.text) if line else ""

        def rank(cure: Cure) -> tuple[int, ...]:
            is_general = cure.pattern.workaround in GENERAL_WORKAROUNDS
            return is_general, cure.site.node.text not in on_line, len(cure.site.node)

        main = min(cause.cures, key=rank)
        if main.pattern.operation == ANY_INTRINSIC:
            return f"An intrinsic on a {main.pattern.shape}, such as {main.site.phrase},"
        return main.site.phrase
    if not cause.construct:
        return ""
    calls = sorted(cause.intrinsics)
    parts = sorted(
        (part for part in cause.construct if "(" not in part), key=lambda part: (part in PLAIN_PARTS, part)
    )
    if not calls and line and len(line.text) < SIGNATURE_ROOM:
        return code(line.text.strip().rstrip(";"))
    return join(
        [*map(code, calls), *(parts if len(calls) != 1 or cause.location.runs else ())][:PARTS_IN_TITLE]
    )


def wrong_value(cause: Cause) -> str:
    result = cause.shown.result
    if result.verdict is Verdict.UNDEFINED:
        return f"has undefined behaviour ({result.signature[:SIGNATURE_ROOM]})"
    pairs = (pair for m in result.mismatches for pair in zip(m.expected, m.actual, strict=False))
    expected, actual = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
    if not (expected and cause.reproducer):
        return "gives a wrong value"
    is_truth = expected == "1" and any(cure.site.type.name == "bool" for cure in cause.cures)
    return f"gives {actual} for true" if is_truth else f"gives {actual} instead of {expected}"
