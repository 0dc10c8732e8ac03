"""The whole job, from the first results to one finding a cause."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shaderblame.compilers import Compiler
from shaderblame.formats import taef_writer
from shaderblame.model import Result, Verdict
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


def investigate(
    reducer: Reducer,
    surveyed: Sequence[tuple[Trial, Result]],
    others: Sequence[Compiler],
    command_for: Callable[[Failure], str],
) -> Triage:
    setup = reducer.setup
    judged_failures = judge_failures(
        setup, [(trial, result) for trial, result in surveyed if result.verdict.failed]
    )
    results = {(result.test, result.device): result for _, result in surveyed}
    results |= {key: judged.result for key, judged in judged_failures.items()}
    suspects = locate_culprits(setup, (a for judged in judged_failures.values() for a in judged.failures))
    groups = group_by_cause(suspects, reducer)
    controls = [
        judged.baseline_result
        for judged in judged_failures.values()
        if setup.baseline.name != setup.suspect.name
    ]
    return Triage(
        [*results.values(), *controls],
        [Unblamed(*key, judged.excuse) for key, judged in judged_failures.items() if judged.excuse],
        [write_up(setup, group, list(results.values()), others, command_for) for group in groups],
    )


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
    )
