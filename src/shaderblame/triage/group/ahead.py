"""One reduction leaves cores idle, so another culprit is studied meanwhile, and findings are written up."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from shaderblame.progress import quietly
from shaderblame.triage.failures import Setup
from shaderblame.triage.group.causes import Cause, study
from shaderblame.triage.group.culprits import Culprit
from shaderblame.triage.reproducers import Reducer


@dataclass(slots=True)
class Studies:
    setup: Setup
    reducer: Reducer
    begun: dict[Culprit, Future[Cause]] = field(default_factory=dict)
    pool: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    chores: list[Future[None]] = field(default_factory=list)
    pool_for_chores: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def meanwhile(self, chore: Callable[[], None]) -> None:
        if self.setup.runner.jobs > 1:
            self.chores.append(self.pool_for_chores.submit(chore))
        else:
            chore()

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
        running: list[Future] = [*self.begun.values(), *self.chores]
        while wait(running, timeout=0.02).not_done:
            if at_once:
                self.setup.runner.interrupt()
        self.begun.clear()
        chores, self.chores = self.chores, []
        for chore in chores if not (at_once or self.reducer.stop.is_set()) else ():
            chore.result()
