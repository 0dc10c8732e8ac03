"""Convolution of floats and of quantised integers: grouped, strided, dilated, padded and transposed."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import (
    INT32,
    Draft,
    Estimate,
    Variant,
    accumulators,
    elements,
    ints,
    uints,
)
from shaderblame.suites.operators.windows import Window

NAME = "Convolution"
FLOATS = elements("float32 float16 float16_typed32 float32_raw")
INTEGERS = elements("int8_typed32 uint8_typed32"), elements("int8_packed32 uint8_packed32")


def variants() -> Iterator[Variant]:
    forms = [(name, e, e, e, accumulator) for e in FLOATS for name, accumulator in accumulators(e).items()]
    forms += [(f"{a}_{b}", a, b, INT32, INT32) for pair in INTEGERS for a, b in product(pair, pair)]
    for (types, element, weight, output, accumulator), direction, bias in product(
        forms, ("Forward", "Backward"), (0, 1)
    ):
        settings = {"WEIGHT": weight, "ACCUM": accumulator, "DIRECTION": direction, "BIAS": bias}
        name = f"{NAME}{'Integer' * (output == INT32)}{direction}{'Bias' * bias}_256_{types}"
        yield Variant(name, element, output, settings)


def convolve(
    images: NDArray, filters: NDArray, bias: NDArray, window: Window, accumulator: np.dtype
) -> NDArray | Estimate:
    """The filters have the sizes (output channels, input channels of one group, rows, columns)."""
    outputs, depth = filters.shape[:2]
    groups = images.shape[1] // depth
    channels = np.arange(outputs)[:, None] // (outputs // groups) * depth + np.arange(depth)
    patches, weights = window.patches(images)[:, channels], filters.reshape(outputs, depth, 1, 1, -1)
    if accumulator.kind != "f":
        return (patches * weights).sum((2, 5)) + bias[:, None, None]
    # The bias is one more term of the sum: that of the first tap of an extra channel.
    terms = Estimate.of(patches, accumulator) * weights
    terms = terms.rearranged(lambda part: np.concatenate([part, np.zeros_like(part[:, :, :1])], 2))
    is_bias = (np.arange(depth + 1) == depth)[:, None, None, None] & (np.arange(terms.shape[-1]) == 0)
    return terms.where(~is_bias, bias.reshape(-1, 1, 1, 1, 1)).sum((2, 5))


def build(test: Draft) -> None:
    variant, draw, element, weight = test.variant, test.draw, test.element, test.variant["WEIGHT"]
    window, accumulator = Window.drawn(test, variant["DIRECTION"] == "Backward"), variant["ACCUM"]
    batch, groups, depth, outputs = (
        (2, 2, 2, 3) if test.large else (*draw.integers(1, 2, 2), *draw.integers(1, 3, 2))
    )
    images = draw.terms(element, (batch, groups * depth, window.y.image, window.x.image), accumulator)
    filters = draw.terms(weight, (groups * outputs, depth, window.y.size, window.x.size), accumulator)
    bias = draw.values(variant.output, (groups * outputs,), (-9, 9))
    zeros = ints(*(0 if e.is_float else draw.integer(*e.limits) for e in (element, weight)))
    expected = convolve(
        images - zeros[0], filters - zeros[1], bias * variant["BIAS"], window, accumulator.dtype
    )
    source, filter_strides = uints(*test.input(images)), uints(*test.input(filters, weight))
    test.input(bias, variant.output, packed=True)
    layout = source, window.struct, uints(*test.output(expected)), filter_strides
    test.dispatch_each(expected.shape, *layout, uints(depth, outputs), zeros)
