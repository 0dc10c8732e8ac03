"""Tests, and the recipes that make them."""

import hashlib
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from shaderblame.model.resources import Binding, Buffers
from shaderblame.model.shaders import Features, Shader


@dataclass(frozen=True, slots=True)
class Dispatch:
    shader: Shader
    bindings: tuple[Binding, ...]
    groups: tuple[int, int, int] = (1, 1, 1)
    push_constants: bytes = b""
    specialization: tuple[tuple[int, bytes], ...] = ()


@dataclass(frozen=True, slots=True)
class Mismatch:
    """How one output differs from what was expected."""

    buffer: str
    log: str
    """For people: the first bad elements, the count and the maxima."""
    mismatched: int = 0
    elements: int = 0
    sizes: tuple[int, ...] = ()
    error_map: str = ""
    """Where the errors lie: a digit, 0 (none) to 9 (all), for each equal slice of the elements."""


class Check(Protocol):
    def mismatches(self, buffers: Buffers) -> list[Mismatch]:
        """Judge every buffer's contents after the last dispatch."""


@dataclass(frozen=True, slots=True)
class Test:
    """Dispatches that run in order over named buffers, and the checks on what they leave."""

    buffers: Buffers
    dispatches: tuple[Dispatch, ...]
    checks: tuple[Check, ...]


@dataclass(frozen=True, slots=True)
class Plan:
    """What is known of a test before its data is made."""

    shaders: tuple[Shader, ...]
    """In order of first use."""
    expect_failure: bool = False
    well_defined: bool = False
    """Whether the suite vouches that the language leaves one result, and has computed that itself."""


class Case(Protocol):
    """A named recipe for a test. It is small and picklable: workers make the data.

    Both methods raise a `Fault` (`skipped`, `unsupported`) where the test cannot run with those features.
    """

    @property
    def name(self) -> str: ...

    @property
    def digest(self) -> str:
        """Equal on every machine for the same test, and different once the test changes."""

    def plan(self, features: Features) -> Plan: ...

    def build(self, features: Features) -> Test: ...


@dataclass(frozen=True, slots=True)
class FixedCase:
    """A test that is already built."""

    name: str
    test: Test

    @property
    def digest(self) -> str:
        return hashlib.sha256(pickle.dumps(self.test)).hexdigest()

    def plan(self, features: Features) -> Plan:
        return Plan(tuple(dict.fromkeys(dispatch.shader for dispatch in self.test.dispatches)))

    def build(self, features: Features) -> Test:
        return self.test


@runtime_checkable
class Shrinkable(Protocol):
    """A case that can make smaller versions of itself, each with its own expected values."""

    def shrink(self, still_fails: Callable[[Case], bool], deadline: float) -> Case:
        """The smallest found before `time.monotonic()` passes the deadline."""
