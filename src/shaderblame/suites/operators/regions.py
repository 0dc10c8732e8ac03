"""Where RoiAlign and its gradient sample an image. See `regions.hlsli`. Pairs are (x, y)."""

import functools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.constants import Member
from shaderblame.suites.operators.kit import Draw, Element, Estimate, Sizes, floats, uints
from shaderblame.suites.operators.taps import Taps, interpolate, is_clear_cut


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

    def wanted_samples(self, region: NDArray | tuple[float, ...], axis: int) -> float:
        return abs(float(region[axis + 2]) - float(region[axis])) * self.scale[axis] / self.pooled[axis]

    def positions(self, region: NDArray, axis: int) -> Estimate:
        return self.positions_in(tuple(region.tolist()), axis)

    @functools.lru_cache(16)  # noqa: B019
    def positions_in(self, region: tuple[float, ...], axis: int) -> Estimate:
        start, end = (
            Estimate.of(region[corner], np.float32) * self.scale[axis] for corner in (axis, axis + 2)
        )
        count = min(max(math.ceil(self.wanted_samples(region, axis)), self.limits[0]), self.limits[1])
        index = Estimate.of(np.arange(self.pooled[axis] * count).reshape(-1, count), np.float32)
        spacing = (end - start) / index.value.size
        return (index - self.output_offset) * spacing + start - self.input_offset

    def taps(self, region: NDArray, axis: int) -> Taps:
        """With the sizes (pooled elements, samples of each)."""
        return Taps.at(self.positions(region, axis), self.image[axis], self.nearest)

    def inside(self, region: NDArray) -> NDArray:
        x, y = (self.positions(region, axis).value for axis in (0, 1))
        return ((y >= -1) & (y <= self.image[1]))[..., None, None] & (x >= -1) & (x <= self.image[0])

    def samples(self, image: Estimate, region: NDArray) -> Estimate:
        """With the sizes (channels, pooled rows, samples of each, pooled columns, samples of each)."""
        samples = interpolate(image, self.taps(region, 1), self.taps(region, 0))
        return samples.where(self.inside(region), self.outside)

    def draw_region(self, draw: Draw, element: Element) -> NDArray:
        """It may be empty or inverted, and may overhang the image."""
        region = np.zeros(4, element.dtype)
        for axis in 0, 1:
            while True:
                overhang = draw.choice((0, 1, 3))
                span = (-overhang / self.scale[axis], (self.image[axis] + overhang) / self.scale[axis])
                ends = np.sort(draw.values(element, (2,), span))
                region[axis::2] = ends[draw.choice(([0, 1],) * 6 + ([1, 0], [0, 0]))]
                count = max(self.wanted_samples(region, axis), 0.5)
                if is_clear_cut(count) and is_clear_cut(2 * self.positions(region, axis).value):
                    break
        return region

    def constants(self, image: Sizes, pooled: Sizes, regions: Sizes) -> tuple[Member, ...]:
        """The cbuffer, given the tensors' strides."""
        layout = (uints(*numbers) for numbers in (image, pooled, regions, self.image, self.pooled))
        offsets = self.input_offset, self.output_offset
        return *layout, floats(*self.scale), *offsets, uints(*self.limits), self.outside
