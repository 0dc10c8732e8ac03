"""How far a float operation's result may lie from ours, in another correct implementation."""

from collections.abc import Callable

import numpy as np

from shaderblame.ir.semantics import floats
from shaderblame.ir.semantics.values import Data, Function

ErrorBound = Callable[..., Data]
"""Takes whether the device is a real one, the result, and the operands."""

ULPS, HALF_ULPS = 4, 1.5
# What Direct3D and Vulkan allow a device, as ULPs and as an absolute error.
APPROXIMATE = {
    **dict.fromkeys(("sin", "cos"), (ULPS, 8e-4)),
    **dict.fromkeys(("tan", "asin", "acos", "atan", "atan2"), (4096, 8e-4)),
    **dict.fromkeys(("sinh", "cosh", "tanh"), (256, 1e-6)),
    **dict.fromkeys(("exp", "exp2", "exp10", "pow"), (64, 0.0)),
    **dict.fromkeys(("log", "log2", "log10"), (ULPS, 2.0**-21)),
    **dict.fromkeys(("sqrt", "rsqrt"), (ULPS, 0.0)),
}
BY_FUNCTION = {floats.FUNCTIONS[name]: bounds for name, bounds in APPROXIMATE.items()} | {
    floats.expanded_atan2: APPROXIMATE["atan2"],
    floats.ARITHMETIC["fdiv"]: (ULPS, 0.0),
}


def ulps(data: Data, count: float = ULPS) -> Data:
    count = min(count, HALF_ULPS) if data.itemsize == 2 else count
    return count * np.spacing(np.abs(data)).astype(np.float64)


def is_exact(function: Function, result: Data, operands: tuple[Data, ...]) -> Data:
    if result.itemsize == 8:  # there is no wider type, but a short result seldom comes of rounding
        return result == result.astype(np.float32)
    exact = function(*(x.astype(np.float64) if x.dtype.kind == "f" else x for x in operands)) == result
    if function in (floats.ARITHMETIC["fadd"], floats.ARITHMETIC["fsub"]):  # a double can lose an addend too
        exact &= (
            ((np.abs(result) != np.abs(operands[0])) | (operands[1] == 0))
            & ((np.abs(result) != np.abs(operands[1])) | (operands[0] == 0))
            | (np.abs(operands[0]) == 2 * np.abs(operands[1]))
            | (np.abs(operands[1]) == 2 * np.abs(operands[0]))
        )
    return exact


def bound_of(function: Function, cancels: bool = False) -> ErrorBound:
    """With `cancels`, the function adds products, so its error goes with the size of those."""
    count, absolute = BY_FUNCTION.get(function, (0, 0.0))

    def error(coarse: bool, result: Data, *operands: Data) -> Data:
        if coarse and count:
            return np.maximum(ulps(result, count), absolute)
        size = np.abs(function(*map(np.abs, operands))).astype(result.dtype) if cancels else result
        return np.where(is_exact(function, result, operands), 0, ulps(size))

    return error


def of_conversion(coarse: bool, result: Data, source: Data) -> Data:
    return np.where(result.astype(source.dtype) == source, 0, ulps(result, 1))


def of_half_bits(coarse: bool, bits: Data, source: Data) -> Data:
    return (floats.from_half_bits(bits) != source).astype(np.float64)
