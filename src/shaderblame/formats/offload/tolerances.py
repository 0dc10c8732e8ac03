"""From a tolerance for each element to the one rule that a pipeline may give a buffer."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from shaderblame.formats.offload.pipeline import Comparison, Rule
from shaderblame.formats.offload.rules import rule_distance
from shaderblame.model.compare import Tolerance, bits, out_of_tolerance

MOST_ULPS = (1 << 32) - 1
HALF_OVERFLOW = 65520


def highest_admitted(expected: NDArray, tolerance: Tolerance) -> NDArray:
    """The greatest admitted float for each element, found by bisection with `out_of_tolerance`."""
    largest = int(bits(np.array(np.finfo(expected.dtype).max, expected.dtype)))

    def value(rank: NDArray) -> NDArray:
        return np.copysign(np.abs(rank).astype(f"u{expected.itemsize}").view(expected.dtype), np.sign(rank))

    finite = np.isfinite(expected)
    rank = np.where(finite, bits(np.abs(expected)).astype(np.int64) * np.where(expected < 0, -1, 1), 0)
    top = 8 * expected.itemsize - 2
    for power in (top, top, *range(top, -1, -1)):
        further = np.minimum(rank, largest - (1 << power)) + (1 << power)
        rank = np.where(
            out_of_tolerance(expected, value(further).astype(expected.dtype), tolerance), rank, further
        )
    return np.where(finite, value(rank), expected).astype(expected.dtype)


@np.errstate(all="ignore")
def admitted_range(expected: NDArray, tolerance: Tolerance) -> tuple[NDArray, NDArray]:
    return -highest_admitted(-expected, tolerance), highest_admitted(expected, tolerance)


@np.errstate(all="ignore")
def before_rounding(bound: NDArray, direction: float) -> NDArray:
    """The furthest float32 that a device may store as this float16."""
    neighbour = np.nextafter(bound, np.float16(direction)).astype(np.float32)
    return np.nextafter(neighbour.clip(-HALF_OVERFLOW, HALF_OVERFLOW), np.float32(-direction))


@np.errstate(all="ignore")
def tightest_rule(exact: Comparison, expected: NDArray, low: NDArray, high: NDArray) -> Comparison:
    """The ULP or epsilon rule that admits `low` to `high`, whichever is tighter for more elements."""
    finite = np.isfinite(expected)
    expected, low, high = expected[finite], low[finite], high[finite]
    real = np.float64 if expected.itemsize == 8 else np.float32
    reach = np.maximum(high.astype(real) - expected, expected - low.astype(real))
    widest = reach.max(initial=0)

    # No number of ULPs crosses zero. What does needs ZeroTolerance, which then judges all within it.
    zero = reach[(low <= 0) & (high >= 0)].max(initial=0)
    while (wider := reach[(low <= zero) & (high >= -zero)].max(initial=zero)) > zero:
        zero = wider
    far = np.abs(expected) > zero
    ulps = max(int(rule_distance(expected[far], bound[far]).max(initial=0)) for bound in (low, high))

    ulp_reach = np.where(far, ulps * np.spacing(np.abs(expected)).astype(np.float64), zero)
    lead = (ulp_reach < widest).sum() - (ulp_reach > widest).sum()
    strict = replace(exact, denorm_mode="Any" if widest else "Preserve")
    if ulps <= MOST_ULPS and (lead > 0 or (lead == 0 and not zero)):
        return replace(strict, rule=Rule.ULP, ulps=ulps, zero_tolerance=shortest(zero))
    return replace(strict, rule=Rule.EPSILON, epsilon=shortest(np.nextafter(widest, real(np.inf))))


def shortest(bound: np.floating) -> float:
    """The shortest decimal that reads back as this bound."""
    short = float(str(bound))
    return short if type(bound)(short) >= bound else float(bound)
