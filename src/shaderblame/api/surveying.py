"""Run all of a job's tests and, for `--since`, compare the results with those of an older build."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from shaderblame import cache
from shaderblame.api.job import Job
from shaderblame.compilers import Compiler
from shaderblame.model import Fault, Result, Shader, UsageError, Verdict
from shaderblame.model.since import SinceRecord, change_between
from shaderblame.runner import Trial
from shaderblame.runner.journal import Journal
from shaderblame.runner.older import OlderBuild
from shaderblame.runner.survey import survey, trial_key

EMPTY_SHADER = Shader("empty", "[numthreads(1, 1, 1)] void main() {}")
UNREPEATABLE = Verdict.TIMEOUT, Verdict.UNSUPPORTED
"""A busy machine, or a process that was killed from outside, can cause these."""


def run_tests(
    job: Job, trials: Sequence[Trial], journal: Journal[Result] | None, older: Compiler | None = None
) -> tuple[list[Result], SinceRecord | None]:
    """The suspect's results in the order of the trials, and how they differ from the older build's."""
    title = f"Running {job.compiler.name}"
    if not older:
        results = survey(job.runner, title, trials, journal)
        keep_results(job, trials, results)
        return results, None
    before = results_of_older(job, [replace(trial, compiler=older) for trial in trials])
    build, by_trial = OlderBuild(job.runner, older), dict(zip(map(trial_key, trials), before, strict=True))
    results = survey(
        job.runner, title, trials, journal, lambda t: build.run_suspect(t, by_trial[trial_key(t)])
    )
    keep_results(job, trials, results)
    changes = [
        change for pair in zip(before, results, strict=True) if (change := change_between(*pair)) is not None
    ]
    return results, SinceRecord(older.name, older.version, older.identity, changes, len(build.reused))


def results_of_older(job: Job, trials: Sequence[Trial]) -> list[Result]:
    """The older build's results. Those that an earlier command has cached are not run again."""
    if not trials:
        return []
    name = trials[0].compiler.name
    stored = cache.load(key) if (key := key_of_results(job, trials)) else None
    kept = msgspec.msgpack.decode(stored, type=list[Result | None]) if stored else [None] * len(trials)
    missing = [trial for trial, result in zip(trials, kept, strict=True) if not result]
    journal = job.journal("since", trials[0].compiler.identity, job.baseline_name)
    fresh = iter(survey(job.runner, f"Running {name}", missing, journal) if missing else ())
    results = [replace(result, compiler=name) if result else next(fresh) for result in kept]
    if not any(result.form for result in results):
        check_builds_anything(job, trials[0], results[0])
    if missing:
        keep_results(job, trials, results)
    journal.finish()
    return results


def check_builds_anything(job: Job, trial: Trial, result: Result) -> None:
    """With a build that compiles nothing, no failure could ever be a regression."""
    try:
        job.runner.binary_for(trial.device, trial.compiler, EMPTY_SHADER)
    except Fault:
        raise UsageError(
            f"--since {trial.compiler.name} builds no shader. {result.test}: {result.detail}"
        ) from None


def key_of_results(job: Job, trials: Sequence[Trial]) -> str | None:
    """The cache key. There is none where results also depend on a driver or on another compiler."""
    if not trials or job.inputs or trials[0].baseline or not all(d.is_reference for d in job.devices):
        return None
    tests = [trial.case.name for trial in trials]
    return cache.key("results", job.suite_record, tests, trials[0].compiler.identity, job.device_records)


def keep_results(job: Job, trials: Sequence[Trial], results: Sequence[Result]) -> None:
    """Cache the results, since a later command may name this build with `--since`."""
    if key := key_of_results(job, trials):
        lasting = [None if result.verdict in UNREPEATABLE else result for result in results]
        cache.save(key, msgspec.msgpack.encode(lasting))
