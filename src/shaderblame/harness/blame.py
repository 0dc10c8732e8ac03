"""Attribute an outside harness's failures to shaders, with the same search as `triage`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from shaderblame import cache
from shaderblame.harness.command import Harness, Run
from shaderblame.harness.installation import Installation, Spoilt, stamp
from shaderblame.model import Result, UsageError, Verdict
from shaderblame.model.details import FindingDetails
from shaderblame.model.findings import Finding, FindingKind, Unblamed
from shaderblame.progress import say, track
from shaderblame.runner.journal import Journal
from shaderblame.triage.blame.attribute import NoBlame, Shaders, Undecided, attribute
from shaderblame.triage.titles import title
from shaderblame.wording import count

SUSPECT = "suspect"
ATTEMPTS = 3


class Proof(NamedTuple):
    test: str
    harness: Harness
    run: Run


@dataclass
class Blame:
    installation: Installation
    journal: Journal[Run]
    shaders: Sequence[str]
    """The shaders whose good and suspect builds differ."""
    uses: Mapping[str, Sequence[str]]
    seconds: float
    runs: Counter[str] = field(default_factory=Counter)
    proofs: dict[Shaders, list[Proof]] = field(default_factory=lambda: defaultdict(list))
    results: list[Result] = field(default_factory=list)
    unblamed: list[Unblamed] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Reasons why a passing test may not have run the suspect shaders."""
    harness_files: set[Path] = field(default_factory=set)
    readers: set[Harness] = field(default_factory=set)
    """The harnesses that have read an installed shader, according to its access time."""

    def resume(self) -> None:
        """Drop the runs of a harness that has changed since."""
        stamps = {item for run in self.journal.earlier.values() for item in run.harness_files.items()}
        if changed := [name for name, before in stamps if stamp(Path(name)) != before]:
            say(f"Starting afresh: {min(changed)} has changed since the interrupted run.")
            self.journal.earlier.clear()
            self.journal.finish()
        elif self.journal.earlier:
            say(f"Resuming an interrupted run: {len(self.journal.earlier)} test runs are kept.")

    def run(self, harness: Harness, test: str, suspects: Shaders | Spoilt) -> Run:
        """The search is deterministic, so after an interruption it replays from the journal."""
        mix = suspects.name if isinstance(suspects, Spoilt) else sorted(suspects)
        experiment = cache.key(harness, test, mix)
        self.runs[experiment] += 1
        key = f"{experiment}-{self.runs[experiment]}"
        if key not in self.journal.earlier:
            self.journal.earlier[key] = self.run_undisturbed(harness, test, suspects)
            self.journal.record(key, self.journal.earlier[key])
        if self.journal.earlier[key].read_shaders:
            self.readers.add(harness)
        return self.journal.earlier[key]

    def run_undisturbed(self, harness: Harness, test: str, suspects: Shaders | Spoilt) -> Run:
        """Run the test again if someone else rebuilt an installed shader meanwhile."""
        for _ in range(ATTEMPTS):
            self.installation.install(suspects)
            if watching := harness not in self.readers:
                self.installation.forget_reads()
            before = {path: stamp(path) for path in self.harness_files}
            run = harness.run(test, self.seconds)
            if not (rebuilt := self.installation.keep_rebuilt()):
                read = not watching or self.installation.were_read()
                steady = {str(path): found for path, found in before.items() if stamp(path) == found}
                return msgspec.structs.replace(run, read_shaders=read, harness_files=steady)
            say(f"{rebuilt[0]} was rebuilt during the run. That build will be put back at the end.")
        raise UsageError(f"something keeps rewriting {rebuilt[0]} in --install, so no shader can be swapped")

    def loads_installed_shaders(self, harness: Harness, passes: Sequence[str]) -> bool:
        return harness in self.readers or any(
            self.run(harness, test, spoilt).verdict is not Verdict.PASS
            for spoilt in Spoilt
            for test in passes
        )

    def examine(self, harnesses: Sequence[Harness], tests: Sequence[str]) -> None:
        everything = frozenset(self.shaders)
        self.harness_files = {path for h in harnesses for path in h.files(self.installation.folder)}
        self.harness_files -= set(self.installation.paths.values())
        self.resume()
        trials = [(harness, test) for harness in harnesses for test in tests]
        firsts = {
            trial: self.run(*trial, everything)
            for trial in track("Running the suspect shaders", trials, len(trials))
        }
        failing = [trial for trial in trials if firsts[trial].verdict.failed]
        excuses = {
            trial: self.explain(*trial, firsts[trial])
            for trial in track("Attributing failures", failing, len(failing))
        }
        for (harness, test), run in firsts.items():
            excuse = excuses.get((harness, test))
            verdict = Verdict.FLAKY if excuse == NoBlame.FLAKY else run.verdict
            self.results.append(
                Result(
                    test, SUSPECT, harness.device, verdict, tuple(self.uses.get(test, ())), detail=run.output
                )
            )
            if excuse:
                self.unblamed.append(Unblamed(test, harness.device, excuse))
        if blocked := [result.test for result in self.results if result.verdict is Verdict.UNSUPPORTED]:
            self.gaps.append(
                f"the harness did not run {count(len(set(blocked)), 'test')}, such as {blocked[0]}"
            )
        proven = {proof.harness for proofs in self.proofs.values() for proof in proofs}
        for harness in (harness for harness in harnesses if harness not in proven):
            passes = [test for test in tests if firsts[harness, test].verdict is Verdict.PASS]
            if passes and not self.loads_installed_shaders(harness, passes):
                self.gaps.append(
                    f"the tests pass on {harness.device} even with no shader in {self.installation.folder}, "
                    "so --install is not the folder that the harness loads"
                )

    def explain(self, harness: Harness, test: str, first: Run) -> str | None:
        """Record the test's causes, or return why it blames nobody."""
        seen = {frozenset(self.shaders): first}

        def fails(suspects: Shaders) -> bool:
            seen[suspects] = run = self.run(harness, test, suspects)
            if run.verdict is not Verdict.PASS and not run.verdict.failed:
                raise Undecided(f"the harness did not run it with some mix of shaders ({run.verdict})")
            return run.verdict.failed

        try:
            if first.verdict is Verdict.TIMEOUT and fails(frozenset()):  # each repeat would wait as long
                return NoBlame.BASELINE_FAILS
            attribution = attribute(self.shaders, fails, self.proofs, likely=self.uses.get(test, ()))
        except Undecided as reason:
            return str(reason)
        for cause in attribution.causes:
            self.proofs[cause].append(Proof(test, harness, seen[cause]))
        return attribution.excuse

    def all_details(self) -> list[FindingDetails]:
        """One finding for each cause. Without their source, nothing shows that two shaders share a bug."""
        return [self.details(*item) for item in sorted(self.proofs.items(), key=lambda item: -len(item[1]))]

    def details(self, cause: Shaders, proofs: Sequence[Proof]) -> FindingDetails:
        sample, shaders = proofs[0], sorted(cause)
        kind, tests = FindingKind.of(sample.run.verdict), list(dict.fromkeys(proof.test for proof in proofs))
        own = [result for result in self.results if result.test in tests]
        failing = {result.device for result in own if result.verdict.failed}
        finding = Finding(
            kind=kind,
            title=title(kind, [[shader] for shader in shaders], tests),
            shaders=shaders,
            tests=tests,
            devices=list(dict.fromkeys(proof.harness.device for proof in proofs)),
            passes_on=list(
                dict.fromkeys(r.device for r in own if r.verdict is Verdict.PASS and r.device not in failing)
            ),
            together=[shaders] if len(shaders) > 1 else [],
        )
        return FindingDetails(
            finding,
            dict.fromkeys(shaders, sample.test),
            sample.harness.command(sample.test),
            sample.run.output,
        )
