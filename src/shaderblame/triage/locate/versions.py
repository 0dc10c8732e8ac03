"""Which other compilers have a failure's bug."""

from collections.abc import Iterable

from shaderblame.compilers import Compiler, Staged
from shaderblame.model import Form, Verdict
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.location import Location, runs_wrongly, stage_device, stopped_after


def verdicts(
    setup: Setup, failure: Failure, location: Location, compilers: Iterable[Compiler]
) -> dict[str, Verdict]:
    """By name."""
    return {compiler.name: verdict_of(setup, failure, location, compiler) for compiler in compilers}


def verdict_of(setup: Setup, failure: Failure, location: Location, compiler: Compiler) -> Verdict:
    """Later stages can hide a fault, or fail for another reason, so the guilty stage has the last word."""
    whole = setup.retry(failure, compiler)
    if whole.verdict is failure.result.verdict or not isinstance(compiler, Staged) or not location.stage:
        return whole.verdict
    if location.in_back_end and whole.form is Form.LLVM_IR:
        return Verdict.UNSUPPORTED  # it has no such back end
    if runs_wrongly(failure) and (device := stage_device(setup, failure)):
        stopped = stopped_after(compiler, failure, location)
        if stopped != compiler:
            at_stage = setup.retry(failure, stopped, device).verdict
            if at_stage in (Verdict.WRONG, Verdict.UNDEFINED):
                return at_stage
    return whole.verdict
