"""General matrix products: through groupshared tiles, or in blocks of HLSL's matrix types."""

from collections.abc import Iterator
from itertools import product

from shaderblame.suites.operators.kit import FLOAT16, FLOAT32, Draft, Element, Estimate, Variant, uints
from shaderblame.suites.operators.products import Product, matrix_product

NAME = "Gemm"
TYPES = {
    "float32_native": (FLOAT32, FLOAT32),
    "float16_native_accum16": (FLOAT16, FLOAT16),
    "float16_native_b16c32": (FLOAT16, FLOAT32),
    "float16_typed32_b16c32": (Element("float16", "typed32"), FLOAT32),
    "float32_raw": (Element("float32", "raw"), FLOAT32),
}
# Threads along a group's side, and the rows and columns that each makes.
TILINGS = (
    ("Scalar", 8, 1, 1), ("Scalar", 16, 1, 1), ("Vector", 8, 1, 1), ("Vector", 16, 1, 1),
    ("Matrix", 4, 2, 2), ("Matrix", 2, 4, 4), ("Matrix", 3, 2, 3), ("Matrix", 2, 4, 2),
)  # fmt: skip


def variants() -> Iterator[Variant]:
    for types, (tiles, tile, rows, columns), bias in product(TYPES, TILINGS, (False, True)):
        element, accumulator = TYPES[types]
        settings = {
            "ACCUM": accumulator,
            "BIAS": bias,
            "TILES": tiles,
            "TILE": tile,
            "ROWS": rows,
            "COLUMNS": columns,
        }
        block = f"{rows}x{columns}" * (tiles == "Matrix")
        name = f"Gemm{'Bias' * bias}_{tile}x{tile}_{tiles}{block}_{types}"
        yield Variant(name, element, element, settings, threads=tile**2)


def gemm(a: Estimate, b: Estimate, c: Estimate | None, alpha: float, beta: float) -> Estimate:
    scaled = matrix_product(a, b) * alpha
    return scaled if c is None else scaled + c * beta


def build(test: Draft) -> None:
    variant, draw, accumulator = test.variant, test.draw, test.variant["ACCUM"]
    rows, columns = variant["TILE"] * variant["ROWS"], variant["TILE"] * variant["COLUMNS"]
    shapes, alpha, beta = Product.drawn(test, max(rows, columns)), draw.real(0.5, 2), draw.real(-2, 2)
    sizes = shapes.a, shapes.b, shapes.result
    tensors = [draw.broadcast(draw.terms(test.element, size, accumulator)) for size in sizes]
    a, b, c = (Estimate.of(tensor, accumulator.dtype) for tensor in tensors)
    strides = *map(test.input, tensors), test.output(gemm(a, b, c if variant["BIAS"] else None, alpha, beta))
    test.dispatch(shapes.groups(rows, columns), shapes.extent, *(uints(*s) for s in strides), alpha, beta)
