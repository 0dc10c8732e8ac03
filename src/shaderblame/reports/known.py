"""What `--known` names: earlier results, or bugs that people have accepted."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path

from shaderblame.files import read_text
from shaderblame.formats.known_bugs import KnownBug, parse_known_bugs
from shaderblame.formats.results import TOOL, ResultFile, TriageFile, read_results
from shaderblame.model import Result, Verdict
from shaderblame.model.findings import Finding
from shaderblame.reports.changes import Changes, same_values, worsening
from shaderblame.reports.privacy import public

Key = tuple[str, str]
"""A test and a device. It leaves out the compiler, which changes from night to night."""


public_name = functools.cache(public)
"""A report names a device without its path, so devices are compared by that name."""


def key(result: Result) -> Key:
    return result.test, public_name(result.device)


def keys(finding: Finding) -> list[Key]:
    return [(test, public_name(device)) for test in finding.tests for device in finding.devices]


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


@dataclass
class Known:
    path: Path | None = None
    bugs: list[KnownBug] = field(default_factory=list)
    results: dict[Key, Result] = field(default_factory=dict)
    findings: list[Finding] | None = None
    """None where the earlier run did not look for any."""
    awaited: set[Key] = field(default_factory=set)
    """The tests of the earlier run that this run should have too."""
    seed: int = 0
    same_inputs: bool = True
    same_tool: bool = True
    still_fails: dict[str, bool] = field(default_factory=dict)
    """By id, for the bugs whose reproducers have been run."""

    @property
    def avoided(self) -> dict[str, list[list[str]]]:
        """By id, the sets of features that `fuzz` stayed away from."""
        return {bug.id: [*map(list, bug.avoid)] for bug in self.bugs if bug.avoid}

    def choose(self, globs: Sequence[str], devices: Collection[str], left_out: Set[str], seed: int) -> None:
        """A test does not count as lost if `--name`, `--device` or another option leaves it out."""
        self.same_inputs, names = seed == self.seed, set(map(public_name, devices))
        self.awaited = {
            (test, device)
            for test, device in self.awaited
            if device in names and test not in left_out and (not globs or matches(test, globs))
        }

    def worsening(self, result: Result) -> str | None:
        """Empty where the failure is known, and None where nothing is known of the test."""
        if any(
            bug.shows_on(public_name(result.device)) and matches(result.test, bug.tests) for bug in self.bugs
        ):
            return ""
        before = self.results.get(key(result))
        return worsening(before, result, self.same_inputs, self.same_tool) if before else None

    def was_there(self, finding: Finding, results: Mapping[Key, Result]) -> bool:
        """With no ids to go by, a finding is known if one of its tests fails exactly as it did."""
        places = set(keys(finding)) & self.results.keys() & results.keys()
        if self.findings is not None:
            # Without ids, every pass of a back end was `backend`.
            stages = {finding.stage, None, *(["backend"] if finding.stage != "frontend" else [])}
            alike = (f for f in self.findings if not f.id and (f.stage in stages or not finding.stage))
            places &= {place for earlier in alike for place in keys(earlier)}
        return any(
            now.verdict.failed
            and not worsening(before, now, self.same_inputs, self.same_tool)
            and (not self.same_inputs or same_values(before, now))
            for before, now in ((self.results[place], results[place]) for place in places)
        )

    def mark(self, findings: Iterable[Finding], results: Iterable[Result] = ()) -> None:
        """A bug whose reproducer now passes is fixed, so a finding with its id has another cause."""
        bugs = {id: bug for bug in self.bugs if self.still_fails.get(bug.id, True) for id in bug.ids}
        by_key = {key(result): result for result in results}
        for finding in findings:
            if bug := next((bugs[id] for id in finding.ids if id in bugs), None):
                finding.note, finding.url = bug.note, bug.url
            finding.known = bool(bug) or self.was_there(finding, by_key)

    def compare(self, results: Sequence[Result], found: Sequence[Finding] | None = None) -> Changes:
        """Compare the suspect's results, and mark the known findings. `found` is None if none were sought."""
        self.mark(findings := found or (), results)
        now = {key(result): result for result in results}
        changes = Changes(bool(self.path), self.new(results, findings), [f for f in findings if not f.known])
        for k, before in self.results.items():
            if not (result := now.get(k)) and k not in self.awaited:
                changes.not_compared += 1
            elif before.ran and not (result and result.ran):
                changes.lost[k] = f"was {before.verdict}, is {result.verdict if result else 'absent'}"
            elif before.verdict.failed and result and result.verdict is Verdict.PASS:
                changes.fixed.append(before)
        seen = {id for finding in findings if finding.known for id in finding.ids}
        passing = {key(before) for before in changes.fixed}
        failures = {f.id: [k for k in keys(f) if k in self.results] for f in self.findings or ()}
        for bug in (bug for bug in self.bugs if bug.id and seen.isdisjoint(bug.ids)):
            tests = [k for k in failures.get(bug.id, []) if self.results[k].verdict.failed]
            tests_pass = bool(tests) and not bug.baseline and passing.issuperset(tests)
            if not self.still_fails.get(bug.id, not tests_pass):
                changes.fixed_bugs.append(bug)
            elif found is not None and not (bug.reproducer or bug.cause):  # its id may be of an older kind
                changes.unmatched_bugs.append(bug)
            elif bug.id not in self.still_fails and not self.results:
                changes.unseen_bugs.append(bug)
        return changes

    def new(self, results: Sequence[Result], findings: Sequence[Finding]) -> dict[Result, str]:
        """The results that fail the job. One that belongs to findings is new only if one of those is."""
        explaining = defaultdict(list)
        for finding in findings:
            for k in keys(finding):
                explaining[k].append(finding)
        new = {}
        for result in results:
            own = [
                finding
                for finding in explaining.get(key(result), [])
                if result.verdict.failed or finding.compiler not in (None, "", result.compiler)
            ]
            if unknown := [finding.id for finding in own if not finding.known]:
                new[result] = f"new finding {', '.join(unknown)}".strip()
            elif result.surprising and not own and (remark := self.worsening(result)) != "":
                new[result] = remark or ""
        return new


def bug_of(finding: Finding, run: ResultFile, folder: Path) -> KnownBug:
    """`folder` holds the run's triage.json."""
    reproducer = folder / finding.reproducer if finding.reproducer else None
    avoided = run.fuzz.avoided if isinstance(run, TriageFile) and run.fuzz else {}
    return KnownBug(
        finding.id,
        finding.title,
        finding.note,
        finding.url,
        reproducer if reproducer and reproducer.is_file() else None,
        finding.kind,
        tuple(map(public_name, finding.devices)),
        baseline=finding.compiler not in (None, "", run.compilers[0].name),
        aliases=tuple(finding.aliases),
        cause=finding.cause,
        avoid=tuple(dict.fromkeys(tuple(features) for id in finding.ids for features in avoided.get(id, ()))),
    )


def is_result_file(path: Path, text: str) -> bool:
    return path.suffix.lower() == ".json" or text.lstrip().startswith("{")


def read_known(name: str | PathLike[str] | None, generated: bool = False) -> Known:
    """If tests are `generated` anew for each run, no earlier test counts as lost."""
    if not name:
        return Known()
    text = read_text(path := Path(name))
    if not is_result_file(path, text):
        bugs = parse_known_bugs(text, path)
        return Known(path, [replace(bug, devices=tuple(map(public_name, bug.devices))) for bug in bugs])
    run = read_results(path)
    findings, fuzz = (run.findings, run.fuzz) if isinstance(run, TriageFile) else (None, None)
    results = {key(result): result for result in run.under_test()}
    return Known(
        path,
        [bug_of(finding, run, path.parent) for finding in findings or () if finding.id],
        results,
        findings,
        set() if generated or fuzz else set(results),
        run.suite.seed,
        same_tool=run.tool == TOOL and all(finding.id for finding in findings or ()),
    )
