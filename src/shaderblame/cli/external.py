"""`blame` and `logs`."""

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from shaderblame import cache
from shaderblame.cli.run import conclude, print_some
from shaderblame.cli.setup import check_writable
from shaderblame.files import read_text, write_atomically
from shaderblame.formats.results import CompilerRecord, DeviceRecord, SuiteRecord, TriageFile
from shaderblame.harness.blame import SUSPECT, Blame
from shaderblame.harness.command import Run, parse_command
from shaderblame.harness.installation import Installation, check_apart, pair_up
from shaderblame.harness.log_comparison import FailingTest, Logs
from shaderblame.model import UsageError, Verdict
from shaderblame.progress import say
from shaderblame.reports.bundle import print_summary, write_bundle
from shaderblame.reports.known import Known
from shaderblame.runner.journal import journal_for


def read_test_names(path: Path) -> list[str]:
    names = list(dict.fromkeys(filter(None, map(str.strip, read_text(path).split("\n")))))
    if not names or any("\0" in name for name in names):
        raise UsageError(f"{path} names no test. Write one name a line.")
    return names


def read_uses(path: Path | None) -> dict[str, list[str]]:
    try:
        return msgspec.json.decode(read_text(path), type=dict[str, list[str]]) if path else {}
    except msgspec.DecodeError as error:
        raise UsageError(
            f"{path} must be a JSON object from test names to lists of shader names: {error}"
        ) from None


def blame_shaders(
    good: Path,
    suspect: Path,
    install: Path,
    tests_file: Path,
    commands: Sequence[str],
    uses_file: Path | None,
    out: Path,
    seconds: float,
) -> int:
    installation = Installation(install)
    with installation.held():
        check_apart(good=good, suspect=suspect, install=install)
        harnesses = [parse_command(command, number) for number, command in enumerate(commands, 1)]
        if len({harness.device for harness in harnesses}) < len(harnesses):
            raise UsageError("two commands have the same device name")
        tests, uses, swaps = read_test_names(tests_file), read_uses(uses_file), pair_up(good, suspect)
        check_writable(out / "triage.json")
        digests = [swap.digests for files in swaps.values() for swap in files]
        builds = [cache.key(side) for side in zip(*digests, strict=True)]
        differing = [
            shader for shader, files in swaps.items() if any(len(set(swap.digests)) > 1 for swap in files)
        ]
        say(f"{len(differing)} of {len(swaps)} shaders differ.")
        journal = journal_for(Run, builds, installation.folder, out.resolve(), seconds)
        if journal.earlier:
            say(f"Resuming an interrupted run: {len(journal.earlier)} test runs are kept.")
        installation.take_over(swaps)
        blame = Blame(installation, journal, differing, uses, seconds)
        blame.examine(harnesses, tests)

    all_details = blame.all_details()
    run = TriageFile(
        suite=SuiteRecord((tests_file.name,), 0, len(tests), cache.key(sorted(tests))),
        compilers=[
            CompilerRecord(SUSPECT, f"shaders in {suspect}", builds[1]),
            CompilerRecord("good", f"shaders in {good}", builds[0]),
        ],
        devices=[DeviceRecord(harness.device, shlex.join(harness.words)) for harness in harnesses],
        results=blame.results,
        findings=[details.finding for details in all_details],
        unblamed=blame.unblamed,
    )
    write_bundle(out, run, all_details)
    journal.finish()
    status = conclude(run.results, Known())
    print(f"{blame.runs.total()} test runs")
    print_summary(out, run)
    return status


def read_logs(paths: Sequence[Path], json: Path | None) -> int:
    check_writable(json)
    with tempfile.TemporaryFile() as spool:
        logs = Logs(spool)
        for path in dict.fromkeys(paths):
            logs.add(path)
        failures = logs.failures()
        if json:
            write_atomically(json, logs.json(failures))
    for log, counts in logs.counts.items():
        print(f"{log}: {', '.join(f'{counts[v]} {v}' for v in Verdict if counts[v]) or 'no tests'}")
    several = len(logs.counts) > 1
    consistent = [f"{f.test}  {logs.failed[f.test]}".rstrip() for f in failures if f.consistent]
    print_some(f"Consistent across all {len(logs.counts)} logs" if several else "Failures", consistent, None)
    print_some("Not consistent", [f"{f.test}  {spread(f)}" for f in failures if not f.consistent], None)
    return 1 if failures else 0


def spread(failure: FailingTest) -> str:
    parts = (
        f"{verdict or 'not named'} in {', '.join(logs)}"
        for verdict in (*Verdict, None)
        if (logs := [log for log, found in failure.verdicts.items() if found is verdict])
    )
    return "; ".join(parts)
