"""A bound must hold for every way in which a device may compute, and must still be tight."""

from functools import reduce

import numpy as np
import pytest

from shaderblame.suites.operators.constants import floats, pack, uints
from shaderblame.suites.operators.kit import Draw, Element, Estimate, lerp

TRIES = 20


class Sloppy:
    """Arithmetic that rounds each result up or down at random, and flushes denormals."""

    def __init__(self, draw, dtype):
        self.generator, self.dtype = draw.generator, dtype

    def __call__(self, exact):
        near = exact.astype(self.dtype)
        far = np.nextafter(near, np.where(exact > near, np.inf, -np.inf).astype(self.dtype))
        either = np.where((near == exact) | (self.generator.random(exact.shape) < 0.5), near, far)
        return np.where(np.abs(either) < np.finfo(self.dtype).tiny, 0, either).astype(np.float64)


@pytest.fixture(params=["float16", "float32"])
def element(request):
    return Element(request.param)


def assert_bounds(estimate, results, looseness):
    errors = np.abs(np.array(results) - estimate.value)
    assert (errors <= estimate.error).all()
    assert estimate.error.max() <= looseness * errors.max()


def test_a_dot_product_in_any_order_fused_or_not(element):
    draw = Draw("dot", 0)
    x, y = (draw.values(element, (12, 200)).astype(float) for _ in range(2))
    rounded = Sloppy(draw, element.dtype)
    results = [
        reduce(lambda a, b: rounded(a + b), draw.generator.permutation(products), np.zeros(200))
        for _ in range(TRIES)
        for products in (x * y, rounded(x * y))
    ]
    assert_bounds((Estimate.of(x, element.dtype) * y).sum(0), results, looseness=30)


def test_a_product_in_any_order(element):
    draw = Draw("product", 0)
    x, rounded = draw.factors(element, (60, 200), 60).astype(float), Sloppy(draw, element.dtype)
    results = [reduce(lambda a, b: rounded(a * b), draw.generator.permutation(x)) for _ in range(TRIES)]
    assert_bounds(Estimate.of(x, element.dtype).product(lambda part: part.prod(0)), results, looseness=20)


def test_both_forms_of_lerp(element):
    draw = Draw("lerp", 0)
    a, b, t = (draw.values(element, (500,), span).astype(float) for span in (None, None, (0, 1)))
    r = Sloppy(draw, element.dtype)
    results = [r(a + r(t * r(b - a))) for _ in range(TRIES)]
    results += [r(r(a * r(1 - t)) + r(b * t)) for _ in range(TRIES)]
    assert_bounds(lerp(*(Estimate.of(v, element.dtype) for v in (a, b, t))), results, looseness=10)


def test_a_factor_may_be_distributed_over_terms_that_cancel(element):
    draw = Draw("cancel", 0)
    a, x, y = (draw.values(element, (500,), span).astype(float) for span in (None, (3, 3.1), (3, 3.1)))
    r = Sloppy(draw, element.dtype)
    results = [r(r(a * x) - r(a * y)) for _ in range(TRIES)]
    assert_bounds(a * (Estimate.of(x, element.dtype) - y), results, looseness=10)


def test_a_conversion_gives_either_neighbour(element):
    draw = Draw("convert", 0)
    x = draw.generator.uniform(-1, 1, 500) * 2.0 ** draw.generator.integers(-20, 10, 500)
    results = [Sloppy(draw, element.dtype)(x) for _ in range(TRIES)]
    assert_bounds(Estimate.of(x, element.dtype), results, looseness=2)


def test_sums_of_small_whole_numbers_are_exact():
    assert Estimate.of(np.full(1000, 2), np.float16).sum(0).error == 0
    assert Estimate.of(np.full(1000, 3), np.float16).sum(0).error > 0


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ((1, uints(2, 3, 4)), [1, 2, 3, 4]),
        ((1, 2, uints(3, 4, 5)), [1, 2, 0, 0, 3, 4, 5, 0]),
        (([1, 2], 3), [1, 0, 0, 0, 2, 3, 0, 0]),
        ((1, (2, 3)), [1, 0, 0, 0, 2, 3, 0, 0]),
        ((1, np.uint64(2 << 32)), [1, 0, 0, 2]),
        ((np.uint16(1), np.uint16(2), -1, True, floats(1)), [0x20001, 0xFFFFFFFF, 1, 0x3F800000]),
    ],
)
def test_constants_follow_direct3d_packing(members, words):
    assert np.frombuffer(pack(*members), np.uint32).tolist() == words
