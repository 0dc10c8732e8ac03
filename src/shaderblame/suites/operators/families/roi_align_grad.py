"""The gradient of RoiAlign with respect to the image: gathered, or scattered with atomics."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import FLOAT32, UINT32, Draft, Estimate, Variant, elements, stack, uints
from shaderblame.suites.operators.regions import Sampling

NAME = "RoiAlignGrad"
METHODS = ("Average", "Gather"), ("Average", "Atomic"), ("Max", "Atomic")
SAMPLES = 2, 4
"""The axes of `Sampling.samples` that are pooled."""


def variants() -> Iterator[Variant]:
    choices = elements("float32 float16 float16_typed32"), METHODS, ("NN", "BILINEAR")
    for element, (reduction, method), sampling in product(*choices):
        settings = {"ACCUM": FLOAT32, "REDUCTION": reduction, "METHOD": method, "SAMPLING": sampling}
        name = f"{NAME}{reduction}_{element}_{method}_64_{sampling}"
        yield Variant(name, element, element if method == "Gather" else FLOAT32, settings, threads=64)


def shares_of_winner(samples: Estimate, shares: Estimate) -> Estimate:
    """Where rounding may pick another winner, the bound covers that sample's shares too."""
    _, _, _, _, columns = samples.shape
    order = np.arange(samples.shape[2])[:, None, None] * columns + np.arange(columns)
    is_best = samples.value == samples.value.max(SAMPLES, keepdims=True)
    wins = order == np.where(is_best, order, order.size).min(SAMPLES, keepdims=True)
    may_win = samples.value + samples.error >= (samples.value - samples.error).max(SAMPLES, keepdims=True)
    won = shares.where(wins[..., None, None], 0).rearranged(lambda part: part.sum(SAMPLES, keepdims=True))
    doubt = np.where(may_win[..., None, None], np.abs(shares.value - won.value) + shares.error, 0)
    return replace(won, error=doubt.max(SAMPLES, keepdims=True))


def roi_align_grad(
    gradient: NDArray, images: NDArray, regions: NDArray, batches: NDArray, sampling: Sampling, maximum: bool
) -> Estimate:
    most = sampling.limits[1]

    def terms(incoming: NDArray, batch: int, region: NDArray) -> Estimate:
        across, down = (sampling.taps(region, axis).weights() for axis in (0, 1))
        shares = down[:, :, None, None, :, None] * across[:, :, None, :]
        shares = shares.where(sampling.inside(region)[..., None, None], 0)[None]
        if maximum:
            shares = shares_of_winner(
                sampling.samples(Estimate.of(images[batch], np.float32), region), shares
            )
        found = shares * incoming[:, :, None, :, None, None, None] / (shares.shape[2] * shares.shape[4])
        # Regions differ in their number of samples, and in the image that they belong to.
        room = [(0, most - size if axis in SAMPLES else 0) for axis, size in enumerate(found.shape)]
        room = [(int(batch), len(images) - 1 - int(batch)), *room]
        return found.rearranged(lambda part: np.pad(part[None], room))

    return stack(list(map(terms, gradient, batches, regions))).sum((0, 3, 4, 5, 6))


def build(test: Draft) -> None:
    variant, draw, element = test.variant, test.draw, test.element
    batch, (width, height), count = draw.integer(1, 2), draw.integers(2, 6, 2), draw.integer(1, 3)
    count, channels, pooled = (
        (2, 6, (3, 2)) if test.large else (count, draw.integer(1, 3), draw.integers(1, 3, 2))
    )
    sampling = Sampling.drawn(draw, (width, height), pooled, variant["SAMPLING"] == "NN", most_samples=2)
    images, gradient = (
        draw.values(element, (batch, channels, height, width)),
        draw.values(element, (count, channels, *pooled[::-1])),
    )
    regions = np.stack([sampling.draw_region(draw, element) for _ in range(count)])
    batches = draw.values(UINT32, (count,), (0, batch - 1))

    expected = roi_align_grad(gradient, images, regions, batches, sampling, variant["REDUCTION"] == "Max")
    image_strides, region_strides = test.input(images), test.input(regions)
    test.input(batches, UINT32, packed=True)
    scatters, pooled_strides = variant["METHOD"] == "Atomic", test.input(gradient)
    strides = uints(*test.output(expected, zeroed=scatters))
    constants = sampling.constants(image_strides, pooled_strides, region_strides)
    test.dispatch_each((gradient if scatters else images).shape, *constants, count, strides)
