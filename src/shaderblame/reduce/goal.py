"""What a reduction starts from, and what it ends with."""

from collections.abc import Callable
from dataclasses import dataclass

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.model import Test, Verdict


@dataclass(frozen=True)
class Goal:
    """What must keep happening."""

    test: Test
    shader: str
    """The name of the guilty shader."""
    verdict: Verdict
    signature: str
    """Of the `Fault`, for every verdict but `wrong`."""
    compiler: Compiler
    baseline: Compiler
    device: DeviceSpec
    same_stage: Callable[[Test], bool] = lambda test: True
    """A costly extra condition, asked of a one-dispatch candidate with its checks."""


@dataclass(frozen=True)
class Reduction:
    test: Test
    """One dispatch, with a self-contained shader formatted for people. It expects the baseline's outputs."""
    finished: bool
    """False if the time budget or Ctrl-C ended it."""
    interrupted: bool
    attempts: int
    """The candidates that the suspect compiler was given."""
