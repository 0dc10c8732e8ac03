"""The oracle's verdict: a reason acquits only if it decides the wrong elements."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shaderblame.compilers import Compiler
from shaderblame.model import Fault, Result, Shader, SourceLine, Target, Test, Verdict
from shaderblame.model.porting import RefusalKind
from shaderblame.model.tests import common, without
from shaderblame.oracle.difference import Build, Difference, Excuse, Oracle
from shaderblame.oracle.literal import LITERALS_OF_CLANG, with_flags
from shaderblame.oracle.reasons import REASONS, Reason
from shaderblame.oracle.reasons.undefined import open_results
from shaderblame.oracle.refusals import classify


def first_line(messages: str) -> int:
    found = re.search(r"shader\.hlsl:(\d+):\d+: (?:fatal )?error", messages)
    return int(found[1]) if found else 0


@dataclass(frozen=True, slots=True)
class Acquittal:
    reason: str
    line: SourceLine | None = None


def deciding_excuse(difference: Difference, found: Iterator[Excuse]) -> Excuse | None:
    """The first of some excuses that together leave no wrong element."""
    left, first = difference.wrong, None
    for excuse in found:
        if excuse.decides is None or (excuse.decides and difference.actual is None):
            return first or excuse
        if common(left, excuse.decides):
            left, first = without(left, excuse.decides), first or excuse
            if not left:
                return first
    return None


def acquittal(difference: Difference, reasons: Sequence[Reason] = REASONS) -> Acquittal | None:
    if not (
        excuse := deciding_excuse(difference, (excuse for reason in reasons for excuse in reason(difference)))
    ):
        return None
    line = (excuse.line() if callable(excuse.line) else excuse.line) or difference.line_of_store(
        difference.wrong
    )
    return Acquittal(excuse.reason, difference.shader.line(line) if line else None)


def partial_excuses(difference: Difference) -> Iterator[str]:
    """The reasons that decide any wrong element, though perhaps not all."""
    for excuse in (excuse for reason in REASONS for excuse in reason(difference)):
        if excuse.decides is None or common(
            difference.wrong if difference.actual else excuse.decides, excuse.decides
        ):
            yield excuse.reason


def own_fault(oracle: Oracle, test: Test) -> Acquittal | None:
    """What is undefined or open in a test of one dispatch, for which no build gives the expected values."""
    if not (oracle.dxc and oracle.reference):
        return None
    build = Build(oracle.dxc, oracle.reference)
    return acquittal(
        Difference(oracle, test, build, build, test.buffers, None, {}, Verdict.UNDEFINED), [open_results]
    )


def acquittal_of_refusal(
    oracle: Oracle, shader: Shader, target: Target, accused: Compiler, result: Result
) -> Acquittal | None:
    """A compiler that crashes has no excuse, but one that refuses a shader may be right."""
    if result.verdict is not Verdict.COMPILE_ERROR or "Clang" not in accused.features:
        return None
    kind, cause, _ = classify(result.detail, result.signature)
    line = shader.line(number) if (number := first_line(result.detail)) else None
    if kind is RefusalKind.INTENDED:
        return Acquittal(f"an intended difference: {cause}", line)
    try:
        if oracle.dxc:
            oracle.runner.compile(oracle.dxc, with_flags(shader, LITERALS_OF_CLANG), target)
    except Fault as fault:
        if fault.verdict is Verdict.COMPILE_ERROR and first_line(fault.detail) == number:
            return Acquittal("an intended difference: DXC refuses it too as HLSL 202x", line)
    return None
