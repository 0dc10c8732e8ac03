"""Start a child process that can be killed with all its descendants, on POSIX and on Windows."""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    from shaderblame.isolation import windows

    _jobs: "weakref.WeakValueDictionary[int, windows.Job]" = weakref.WeakValueDictionary()


class Child(subprocess.Popen):
    """It does not get the terminal's Ctrl-C, which would look like a crash.

    On POSIX it leads a session of its own. On Windows it is in a job object of its own, so it and its
    descendants also end when this object is dropped, or when this process is killed.
    """

    def __init__(self, command: Sequence[str | Path] | str, **options: Any) -> None:
        if sys.platform == "win32":
            self.job = windows.Job()
            # It starts suspended, so that it cannot start a process before it is in the job.
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED
            super().__init__(command, creationflags=flags, **options)
            self.job.adopt_and_resume(self.pid)
            _jobs[self.pid] = self.job
        else:
            super().__init__(command, start_new_session=True, **options)

    def kill(self) -> None:
        if self.returncode is None:  # afterwards its id may be another process's
            kill_group(self.pid)


def kill_group(pid: int) -> None:
    """Kill a `Child` or a session's leader, with its descendants, even those whose parent has exited."""
    if sys.platform == "win32":
        if job := _jobs.get(pid):
            job.terminate()
    else:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def on_console_interrupt(stop_waiting: Callable[[], None]) -> None:
    """On Windows, Ctrl-C does not wake a thread that waits for a pipe or a lock, so the children must end."""
    if sys.platform == "win32":
        windows.on_console_interrupt(stop_waiting)
