"""`triage`, and its steps for one test: `locate` and `reduce`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from shaderblame.api.job import Job, prepare
from shaderblame.api.known import await_chosen, try_reproducers
from shaderblame.api.options import (
    DEFAULT_BASELINE,
    DEFAULT_BUDGET,
    DEFAULT_COMPILER,
    DEFAULT_REDUCE_SECONDS,
    Name,
    Names,
    Options,
    listed,
)
from shaderblame.api.regressions import Since, only_regressions
from shaderblame.api.reporting import Report, report_folder, triage_file, write_report
from shaderblame.api.surveying import run_tests
from shaderblame.api.targets import JUNIT, check_targets
from shaderblame.compilers import fetched_clangs
from shaderblame.model import Result
from shaderblame.model.details import FindingDetails
from shaderblame.reports.known import Known, read_known
from shaderblame.runner import Trial
from shaderblame.runner.journal import Journal
from shaderblame.triage.failures import Failure, Setup, reference_if_available
from shaderblame.triage.pipeline import Budget, Investigation

OnFinding = Callable[[FindingDetails], None]


def ignore(details: FindingDetails) -> None:
    pass


def triage(
    suites: Names = None,
    compiler: Names = DEFAULT_COMPILER,
    *,
    baseline: Name = DEFAULT_BASELINE,
    out: Name | None = None,
    reduce_seconds: float = DEFAULT_REDUCE_SECONDS,
    budget: float = DEFAULT_BUDGET,
    known: Name | None = None,
    since: Name | None = None,
    repo: Name | None = None,
    junit: Name | None = None,
    on_finding: OnFinding = ignore,
    **options: Unpack[Options],
) -> Report:
    """Run the tests, and report each bug once. Further compilers are tried on each finding.

    With a budget of 0, nothing is reduced.
    """
    check_targets({JUNIT: junit}, listed(suites))
    known_state, older = read_known(known), Since.of(since, repo)
    with prepare(suites, compiler, baseline, options) as job:
        folder, journal = report_folder(out, job.inputs), job.journal(job.baseline.identity)
        investigation = investigation_of(job, Budget(reduce_seconds, budget), on_finding, older)
        await_chosen(known_state, job, options.get("names"))
        try_reproducers(known_state, job, investigation)
        report = write_report(investigate(job, investigation, known_state, folder, journal, older), junit)
    if not report.interrupted:
        journal.finish()
    return report


def locate(
    suites: Names = None,
    compiler: Names = DEFAULT_COMPILER,
    *,
    baseline: Name = DEFAULT_BASELINE,
    **options: Unpack[Options],
) -> Report:
    """Find the shader and the stage that break one test."""
    with prepare(suites, compiler, baseline, options) as job:
        job.only_case()
        return investigate(job, investigation_of(job, Budget()), Known())


def reduce(
    suites: Names = None,
    compiler: Names = DEFAULT_COMPILER,
    *,
    baseline: Name = DEFAULT_BASELINE,
    out: Name | None = None,
    reduce_seconds: float = DEFAULT_REDUCE_SECONDS,
    **options: Unpack[Options],
) -> Report:
    """Shrink one failing test to a minimal reproducer."""
    with prepare(suites, compiler, baseline, options) as job:
        job.only_case()
        folder = report_folder(out, job.inputs)
        investigation = investigation_of(job, Budget(reduce_seconds, float("inf")))
        return write_report(investigate(job, investigation, Known(), folder))


def investigation_of(
    job: Job, budget: Budget, on_finding: OnFinding = ignore, since: Since | None = None
) -> Investigation:
    def command_for(failure: Failure) -> str:
        only = sorted(failure.names) if len(failure.names) < len(failure.result.shaders) else []
        return job.command(failure.case.name, failure.device.name, only)

    reference = reference_if_available(job.devices, job.baseline)
    named = [*job.compilers[1:], *([since.compiler] if since else [])]
    given = {compiler.identity for compiler in (job.baseline, job.compiler, *named)}
    others = *named, *(clang for clang in fetched_clangs() if clang.identity not in given)
    setup = Setup(job.runner, job.compiler, job.baseline, reference, others)
    return Investigation(setup, budget, command_for, on_finding)


def investigate(
    job: Job,
    investigation: Investigation,
    known: Known,
    folder: Path | None = None,
    journal: Journal[Result] | None = None,
    since: Since | None = None,
) -> Report:
    cases = job.ready(job.cases, add_checks=True, port=True, for_suspect_alone=not since)
    trials = [Trial(case, job.compiler, device) for device in job.devices for case in cases]
    results, changes = run_tests(job, trials, journal, since.compiler if since else None)
    regressed = {(change.test, change.device) for change in changes.regressions} if changes else None
    investigated, passed_over = [], []
    for trial, result in zip(trials, results, strict=True):
        is_old = (
            regressed is not None and result.verdict.failed and (result.test, result.device) not in regressed
        )
        if is_old or job.porting.explains(result):
            passed_over.append(result)
        else:
            investigated.append((trial, result))
    investigation.add(investigated)
    conclusion = investigation.conclusion()
    if since and changes:
        since.add_bisect_commands(job, changes)
        new = only_regressions(conclusion.all_details, job.compiler.name, changes)
        conclusion = replace(conclusion, all_details=new)
    file = triage_file(job, conclusion)
    file.results = [*passed_over, *file.results]
    file.porting, file.since = job.porting.refusals, changes
    return Report(file, conclusion.all_details, known, folder, investigation.interrupted, job.porting)
