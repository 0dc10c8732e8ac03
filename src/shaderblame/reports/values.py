"""A test's inputs, and its expected and actual outputs, as a few numbers each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shaderblame.model import Binding, Kind, Mismatch, Test
from shaderblame.model.compare import plainly

MOST_VALUES = 32


class Input(NamedTuple):
    name: str
    type: str
    values: list[str]
    total: int


class Output(NamedTuple):
    name: str
    first: int
    expected: tuple[str, ...]
    actual: tuple[str, ...]
    wrong: int
    total: int


def buffer_input(name: str, data: bytes, format: str) -> Input:
    size = np.dtype(format).itemsize
    values = np.frombuffer(data, format, len(data) // size)
    return Input(name, format, list(map(plainly, values[:MOST_VALUES])), values.size)


def binding_inputs(test: Test, binding: Binding) -> Iterator[Input]:
    """A writable buffer counts as an input only if it does not start as zeros."""
    for name in binding.buffers if binding.kind is not Kind.SAMPLER else ():
        if not binding.kind.writable or test.buffers[name].strip(b"\0"):
            yield buffer_input(name, test.buffers[name], binding.format)
    yield from (buffer_input(name, test.buffers[name], "uint32") for name in binding.counters)


def inputs(test: Test) -> list[Input]:
    found: dict[str, Input] = {}
    for dispatch in test.dispatches:
        found |= {each.name: each for binding in dispatch.bindings for each in binding_inputs(test, binding)}
        if dispatch.push_constants:
            found[""] = buffer_input("push constants", dispatch.push_constants, "uint32")
    return list(found.values())


def output(mismatch: Mismatch) -> Output:
    m = mismatch
    return Output(m.buffer, m.first, m.expected, m.actual, m.mismatched, m.elements)
