"""Reverse the first elements of each line along an axis, a different number in each."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import UINT32, Draft, Variant, elements

NAME = "ReverseSubsequences"
CORE = elements("float32 float16 int8_typed32 uint16 uint64_emulated")
MORE = elements("float16_typed32 int32 int64 uint8_packed32 uint64_raw")


def variants() -> Iterator[Variant]:
    for element, indexing, rank in product(CORE + MORE, ("Array", "Mask"), (4, 8)):
        name = f"{NAME}_256_{indexing}_{element}_{rank}"
        yield Variant(name, element, element, {"INDEXING": indexing}, rank, tests=7, core=element in CORE)


def reverse_subsequences(values: NDArray, lengths: NDArray, axis: int) -> NDArray:
    position, count = np.indices(values.shape)[axis], np.minimum(lengths, values.shape[axis]).astype(int)
    return np.take_along_axis(values, np.where(position < count, count - 1 - position, position), axis)


def build(test: Draft) -> None:
    draw, sizes = test.draw, test.sizes()
    axis = draw.choice([axis for axis, size in enumerate(sizes) if size > 1])
    values = draw.values(test.variant.output, sizes)
    lines = *sizes[:axis], 1, *sizes[axis + 1 :]
    lengths = np.broadcast_to(draw.broadcast(draw.values(UINT32, lines, (0, sizes[axis] + 2))), sizes)
    expected = reverse_subsequences(values, lengths, axis)
    strides = test.input(values), test.input(lengths, UINT32), test.output(expected)
    test.dispatch_each(sizes, *map(test.quads, strides), axis + test.variant.rank - len(sizes))
