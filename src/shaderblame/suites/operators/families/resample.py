"""Resample by any scale and Upsample by whole factors, from the nearest element or linearly."""

from collections.abc import Iterator

from shaderblame.suites.operators import resampling
from shaderblame.suites.operators.kit import Draft, Estimate, Variant
from shaderblame.suites.operators.resampling import Resize
from shaderblame.suites.operators.taps import interpolate

NAME = "Resample"


def variants() -> Iterator[Variant]:
    return resampling.resampling_variants()


def resample(images: Estimate, y: Resize, x: Resize) -> Estimate:
    return interpolate(images, y.taps(), x.taps())


def build(test: Draft) -> None:
    y, x = Resize.drawn(test), Resize.drawn(test)
    images = test.draw.values(test.element, (*resampling.planes(test), y.input, x.input))
    resampling.dispatch(test, images, resample(Estimate.of(images, test.variant["ACCUM"].dtype), y, x), y, x)
