"""Attribute an outside harness's failures to shaders, with the same search as `triage`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from shaderblame import cache
from shaderblame.harness.command import Harness, Run
from shaderblame.harness.installation import Installation
from shaderblame.model import Result, Verdict
from shaderblame.model.findings import Finding, FindingDetails, FindingKind, Unblamed
from shaderblame.progress import track
from shaderblame.runner.journal import Journal
from shaderblame.triage.attribute import Excuse, Shaders, Undecided, attribute
from shaderblame.triage.titles import title

SUSPECT = "suspect"


class Proof(NamedTuple):
    test: str
    harness: Harness
    run: Run


@dataclass
class Blame:
    installation: Installation
    journal: Journal[Run]
    shaders: Sequence[str]
    """Those whose two builds differ."""
    uses: Mapping[str, Sequence[str]]
    seconds: float
    runs: Counter[str] = field(default_factory=Counter)
    proofs: dict[Shaders, list[Proof]] = field(default_factory=lambda: defaultdict(list))
    results: list[Result] = field(default_factory=list)
    unblamed: list[Unblamed] = field(default_factory=list)

    def run(self, harness: Harness, test: str, suspects: Shaders) -> Run:
        """The search is deterministic, so after an interruption it replays from the journal."""
        experiment = cache.key(harness, test, sorted(suspects))
        self.runs[experiment] += 1
        key = f"{experiment}-{self.runs[experiment]}"
        if key not in self.journal.earlier:
            self.installation.install(suspects)
            self.journal.earlier[key] = harness.run(test, self.seconds)
            self.journal.record(key, self.journal.earlier[key])
        return self.journal.earlier[key]

    def examine(self, harnesses: Sequence[Harness], tests: Sequence[str]) -> None:
        everything = frozenset(self.shaders)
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
            verdict = Verdict.FLAKY if excuse == Excuse.FLAKY else run.verdict
            self.results.append(
                Result(
                    test, SUSPECT, harness.device, verdict, tuple(self.uses.get(test, ())), detail=run.output
                )
            )
            if excuse:
                self.unblamed.append(Unblamed(test, harness.device, excuse))

    def explain(self, harness: Harness, test: str, first: Run) -> str | None:
        """Record the test's causes, or return why it blames nobody."""
        seen = {frozenset(self.shaders): first}

        def fails(suspects: Shaders) -> bool:
            seen[suspects] = run = self.run(harness, test, suspects)
            if run.verdict is not Verdict.PASS and not run.verdict.failed:
                raise Undecided(f"the harness did not run it with some mix of shaders ({run.verdict})")
            return run.verdict.failed

        try:
            attribution = attribute(self.shaders, fails, self.proofs, likely=self.uses.get(test, ()))
        except Undecided as reason:
            return str(reason)
        for cause in attribution.causes:
            self.proofs[cause].append(Proof(test, harness, seen[cause]))
        return attribution.excuse

    def all_details(self) -> list[FindingDetails]:
        """One a cause: with no source to look at, nothing shows that two shaders share a bug."""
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
            together=[shaders] if shaders[1:] else [],
        )
        return FindingDetails(
            finding,
            dict.fromkeys(shaders, sample.test),
            sample.harness.command(sample.test),
            sample.run.output,
        )
