"""The whole job, from the first results to one dossier a cause."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shaderblame.compilers import Compiler
from shaderblame.model import Result, Verdict
from shaderblame.progress import track
from shaderblame.reports import taef
from shaderblame.reports.findings import Dossier, Finding, Unblamed, title
from shaderblame.runner import Trial
from shaderblame.triage.accuse import Accusation, Bench, Hearing, hear
from shaderblame.triage.group import Group, group_by_cause
from shaderblame.triage.locate import locate, stage_ir
from shaderblame.triage.specimens import Reducer, Specimen
from shaderblame.triage.suspects import Suspect, locate_suspects


@dataclass(frozen=True, slots=True)
class Investigation:
    results: list[Result]
    """The suspect's for every test, then the baseline's for those that failed."""
    unblamed: list[Unblamed]
    dossiers: list[Dossier]


def hear_all(bench: Bench, failures: Sequence[tuple[Trial, Result]]) -> dict[tuple[str, str], Hearing]:
    """By test and device, in the order given."""
    results = {(result.test, result.device): result for _, result in failures}

    def hear_batch(batch: list[Trial]) -> list[Hearing]:
        return [hear(bench, trial, results[trial.case.name, trial.device.name]) for trial in batch]

    batches = bench.lab.map(hear_batch, bench.lab.batches([trial for trial, _ in failures]))
    hearings = track(
        "Attributing failures", (hearing for _, batch in batches for hearing in batch), len(failures)
    )
    heard = {(hearing.result.test, hearing.result.device): hearing for hearing in hearings}
    return {key: heard[key] for key in results}


def investigate(
    reducer: Reducer,
    surveyed: Sequence[tuple[Trial, Result]],
    others: Sequence[Compiler],
    command_for: Callable[[Accusation], str],
) -> Investigation:
    bench = reducer.bench
    hearings = hear_all(bench, [(trial, result) for trial, result in surveyed if result.verdict.failed])
    results = {(result.test, result.device): result for _, result in surveyed}
    results |= {key: hearing.result for key, hearing in hearings.items()}
    suspects = locate_suspects(bench, (a for hearing in hearings.values() for a in hearing.accusations))
    groups = group_by_cause(suspects, reducer)
    controls = [
        hearing.baseline_result for hearing in hearings.values() if bench.baseline.name != bench.suspect.name
    ]
    return Investigation(
        [*results.values(), *controls],
        [Unblamed(*key, hearing.excuse) for key, hearing in hearings.items() if hearing.excuse],
        [write_up(bench, group, list(results.values()), others, command_for) for group in groups],
    )


def write_up(
    bench: Bench,
    group: Group[Suspect, Specimen],
    results: Sequence[Result],
    others: Sequence[Compiler],
    command_for: Callable[[Accusation], str],
) -> Dossier:
    first, specimen = group.representative, group.reduced
    accusations = [accusation for member in group.members for accusation in member.accusations]
    accused_tests = {accusation.case.name for accusation in accusations}
    own = [result for result in results if result.test in accused_tests]
    tests = list(dict.fromkeys(result.test for result in own))
    accused_devices = {accusation.device.name for accusation in accusations}
    devices = list(dict.fromkeys(result.device for result in own if result.device in accused_devices))
    unclear = {result.device for result in own if result.verdict.failed}
    examples = {
        name: accusation.case.name for accusation in reversed(accusations) for name in accusation.names
    }
    templates = defaultdict(set)
    for accusation in accusations:
        for shader in accusation.shaders:
            templates[shader.source].add(shader.name)

    witness = specimen.accusation if specimen else first.clearest
    # Pass numbers belong to one shader, so the reproducer is located for itself.
    location = (
        locate(bench, witness, first.location) if specimen and first.location.passes else first.location
    )
    verdicts = {bench.suspect.name: witness.result.verdict, bench.baseline.name: Verdict.PASS}
    verdicts |= {other.name: bench.retry(witness, other).verdict for other in others}
    finding = Finding(
        kind=first.kind,
        title=title(first.kind, sorted(map(sorted, templates.values())), tests),
        shaders=sorted(examples),
        tests=tests,
        devices=devices,
        passes_on=list(
            dict.fromkeys(r.device for r in own if r.verdict is Verdict.PASS and r.device not in unclear)
        ),
        together=sorted(
            map(sorted, {accusation.names for accusation in accusations if accusation.shaders[1:]})
        ),
        stage=location.stage,
        signature=first.signature,
        evidence=list(dict.fromkeys(group.evidence)),
        compilers=verdicts,
    )
    sample = first.clearest
    log = "\n".join(taef.log([sample.result]))
    ir = stage_ir(bench, witness, location) if specimen or location.passes else {}
    return Dossier(
        finding,
        examples,
        command_for(sample),
        log,
        location.evidence,
        specimen.reproducer if specimen else None,
        ir,
    )
