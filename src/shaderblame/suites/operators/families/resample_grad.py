"""The gradients of Resample and Upsample with respect to their input."""

from collections.abc import Iterator

from shaderblame.suites.operators import resampling
from shaderblame.suites.operators.kit import Draft, Estimate, Variant
from shaderblame.suites.operators.resampling import Resize

NAME = "ResampleGrad"


def variants() -> Iterator[Variant]:
    return resampling.resampling_variants("Grad")


def resample_grad(gradient: Estimate, y: Resize, x: Resize) -> Estimate:
    down, across = (axis.taps().weights().to(gradient.dtype) for axis in (y, x))
    return (down[:, None, :, None] * across[:, None, :] * gradient[..., None, None]).sum((2, 3))


def build(test: Draft) -> None:
    y, x = Resize.drawn(test), Resize.drawn(test)
    gradient = test.draw.values(test.element, (*resampling.planes(test), y.output, x.output))
    expected = resample_grad(Estimate.of(gradient, test.variant["ACCUM"].dtype), y, x)
    resampling.dispatch(test, gradient, expected, y, x)
