"""Reduce a suspect to a reproducer that has been run again, and look for a change that cures it."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shaderblame.compilers.prebuilt import Prebuilt
from shaderblame.model import Fault, FixedCase, Test, Verdict
from shaderblame.offload.export import export_test
from shaderblame.progress import activity, say, track
from shaderblame.reduce import Failure, called_intrinsics, construct, reduce_failure
from shaderblame.reports.findings import FindingKind, Reproducer
from shaderblame.runner import Trial
from shaderblame.suites import offload
from shaderblame.triage.accuse import Accusation, Bench, Configured
from shaderblame.triage.cures import LaneByLane
from shaderblame.triage.locate import locate
from shaderblame.triage.suspects import Suspect

LEAST_USEFUL_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Specimen:
    accusation: Accusation
    """Against the reproducer's shader."""
    reproducer: Reproducer
    construct: frozenset[str]
    cure: LaneByLane | None

    @property
    def intrinsics(self) -> frozenset[str]:
        return frozenset(called_intrinsics(self.reproducer.source))


@dataclass(slots=True)
class Reducer:
    """The laboratory of `group_by_cause`."""

    bench: Bench
    seconds_each: float
    seconds_left: float
    interrupted: bool = False

    def reduce(self, suspect: Suspect) -> Specimen | None:
        bench, accusation = self.bench, suspect.clearest
        from_source = not isinstance(bench.suspect, Prebuilt) and not isinstance(bench.baseline, Prebuilt)
        if (
            self.interrupted
            or self.seconds_left < LEAST_USEFUL_SECONDS
            or suspect.shaders[1:]
            or not from_source
        ):
            return None

        def same_stage(test: Test) -> bool:
            if not (accusation.builds and suspect.stage):
                return True
            case = Configured(FixedCase("candidate", test), accusation.case.features)
            return (
                locate(
                    bench,
                    replace(accusation, case=case, shaders=(test.dispatches[0].shader,)),
                    suspect.location,
                ).stage
                == suspect.stage
            )

        result, test = accusation.result, accusation.case.build(accusation.case.features)
        failure = Failure(
            test,
            suspect.name,
            result.verdict,
            result.signature,
            bench.suspect,
            bench.baseline,
            accusation.device,
            same_stage,
        )
        started, seconds = time.monotonic(), min(self.seconds_each, self.seconds_left)
        reasons: list[str] = []
        with activity(f"Reducing {suspect.name}") as update:
            reduction = reduce_failure(bench.lab, failure, seconds, update, reasons.append)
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

    def confirm(self, suspect: Suspect, test: Test, finished: bool) -> Specimen:
        """Only the file as written is evidence, so it is read back and run with both compilers."""
        bench, original, shader = self.bench, suspect.clearest, test.dispatches[0].shader
        expected = original.result
        comments = [
            f"{expected.verdict} with {bench.suspect.version} on {original.device.name}",
            f"passes with {bench.baseline.version}",
        ]
        text = export_test(test, [*comments, f"reduced by shaderblame from {suspect.name}"])
        with tempfile.TemporaryDirectory(prefix="shaderblame-") as folder:
            (path := Path(folder) / "reproducer.test").write_text(text, encoding="utf-8")
            (case,) = offload.load(path)
        control, result = (
            bench.lab.run_steadily(Trial(case, c, original.device)) for c in (bench.baseline, bench.suspect)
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
        accusation = replace(
            original, case=configured, shaders=case.plan(configured.features).shaders, result=result
        )
        command = bench.suspect.command(shader, original.target)
        reproducer = Reproducer(shader.source, text, result, command, finished)
        curable = suspect.kind is FindingKind.MISCOMPILE and finished
        cures = (LaneByLane(bench.suspect, name) for name in called_intrinsics(shader.source) if curable)
        cure = next((cure for cure in cures if bench.retry(accusation, cure).verdict is Verdict.PASS), None)
        return Specimen(accusation, reproducer, construct(shader.source) if finished else frozenset(), cure)

    def cured(self, reduced: Specimen, members: Sequence[Suspect]) -> list[Suspect]:
        cure = reduced.cure
        assert cure

        def passes(suspect: Suspect) -> bool:
            calls = any(cure.function in shader.source for shader in suspect.shaders)
            return calls and all(
                self.bench.retry(a, cure).verdict is Verdict.PASS for a in suspect.accusations
            )

        outcomes = self.bench.lab.map(passes, members)
        passed = dict(track("Trying the cure", outcomes, len(members)) if members[1:] else outcomes)
        return [member for member in members if passed[member]]
