"""The whole job, from the first results to one finding a cause."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shaderblame import cache
from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.formats import taef_writer
from shaderblame.model import Case, Result, Verdict
from shaderblame.model.findings import Finding, FindingDetails, Unblamed
from shaderblame.progress import track
from shaderblame.runner import Trial
from shaderblame.triage.culprits import Culprit, locate_culprits
from shaderblame.triage.failures import Failure, JudgedFailure, Setup, judge_failure
from shaderblame.triage.group import Group, group_by_cause
from shaderblame.triage.locate import locate, stage_ir
from shaderblame.triage.reproducers import ReducedFailure, Reducer
from shaderblame.triage.titles import title


@dataclass(frozen=True, slots=True)
class Triage:
    results: list[Result]
    """The suspect's for every test, then the baseline's for those that failed."""
    unblamed: list[Unblamed]
    all_details: list[FindingDetails]


def judge_failures(
    setup: Setup, failures: Sequence[tuple[Trial, Result]]
) -> dict[tuple[str, str], JudgedFailure]:
    """By test and device, in the order given."""
    results = {(result.test, result.device): result for _, result in failures}

    def judge_batch(batch: list[Trial]) -> list[JudgedFailure]:
        return [judge_failure(setup, trial, results[trial.case.name, trial.device.name]) for trial in batch]

    batches = setup.runner.map(judge_batch, setup.runner.batches([trial for trial, _ in failures]))
    judged_failures = track(
        "Attributing failures", (judged for _, batch in batches for judged in batch), len(failures)
    )
    heard = {(judged.result.test, judged.result.device): judged for judged in judged_failures}
    return {key: heard[key] for key in results}


@dataclass(frozen=True, slots=True)
class Budget:
    """Seconds for reductions. With none, nothing is reduced."""

    each: float = 0
    total: float = 0


class Investigation:
    """Takes results as they come, and keeps one finding for each cause."""

    def __init__(
        self,
        setup: Setup,
        budget: Budget,
        command_for: Callable[[Failure], str] = lambda failure: "",
        on_finding: Callable[[FindingDetails], None] = lambda details: None,
    ) -> None:
        """`on_finding` hears of each as soon as it is known. More tests may join it later."""
        self.setup, self.command_for, self.on_finding = setup, command_for, on_finding
        self.reducer = Reducer(setup, budget.each, budget.total)
        self.triage = Triage([], [], [])

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended a reduction. The conclusion is then still whole."""
        return self.reducer.interrupted

    def learn(self, id: str, reproducer: Case, device: DeviceSpec) -> bool:
        """Of a known bug: its failures get that id, and need no reduction. False if it no longer fails."""
        return self.setup.runner.run(Trial(reproducer, self.setup.suspect, device)).verdict.failed

    def add(self, surveyed: Sequence[tuple[Trial, Result]]) -> dict[str, list[str]]:
        """By test, the ids of the findings that its failures belong to. Any thread may call this."""
        setup = self.setup
        judged = judge_failures(
            setup, [(trial, result) for trial, result in surveyed if result.verdict.failed]
        )
        results = {(result.test, result.device): result for _, result in surveyed}
        results |= {key: one.result for key, one in judged.items()}
        culprits = locate_culprits(setup, (a for one in judged.values() for a in one.failures))
        self.triage.results.extend(results.values())
        if setup.baseline.name != setup.suspect.name:
            self.triage.results.extend(one.baseline_result for one in judged.values())
        self.triage.unblamed.extend(Unblamed(*key, one.excuse) for key, one in judged.items() if one.excuse)
        ids = defaultdict(list)
        for group in group_by_cause(culprits, self.reducer):
            details = write_up(setup, group, list(results.values()), setup.others, self.command_for)
            self.triage.all_details.append(details)
            self.on_finding(details)
            for test in details.finding.tests:
                ids[test].append(details.finding.id)
        return ids

    def conclusion(self) -> Triage:
        """Of all that has been added so far. Miscompiles come first."""
        return self.triage


def write_up(
    setup: Setup,
    group: Group[Culprit, ReducedFailure],
    results: Sequence[Result],
    others: Sequence[Compiler],
    command_for: Callable[[Failure], str],
) -> FindingDetails:
    first, reduced = group.representative, group.reduced
    failures = [failure for member in group.members for failure in member.failures]
    failed_tests = {failure.case.name for failure in failures}
    own = [result for result in results if result.test in failed_tests]
    tests = list(dict.fromkeys(result.test for result in own))
    failing_devices = {failure.device.name for failure in failures}
    devices = list(dict.fromkeys(result.device for result in own if result.device in failing_devices))
    unclear = {result.device for result in own if result.verdict.failed}
    examples = {name: failure.case.name for failure in reversed(failures) for name in failure.names}
    templates = defaultdict(set)
    for failure in failures:
        for shader in failure.shaders:
            templates[shader.source].add(shader.name)

    witness = reduced.failure if reduced else first.clearest
    # Pass numbers belong to one shader, so the reproducer is located for itself.
    location = locate(setup, witness, first.location) if reduced and first.location.passes else first.location
    verdicts = {setup.suspect.name: witness.result.verdict, setup.baseline.name: Verdict.PASS}
    verdicts |= {other.name: setup.retry(witness, other).verdict for other in others}
    finding = Finding(
        id=cache.key(
            first.kind, location.stage, first.signature, sorted(reduced.construct) if reduced else first.name
        )[:10],
        compiler=setup.suspect.name,
        kind=first.kind,
        title=title(first.kind, sorted(map(sorted, templates.values())), tests),
        shaders=sorted(examples),
        tests=tests,
        devices=devices,
        passes_on=list(
            dict.fromkeys(r.device for r in own if r.verdict is Verdict.PASS and r.device not in unclear)
        ),
        together=sorted(map(sorted, {failure.names for failure in failures if failure.shaders[1:]})),
        stage=location.stage,
        signature=first.signature,
        evidence=list(dict.fromkeys(group.evidence)),
        compilers=verdicts,
    )
    sample = first.clearest
    log = "\n".join(taef_writer.log([sample.result]))
    ir = stage_ir(setup, witness, location) if reduced or location.passes else {}
    return FindingDetails(
        finding,
        examples,
        command_for(sample),
        log,
        location.evidence,
        reduced.reproducer if reduced else None,
        ir,
        witness.shaders[0].source,
        witness.result,
        setup.suspect.command(witness.shaders[0], witness.target),
    )
