"""Products of floats with 4- and 8-bit weights that are quantised block by block."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import (
    FLOAT16,
    FLOAT32,
    Draft,
    Estimate,
    Variant,
    accumulators,
    elements,
    uints,
)
from shaderblame.suites.operators.products import Product, matrix_product

NAME = "QuantizedGemm"
WEIGHTS = elements("int4_packed32 uint4_packed32 int8_packed32 uint8_packed32")
TILE = 8


def variants() -> Iterator[Variant]:
    for element, weight, zeros, tiles in product(
        (FLOAT32, FLOAT16), WEIGHTS, (False, True), ("Scalar", "Vector")
    ):
        for types, accumulator in accumulators(element).items():
            settings = {
                "ACCUM": accumulator,
                "WEIGHT": weight,
                "ZERO_POINTS": zeros,
                "TILES": tiles,
                "TILE": TILE,
            }
            name = f"{NAME}{'ZeroPoint' * zeros}_{TILE}x{TILE}_{tiles}_{weight}_{types}"
            yield Variant(name, element, element, settings, threads=TILE**2)


def quantized_gemm(a: Estimate, weights: NDArray, scales: NDArray, zeros: NDArray, block: int) -> Estimate:
    blocks = np.arange(weights.shape[-2]) // block
    levels = weights.astype(int) - zeros[..., blocks, :]
    return matrix_product(a, a.like(levels) * scales[..., blocks, :])


def build(test: Draft) -> None:
    variant, draw, element, weight = test.variant, test.draw, test.element, test.variant["WEIGHT"]
    shapes, block = Product.drawn(test, TILE), draw.choice((2, 3, 4, 8))
    blocks = *shapes.batch, -(-shapes.depth // block), shapes.columns
    a = draw.terms(element, shapes.a, variant["ACCUM"])
    weights, zeros = (
        draw.broadcast(draw.values(weight, sizes, weight.limits)) for sizes in (shapes.b, blocks)
    )
    scales = draw.broadcast(draw.values(element, blocks, (2 / 2**weight.bits, 8 / 2**weight.bits)))
    used_zeros = zeros if variant["ZERO_POINTS"] else np.zeros_like(zeros)
    expected = quantized_gemm(Estimate.of(a, variant["ACCUM"].dtype), weights, scales, used_zeros, block)
    inputs = test.input(a), test.input(weights, weight), test.input(scales), test.input(zeros, weight)
    strides = (uints(*strides) for strides in (*inputs, test.output(expected)))
    test.dispatch(shapes.groups(TILE, TILE), shapes.extent, *strides, block)
