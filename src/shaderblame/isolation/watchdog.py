"""One thread that ends the child processes which pass their time or memory limit."""

import functools
import math
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING

from shaderblame.isolation.processes import Child, kill_group, on_console_interrupt, with_descendants

if TYPE_CHECKING:
    import psutil

POLL_SECONDS = 0.1
UNMEASURED_SECONDS = 0.25
"""Memory is not measured before this, since measuring costs more than most calls."""
MEASUREMENTS_A_LISTING = 4
"""To list a process's descendants is slower still, since that reads every process of the system."""
OUTPUT_KEPT = 64 << 20
SENT_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "Ctrl-C")
TERMINATED_ON_WINDOWS = 1, 15, 0xFFFFFFFF
"""The statuses that Task Manager, psutil and PowerShell give to a process that they end."""
WINDOWS_EXCEPTIONS = {
    0x80000003: "a breakpoint",
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC000013A: "Ctrl-C",
}


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float = 60
    memory: int = 4 << 30


NO_LIMITS = Limits(math.inf, 1 << 62)


class Ending(Enum):
    CRASH = auto()
    TIMEOUT = auto()
    MEMORY = auto()
    KILLED = auto()
    """It was killed by another program or the user, which says nothing about what it was running."""


class Died(Exception):
    def __init__(self, ending: Ending, reason: str, output: str = "") -> None:
        super().__init__(ending, reason, output)
        self.ending, self.reason, self.output = ending, reason, output

    def __str__(self) -> str:
        return f"{self.reason}\n{self.output}".strip()


def is_abnormal(status: int) -> bool:
    """A signal, or on Windows an exception. An HRESULT, with which `dxc.exe` reports an error, is neither."""
    return status < 0 or status >= 0xC0000000 or 0x80000001 <= status < 0x80001000


def death(status: int, output: str) -> Died:
    if os.name == "nt" and status in TERMINATED_ON_WINDOWS and not output.strip():
        return Died(Ending.KILLED, "was ended by another program")
    if not is_abnormal(status):
        return Died(Ending.CRASH, f"exited with status {status}", output)
    name = (
        signal.Signals(-status).name
        if status < 0
        else WINDOWS_EXCEPTIONS.get(status, f"exception {status:#x}")
    )
    return Died(Ending.KILLED if name in SENT_FROM_OUTSIDE else Ending.CRASH, f"was ended by {name}", output)


@dataclass(eq=False, slots=True)
class Watch:
    pid: int
    limits: Limits
    started: float
    thread: int = field(default_factory=threading.get_ident)
    error: BaseException | None = None
    descendants: list[int] = field(default_factory=list)
    """The ids of the process and its descendants, when they were last listed."""
    measurements: int = 0

    def for_each_process(self, action: "Callable[[psutil.Process], int | None]") -> int:
        """Apply the action to each listed process, and add up the results."""
        import psutil  # it is slow to import, and most calls end before they are measured

        total = 0
        for pid in self.descendants:
            with suppress(psutil.Error):
                total += action(psutil.Process(pid)) or 0
        return total

    def end(self, error: BaseException) -> None:
        self.error = error
        if os.name == "posix":  # a descendant may have left the process group
            self.descendants = with_descendants(self.pid)
            self.for_each_process(lambda process: process.kill())
        kill_group(self.pid)

    def memory(self) -> int:
        self.measurements += 1
        if self.measurements % MEASUREMENTS_A_LISTING == 0:
            self.descendants = with_descendants(self.pid)
        return self.for_each_process(lambda process: process.memory_info().rss)

    def inspect(self) -> None:
        elapsed = time.monotonic() - self.started
        if elapsed > self.limits.seconds:
            self.end(Died(Ending.TIMEOUT, f"did not finish in {self.limits.seconds:g} s"))
        elif elapsed > UNMEASURED_SECONDS and self.memory() > self.limits.memory:
            self.end(Died(Ending.MEMORY, f"used more than {self.limits.memory >> 20} MiB of memory"))


_watches: set[Watch] = set()


@functools.cache
def _start_patrol() -> None:
    def patrol() -> None:
        while True:
            time.sleep(POLL_SECONDS)
            for watch in _watches.copy():
                watch.inspect()

    threading.Thread(target=patrol, name="watchdog", daemon=True).start()
    on_console_interrupt(interrupt_all)


@contextmanager
def watched(pid: int, limits: Limits) -> Iterator[None]:
    """Raises `Died` on leaving, in place of any other error, if the process had to be ended."""
    _start_patrol()
    watch = Watch(pid, limits, time.monotonic(), descendants=[pid])
    _watches.add(watch)
    try:
        yield
    except KeyboardInterrupt as interrupt:
        watch.end(interrupt)
    finally:
        _watches.discard(watch)
        if watch.error:
            raise watch.error from None


def interrupt_all(threads: Container[int] | None = None) -> None:
    """Pass Ctrl-C on to the threads that wait for a child, or only to some of them."""
    for watch in _watches.copy():
        if threads is None or watch.thread in threads:
            watch.end(KeyboardInterrupt())


def run_program(
    command: Sequence[str | Path],
    limits: Limits,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    kept: int = OUTPUT_KEPT,
    vital: re.Pattern[bytes] | None = None,
) -> tuple[int, str]:
    """The exit status and the output. Raises `Died` where a limit or a signal ended the program.

    Of an output longer than twice `kept` bytes, the middle is dropped, except for a match of `vital`.
    """
    with Child(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        start = middle = end = b""

        def output() -> str:
            return (start + middle + end).decode(errors="replace").replace("\r\n", "\n")

        try:
            with watched(process.pid, limits):
                start = process.stdout.read(kept)
                while more := process.stdout.read(kept):
                    if end and vital and not middle and (found := vital.search(end + more)):
                        middle = b"\n" + found[0] + b"\n"
                    end = (end + more)[-kept:]
                process.wait()
        except Died as overrun:
            raise Died(overrun.ending, overrun.reason, output()) from None
    if is_abnormal(process.returncode):
        raise death(process.returncode, output())
    return process.returncode, output()
