"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 15
QUIET = ContextVar("QUIET", default=False)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def quietly() -> Iterator[None]:
    """This thread's activities show nothing, as they are steps of a job that shows its own progress."""
    token = QUIET.set(True)
    try:
        yield
    finally:
        QUIET.reset(token)


@contextmanager
def activity(title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields `update(note, done=0)`."""
    if QUIET.get():
        yield lambda note, done=0: None
        return
    started = printed = time.monotonic()
    latest = ""

    def update(note: str, done: int = 0) -> None:
        nonlocal printed, latest
        latest = note
        if draw:
            draw(note, done)
        elif time.monotonic() - printed > SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            say(f"{title}: {note}")

    with bar(title, total) if sys.stderr.isatty() else nullcontext() as draw:
        yield update
    say(f"{title}: " + f"{latest} ({time.monotonic() - started:.1f} s)".lstrip())


@contextmanager
def bar(title: str, total: int | None) -> Iterator[Callable[[str, int], None]]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as display:
        task = display.add_task(title, total=total, note="")
        yield lambda note, done: display.update(task, note=note, completed=done)


def track(title: str, items: Iterable[T], total: int) -> Iterator[T]:
    if total:
        with activity(title, total) as update:
            for done, item in enumerate(items, 1):
                update(f"{done}/{total}", done)
                yield item
