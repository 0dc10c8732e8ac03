"""Reduce a suspect to a reproducer that has been run again, and look for a change that cures it."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shaderblame.compilers.prebuilt import Prebuilt
from shaderblame.formats.offload.export import export_test
from shaderblame.model import Fault, FixedCase, Test, Verdict
from shaderblame.model.findings import FindingKind, Reproducer
from shaderblame.progress import activity, say, track
from shaderblame.reduce import Goal, called_intrinsics, construct, reduce_failure
from shaderblame.runner import Trial
from shaderblame.suites import offload
from shaderblame.triage.culprits import Culprit
from shaderblame.triage.cures import LaneByLane
from shaderblame.triage.failures import Configured, Failure, Setup
from shaderblame.triage.locate import locate

LEAST_USEFUL_SECONDS = 1


@dataclass(frozen=True, slots=True)
class ReducedFailure:
    failure: Failure
    """Against the reproducer's shader."""
    reproducer: Reproducer
    construct: frozenset[str]
    cure: LaneByLane | None

    @property
    def intrinsics(self) -> frozenset[str]:
        return frozenset(called_intrinsics(self.reproducer.source))


@dataclass(slots=True)
class Reducer:
    """The reductions of `group_by_cause`."""

    setup: Setup
    seconds_each: float
    seconds_left: float
    interrupted: bool = False

    def reduce(self, suspect: Culprit) -> ReducedFailure | None:
        setup, failure = self.setup, suspect.clearest
        from_source = not isinstance(setup.suspect, Prebuilt) and not isinstance(setup.baseline, Prebuilt)
        if (
            self.interrupted
            or self.seconds_left < LEAST_USEFUL_SECONDS
            or suspect.shaders[1:]
            or not from_source
        ):
            return None

        def same_stage(test: Test) -> bool:
            if not (failure.builds and suspect.stage):
                return True
            case = Configured(FixedCase("candidate", test), failure.case.features)
            return (
                locate(
                    setup,
                    replace(failure, case=case, shaders=(test.dispatches[0].shader,)),
                    suspect.location,
                ).stage
                == suspect.stage
            )

        result, test = failure.result, failure.case.build(failure.case.features)
        goal = Goal(
            test,
            suspect.name,
            result.verdict,
            result.signature,
            setup.suspect,
            setup.baseline,
            failure.device,
            same_stage,
        )
        started, seconds = time.monotonic(), min(self.seconds_each, self.seconds_left)
        reasons: list[str] = []
        with activity(f"Reducing {suspect.name}") as update:
            reduction = reduce_failure(setup.runner, goal, seconds, update, reasons.append)
        self.seconds_left -= time.monotonic() - started
        if not reduction:
            say(f"  The failure does not survive as one dispatch that is safe to reduce: {reasons[0]}")
            return None
        self.interrupted = reduction.interrupted
        try:
            return self.confirm(suspect, reduction.test, reduction.finished)
        except Fault as reason:
            say(f"  The reduced test is left out: {reason}")
            return None

    def confirm(self, suspect: Culprit, test: Test, finished: bool) -> ReducedFailure:
        """Only the file as written is evidence, so it is read back and run with both compilers."""
        setup, original, shader = self.setup, suspect.clearest, test.dispatches[0].shader
        expected = original.result
        comments = [
            f"{expected.verdict} with {setup.suspect.version} on {original.device.name}",
            f"passes with {setup.baseline.version}",
        ]
        text = export_test(test, [*comments, f"reduced by shaderblame from {suspect.name}"])
        with tempfile.TemporaryDirectory(prefix="shaderblame-") as folder:
            (path := Path(folder) / "reproducer.test").write_text(text, encoding="utf-8")
            (case,) = offload.load(path)
        control, result = (
            setup.runner.run_steadily(Trial(case, c, original.device))
            for c in (setup.baseline, setup.suspect)
        )
        if control.verdict is not Verdict.PASS:
            raise Fault(control.verdict, f"as a .test file it is {control.verdict} with the baseline")
        if result.verdict is not expected.verdict or (
            suspect.signature and result.signature != suspect.signature
        ):
            raise Fault(
                result.verdict, f"as a .test file it is {result.verdict}, which is not the same failure"
            )

        configured = Configured(case, original.case.features)
        failure = replace(
            original, case=configured, shaders=case.plan(configured.features).shaders, result=result
        )
        reproducer = Reproducer(test, text, result, finished)
        curable = suspect.kind is FindingKind.MISCOMPILE and finished
        cures = (LaneByLane(setup.suspect, name) for name in called_intrinsics(shader.source) if curable)
        cure = next((cure for cure in cures if setup.retry(failure, cure).verdict is Verdict.PASS), None)
        return ReducedFailure(
            failure, reproducer, construct(shader.source) if finished else frozenset(), cure
        )

    def cured(self, reduced: ReducedFailure, members: Sequence[Culprit]) -> list[Culprit]:
        cure = reduced.cure
        assert cure

        def passes(suspect: Culprit) -> bool:
            calls = any(cure.function in shader.source for shader in suspect.shaders)
            return calls and all(self.setup.retry(a, cure).verdict is Verdict.PASS for a in suspect.failures)

        outcomes = self.setup.runner.map(passes, members)
        passed = dict(track("Trying the cure", outcomes, len(members)) if members[1:] else outcomes)
        return [member for member in members if passed[member]]
