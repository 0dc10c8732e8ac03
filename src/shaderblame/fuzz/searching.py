"""Run and shrink programs quickly. Triage confirms each failure afterwards, with the whole time limit."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from shaderblame.compilers import Compiler
from shaderblame.compilers.staged import Staged
from shaderblame.devices import DeviceSpec
from shaderblame.fuzz.rewriting import Everywhere, RewrittenCase
from shaderblame.model import Case, Fault, Result, Verdict
from shaderblame.runner import Runner, Trial
from shaderblame.runner.older import OlderBuild
from shaderblame.suites.random.case import RandomCase

SHRINK_SECONDS = 20
"""For a compiler of ordinary speed."""
FEWEST_COMPILES_TO_SHRINK = 12
"""A slow compiler gets so many times the limit of one compile."""


@dataclass(frozen=True, slots=True)
class Detour:
    """A way to run a program that a known bug stops. The default is none."""

    ignores_validator: bool = False
    cure: str = ""
    """The pattern of a rewrite that removes what the bug needs."""
    skips_back_end: bool = False

    def case(self, case: Case) -> Case:
        return RewrittenCase(case.name, case, 0, (Everywhere(self.cure),)) if self.cure else case

    def trial(self, runner: Runner, direct: Trial) -> Trial:
        compiler, device = direct.compiler, replace(direct.device, lenient=self.ignores_validator)
        if self.skips_back_end and isinstance(compiler, Staged):
            compiler = compiler.before_back_end(runner.info(device).target)
        return Trial(self.case(direct.case), compiler, device)

    def run(self, runner: Runner, direct: Trial) -> Result:
        result = runner.run(trial := self.trial(runner, direct))
        if self.cure and result.verdict is Verdict.SKIPPED:  # shrinking has left nothing to rewrite
            return runner.run(replace(trial, case=direct.case))
        return result


@dataclass(frozen=True, slots=True)
class Shrinking:
    """One request to shrink a failure. It may be sent to another machine."""

    case: RandomCase
    failure: Result
    detour: Detour
    compile_seconds: float
    in_front_end: bool = False
    """Whether the front end's IR already gives wrong values."""


def build_only(runner: Runner, trial: Trial) -> Result:
    """`pass` if it builds."""
    result = Result(trial.case.name, trial.compiler.name, trial.device.name, Verdict.PASS)
    try:
        for shader in trial.case.plan(runner.features(trial.compiler, trial.device)).shaders:
            runner.binary_for(trial.device, trial.compiler, shader)
    except Fault as fault:
        return result.ended_by(fault)
    return result


def shrink(
    runner: Runner, device: DeviceSpec, compilers: Sequence[Compiler], request: Shrinking
) -> tuple[RandomCase, frozenset[str]]:
    """The shrunk case, and the features that its failure needs.

    The compilers are the suspect, the baseline and, if the failure is a regression, the older build.
    """
    suspect, baseline, *older = compilers
    case, failure, runner = request.case, request.failure, runner.for_search(request.compile_seconds)

    def has_not_slipped(candidate: Case) -> bool:
        """Plainer inputs can hide a front end's bug from all but a later pass, which would get the blame."""
        if request.in_front_end and isinstance(suspect, Staged) and device.is_reference:
            front_end = suspect.after_front_end(runner.info(device).target)
            if runner.run(Trial(request.detour.case(candidate), front_end, device)).verdict is Verdict.PASS:
                return False
        return build_only(runner, Trial(candidate, baseline, device)).verdict is Verdict.PASS

    def run(candidate: Case, is_careful: bool = False) -> Result:
        """A candidate does not count if triage would excuse it, or if it is no longer a regression."""
        trial = Trial(candidate, suspect, device)
        result = request.detour.run(runner, trial) if failure.form else build_only(runner, trial)
        if case.fails_alike(result, failure) and (
            (is_careful and not has_not_slipped(candidate))
            or not all(OlderBuild(runner, each).is_regression(trial, result) for each in older)
        ):
            return replace(result, verdict=Verdict.SKIPPED)
        return result

    is_slow = failure.verdict is Verdict.TIMEOUT
    seconds = max(SHRINK_SECONDS, 0 if is_slow else FEWEST_COMPILES_TO_SHRINK * request.compile_seconds)
    small = case.shrink(run, failure, time.monotonic() + seconds)
    if not has_not_slipped(small) and has_not_slipped(case):  # this is too rare to check at every step
        small = case.shrink(partial(run, is_careful=True), failure, time.monotonic() + seconds)
    return small, small.needs(lambda other: run(other).verdict is failure.verdict)
