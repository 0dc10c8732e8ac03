"""Running sums and products along an axis, in either direction, inclusive or exclusive."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import Draft, Estimate, Variant, accumulators, elements, shape

NAME = "CumulativeOperation"
CORE = elements(
    "float32 float16 int32 uint32 int64 uint64 int64_emulated uint64_emulated uint16 int8_typed32"
)
MORE = elements("float16_typed32 int16 int16_typed32 uint8_typed32 uint8_packed32 float32_raw int64_raw")
IN_WAVES = elements("float32 float16 int32 uint32 uint64")


def variants() -> Iterator[Variant]:
    forms = [(element, False) for element in CORE + MORE] + [(element, True) for element in IN_WAVES]
    for (element, wave), operation, rank in product(forms, ("Summation", "Product"), (4, 8)):
        for types, accumulator in accumulators(element).items():
            threads = 32 if wave else 256
            name = f"{NAME}{operation}{'Wave' * wave}_{threads}_{types}_{rank}"
            settings = {"OPERATION": operation, "ACCUM": accumulator, "WAVE": wave}
            yield Variant(
                name, element, element, settings, rank, threads, tests=8, core=element in CORE and not wave
            )


def cumulative(values: NDArray, operation: np.ufunc, axis: int, decreasing: bool, exclusive: bool) -> NDArray:
    order = slice(None, None, -1 if decreasing else 1)
    lines = np.moveaxis(values, axis, 0)[order]
    if exclusive:
        lines = np.concatenate([np.full_like(lines[:1], operation.identity), lines[:-1]])
    return np.moveaxis(operation.accumulate(lines, dtype=values.dtype)[order], 0, axis)


def build(test: Draft) -> None:
    variant, draw = test.variant, test.draw
    element, accumulator, summing = variant.output, variant["ACCUM"], variant["OPERATION"] == "Summation"
    axis, decreasing, exclusive = draw.integer(0, test.rank - 1), draw.chance(), draw.chance()
    length = test.around(variant.threads) if test.large else draw.choice((1, 2, 3, 4, 5, 7, 9, 17, 33))
    others = draw.sizes(test.rank - 1, 4 if test.large else 12)
    lines, sizes = ((*others[:axis], size, *others[axis:]) for size in (1, length))
    values = draw.terms(element, sizes, accumulator) if summing else draw.factors(element, sizes, length)
    if summing or not element.is_float:  # one factor, repeated, would overflow
        values = draw.broadcast(values)

    operation = np.add if summing else np.multiply
    scan = partial(cumulative, operation=operation, axis=axis, decreasing=decreasing, exclusive=exclusive)
    source = test.input(values)
    if element.is_float:
        terms = Estimate.of(values, accumulator.dtype)
        target = test.output(terms.sum(scan) if summing else terms.product(scan))
    else:
        target = test.output(scan(values))
    layout = shape(lines, variant.rank), test.quads(source), test.quads(target)
    padded_axis = axis + variant.rank - test.rank
    test.dispatch(math.prod(lines), *layout, padded_axis, length, target[axis], decreasing, exclusive)
