"""`triage`, and its steps for one test: `locate` and `reduce`."""

from pathlib import Path

from shaderblame.cli import INTERRUPTED
from shaderblame.cli.run import conclude
from shaderblame.cli.setup import Job, check_writable, compiler_record, read_known
from shaderblame.compilers import find_compiler
from shaderblame.formats.results import TriageFile
from shaderblame.model import Result
from shaderblame.reports.bundle import print_summary, write_bundle
from shaderblame.reports.ir_excerpts import excerpts
from shaderblame.reports.junit import write_junit
from shaderblame.runner import Trial
from shaderblame.runner.journal import Journal
from shaderblame.runner.survey import survey
from shaderblame.triage.failures import Failure, Setup, reference_if_available
from shaderblame.triage.pipeline import Budget, Investigation, Triage


def investigation_of(job: Job, baseline_name: str, budget: Budget) -> Investigation:
    baseline = find_compiler(baseline_name)

    def command_for(failure: Failure) -> str:
        only = sorted(failure.names) if len(failure.names) < len(failure.result.shaders) else []
        return job.command(failure.case.name, failure.device.name, only, baseline)

    reference = reference_if_available(job.devices, baseline)
    return Investigation(
        Setup(job.runner, job.compiler, baseline, reference, tuple(job.compilers[1:])), budget, command_for
    )


def examine(
    job: Job, reducer: Investigation, journal: Journal[Result] | None = None
) -> tuple[Triage, TriageFile]:
    baseline = reducer.setup.baseline
    trials = [Trial(case, job.compiler, device) for device in job.devices for case in job.cases]
    results = survey(job.runner, f"Running {job.compiler.name}", trials, journal)
    reducer.add(list(zip(trials, results, strict=True)))
    investigation = reducer.conclusion()
    return investigation, TriageFile(
        suite=job.suite_record,
        compilers=list(dict.fromkeys(map(compiler_record, [job.compiler, baseline, *job.compilers[1:]]))),
        devices=job.device_records,
        results=investigation.results,
        findings=[details.finding for details in investigation.all_details],
        unblamed=investigation.unblamed,
    )


def triage_suite(
    job: Job,
    baseline: str,
    out: Path,
    seconds_each: float,
    budget: float,
    known_file: Path | None,
    junit: Path | None,
) -> int:
    known, reducer, journal = (
        read_known(known_file),
        investigation_of(job, baseline, Budget(seconds_each, budget)),
        job.journal(),
    )
    check_writable(out / "triage.json", junit)
    investigation, run = examine(job, reducer, journal)
    new = {
        (result.test, result.device)
        for result in run.under_test()
        if result.verdict.failed and not known.covers(result)
    }
    for finding in run.findings:
        finding.known = new.isdisjoint((test, device) for test in finding.tests for device in finding.devices)
    write_bundle(out, run, investigation.all_details)
    if junit:
        write_junit(junit, run.under_test(), known)
    if not reducer.interrupted:
        journal.finish()
    status = conclude(run.under_test(), known)
    print_summary(out, run)
    return (
        INTERRUPTED
        if reducer.interrupted
        else int(status or any(not finding.known for finding in run.findings))
    )


def locate_test(job: Job, baseline: str) -> int:
    job.only_case()
    investigation, run = examine(job, investigation_of(job, baseline, Budget()))
    status = conclude(run.under_test(), read_known(None))
    for unblamed in run.unblamed:
        print(f"Not blamed on {unblamed.device}: {unblamed.reason}")
    for details in investigation.all_details:
        finding = details.finding
        print(f"\n{finding.kind}: {', '.join(finding.shaders)}")
        print(f"stage: {finding.stage or 'unknown'}\n{details.stage_evidence}")
        print(*(f"{name}: {verdict}" for name, verdict in finding.compilers.items()), sep="\n")
        for caption, _, text in excerpts(details.ir):
            print(f"\n{caption}:\n{text}")
    return int(status or bool(run.findings))


def reduce_test(job: Job, baseline: str, out: Path, seconds: float) -> int:
    job.only_case()
    reducer = investigation_of(job, baseline, Budget(seconds, float("inf")))
    check_writable(out / "triage.json")
    investigation, run = examine(job, reducer)
    write_bundle(out, run, investigation.all_details)
    status = conclude(run.under_test(), read_known(None))
    for details in investigation.all_details:
        if details.reproducer:
            print(f"\n{details.reproducer.source}")
    print_summary(out, run)
    return INTERRUPTED if reducer.interrupted else int(status or bool(run.findings))
