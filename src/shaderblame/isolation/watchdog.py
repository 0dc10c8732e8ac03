"""One thread that ends the child processes which pass their time or memory limit."""

import functools
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import psutil

POLL_SECONDS = 0.1
SENT_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float = 60
    memory: int = 4 << 30


class Cause(Enum):
    CRASH = auto()
    TIMEOUT = auto()
    MEMORY = auto()
    KILLED = auto()
    """By someone else, which says nothing about what the process was running."""


class Died(Exception):
    def __init__(self, cause: Cause, reason: str, output: str = "") -> None:
        super().__init__(cause, reason, output)
        self.cause, self.reason, self.output = cause, reason, output

    def __str__(self) -> str:
        return f"{self.reason}\n{self.output}".strip()


def death(status: int, output: str) -> Died:
    if status >= 0:
        return Died(Cause.CRASH, f"exited with status {status}", output)
    name = signal.Signals(-status).name
    return Died(Cause.KILLED if name in SENT_FROM_OUTSIDE else Cause.CRASH, f"was ended by {name}", output)


@dataclass(eq=False, slots=True)
class Watch:
    pid: int
    limits: Limits
    started: float
    ending: BaseException | None = None

    def family(self) -> list[psutil.Process]:
        process = psutil.Process(self.pid)
        return [process, *process.children(recursive=True)]

    def end(self, ending: BaseException) -> None:
        self.ending = ending
        with suppress(psutil.Error):
            for process in self.family():
                with suppress(psutil.Error):
                    process.kill()
        if hasattr(os, "killpg"):  # also the descendants whose parent has gone
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)

    def inspect(self) -> None:
        elapsed = time.monotonic() - self.started
        if elapsed > self.limits.seconds:
            self.end(Died(Cause.TIMEOUT, f"did not finish in {self.limits.seconds:g} s"))
        elif elapsed > POLL_SECONDS and sum(p.memory_info().rss for p in self.family()) > self.limits.memory:
            self.end(Died(Cause.MEMORY, f"used more than {self.limits.memory >> 20} MiB of memory"))


_watches: set[Watch] = set()


@functools.cache
def _start_patrol() -> None:
    def patrol() -> None:
        while True:
            time.sleep(POLL_SECONDS)
            for watch in _watches.copy():
                with suppress(psutil.Error):
                    watch.inspect()

    threading.Thread(target=patrol, name="watchdog", daemon=True).start()


@contextmanager
def watched(pid: int, limits: Limits) -> Iterator[None]:
    """Raises `Died` on leaving, in place of any other error, if the process had to be ended."""
    _start_patrol()
    watch = Watch(pid, limits, time.monotonic())
    _watches.add(watch)
    try:
        yield
    except KeyboardInterrupt as interrupt:
        watch.end(interrupt)
    finally:
        _watches.discard(watch)
        if watch.ending:
            raise watch.ending from None


def interrupt_all() -> None:
    """Pass Ctrl-C on to the threads that wait for a child."""
    for watch in _watches.copy():
        watch.end(KeyboardInterrupt())


def command_line(words: Sequence[str]) -> str:
    """For people to paste into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def run_program(
    command: Sequence[str | Path],
    limits: Limits,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> tuple[int, str]:
    """The exit status and all output. Raises `Died` where a limit or a signal ended the program."""
    # In a session of its own, the child does not get the terminal's Ctrl-C, which would look like a crash.
    with (
        subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process,
        watched(process.pid, limits),
    ):
        output = process.communicate()[0]
    if process.returncode < 0:
        raise death(process.returncode, output)
    return process.returncode, output
