"""Which input elements make each output element of a resized image. See `resampling.hlsli`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import (
    Draft,
    Estimate,
    Sizes,
    Variant,
    accumulators,
    elements,
    floats,
    uints,
)
from shaderblame.suites.operators.taps import Taps, is_clear_cut


def resampling_variants(suffix: str = "") -> Iterator[Variant]:
    types = elements("float32 float16 float16_typed32 float32_raw")
    for operator, sampling, element in product(("Resample", "Upsample"), ("Nearest", "Linear"), types):
        for name, accumulator in accumulators(element).items():
            settings = {"OPERATOR": operator, "SAMPLING": sampling, "ACCUM": accumulator}
            yield Variant(f"{operator}{suffix}{sampling}_256_{name}", element, element, settings)


@dataclass(frozen=True, slots=True)
class Resize:
    """Along one axis."""

    input: int
    output: int
    scale: float
    nearest: bool
    input_offset: float = 0.5
    output_offset: float = -0.5

    @classmethod
    def drawn(cls, test: Draft) -> Self:
        draw, nearest = test.draw, test.variant["SAMPLING"] == "Nearest"
        size = draw.integer(4, 5) if test.large else draw.integer(1, 4)
        if test.variant["OPERATOR"] == "Upsample":
            factor = draw.integer(1, 10 // max(size, 2))
            return cls(size, size * factor, factor, nearest)
        while True:
            scale = draw.real(0.5, 2.2)
            offsets = draw.choice(((0.5, -0.5), (draw.real(-1, 1), draw.real(-1, 1))))
            resize = cls(size, max(int(size * scale), 1) + draw.integer(0, 1), scale, nearest, *offsets)
            if is_clear_cut(2 * resize.positions().value):
                return resize

    def positions(self) -> Estimate:
        return (
            Estimate.of(np.arange(self.output), np.float32) - self.output_offset
        ) / self.scale - self.input_offset

    def taps(self) -> Taps:
        return Taps.at(self.positions(), self.input, self.nearest)


def planes(test: Draft) -> Sizes:
    return (2, test.draw.integer(8, 9)) if test.large else test.draw.integers(1, 3, 2)


def dispatch(test: Draft, source: NDArray, expected: Estimate, y: Resize, x: Resize) -> None:
    sizes = uints(y.input, x.input), uints(y.output, x.output)
    offsets = floats(y.input_offset, x.input_offset), floats(y.output_offset, x.output_offset)
    strides = uints(*test.input(source)), uints(*test.output(expected))
    test.dispatch_each(expected.shape, *strides, *sizes, floats(y.scale, x.scale), *offsets)
