"""The product of two quantised matrices, with scales, zero points and a bias."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.constants import Member
from shaderblame.suites.operators.kit import (
    FLOAT16,
    FLOAT32,
    Draft,
    Element,
    Estimate,
    Sizes,
    Variant,
    elements,
    uints,
)
from shaderblame.suites.operators.products import Product

NAME = "MatrixMultiplyIntegerToFloat"
CORE = (
    "uint8_typed32 int8_typed32",
    "int8_packed32 uint8_packed32",
    "int16 int16",
    "uint16 uint16",
    "int32 int32",
)
MORE = "uint8_typed32 uint8_typed32", "int8_packed32 int8_packed32", "uint32 uint32", "int16_raw uint16_raw"
REACH = 1000
"""How far a value may lie from its zero point, so that no sum overflows."""


def variants() -> Iterator[Variant]:
    tilings = ("Scalar", 8), ("Scalar", 16), ("Vector", 8)
    for pair, output, (tiles, tile) in product(CORE + MORE, (FLOAT32, FLOAT16), tilings):
        a, b = elements(pair)
        name = f"{NAME}_{tile}x{tile}_{tiles}_{a}_{b}_{output.type}"
        core = pair in (CORE if tiles == "Scalar" else CORE[:1])
        yield Variant(
            name, a, output, {"WEIGHT": b, "TILE": tile, "TILES": tiles}, threads=tile**2, tests=7, core=core
        )


class Quantized(NamedTuple):
    """The scale and the zero point broadcast against the values."""

    values: NDArray
    scale: NDArray
    zero: NDArray | int = 0


def multiply(a: Quantized, b: Quantized) -> Estimate:
    sums = (a.values.astype(np.int64) - a.zero) @ (b.values.astype(np.int64) - b.zero)
    return Estimate.of(sums, np.float32) * a.scale * b.scale


def operand(test: Draft, element: Element, sizes: Sizes, axis: int) -> tuple[Quantized, Member]:
    draw, output, turn = test.draw, test.variant.output, test.turn + axis
    has_zero, single = turn % 4 != 0, (1,) * 4
    low, high = element.limits[0], min(element.limits[1], 2**31 - 1)
    centre = draw.integer(low, high) if has_zero else 0
    span = max(low, centre - REACH), min(high, centre + REACH)
    lines = tuple(size if at == axis else 1 for at, size in enumerate(sizes))
    values = draw.broadcast(draw.values(element, sizes, span))
    step = 1 / (span[1] - span[0])
    scale = draw.values(output, single if turn % 3 == 0 else lines, (step, 8 * step))
    zero = draw.values(element, single if turn % 4 == 1 else lines, span)
    strides = uints(*test.input(values, element))
    scale_stride = test.input(np.broadcast_to(scale, lines), output)[axis]
    zero_stride = test.input(np.broadcast_to(zero, lines), element)[axis]
    return Quantized(values, scale, zero if has_zero else 0), (strides, scale_stride, zero_stride, has_zero)


def build(test: Draft) -> None:
    variant, draw = test.variant, test.draw
    shapes, has_bias = Product.drawn(test, variant["TILE"]), draw.chance()
    (a, left), (b, right) = (
        operand(test, test.element, shapes.a, 2),
        operand(test, variant["WEIGHT"], shapes.b, 3),
    )
    bias = draw.broadcast(draw.values(variant.output, shapes.result), 0.5)
    bias_strides = uints(*test.input(bias, variant.output))
    strides = uints(*test.output(multiply(a, b) + bias if has_bias else multiply(a, b)))
    groups = shapes.groups(variant["TILE"], variant["TILE"])
    test.dispatch(groups, has_bias, shapes.extent, left, bias_strides, right, strides)
