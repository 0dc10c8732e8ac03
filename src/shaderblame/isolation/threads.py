"""Threads that wait for child processes, and can be told to stop waiting."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from shaderblame.isolation.watchdog import interrupt_all


class ThreadPool(ThreadPoolExecutor):
    def __init__(self, count: int) -> None:
        self.own: set[int] = set()
        super().__init__(count, initializer=lambda: self.own.add(threading.get_ident()))

    def abandon(self, running: Iterable[Future], interrupt: Callable[[], None] | None = None) -> None:
        """End the children that this pool's threads wait for. Other threads' children are left alone."""
        self.shutdown(wait=False, cancel_futures=True)
        while not all(future.done() for future in running):
            interrupt() if interrupt else interrupt_all(self.own)
            time.sleep(0.02)
