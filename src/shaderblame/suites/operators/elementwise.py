"""What the element-wise families share. See `elementwise.hlsli`."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import Draft, Element, Estimate, Variant, shape

FLOAT_FORMS = ("float32", 1), ("float32", 4), ("float16", 1), ("float16", 4)
"""Types and widths."""


def elementwise_variant(
    prefix: str, function: str, operands: int, element: Element, width: int, output: Element | None = None
) -> Variant:
    rank, threads = (8, 256) if width == 1 else (4, 64)
    name = f"{prefix}_{function}_{threads}x{width}_Strided{rank}D_{element}"
    settings = {"FUNCTION": function, "OPERANDS": operands, "WIDTH": width}
    return Variant(name, element, output or element, settings, rank, threads, tests=8)


def dispatch(
    test: Draft, operands: Sequence[NDArray], expected: NDArray | Estimate, *parameters: float
) -> None:
    variant, count = test.variant, math.prod(expected.shape)
    strides = [test.input(operand) for operand in operands]
    layout = map(test.quads, (strides[0], strides[-1], test.output(expected)))
    groups = -(-count // (variant.threads * variant["WIDTH"]))
    test.dispatch(groups, count, shape(expected.shape, variant.rank), *layout, *parameters)


def trigonometric_error(x: Estimate) -> float:
    """The most that Vulkan or Direct3D allows `sin` and `cos` in -pi..pi. Their kin get as much."""
    return 2.0**-7 if x.dtype == np.float16 else 0.0008


def hyperbolic(x: Estimate, sign: int) -> Estimate:
    """`cosh` for 1, `sinh` for -1."""
    result = (x.exp() + (-x).exp() * sign) * 0.5
    return Estimate.of(result.value, x.dtype, result.error + trigonometric_error(x) * result.magnitude)


def tanh(x: Estimate) -> Estimate:
    return hyperbolic(x, -1) / hyperbolic(x, 1)
