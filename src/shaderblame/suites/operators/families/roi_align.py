"""Regions of an image, pooled to one size by the average or the maximum of interpolated samples."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import (
    UINT32,
    Draft,
    Estimate,
    Variant,
    accumulators,
    elements,
    stack,
)
from shaderblame.suites.operators.regions import Sampling

NAME = "RoiAlign"
CORE = elements("float32 float16 float16_typed32")


def variants() -> Iterator[Variant]:
    choices = [*CORE, *elements("float32_raw")], ("Max", "Average"), ("Strided", "Packed"), ("NN", "BILINEAR")
    for element, reduction, addressing, sampling in product(*choices):
        for types, accumulator in accumulators(element).items():
            settings = {
                "ACCUM": accumulator,
                "REDUCTION": reduction,
                "ADDRESSING": addressing,
                "SAMPLING": sampling,
            }
            name = f"RoiAlign{reduction}_{types}_{addressing}_256_{sampling}"
            yield Variant(name, element, element, settings, tests=7, core=element in CORE)


def roi_align(
    images: Estimate, regions: NDArray, batches: NDArray, sampling: Sampling, maximum: bool
) -> Estimate:
    def pool(batch: int, region: NDArray) -> Estimate:
        samples = sampling.samples(images[batch], region)
        return samples.max((2, 4)) if maximum else samples.sum((2, 4)) / (samples.shape[2] * samples.shape[4])

    return stack(list(map(pool, batches, regions)))


def build(test: Draft) -> None:
    variant, draw, element = test.variant, test.draw, test.variant.output
    batch, (width, height) = draw.integer(1, 3), draw.integers(2, 9, 2)
    count, channels = (3, draw.integer(6, 8)) if test.large else draw.integers(1, 3, 2)
    pooled = draw.integers(4, 5, 2) if test.large else draw.integers(1, 4, 2)
    sampling = Sampling.drawn(draw, (width, height), pooled, variant["SAMPLING"] == "NN", most_samples=3)
    images = draw.broadcast(draw.values(element, (batch, channels, height, width)), 0.1)
    regions = np.stack([sampling.draw_region(draw, element) for _ in range(count)])
    batches = draw.values(UINT32, (count,), (0, batch - 1))

    maximum, packed = variant["REDUCTION"] == "Max", variant["ADDRESSING"] == "Packed"
    expected = roi_align(Estimate.of(images, variant["ACCUM"].dtype), regions, batches, sampling, maximum)
    image_strides, region_strides = test.input(images, packed=packed), test.input(regions)
    test.input(batches, UINT32, packed=True)
    pooled_strides = test.output(expected, packed=packed)
    test.dispatch_each(expected.shape, *sampling.constants(image_strides, pooled_strides, region_strides))
