"""The references against the examples that DirectML's and ONNX's documentation work out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from shaderblame.suites.operators.families.cumulative import cumulative
from shaderblame.suites.operators.families.matrix_multiply_integer_to_float import Quantized, multiply
from shaderblame.suites.operators.families.reduce import reduce
from shaderblame.suites.operators.families.reverse_subsequences import reverse_subsequences
from shaderblame.suites.operators.families.roi_align import roi_align
from shaderblame.suites.operators.kit import Estimate
from shaderblame.suites.operators.regions import Sampling


@pytest.mark.parametrize(
    ("operation", "axis", "decreasing", "exclusive", "expected"),
    [
        (np.add, 3, False, False, [[2, 3, 6, 11], [3, 11, 18, 21], [9, 15, 17, 21]]),
        (np.add, 3, False, True, [[0, 2, 3, 6], [0, 3, 11, 18], [0, 9, 15, 17]]),
        (np.add, 3, True, False, [[11, 9, 8, 5], [21, 18, 10, 3], [21, 12, 6, 4]]),
        (np.add, 2, False, False, [[2, 1, 3, 5], [5, 9, 10, 8], [14, 15, 12, 12]]),
        (np.multiply, 3, False, False, [[2, 2, 6, 30], [3, 24, 168, 504], [9, 54, 108, 432]]),
        (np.multiply, 3, False, True, [[1, 2, 2, 6], [1, 3, 24, 168], [1, 9, 54, 108]]),
        (np.multiply, 3, True, False, [[30, 15, 15, 5], [504, 168, 21, 3], [432, 48, 8, 4]]),
        (np.multiply, 2, False, False, [[2, 1, 3, 5], [6, 8, 21, 15], [54, 48, 42, 60]]),
    ],
)
def test_cumulative(operation, axis, decreasing, exclusive, expected):
    values = np.array([[[[2, 1, 3, 5], [3, 8, 7, 3], [9, 6, 2, 4]]]])
    assert_array_equal(cumulative(values, operation, axis, decreasing, exclusive)[0, 0], expected)


def test_cumulative_both_decreasing_and_exclusive():
    assert cumulative(np.arange(1, 6), np.add, 0, True, True).tolist() == [14, 12, 9, 5, 0]
    assert cumulative(np.arange(1, 6), np.multiply, 0, True, True).tolist() == [120, 60, 20, 5, 1]


@pytest.mark.parametrize(
    ("axes", "expected"), [((0,), [[6, 6, 9]]), ((1,), [[6], [7], [8]]), ((0, 1), [[21]])]
)
def test_reduce(axes, expected):
    values = np.array([[1, 2, 3], [3, 0, 4], [2, 4, 2]], np.float32)
    assert reduce("Sum", values, axes, values.dtype).value.tolist() == expected


@pytest.mark.parametrize(
    ("axis", "lengths", "expected"),
    [
        (1, [[2], [4], [3]], [[2, 1, 3, 4], [8, 7, 6, 5], [11, 10, 9, 12]]),
        (0, [[2, 3, 1, 0]], [[5, 10, 3, 4], [1, 6, 7, 8], [9, 2, 11, 12]]),
    ],
)
def test_reverse_subsequences(axis, lengths, expected):
    assert reverse_subsequences(np.arange(1, 13).reshape(3, 4), np.array(lengths), axis).tolist() == expected


def test_integer_matrix_product():
    a = Quantized(np.array([[11, 7, 3], [10, 6, 2], [9, 5, 1], [8, 4, 0]], np.uint8), np.ones(1), 12)
    b = Quantized(np.array([[1, 4], [2, 5], [3, 6]], np.uint8), np.ones(1))
    assert multiply(a, b).value.tolist() == [[-38, -83], [-44, -98], [-50, -113], [-56, -128]]


def pooled(sampling, maximum):
    images = Estimate.of(np.add.outer(10 * np.arange(6), np.arange(6))[None, None], np.float32)
    return roi_align(images, np.array([[1.0, 1, 3, 3]]), np.array([0]), sampling, maximum).value[0, 0]


@pytest.mark.parametrize("maximum", [False, True])
def test_roi_align_with_one_sample(maximum):
    expected = np.add.outer([0, 5, 10, 15], [8.25, 8.75, 9.25, 9.75])
    assert_array_equal(pooled(Sampling((6, 6), (4, 4), limits=(1, 1)), maximum), expected)


def test_roi_align_takes_the_maximum_after_interpolating():
    """No outside vector exists. The samples lie at 0.75, 1.25, 1.75 and 2.25 along each axis."""
    assert pooled(Sampling((6, 6), (2, 2), limits=(2, 2)), True).tolist() == [[13.75, 14.75], [23.75, 24.75]]
    assert pooled(Sampling((6, 6), (2, 2), True, limits=(2, 2)), True).tolist() == [[11, 12], [21, 22]]
