"""`run` and `merge`: results, and what they mean for the job."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shaderblame.cli.setup import Job, check_writable, compiler_record, read_known
from shaderblame.compilers import find_compiler
from shaderblame.formats import taef_writer
from shaderblame.formats.results import ResultFile, read_results, tally, write_json
from shaderblame.model import MALFORMED, Case, Fault, Result, UsageError, Verdict
from shaderblame.reports.junit import write_junit
from shaderblame.reports.known import Known
from shaderblame.reports.merge import merge
from shaderblame.runner import Trial
from shaderblame.runner.survey import survey

NAMES_SHOWN = 20
SHARD_BLOCK = 8


def take_shard(cases: Sequence[Case], shard: str) -> list[Case]:
    """Neighbours share shaders, so shards are dealt in blocks."""
    parts = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise UsageError(f"--shard {shard!r} is not I/N with 1 <= I <= N")
    index, count = int(parts[1]) - 1, int(parts[2])
    block = max(1, min(SHARD_BLOCK, len(cases) // (count * SHARD_BLOCK)))
    names = sorted(case.name for case in cases)
    mine = {name for place, name in enumerate(names) if place // block % count == index}
    return [case for case in cases if case.name in mine]


def check_shaders_exist(job: Job, names: Sequence[str]) -> None:
    missing = set(names)
    for device in job.devices:
        for case in job.cases:
            with suppress(Fault):
                missing -= {
                    shader.name for shader in case.plan(job.runner.features(job.compiler, device)).shaders
                }
    if missing:
        raise UsageError(f"--only {min(missing)}: no chosen test uses that shader")


def run_suite(
    job: Job,
    shard: str,
    only: Sequence[str],
    baseline_name: str,
    known_file: Path | None,
    json: Path | None,
    junit: Path | None,
) -> int:
    cases, known = take_shard(job.cases, shard), read_known(known_file)
    check_writable(json, junit)
    baseline = None
    if only:
        check_shaders_exist(job, only)
        baseline = find_compiler(baseline_name)
    trials = [
        Trial(case, job.compiler, device, baseline, frozenset(only))
        for device in job.devices
        for case in cases
    ]
    journal = job.journal(shard, baseline and baseline.identity)
    results = survey(job.runner, f"Running {job.compiler.name}", trials, journal)
    compilers = [compiler_record(compiler) for compiler in (job.compiler, baseline) if compiler]
    file = ResultFile(
        suite=job.suite_record, compilers=compilers, devices=job.device_records, results=results
    )
    save(file, known, json, junit)
    journal.finish()
    for device in file.devices:
        print(f"{job.compiler.version} on {device.name}: {device.description}\n")
        print(*taef_writer.log([result for result in results if result.device == device.name]), "", sep="\n")
    return conclude(results, known)


def merge_files(paths: Sequence[Path], known_file: Path | None, json: Path | None, junit: Path | None) -> int:
    file, known = merge({path: read_results(path) for path in paths}), read_known(known_file)
    save(file, known, json, junit)
    status = conclude(file.results, known)
    if missing := file.suite.tests - len({result.test for result in file.results}):
        raise UsageError(
            f"{missing} of {file.suite.tests} tests are in none of the files. Is a shard missing?"
        )
    return status


def save(file: ResultFile, known: Known, json: Path | None, junit: Path | None) -> None:
    if json:
        write_json(json, file)
    if junit:
        write_junit(junit, file.under_test(), known)


def print_some(heading: str, lines: Sequence[str], most: int | None = NAMES_SHOWN) -> None:
    if lines:
        print(f"{heading} ({len(lines)}):", *lines[:most], sep="\n  ")
        if most and len(lines) > most:
            print(f"  and {len(lines) - most} more")


def device_specific(results: Sequence[Result]) -> list[str]:
    by_test = defaultdict(list)
    for result in results:
        by_test[result.test].append(result)
    lines = []
    for test, runs in by_test.items():
        fails, passes = (
            [r.device for r in runs if r.verdict.failed],
            [r.device for r in runs if r.verdict is Verdict.PASS],
        )
        if fails and passes:
            lines.append(f"{test}: fails on {', '.join(fails)}; passes on {', '.join(passes)}")
    return lines


def conclude(results: Sequence[Result], known: Known) -> int:
    """Print the counts and the changes, and return the exit status."""
    for compiler, device in dict.fromkeys((result.compiler, result.device) for result in results):
        own = [result for result in results if result.device == device]
        expected = sum(result.expected_failure and result.verdict.failed for result in own)
        print(
            f"{compiler} on {device}: {tally(own)}"
            + (f" (XFAIL expects {expected} of the failures)" if expected else "")
        )
    print_some("Device-specific failures", device_specific(results))
    print_some(
        "Passed despite XFAIL",
        [f"{r.test} on {r.device}" for r in results if r.surprising and not r.verdict.failed],
    )
    new = known.new_failures(results)
    if known.verdicts:
        print_some(
            "Fixed", [f"{r.test} on {r.device}: was {known.before(r)}" for r in known.fixed(results)], None
        )
        print_some("New failures", [f"{r.test} on {r.device}: {r.verdict}" for r in new], None)
        if not new:
            print("No new failures.")
    malformed = list(dict.fromkeys(result.detail for result in results if result.signature == MALFORMED))
    print_some("Malformed tests", malformed)
    if results and not new and all(result.verdict is Verdict.UNSUPPORTED for result in results):
        raise UsageError(f"no test could run. {results[0].test}: {results[0].detail}")
    return 1 if new or malformed else 0
