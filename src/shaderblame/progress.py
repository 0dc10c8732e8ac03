"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 15


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def activity(title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields `update(note, done=0)`."""
    started = printed = time.monotonic()
    text = bars.TextColumn("{task.description}", markup=False)
    columns = (
        text,
        bars.BarColumn(),
        bars.TextColumn("{task.fields[note]}", markup=False),
        bars.TimeElapsedColumn(),
    )
    live = sys.stderr.isatty()
    display = bars.Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not live, redirect_stdout=False
    )
    task = display.add_task(title, total=total, note="")

    def update(note: str, done: int = 0) -> None:
        nonlocal printed
        display.update(task, note=note, completed=done)
        if not live and time.monotonic() - printed > SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            say(f"{title}: {note}")

    with display if live else nullcontext():
        yield update
    outcome = f"{display.tasks[0].fields['note']} ({time.monotonic() - started:.1f} s)"
    say(f"{title}: {outcome.lstrip()}")


def track(title: str, items: Iterable[T], total: int) -> Iterator[T]:
    if total:
        with activity(title, total) as update:
            for done, item in enumerate(items, 1):
                update(f"{done}/{total}", done)
                yield item
