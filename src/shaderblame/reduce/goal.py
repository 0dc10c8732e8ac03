"""The input and the result of a reduction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shaderblame.compilers import Compiler
from shaderblame.evidence import Build
from shaderblame.model import Test, Verdict
from shaderblame.oracle.difference import Oracle


@dataclass(frozen=True)
class Goal:
    """The failure that every candidate must still show."""

    oracle: Oracle
    test: Test
    """One dispatch, with its checks. It has no groups if the shader is only compiled."""
    accused: Build
    trusted: Build | None
    """The build that gives the expected values. A crash may have none, if no build takes the shader."""
    verdict: Verdict
    signature: str = ""
    """The signature of the `Fault`, for every verdict but `wrong`."""
    others: Sequence[Compiler] = ()
    """Further compilers. Each that passes the test must pass the reproducer, as must DXC's other builds."""
    also: Callable[[Test], bool] = lambda test: True
    """A costly further condition, asked of a candidate with its checks."""


@dataclass(frozen=True)
class Reduction:
    test: Test
    """Its shader is self-contained and formatted for people. It expects the trusted build's outputs."""
    finished: bool
    """False if the time budget or Ctrl-C ended the search."""
    interrupted: bool
    attempts: int
    """How many candidates the accused compiler was given."""
