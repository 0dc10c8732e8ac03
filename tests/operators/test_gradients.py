"""The gradient operators against central differences of their forward operators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shaderblame.suites.operators.families.resample import resample
from shaderblame.suites.operators.families.resample_grad import resample_grad
from shaderblame.suites.operators.families.roi_align import roi_align
from shaderblame.suites.operators.families.roi_align_grad import roi_align_grad
from shaderblame.suites.operators.kit import FLOAT32, Draw, Estimate
from shaderblame.suites.operators.regions import Sampling
from shaderblame.suites.operators.resampling import Resize

STEP = 1e-6
pytestmark = [pytest.mark.parametrize("seed", range(3)), pytest.mark.parametrize("nearest", [False, True])]


def numerical_gradient(forward, images, incoming):
    def loss(moved):
        return (forward(Estimate.of(moved, np.float32)).value * incoming).sum()

    nudges = STEP * np.eye(images.size).reshape(-1, *images.shape)
    slopes = [(loss(images + nudge) - loss(images - nudge)) / (2 * STEP) for nudge in nudges]
    assert np.any(slopes)
    return np.reshape(slopes, images.shape)


def test_resample_grad(seed, nearest):
    draw = Draw("resample", seed)
    y, x = Resize(3, 7, draw.real(1.5, 3), nearest), Resize(5, 4, draw.real(0.6, 1), nearest, 0.25, -0.125)
    images, incoming = draw.values(FLOAT32, (1, 2, 3, 5)), draw.values(FLOAT32, (1, 2, 7, 4))
    expected = numerical_gradient(lambda moved: resample(moved, y, x), images, incoming)
    assert_allclose(resample_grad(Estimate.of(incoming, np.float32), y, x).value, expected, atol=1e-6)


@pytest.mark.parametrize("maximum", [False, True])
def test_roi_align_grad(seed, nearest, maximum):
    draw = Draw("regions", seed)
    sampling = Sampling.drawn(draw, (4, 3), (2, 3), nearest, most_samples=2)
    regions, batches = np.stack([sampling.draw_region(draw, FLOAT32) for _ in range(3)]), np.array([1, 0, 1])
    images, incoming = draw.values(FLOAT32, (2, 1, 3, 4)), draw.values(FLOAT32, (3, 1, 3, 2))
    expected = numerical_gradient(
        lambda x: roi_align(x, regions, batches, sampling, maximum), images, incoming
    )
    found = roi_align_grad(incoming, images, regions, batches, sampling, maximum)
    assert_allclose(found.value, expected, atol=1e-6)
