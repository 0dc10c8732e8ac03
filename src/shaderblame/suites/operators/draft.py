"""A test while its family builds it."""

import math

import numpy as np
from numpy.typing import NDArray

from shaderblame.model import Binding, Dispatch, Features, Kind, Shader, Test
from shaderblame.model.compare import EXACT, ExpectedTensor, Tolerance
from shaderblame.suites.operators.constants import Member, pack, packed_strides, quads, shape
from shaderblame.suites.operators.copies import Copy, copies_around
from shaderblame.suites.operators.draw import Draw, Sizes
from shaderblame.suites.operators.elements import Element
from shaderblame.suites.operators.estimates import Estimate
from shaderblame.suites.operators.tensors import UNWRITTEN, encoded, filled, span, without_repeats
from shaderblame.suites.operators.variant import Variant

MOST_GROUPS = 65535


class Draft:
    """Call `input` and `output` in the order of the shader's registers, from 1, and then `dispatch`."""

    def __init__(self, variant: Variant, shader: Shader, turn: int, draw: Draw, features: Features) -> None:
        self.variant, self.shader, self.draw, self.features = variant, shader, draw, features
        self.turn = turn
        """Counts the tests of one shader from 0, for choices that must not be left to chance."""
        self.copy_in, self.copy_out = copies_around(variant, turn)
        self.buffers: dict[str, bytes] = {}
        self.bindings: list[Binding] = []
        self.dispatches: list[Dispatch] = []
        self.afterwards: list[Dispatch] = []
        self.checks: list[ExpectedTensor] = []

    @property
    def element(self) -> Element:
        """Of the first input, or of the output if there is none."""
        return self.variant.input or self.variant.output

    @property
    def large(self) -> bool:
        """Whether this test should reach the edge of a thread group, or pass it."""
        return self.turn % 3 == 2

    @property
    def rank(self) -> int:
        """Each of the shader's four highest ranks in turn."""
        return self.variant.rank - self.turn % 4

    def around(self, size: int) -> int:
        """A length for a large test: at the edge of a group or tile of that size, and beyond it, by turns."""
        if self.turn % 6 == 2:
            return size + self.draw.integer(-1, 1)
        return self.draw.choice((self.draw.integer(size + 2, 2 * size), 2 * size + 1))

    def sizes(self) -> Sizes:
        """For an operator with one thread to an element, or to `WIDTH` elements."""
        threads = self.variant.threads * self.variant.settings.get("WIDTH", 1)
        if not self.large:
            return self.draw.sizes(self.rank, 200, 8)
        return self.draw.sizes(self.rank, 3 * threads, threads + 1)

    def input(self, values: NDArray, element: Element | None = None, packed: bool = False) -> Sizes:
        """Returns the strides. They are 0 along axes that `values` broadcasts, unless it is to be packed."""
        element = element or self.element
        name, stored = f"Input{len(self.bindings)}", values if packed else without_repeats(values)
        if not np.array_equal(stored.astype(element.dtype), stored, equal_nan=True):
            raise ValueError(f"an input holds {values.dtype} values that {element.type} cannot hold exactly")
        strides = self.layout(stored.shape, packed)
        if self.copy_in and not self.bindings:
            source = self.other_layout(self.copy_in, stored.shape, strides)
            self.buffers["Upload"] = encoded(stored, element, source)
            self.buffers[name] = filled(UNWRITTEN, element, stored.shape, strides)
            self.dispatches.append(self.copy(self.copy_in, stored.shape, "Upload", source, name, strides))
        else:
            self.buffers[name] = encoded(stored, element, strides)
        self.bindings.append(element.binding(name, len(self.bindings) + 1, writable=False))
        return tuple(
            s if kept == size else 0
            for s, kept, size in zip(strides, stored.shape, values.shape, strict=True)
        )

    def output(
        self,
        expected: NDArray | Estimate,
        element: Element | None = None,
        packed: bool = False,
        zeroed: bool = False,
    ) -> Sizes:
        """Returns the strides. An array must match exactly, an `Estimate` within its bound."""
        element, number, sizes = element or self.variant.output, len(self.checks), expected.shape
        if element.bits < 8:
            raise ValueError(f"{element.type} is for inputs only")
        name, strides = f"Output{number}", self.layout(sizes, packed)
        self.buffers[name] = filled(b"\0" if zeroed else UNWRITTEN, element, sizes, strides)
        self.bindings.append(element.binding(name, len(self.bindings) + 1, writable=True))
        checked, checked_strides = name, strides
        if self.copy_out and not number:
            checked, checked_strides = "Readback", self.other_layout(self.copy_out, sizes, strides)
            self.buffers[checked] = filled(UNWRITTEN, element, sizes, checked_strides)
            self.afterwards.append(self.copy(self.copy_out, sizes, name, strides, checked, checked_strides))
        self.checks.append(
            ExpectedTensor(
                checked, *with_tolerance(expected, element), checked_strides, number, of_operator=True
            )
        )
        return strides

    def dispatch(self, groups: int | tuple[int, int, int], *constants: Member) -> None:
        """`constants` are the members of the cbuffer at `b0`, in order."""
        bindings = self.constants(*constants), *self.bindings
        x, y, z = map(int, groups if isinstance(groups, tuple) else (groups, 1, 1))
        if not 1 <= min(x, y, z) <= max(x, y, z) <= MOST_GROUPS:
            raise ValueError(f"a dispatch has 1 to {MOST_GROUPS} groups along each axis, not {groups}")
        self.dispatches.append(Dispatch(self.shader, bindings, (x, y, z)))

    def dispatch_each(self, sizes: Sizes, *constants: Member) -> None:
        """One thread for each element. The cbuffer starts with the `EACH_ELEMENT` of `coordinates.hlsli`."""
        count = math.prod(sizes)
        self.dispatch(-(-count // self.variant.threads), count, shape(sizes, self.variant.rank), *constants)

    def quads(self, values: Sizes) -> list[NDArray]:
        return quads(values, self.variant.rank)

    def finished(self) -> Test:
        if not self.checks or all(dispatch.shader != self.shader for dispatch in self.dispatches):
            raise ValueError("a test must call `output` and `dispatch`")
        return Test(self.buffers, (*self.dispatches, *self.afterwards), tuple(self.checks))

    def layout(self, sizes: Sizes, packed: bool) -> Sizes:
        if not sizes or 0 in sizes:
            raise ValueError(f"a tensor needs at least one axis and one element, but its sizes are {sizes}")
        return packed_strides(sizes) if packed else self.draw.strides(sizes)

    def other_layout(self, copy: Copy, sizes: Sizes, strides: Sizes) -> Sizes:
        return strides if copy.variant["ADDRESSING"] == "Packed" else self.draw.strides(sizes)

    def constants(self, *members: Member) -> Binding:
        name = f"Constants{sum(name.startswith('Constants') for name in self.buffers)}"
        self.buffers[name] = pack(*members)
        return Binding(Kind.CONSTANT, (name,), register=0, vulkan_binding=0)

    def copy(self, copy: Copy, sizes: Sizes, source: str, read: Sizes, target: str, write: Sizes) -> Dispatch:
        variant, rank = copy.variant, copy.variant.rank
        if variant["ADDRESSING"] == "Packed":
            sizes, read, write = (span(sizes, read),), (1,), (1,)
        count = math.prod(sizes)
        bindings = (
            self.constants(count, shape(sizes, rank), quads(read, rank), quads(write, rank), 1.0, 0.0),
            variant.output.binding(source, 1, writable=False),
            variant.output.binding(target, 2, writable=True),
        )
        return Dispatch(copy.shader, bindings, (-(-count // variant.threads), 1, 1))


def with_tolerance(expected: NDArray | Estimate, element: Element) -> tuple[NDArray, Tolerance]:
    if not isinstance(expected, Estimate):
        return np.ascontiguousarray(expected).astype(element.dtype), EXACT
    if not element.is_float:
        raise ValueError(f"an output of {element.type} is exact: give an array, not an Estimate")
    stored = expected.to(element.dtype)
    if not (np.abs(stored.value) + stored.error <= np.finfo(element.dtype).max).all():
        raise ValueError("an expected value may not be finite, which fast maths leaves undefined")
    nearest = stored.value.astype(element.dtype, order="C")
    return nearest, Tolerance(absolute=stored.error + np.abs(nearest - stored.value))
