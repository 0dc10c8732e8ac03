"""What several jobs take. Each keyword is the command line's option of that name."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict

DEFAULT_COMPILER, DEFAULT_BASELINE = "clang-21", "dxc"
DEFAULT_TIMEOUT = 60.0
DEFAULT_MEMORY = 4096
DEFAULT_REDUCE_SECONDS, DEFAULT_BUDGET = 120.0, 600.0
DEFAULT_HARNESS_TIMEOUT = 600.0
FUZZ_MINUTES, FUZZ_REDUCE_SECONDS = 10.0, 10.0
FUZZ_TIMEOUT, FUZZ_MEMORY = 10.0, 1024  # its programs are small

Name = str | os.PathLike[str]
Names = Name | Sequence[Name] | None
"""One, several or none."""


class Selection(TypedDict, total=False):
    """Which tests of the suites, and how they are made."""

    names: Names
    seed: int
    count: int
    include_folders: Names
    defines: Names
    entries: Names
    profile: str | None
    flags: Names


class Options(Selection, total=False):
    """Where the tests run, and within what limits."""

    devices: Names
    jobs: int | None
    timeout: float
    memory: int
    """In MiB."""
    scheduler: str | None


def listed(names: Names) -> tuple[str, ...]:
    return (os.fspath(names),) if isinstance(names, str | os.PathLike) else tuple(map(str, names or ()))


def path_of(name: Name | None) -> Path | None:
    return None if name is None else Path(name)


def check_keywords(given: Iterable[str], accepted: type) -> None:
    if unknown := set(given) - accepted.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
