"""Operations with a step in them, computed as if an operand within rounding distance of a step lay on it.

Two builds that round differently then take the same side of every step, so their results can be compared.
"""

import numpy as np

from shaderblame.ir.semantics import floats
from shaderblame.ir.semantics.values import Data, Function


def _distance(data: Data) -> float:
    """The relative distance that counts as near."""
    return 2.0 ** (-7 if data.itemsize == 2 else -13)


def _near_whole(data: Data) -> Data:
    return np.abs(data - np.rint(data)) <= np.minimum(_distance(data) * np.maximum(np.abs(data), 1), 2.0**-5)


def to_whole(data: Data) -> Data:
    return np.where(_near_whole(data), np.rint(data), data)


def _compared(function: Function) -> Function:
    def compare(a: Data, b: Data) -> Data:
        size = np.maximum(np.abs(a), np.abs(b)).astype(np.float64)
        near = np.isfinite(size) & (np.abs(a - b) <= _distance(a) * np.maximum(size, 2.0**-4))
        # A tiny value that is compared with zero was meant to differ from it.
        near &= (size >= 1e-20) | ((a != 0) & (b != 0))
        return function(a, np.where(near, a, b))

    return compare


def _of_whole(function: Function) -> Function:
    return lambda data: function(to_whole(data))


def _of_half(function: Function) -> Function:
    return lambda data: function(np.where(_near_whole(2 * data), np.rint(2 * data) / 2, data))


SNAPPED: dict[Function, Function] = {
    **{function: _compared(function) for function in (*floats.COMPARISONS.values(), floats.step)},
    **{
        floats.FUNCTIONS[name]: _of_whole(floats.FUNCTIONS[name])
        for name in ("floor", "ceil", "trunc", "frac")
    },
    **{floats.FUNCTIONS[name]: _of_half(floats.FUNCTIONS[name]) for name in ("round", "roundeven")},
    floats.ARITHMETIC["frem"]: lambda a, b: np.where(_near_whole(a / b), 0, np.fmod(a, b)),
}
"""By the plain function, the one that snaps its operands."""
