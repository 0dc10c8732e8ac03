"""The title of a finding."""

import os
import re
from collections.abc import Sequence

from shaderblame.compilers.signatures import VERIFIER, crashing_pass, first_error
from shaderblame.formats.markdown import code
from shaderblame.hlsl.rewrites.sites import ANY_INTRINSIC
from shaderblame.model import SourceLine, Verdict
from shaderblame.model.findings import FindingKind
from shaderblame.triage.group.causes import Cause
from shaderblame.triage.locate.location import BACK_END, FRONT_END, breaks_verifier
from shaderblame.wording import count, join

FAMILIES_IN_TITLE = PARTS_IN_TITLE = 3
ROOM = 90
"""Characters, for a quotation."""
PARTS: dict[str | None, str] = {FRONT_END: "The front end", BACK_END: "The back end"}
PLAIN_PARTS = ("function", "if")
HEADLINES = {
    FindingKind.MISCOMPILE: "Miscompilation of",
    FindingKind.DISAGREEMENT: "A disagreement between the compilers on",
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
    first, stage, result = cause.first, cause.location.stage, cause.shown.result
    is_pass = stage not in (None, FRONT_END, BACK_END)
    part = code(stage or "") if is_pass else PARTS.get(stage, "The compiler")
    is_told = first.kind is FindingKind.INVALID or (
        first.kind is FindingKind.COMPILER_CRASH and "crash in" not in first.signature
    )
    calls = [*map(code, sorted(cause.intrinsics))]
    what = subject(cause, line) if cause.cures or not is_told else join(calls) if calls else ""
    lowered = what[:1].lower() + what[1:]
    on = f" on {lowered}" * bool(what)
    signature = (
        re.sub(r"^[\w -]+: (?=.)", "", first.signature) if crashing_pass(result.detail) else first.signature
    )
    signature = code(signature.removeprefix(VERIFIER)[:ROOM])
    match first.kind:
        case FindingKind.COMPILE_ERROR:
            message = first_error(result.detail).partition("; did you mean")[0]
            sentence = f"Valid code is refused: {code(message[:ROOM])}"
        case FindingKind.COMPILER_CRASH:
            sentence = f"{part} crashes{on}" + f": {signature}" * (not on or "crash in" not in signature)
        case FindingKind.INVALID:
            sentence = (
                f"{part} makes invalid {'IR' if breaks_verifier(cause.shown) else 'output'}{on}: {signature}"
            )
        case FindingKind.MISCOMPILE if result.verdict is Verdict.UNDEFINED and is_pass:
            sentence = (
                f"{part} introduces undefined behaviour{on * bool(cause.cures)}: {result.signature[:ROOM]}"
            )
        case FindingKind.MISCOMPILE:
            sentence = (
                what and f"{what[:1].upper()}{what[1:]} {wrong_value(cause)}" + f" after {part}" * is_pass
            )
        case _:
            sentence = what and f"{HEADLINES[first.kind]} {lowered}"
    return sentence and f"[HLSL] {sentence}"


def subject(cause: Cause, line: SourceLine | None) -> str:
    if cause.cures:
        pattern, site = cause.cures[0]
        is_general = pattern.operation == ANY_INTRINSIC
        return f"An intrinsic on a {pattern.shape}, such as {site.phrase}," if is_general else site.phrase
    text = line.text.strip().rstrip(";") if line and cause.shown.builds else ""
    calls = sorted(cause.intrinsics)
    if 0 < len(text) <= ROOM and (cause.reproducer or text.count(";") == 0):
        return code(re.sub(r"^Out\w*\[\w+\] = ", "", text))
    parts = (part for part in sorted(cause.construct) if "(" not in part and part not in PLAIN_PARTS)
    named = [*map(code, calls), *parts][:PARTS_IN_TITLE]
    return f"A shader with {join(named)}" if named else ""


def wrong_value(cause: Cause) -> str:
    result = cause.shown.result
    if result.verdict is Verdict.UNDEFINED:
        return f"gives undefined behaviour: {result.signature[:ROOM]}"
    pairs = (pair for m in result.mismatches for pair in zip(m.expected, m.actual, strict=False))
    expected, actual = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
    if not (expected and cause.reproducer):
        return "gives a wrong value"
    return f"gives {actual} instead of {expected}"
