"""Threads for grouping: one that shares the work, and one that writes findings up as they are found."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self

from shaderblame.progress import activity, quietly, say
from shaderblame.runner import Runner

Task = Callable[[], None]


class Background:
    """With one job, every task runs at once in the calling thread. No task outlives the `with` block."""

    def __init__(self, runner: Runner, stop: threading.Event) -> None:
        self.runner, self.stop = runner, stop
        self.helper, self.writer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.shared: list[Future[None]] = []
        self.written: list[Future[None]] = []

    def later(self, task: Task) -> None:
        if self.runner.jobs > 1:
            self.written.append(self.writer.submit(task))
        else:
            task()

    def share(self, tasks: Sequence[Task]) -> None:
        """This thread and the helper each take the next task when they are free."""
        remaining = iter(tasks)
        own = next(remaining, None)

        def help_quietly() -> None:
            with quietly():
                for task in remaining:
                    task()

        if self.runner.jobs > 1 and len(tasks) > 1:
            self.shared.append(self.helper.submit(help_quietly))
        try:
            while own:
                self.despite_interrupt(own)
                own = next(remaining, None)
        except BaseException:
            list(remaining)  # so that the helper starts no further task
            raise
        if wait(self.shared, timeout=0).not_done:
            try:
                with activity("Finishing a reduction"):
                    wait(self.shared)
            except KeyboardInterrupt:  # as in any reduction, the best result so far is reported
                self.stop.set()
                wait(self.shared)

    def despite_interrupt(self, task: Task) -> None:
        """The first Ctrl-C ends all reductions, and the task runs again without them. No finding is lost."""
        try:
            task()
        except KeyboardInterrupt:
            if self.stop.is_set():
                raise
            self.stop.set()
            say("Writing the report without further reductions. Press Ctrl-C again to stop at once.")
            task()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if not kind:
                wait(self.written)
        finally:
            while wait([*self.shared, *self.written], timeout=0).not_done:
                self.stop.set()
                self.runner.interrupt()
                wait([*self.shared, *self.written], timeout=0.02)
            self.helper.shutdown()
            self.writer.shutdown()
        for future in () if kind else self.shared if self.stop.is_set() else [*self.shared, *self.written]:
            future.result()
