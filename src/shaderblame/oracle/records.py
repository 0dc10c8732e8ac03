"""Compare buffers as collections of elements, whose order may differ."""

from collections.abc import Sequence

import numpy as np

from shaderblame.model import Buffers, Test
from shaderblame.model.compare import in_order_of
from shaderblame.oracle.spread import Spread


def record_sizes(test: Test) -> dict[str, int]:
    """The bytes in one element of each buffer. A raw buffer's elements are words."""
    return {
        name: b.stride if b.kind.structured else np.dtype(b.format).itemsize * b.channels
        for b in test.dispatches[0].bindings
        for name in b.buffers
        if b.kind.writable
    }


def rearranged(test: Test, names: Sequence[str], expected: Buffers, outputs: Buffers) -> Buffers:
    """The outputs, with the elements of those buffers in the order that best matches the expected ones."""
    arranged, sizes = dict(outputs), record_sizes(test)
    for name in filter(sizes.get, names):
        dtype = np.dtype(f"u{np.gcd.reduce([sizes[name], len(expected[name]), 4])}")
        wanted, given = (np.frombuffer(side[name], dtype) for side in (expected, outputs))
        arranged[name] = in_order_of(wanted, given, sizes[name] // dtype.itemsize).tobytes()
    return arranged


def same_records(
    test: Test, spread: Spread, names: Sequence[str], these: Buffers, those: Buffers
) -> set[str]:
    """Those of the buffers that hold the same elements, in any order, up to slight rounding."""
    arranged = rearranged(test, names, these, those)
    apart = spread.where(
        these, lambda s, radius: s.distance(these, arranged) > np.minimum(radius.max(), s.slight(these))
    )
    return set(names) - apart.keys()
