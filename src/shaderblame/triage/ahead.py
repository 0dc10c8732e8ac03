"""One reduction leaves cores idle, so a culprit that cannot share its cause is studied meanwhile."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from shaderblame.progress import quietly
from shaderblame.triage.causes import Cause, study
from shaderblame.triage.culprits import Culprit
from shaderblame.triage.failures import Setup
from shaderblame.triage.reproducers import Reducer


@dataclass(slots=True)
class Studies:
    setup: Setup
    reducer: Reducer
    begun: dict[Culprit, Future[Cause]] = field(default_factory=dict)
    pool: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def begin(self, culprit: Culprit) -> None:
        setup, half = self.setup.against(culprit.clearest), copy.copy(self.setup.runner)
        half.jobs //= 2

        def work() -> Cause:
            with quietly():
                return replace(study(replace(setup, runner=half), culprit, self.reducer), setup=setup)

        if half.jobs and self.reducer.seconds and not self.begun:
            self.begun[culprit] = self.pool.submit(work)

    def is_waiting(self, culprit: Culprit) -> bool:
        """For a study that has begun, and may find its cause."""
        return any(
            each.symptom == culprit.symptom and not future.done() for each, future in self.begun.items()
        )

    def of(self, culprit: Culprit) -> Cause:
        if future := self.begun.get(culprit):
            try:
                wait([future])
            except KeyboardInterrupt:
                self.reducer.stop.set()
            is_cut_short = isinstance(future.exception(), KeyboardInterrupt)
            del self.begun[culprit]
            if not is_cut_short:
                return future.result()
        return study(self.setup.against(culprit.clearest), culprit, self.reducer)

    def end(self, at_once: bool) -> None:
        """Those that were not needed after all must not outlive the work."""
        if at_once:
            self.reducer.stop.set()
        while wait(self.begun.values(), timeout=0.02).not_done:
            if at_once:
                self.setup.runner.interrupt()
        self.begun.clear()
