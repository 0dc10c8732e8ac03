"""Tensors made from the cbuffer alone: a constant, or an arithmetic sequence."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import Draft, Estimate, Sizes, Variant, elements

NAME = "FillValue"
TYPES = elements(
    "float16 float32 float64 int8_typed32 uint8_packed32 int16 uint16 int32 int64 uint64_emulated uint64_raw"
)


def variants() -> Iterator[Variant]:
    for element, pattern, rank in product(TYPES, ("Constant", "Sequence"), (4, 8)):
        yield Variant(
            f"{NAME}{pattern}_256_{element}_{rank}", None, element, {"PATTERN": pattern}, rank, tests=7
        )


def sequence(start: NDArray, delta: NDArray, sizes: Sizes) -> NDArray | Estimate:
    index = np.arange(math.prod(sizes)).reshape(sizes)
    if start.dtype.kind == "f":
        return Estimate.of(index, start.dtype) * delta + start
    return index.astype(start.dtype) * delta + start


def build(test: Draft) -> None:
    element, sizes = test.element, test.sizes()
    start, delta = test.draw.values(element, (2, 1))
    if element.dtype.kind == "i" and element.bits > 8:  # signed overflow need not wrap
        start, delta = start // 2, delta // (2 * math.prod(sizes))
    constant = test.variant["PATTERN"] == "Constant"
    strides = test.output(np.broadcast_to(start, sizes) if constant else sequence(start, delta, sizes))
    test.dispatch_each(sizes, test.quads(strides), start.astype(element.loaded), delta.astype(element.loaded))
