"""What a reduction starts from, and what it ends with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shaderblame.compilers import Compiler
from shaderblame.model import Test, Verdict
from shaderblame.oracle.difference import Build, Oracle


@dataclass(frozen=True)
class Goal:
    """What must keep happening."""

    oracle: Oracle
    test: Test
    """One dispatch, with its checks."""
    accused: Build
    trusted: Build
    verdict: Verdict
    signature: str = ""
    """Of the `Fault`, for every verdict but `wrong`."""
    others: Sequence[Compiler] = ()
    """Those of them that pass the test must pass the reproducer, as must the baseline's other builds."""
    also: Callable[[Test], bool] = lambda test: True
    """A costly further condition, asked of a candidate with its checks."""


@dataclass(frozen=True)
class Reduction:
    test: Test
    """With a self-contained shader formatted for people. It expects the trusted build's outputs."""
    finished: bool
    """False if the time budget or Ctrl-C ended it."""
    interrupted: bool
    attempts: int
    """The candidates that the accused compiler was given."""
