import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaderblame.model.compare import ExpectedTensor, Tolerance, error_map, out_of_tolerance, ulp_distance

FLOATS = [np.float16, np.float32, np.float64]


def fails(expected, actual, dtype=np.float32, **tolerance):
    return bool(
        out_of_tolerance(np.array([expected], dtype), np.array([actual], dtype), Tolerance(**tolerance))[0]
    )


@pytest.mark.parametrize("dtype", FLOATS)
@given(data=st.data(), steps=st.integers(0, 40))
def test_ulp_distance_counts_steps_of_nextafter(dtype, data, steps):
    width = np.finfo(dtype).bits
    near_zero = st.integers(-30, 30).map(lambda n: n * np.finfo(dtype).smallest_subnormal)
    start = end = np.array([data.draw(st.floats(-1024, 1024, width=width) | near_zero)], dtype)
    for _ in range(steps):
        end = np.nextafter(end, dtype(np.inf))
    assert ulp_distance(start, end)[0] == ulp_distance(end, start)[0] == steps


@given(st.integers(-(2**63), 2**63 - 1), st.integers(-(2**63), 2**63 - 1))
def test_integers_are_exact_whatever_the_tolerance(a, b):
    assert ulp_distance(np.array([a], np.int64), np.array([b], np.int64))[0] == abs(a - b)
    assert fails(a, b, np.int64, absolute=1e30, relative=1.0, ulps=9) == (a != b)


def test_distance_across_a_sign_change_is_the_true_one():
    a, b = np.array([[0x4CCF], [0xB8DB]], np.uint16).view(np.float16)
    assert ulp_distance(a, b)[0] == 34218


def test_special_values():
    wide = {"absolute": np.inf, "relative": 10.0, "ulps": 2**40}
    assert not fails(np.nan, -np.nan)
    assert not fails(np.inf, np.inf)
    assert fails(1, np.nan, **wide) and fails(np.nan, 1, **wide)
    assert fails(np.finfo(np.float32).max, np.inf, **wide) and fails(np.inf, -np.inf, **wide)
    assert not fails(0.0, -0.0)
    assert fails(0.0, -0.0, signed_zeros=True)


def test_any_one_bound_suffices():
    assert fails(100, 101, absolute=0.5, relative=0.001, ulps=3)
    assert not fails(100, 101, absolute=1)
    assert not fails(100, 101, relative=0.01)
    assert not fails(100, 101, ulps=2**17)


def test_padding_is_ignored_and_rows_have_the_form_of_the_reports():
    check = ExpectedTensor(
        "out", np.array([[281, 274], [1, 2]], np.float16), strides=(4, 1), of_operator=True
    )
    assert check.mismatches({"out": struct.pack("6e", 281, 274, 9, 9, 1, 2)}) == []
    (mismatch,) = check.mismatches({"out": struct.pack("6e", 169, 274, 9, 9, 1, np.inf)})
    assert mismatch.log.splitlines()[1:] == [
        "Tensor Sizes: 2,2",
        "Tensor Data Type: float16",
        "Index: 0000 @00000000 [0,0].  Ref: 281.0000000000 (0x5C64).  DML: 169.0000000000 (0x5948).  "
        "Abs: 112.000000.  Rel: 39.857651%.  Ulp: 796",
        "Index: 0003 @00000005 [1,1].  Ref: 2.0000000000 (0x4000).  DML: inf (0x7C00).  "
        "Abs: inf.  Rel: nan%.  Ulp: 15360",
        "2 / 4 (50.000000%) of elements were found to be above tolerance.",
        "Max ULP delta: 15360.  Allowed tolerance: 0 ULPs (float16).",
    ]
    assert mismatch.error_map == "9009"


@given(st.integers(1, 5000), st.data())
def test_one_error_always_shows_in_the_map(size, data):
    bad = np.zeros(size, bool)
    bad[data.draw(st.integers(0, size - 1))] = True
    picture = error_map(bad)
    assert len(picture) == min(size, 256) and len(picture.replace("0", "")) == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=20), st.randoms())
def test_records_may_come_in_any_order_but_none_may_change(records, random):
    check = ExpectedTensor("out", np.int32(records).ravel(), record=2)
    shuffled = np.int32(random.sample(records, len(records)))
    assert not check.mismatches({"out": shuffled.tobytes()})
    shuffled[random.randrange(len(records)), random.randrange(2)] += 1
    assert check.mismatches({"out": shuffled.tobytes()})


def test_records_in_another_order_keep_their_tolerance():
    check = ExpectedTensor("out", np.float32([1, 10, 2, 20]), Tolerance(0.01), record=2)
    assert not check.mismatches({"out": np.float32([2, 20.001, 1.001, 10]).tobytes()})
    assert check.mismatches({"out": np.float32([2, 10, 1, 20]).tobytes()})
