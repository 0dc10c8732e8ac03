"""Long-lived Python processes that run functions for any thread of this one."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from shaderblame.isolation.processes import Child
from shaderblame.isolation.serve import serve
from shaderblame.isolation.watchdog import Died, Ending, Limits, death, watched

T = TypeVar("T")
OUTPUT_KEPT = 4000
SERVE = "import os; from shaderblame.isolation.serve import serve; serve(os.getppid())"
# Workers are the parallelism, and a maths library's own threads would only compete with them.
SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Fork:
    """A copy of this process that serves calls, with as much of `Popen` as a worker needs."""

    def __init__(self, log: int) -> None:
        (its_input, requests), (replies, its_output), parent = os.pipe(), os.pipe(), os.getpid()
        self.status: int | None = None
        self.pid = os.fork()
        if not self.pid:
            try:
                os.setsid()
                for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    signal.signal(ending, signal.SIG_DFL)
                for number, descriptor in enumerate((its_input, its_output, log)):
                    os.dup2(descriptor, number)
                for descriptor in (its_input, its_output, requests, replies):
                    os.close(descriptor)
                serve(parent)
            finally:
                os._exit(1)
        os.close(its_input)
        os.close(its_output)
        self.stdin, self.stdout = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")

    def wait(self) -> int:
        if self.status is None:
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.status

    def kill(self) -> None:
        if self.status is None:
            os.kill(self.pid, signal.SIGKILL)


class Worker:
    forks = False
    """A program that calls from one thread may set this. Its workers then need not import anything again."""

    def __init__(self, launcher: Sequence[str] = ()) -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        can_fork = self.forks and sys.platform == "linux" and not launcher
        self.process: Any = Fork(self.log.fileno()) if can_fork else self.spawn(launcher)
        self.user = 0

    def spawn(self, launcher: Sequence[str]) -> Child:
        # Not multiprocessing: a Dask worker is a daemon, and may have no children of that kind.
        return Child(
            [*launcher, sys.executable, "-P", "-c", SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | SINGLE_THREADED | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def call(self, request: bytes, limits: Limits) -> tuple[BaseException | None, Any]:
        logged = self.log.seek(0, os.SEEK_END)
        with watched(self.process.pid, limits):
            try:
                self.process.stdin.write(request)
                self.process.stdin.flush()
                return pickle.load(self.process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                status = self.process.wait()
                self.log.seek(max(logged, self.log.seek(0, os.SEEK_END) - OUTPUT_KEPT))
                raise death(status, self.log.read().decode(errors="replace")) from None

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for stream in (self.process.stdin, self.process.stdout, self.log):
            with suppress(OSError):
                stream.close()


class Retire(Exception):
    """Raised in a worker whose state is spoilt: the caller gets `error`, and the next call a new worker."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


class Workers:
    """A pool that grows to the number of threads which call it at once."""

    def __init__(self, launcher: Sequence[str] = ()) -> None:
        """`launcher` is put before the command that starts Python, as `ld.so --library-path DIR` would be."""
        self.launcher = launcher
        self.idle: list[Worker] = []
        self.lock = threading.Lock()
        atexit.register(self.close)

    def take(self) -> Worker:
        """A thread gets the worker that it had before, which still holds that thread's pipelines."""
        with self.lock:
            self.idle.sort(key=lambda worker: worker.user == threading.get_ident())
            worker = self.idle.pop() if self.idle else Worker(self.launcher)
        worker.user = threading.get_ident()
        return worker

    def call(self, limits: Limits, function: Callable[..., T], *arguments: Any) -> T:
        """Raises what the function raises, or `Died`."""
        request = pickle.dumps((function, arguments))
        worker = self.take()
        try:
            error, value = worker.call(request, limits)
            if isinstance(error, Retire):
                raise error.error
        except BaseException as failure:
            worker.close()
            if isinstance(failure, Died) and failure.ending is Ending.KILLED:
                self.close()  # the idle ones may have been killed too, and a retry needs a live one
            raise
        with self.lock:
            self.idle.append(worker)
        if error:
            raise error
        return value

    def close(self) -> None:
        with self.lock:
            while self.idle:
                self.idle.pop().close()
