"""What a user may say about the tests of a suite."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class SuiteOptions:
    seed: int = 0
    count: int = 100
    """How many programs `random` makes. The fields below apply to bare shaders."""
    include_folders: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    """Each `NAME` or `NAME=VALUE`, as `-D` takes it."""
    entries: tuple[str, ...] = ()
    """With none, the entry points are found."""
    profile: str | None = None
    """With none, it is the lowest that the shader needs."""
    flags: tuple[str, ...] = ()
    """Other options of DXC. One string may hold several words, as in `-HV 2018`."""
