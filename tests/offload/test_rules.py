import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shaderblame.formats.offload.pipeline import Comparison, Rule
from shaderblame.formats.offload.rules import RuleCheck, rejected


def by_the_book(comparison, e, a):
    """The format's six steps, for one scalar."""
    width = 8 * e.itemsize
    real = np.float64 if width == 64 else np.float32
    if a == e:
        return True
    if math.isnan(a) or math.isnan(e):
        return math.isnan(a) and math.isnan(e)
    subnormal = 0 < abs(e) < np.finfo(e.dtype).smallest_normal
    if (
        width > 16
        and comparison.denorm_mode == "Any"
        and subnormal
        and a == 0
        and np.signbit(a) == np.signbit(e)
    ):
        return True
    if comparison.rule is Rule.EPSILON:
        return abs(real(a) - real(e)) < real(comparison.epsilon)
    zero = comparison.zero_tolerance
    if zero > 0 and min(abs(real(a)), abs(real(e))) <= zero:
        return abs(real(a) - real(e)) <= zero
    x, y = (int.from_bytes(v.tobytes(), "little") for v in (a, e))
    if width == 16:
        x, y = (0xFFFF - v if v & 0x8000 else v + 0x8000 for v in (x, y))
        return abs(x - y) <= comparison.ulps
    return abs((x - y + (1 << width - 1)) % (1 << width) - (1 << width - 1)) <= comparison.ulps


@given(
    st.sampled_from(["float16", "float32", "float64"]),
    st.sampled_from([Rule.ULP, Rule.EPSILON]),
    st.integers(0, 3),
    st.sampled_from([0, 0.25, 1]),
    st.sampled_from(["Any", "FTZ", "Preserve"]),
)
@np.errstate(all="ignore")
def test_float_rules_follow_the_format(dtype, rule, ulps, bound, mode):
    info = np.finfo(dtype)
    edges = [
        0,
        info.smallest_subnormal,
        info.smallest_normal,
        0.25,
        1,
        1 + 2 * info.eps,
        info.max,
        np.inf,
        np.nan,
    ]
    values = np.array(edges + [-edge for edge in edges], dtype)
    expected, actual = (grid.ravel() for grid in np.meshgrid(values, values))
    comparison = Comparison("", "", "", rule, ulps, bound, bound, mode)
    passes = [by_the_book(comparison, e, a) for e, a in zip(expected, actual, strict=True)]
    assert (~rejected(comparison, expected, actual)).tolist() == passes


def judge(expected, actual):
    check = RuleCheck(Comparison("Label", "a", "e"), "Float32", ("a",), ("e",))
    return check.mismatches({"e": np.float32(expected).tobytes(), "a": np.float32(actual).tobytes()})


def test_exact_means_bits_and_the_log_names_the_element():
    (mismatch,) = judge([1, 0, np.nan], [1, -0.0, np.nan])
    assert (mismatch.mismatched, mismatch.elements, mismatch.error_map) == (1, 3, "090")
    assert "Index: 0001 @00000001 [1].  Expected: 0.0000000000 (0x00000000)." in mismatch.log


def test_sizes_must_agree():
    assert "the sizes differ" in judge([1, 2], [1])[0].log
