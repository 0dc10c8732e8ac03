"""Tests, and the recipes that make them."""

import hashlib
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from shaderblame.model.resources import Binding, Buffers
from shaderblame.model.results import Mismatch as Mismatch
from shaderblame.model.results import Result
from shaderblame.model.shaders import Features, Shader

Masks = dict[str, Any]
"""By buffer, a NumPy array with a truth value for each byte."""


@dataclass(frozen=True, slots=True)
class Dispatch:
    shader: Shader
    bindings: tuple[Binding, ...]
    groups: tuple[int, int, int] = (1, 1, 1)
    push_constants: bytes = b""
    specialization: tuple[tuple[int, bytes], ...] = ()


class Check(Protocol):
    def mismatches(self, buffers: Buffers) -> list[Mismatch]:
        """Judge every buffer's contents after the last dispatch."""

    def wrong_bytes(self, buffers: Buffers) -> Masks:
        """The bytes of the elements that it rejects, if it can tell which they are."""


def union(*masks: Masks) -> Masks:
    """The bytes that any of them marks. A buffer with no marked byte is left out."""
    joined: Masks = {}
    for name, mask in (item for each in masks for item in each.items() if item[1].any()):
        joined[name] = joined[name] | mask if name in joined else mask
    return joined


def without(masks: Masks, others: Masks) -> Masks:
    return union({name: mask & ~others[name] if name in others else mask for name, mask in masks.items()})


def common(masks: Masks, others: Masks) -> Masks:
    return union({name: mask & others[name] for name, mask in masks.items() if name in others})


def count(masks: Masks) -> int:
    return sum(int(mask.sum()) for mask in masks.values())


def wrong_bytes(checks: Iterable[Check], buffers: Buffers) -> Masks:
    return union(*(check.wrong_bytes(buffers) for check in checks))


@dataclass(frozen=True, slots=True)
class Test:
    """Dispatches that run in order over named buffers, and the checks on what they leave."""

    buffers: Buffers
    dispatches: tuple[Dispatch, ...]
    checks: tuple[Check, ...]
    from_baseline: bool = False
    """Whether the expected values are just what the baseline's build gave."""

    @property
    def shaders(self) -> tuple[Shader, ...]:
        """In order of first use."""
        return tuple(dict.fromkeys(dispatch.shader for dispatch in self.dispatches))

    def with_shaders(self, shaders: Iterable[Shader]) -> Self:
        """Each of them replaces the shader of the same name."""
        new = {shader.name: shader for shader in shaders}
        dispatches = tuple(replace(d, shader=new.get(d.shader.name, d.shader)) for d in self.dispatches)
        return replace(self, dispatches=dispatches)


@dataclass(frozen=True, slots=True)
class Plan:
    """What is known of a test before its data is made."""

    shaders: tuple[Shader, ...]
    """In order of first use."""
    expect_failure: bool = False
    well_defined: bool = False
    """Whether the suite vouches that the language leaves one result, and has computed that itself."""
    checks_nothing: bool = False
    coverage: float | None = None
    """For drawn inputs, the share of the baseline's blocks that they reach."""
    compared: float | None = None
    """Where the expected values are the baseline's, the share of the bytes it wrote that are compared."""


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
    well_defined: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(pickle.dumps(self.test)).hexdigest()

    def plan(self, features: Features) -> Plan:
        return Plan(self.test.shaders, well_defined=self.well_defined)

    def build(self, features: Features) -> Test:
        return self.test


class Generated:
    """A case that makes its own shader, on any machine, and can make smaller ones."""

    @property
    def is_shrunk(self) -> bool:
        return False

    def shrink(self, run: Callable[[Case], Result], failure: Result, deadline: float) -> Case:
        """The smallest case that fails in the same way and is found by the monotonic deadline."""
        raise NotImplementedError
