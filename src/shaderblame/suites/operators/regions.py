"""Where RoiAlign and its gradient sample an image. See `regions.hlsli`. Pairs are (x, y)."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.constants import Member
from shaderblame.suites.operators.kit import Draw, Element, Estimate, Sizes, floats, uints

MARGIN = 2.0**-9
"""How far a coordinate stays from any point where its rounding error could change a decision."""


class Taps(NamedTuple):
    """The samples along one axis. Each array has the sizes (pooled elements, samples of each)."""

    low: NDArray
    high: NDArray
    fraction: Estimate
    inside: NDArray


@dataclass(frozen=True, slots=True)
class Sampling:
    image: Sizes
    pooled: Sizes
    nearest: bool = False
    scale: tuple[float, ...] = (1.0, 1.0)
    input_offset: float = 0.5
    output_offset: float = -0.5
    limits: Sizes = (1, 2**32 - 1)
    outside: float = 0.0

    @classmethod
    def drawn(cls, draw: Draw, image: Sizes, pooled: Sizes, nearest: bool, most_samples: int) -> Self:
        scale = draw.real(0.5, 2), draw.real(0.5, 2)
        offsets = draw.choice(((0.5, -0.5), (0.0, -0.5), (draw.real(-1, 1), draw.real(-1, 0))))
        limits = draw.choice(((1, most_samples), (1, most_samples), (2, most_samples), (1, 2), (1, 1)))
        return cls(image, pooled, nearest, scale, *offsets, limits, draw.real(-5, 5))

    def wanted_samples(self, region: NDArray, axis: int) -> float:
        return abs(float(region[axis + 2]) - float(region[axis])) * self.scale[axis] / self.pooled[axis]

    def positions(self, region: NDArray, axis: int) -> Estimate:
        start, end = (
            Estimate.of(region[corner], np.float32) * self.scale[axis] for corner in (axis, axis + 2)
        )
        count = min(max(math.ceil(self.wanted_samples(region, axis)), self.limits[0]), self.limits[1])
        index = Estimate.of(np.arange(self.pooled[axis] * count).reshape(-1, count), np.float32)
        spacing = (end - start) / index.value.size
        return (index - self.output_offset) * spacing + start - self.input_offset

    def taps(self, region: NDArray, axis: int) -> Taps:
        position, last = self.positions(region, axis), self.image[axis] - 1
        inside = (position.value >= -1) & (position.value <= last + 1)
        whole, part = np.divmod(np.maximum(position.value + 0.5 * self.nearest, 0), 1)
        low, high = (np.minimum(whole.astype(int) + step, last) for step in (0, 1))
        return Taps(low, high, Estimate.of(part, np.float32, position.error), inside)

    def is_clear_cut(self, region: NDArray, axis: int) -> bool:
        wanted, halves = self.wanted_samples(region, axis), 2 * self.positions(region, axis).value
        decisions = np.append(halves, max(wanted, 0.5))
        return bool((np.abs(decisions - np.round(decisions)) > MARGIN).all())

    def draw_region(self, draw: Draw, element: Element) -> NDArray:
        """It may be empty or inverted, and may overhang the image."""
        region = np.zeros(4, element.dtype)
        for axis in 0, 1:
            while True:
                overhang = draw.choice((0, 1, 3))
                span = (-overhang / self.scale[axis], (self.image[axis] + overhang) / self.scale[axis])
                ends = np.sort(draw.values(element, (2,), span))
                region[axis::2] = ends[draw.choice(([0, 1],) * 6 + ([1, 0], [0, 0]))]
                if self.is_clear_cut(region, axis):
                    break
        return region

    def constants(self, image: Sizes, pooled: Sizes, regions: Sizes, count: int) -> tuple[Member, ...]:
        """The cbuffer, given the tensors' strides."""
        layout = (uints(*numbers) for numbers in (image, pooled, regions, self.image, self.pooled))
        offsets = self.input_offset, self.output_offset
        return *layout, floats(*self.scale), *offsets, uints(*self.limits), self.outside, count
