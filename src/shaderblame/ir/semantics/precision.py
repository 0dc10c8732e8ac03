"""How far a float operation's result may lie from ours, in another correct implementation."""

import operator
from collections.abc import Callable

import numpy as np

from shaderblame.ir.semantics import floats
from shaderblame.ir.semantics.values import FLOATS, Data, Function, every, unsigned

ErrorBound = Callable[..., Data]
"""Takes whether the device is a real one, the result, and the operands."""

NO_ERROR = np.float64(0)
ULPS, HALF_ULPS = 4, 1.5
LIMITS = {size: np.finfo(dtype) for size, dtype in FLOATS.items()}
EXPONENT_BITS = {size: np.array(unsigned(dtype.type(np.inf))) for size, dtype in FLOATS.items()}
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
    power = (unsigned(data) & EXPONENT_BITS[data.itemsize]).view(data.dtype)
    limits = LIMITS[data.itemsize]
    if data.itemsize == 4:  # such denormals are flushed, and staying in this type is twice as fast
        return power * (count * float(limits.eps))
    return np.maximum(power, limits.tiny, dtype=np.float64) * (count * float(limits.eps))


def is_exact(function: Function, result: Data, operands: tuple[Data, ...]) -> Data:
    if result.itemsize == 8:  # there is no wider type, but a short result seldom comes of rounding
        return result == result.astype(np.float32)
    # A double can lose an addend too. But subtracting the larger addend from a sum is always exact.
    if function is operator.add:
        return (result - operands[0] == operands[1]) & (result - operands[1] == operands[0])
    if function is operator.sub:
        return (operands[0] - result == operands[1]) & (result + operands[1] == operands[0])
    return function(*(x.astype(np.float64) if x.dtype.kind == "f" else x for x in operands)) == result


def bound_of(function: Function, cancels: bool = False) -> ErrorBound:
    """With `cancels`, the function adds products, so its error goes with the size of those."""
    count, absolute = BY_FUNCTION.get(function, (0, 0.0))

    def error(coarse: bool, result: Data, *operands: Data) -> Data:
        if coarse and count:
            return np.maximum(ulps(result, count), absolute)
        if every(exact := is_exact(function, result, operands)):
            return NO_ERROR
        return ulps(function(*map(np.abs, operands)) if cancels else result) * ~exact

    return error


def of_conversion(coarse: bool, result: Data, source: Data) -> Data:
    return np.where(result.astype(source.dtype) == source, 0, ulps(result, 1))


def of_half_bits(coarse: bool, bits: Data, source: Data) -> Data:
    return (floats.from_half_bits(bits) != source).astype(np.float64)
