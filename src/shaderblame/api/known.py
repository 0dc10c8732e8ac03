"""Known bugs: whether they still show, and `accept`, which adds to them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
from filelock import FileLock

from shaderblame import cache
from shaderblame.api.job import Job
from shaderblame.api.options import Name, Names, listed
from shaderblame.files import read_text, write_output
from shaderblame.formats.known_bugs import KnownBug, parse_known_bugs, with_bugs
from shaderblame.formats.results import TriageFile, read_results
from shaderblame.model import MALFORMED, Case, Result, UsageError, Verdict
from shaderblame.model.findings import Finding, FindingKind
from shaderblame.progress import track
from shaderblame.reports.known import Known, bug_of, is_result_file, public_name
from shaderblame.runner import Trial
from shaderblame.suites import load_cases
from shaderblame.toolchains.store import cache_root
from shaderblame.triage.group.causes import KnownCause
from shaderblame.triage.pipeline import Investigation


def await_chosen(known: Known, job: Job, globs: Names, in_shard: Iterable[Case] | None = None) -> None:
    names = {case.name for case in job.cases}
    left_out = set() if in_shard is None else names - {case.name for case in in_shard}
    if "random" in job.suites:  # --seed and --count choose among endless programs
        from shaderblame.suites.random.case import NAME_PREFIX

        left_out |= {test for test, _ in known.results if test.startswith(NAME_PREFIX)}
    known.choose(listed(globs), [device.name for device in job.devices], left_out, job.options.seed)


def try_reproducers(known: Known, job: Job, investigation: Investigation | None = None) -> None:
    """Find out which known bugs are still there, and tell the investigation before it gets any result."""
    bugs = [bug for bug in known.bugs if bug.reproducer and (investigation or not bug.baseline)]
    tried = job.runner.map(lambda bug: reproducer_results(bug, job), bugs)
    outcomes = dict(track("Trying known bugs", tried, len(bugs)))
    for bug in bugs:
        for trial, result in outcomes[bug]:
            if result.signature == MALFORMED:
                raise UsageError(f"the reproducer of the known bug {bug.id} is malformed: {result.detail}")
            if shows(bug, result):
                known.still_fails[bug.id] = True
                if investigation:
                    kind, described = (
                        bug.kind or FindingKind.of(result.verdict),
                        tuple(filter(None, [bug.cause])),
                    )
                    investigation.learn(
                        KnownCause(bug.id, bug.aliases, kind, bug.baseline, trial, result, described)
                    )
        everywhere = len(outcomes[bug]) >= max(len(bug.devices), 1)
        if everywhere and all(result.verdict is Verdict.PASS for _, result in outcomes[bug]):
            known.still_fails[bug.id] = False


def shows(bug: KnownBug, result: Result) -> bool:
    kind = FindingKind.MISCOMPILE if bug.kind is FindingKind.DISAGREEMENT else bug.kind
    return result.verdict.accuses and kind in (None, FindingKind.of(result.verdict))


def reproducer_results(bug: KnownBug, job: Job) -> list[tuple[Trial, Result]]:
    """One for each device on which the bug shows."""
    case, compiler = load_cases([str(bug.reproducer)])[0], job.baseline if bug.baseline else job.compiler
    outcomes = []
    for device in (device for device in job.devices if bug.shows_on(public_name(device.name))):
        result = remembered_result(bug, trial := Trial(case, compiler, device), job)
        if result.verdict is Verdict.INVALID and not shows(bug, result) and device.is_reference:
            # The bug may be wrong code in a binary that the validator also rejects.
            lenient = Trial(case, compiler, replace(device, lenient=True))
            if shows(bug, behind := remembered_result(bug, lenient, job)):
                trial, result = lenient, behind
        outcomes.append((trial, result))
    return outcomes


def remembered_result(bug: KnownBug, trial: Trial, job: Job) -> Result:
    """It is cached while the compiler and the device are the same, unless it is an unexpected failure."""
    runner, device = job.runner, trial.device
    place = trial.compiler.identity, device, runner.info(device).description, runner.limits
    if stored := cache.load(key := cache.key("known bug", trial.case.digest, place)):
        return msgspec.msgpack.decode(stored, type=Result)
    result = runner.run(trial)
    if result.verdict is Verdict.PASS or shows(bug, result):
        cache.save(key, msgspec.msgpack.encode(result))
    return result


def accept(ids: Names = None, *, report: Name, known: Name, note: str = "", url: str = "") -> list[KnownBug]:
    """Add findings of a report's folder to a file of known bugs, and return those that it lacked.

    With no ids, all are added. Their reproducers go into a folder that is named after the file.
    """
    source, file = Path(report) / "triage.json" if Path(report).is_dir() else Path(report), Path(known)
    if not isinstance(run := read_results(source), TriageFile):
        raise UsageError(f"{source} holds no findings. Give the folder that `triage` or `fuzz` wrote.")
    if url and not url.startswith(("https://", "http://")):
        raise UsageError(f"--url {url} does not start with https://")
    bugs = [
        replace(bug_of(finding, run, source.parent), note=note or finding.note, url=url or finding.url)
        for finding in chosen(run.findings, listed(ids), source)
    ]
    # The lock is in the cache so that it leaves no file in the user's repository.
    with FileLock(cache_root() / "locks" / cache.key(file.resolve())):
        return append_bugs(bugs, file)


def append_bugs(bugs: Sequence[KnownBug], file: Path) -> list[KnownBug]:
    """Add the bugs that the file lacks, with copies of their reproducers, and return them."""
    text = read_text(file) if file.exists() else ""
    if is_result_file(file, text) or not file.suffix:
        raise UsageError(f"--known {file} must be a YAML file, such as known-bugs.yaml")
    present, copies, added = {id for bug in parse_known_bugs(text, file) for id in bug.ids}, {}, []
    for bug in bugs:
        if bug.id in present:
            continue
        if bug.reproducer:
            copy = file.with_suffix("") / f"{Path(bug.id).name}.test"
            copies[copy] = bug.reproducer.read_bytes()
            bug = replace(bug, reproducer=copy)
        present.add(bug.id)
        added.append(bug)
    for copy, content in copies.items():
        if copy.exists() and copy.read_bytes() != content:
            raise UsageError(f"{copy} exists, and is not this finding's reproducer. Move it away first.")
    for copy, content in copies.items():
        write_output(copy, content)
    if added:
        write_output(file, with_bugs(file.read_bytes() if file.exists() else b"", added, file))
    return added


def chosen(findings: Sequence[Finding], ids: Sequence[str], source: Path) -> list[Finding]:
    by_id = {finding.id: finding for finding in findings if finding.id}
    if findings and not by_id:
        raise UsageError(f"the findings in {source} have no ids. Run `triage` again.")
    if missing := [id for id in ids if id not in by_id]:
        raise UsageError(f"{source} has no finding {missing[0]}. Its ids: {', '.join(by_id) or 'none'}")
    return [by_id[id] for id in ids or by_id]
