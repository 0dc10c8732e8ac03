"""The whole job, from the first results to one finding a cause."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shaderblame.model import Result
from shaderblame.model.details import FindingDetails
from shaderblame.model.findings import FindingKind, Unblamed
from shaderblame.oracle.acquittal import Acquittal
from shaderblame.oracle.difference import Build
from shaderblame.progress import track
from shaderblame.runner import Trial
from shaderblame.triage.blame.accusing import Accusations, accuse
from shaderblame.triage.blame.judging import acquittal_of
from shaderblame.triage.failures import Configured, Failure, Setup
from shaderblame.triage.group.causes import Cause, known
from shaderblame.triage.group.culprits import locate_culprits
from shaderblame.triage.group.grouping import Grouping
from shaderblame.triage.reproducers import Reducer
from shaderblame.triage.writing import FindingWriter


@dataclass(frozen=True, slots=True)
class Triage:
    results: list[Result]
    """The suspect's for every test, then the baseline's for those that failed."""
    unblamed: list[Unblamed]
    all_details: list[FindingDetails]


@dataclass(frozen=True, slots=True)
class Budget:
    """Seconds for reductions. With none, nothing is reduced."""

    each: float = 0
    total: float = 0


class Investigation:
    """Takes results as they come, and keeps one finding for each cause."""

    def __init__(
        self,
        setup: Setup,
        budget: Budget,
        command_for: Callable[[Failure], str] = lambda failure: "",
        on_finding: Callable[[FindingDetails], None] = lambda details: None,
    ) -> None:
        """`on_finding` hears of each as soon as it is known. More tests may join it later."""
        self.setup, self.reducer = setup, Reducer(budget.each, budget.total)
        self.results: list[Result] = []
        self.baseline_results: list[Result] = []
        self.unblamed: list[Unblamed] = []
        self.writer = FindingWriter(self.reducer, self.results, command_for)
        self.grouping = Grouping(
            setup, self.reducer, lambda cause: on_finding(self.writer.details(cause)), self.acquit
        )
        self.lock = threading.Lock()

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended a reduction. The conclusion is then still whole."""
        return self.reducer.stop.is_set()

    def acquit(self, failure: Failure, excuse: Acquittal) -> None:
        self.unblamed.append(Unblamed(failure.case.name, failure.device.name, excuse.reason, excuse.line))

    def learn(self, id: str, trial: Trial, result: Result) -> None:
        """From the failing reproducer of a known bug: its failures get that id, and need no reduction."""
        runner, device = self.setup.runner, trial.device
        case = Configured(trial.case, runner.features(trial.compiler, device))
        shaders, of_baseline = case.plan(case.features).shaders, trial.compiler is not self.setup.suspect
        trusted = None if of_baseline else Build(self.setup.baseline, device)
        failure = Failure(
            case, device, runner.info(device).target, shaders, result, bool(result.form), trusted, of_baseline
        )
        if all(cause.id != id for cause in self.grouping.causes):
            (culprit,) = locate_culprits(self.setup, [failure])
            self.grouping.causes.append(known(self.setup.against(failure), culprit, id))

    def add(self, surveyed: Sequence[tuple[Trial, Result]]) -> dict[str, list[str]]:
        """By test, the ids of the findings that its failures belong to. Any thread may call this."""
        accused = self.accusations([(trial, result) for trial, result in surveyed if result.verdict.failed])
        culprits = locate_culprits(
            self.setup, (failure for one in accused.values() for failure in one.failures)
        )
        with self.lock:
            self.results += (
                accused[k].result if (k := (r.test, r.device)) in accused else r for _, r in surveyed
            )
            if self.setup.baseline.name != self.setup.suspect.name:
                self.baseline_results += (one.baseline_result for one in accused.values())
            self.unblamed += (
                Unblamed(*key, one.excuse.reason, one.excuse.line)
                for key, one in accused.items()
                if one.excuse
            )
            self.grouping.add(culprits)
            ids, tests = defaultdict(list), {test for test, _ in accused}
            for cause in self.grouping.causes:
                for test in tests & {f.case.name for member in cause.members for f in member.failures}:
                    ids[test].append(cause.id)
        return ids

    def accusations(self, failing: Sequence[tuple[Trial, Result]]) -> dict[tuple[str, str], Accusations]:
        """By test and device, in the order given."""
        runner, results = self.setup.runner, {(result.test, result.device): result for _, result in failing}

        def judged(trial: Trial) -> Accusations:
            found = accuse(self.setup, trial, results[trial.case.name, trial.device.name])
            failures, found.failures = found.failures, []
            for failure in failures:
                setup = self.setup.against(failure)
                # A test that its suite vouches for is judged only if it is to stand for a cause.
                if not (failure.well_defined and failure.builds) and (excuse := acquittal_of(setup, failure)):
                    found.excuse = found.excuse or excuse
                else:
                    found.failures.append(self.reducer.shrunk(setup, failure))
            return found

        batches = runner.map(
            lambda batch: list(map(judged, batch)), runner.batches([trial for trial, _ in failing])
        )
        each = track("Attributing failures", (found for _, batch in batches for found in batch), len(failing))
        heard = {(found.result.test, found.result.device): found for found in each}
        return {key: heard[key] for key in results}

    def conclusion(self) -> Triage:
        """Of all that has been added so far. Miscompiles come first."""

        def rank(cause: Cause) -> tuple[int, ...]:
            return cause.shown.of_baseline, list(FindingKind).index(cause.first.kind), -len(cause.members)

        with self.lock:
            causes = sorted((cause for cause in self.grouping.causes if cause.members), key=rank)
            all_details = [self.writer.details(cause) for cause in causes]
            return Triage(
                [*self.results, *self.baseline_results], list(dict.fromkeys(self.unblamed)), all_details
            )
