"""IEEE floats of 16, 32 and 64 bits, rounded to nearest even. Fast-math flags change nothing."""

import functools
import math
import operator
from fractions import Fraction

import numpy as np

from shaderblame.ir.semantics.values import (
    SIGNED,
    Data,
    Function,
    Operation,
    move_bits,
    signed,
    some,
    unsigned,
)

SMALLEST_NORMAL = np.array(np.finfo(np.float32).tiny)


def _ordered(a: Data, b: Data) -> Data:
    return (a == a) & (b == b)


ARITHMETIC: dict[str, Function] = {
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fdiv": operator.truediv,
    "frem": np.fmod,
}
COMPARISONS: dict[str, Function] = {
    "false": lambda a, b: np.False_,
    "oeq": operator.eq,
    "ogt": operator.gt,
    "oge": operator.ge,
    "olt": operator.lt,
    "ole": operator.le,
    "one": lambda a, b: (a < b) | (a > b),
    "ord": _ordered,
    "ueq": lambda a, b: ~((a < b) | (a > b)),
    "ugt": lambda a, b: ~(a <= b),
    "uge": lambda a, b: ~(a < b),
    "ult": lambda a, b: ~(a >= b),
    "ule": lambda a, b: ~(a > b),
    "une": operator.ne,
    "uno": lambda a, b: ~_ordered(a, b),
    "true": lambda a, b: np.True_,
}


def flush_denormal(data: Data) -> Data:
    """The same object, unless it holds a denormal."""
    small = abs(data) < SMALLEST_NORMAL
    if not some(small) or not some(np.logical_and(small, data)):
        return data
    return data * ~small


def is_denormal(data: Data) -> Data:
    """Only 32-bit floats count, since Direct3D flushes no others."""
    return (data.itemsize == 4) & (data != 0) & (abs(data) < SMALLEST_NORMAL)


def sum_of_products(*factors: Data) -> Data:
    """The dot product of the first half of the factors with the second half."""
    half = len(factors) // 2
    return functools.reduce(operator.add, map(operator.mul, factors[:half], factors[half:]))


def multiply_add(a: Data, b: Data, c: Data) -> Data:
    """With two roundings."""
    return a * b + c


KEEP_INFINITIES = {operator.add, operator.sub, operator.mul, multiply_add, sum_of_products}
"""The result of these is never finite unless all their operands are."""


def expanded_atan2(y: Data, x: Data) -> Data:
    """As DXC and the DirectX back end both write it. It differs from C's where an operand is zero."""
    angle, pi = FUNCTIONS["atan"](y / x), x.dtype.type(np.pi)
    turn = np.where(y >= 0, pi, -pi)
    return np.where((x > 0) | np.isnan(x + y), angle, np.where(x == 0, turn / 2, angle + turn))


def in_double(function: Function) -> Function:
    """Rounding a double's result hides the differences between maths libraries."""
    return lambda *operands: function(*(x.astype(np.float64) for x in operands)).astype(operands[0].dtype)


def fraction(data: Data) -> Data:
    return np.minimum(data - np.floor(data), np.nextafter(data.dtype.type(1), data.dtype.type(0)))


def round_half_away(data: Data) -> Data:
    whole = np.trunc(data)
    return np.where(np.abs(data - whole) >= 0.5, whole + np.sign(data), whole)


FUNCTIONS: dict[str, Function] = {
    **{name: in_double(getattr(np, name)) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: in_double(getattr(np, name)) for name in ("asin", "acos", "atan", "atan2")},
    **{name: in_double(getattr(np, name)) for name in ("exp", "exp2", "log", "log2", "log10")},
    "exp10": in_double(lambda x: 10.0**x),
    "pow": in_double(lambda x, y: np.exp2(y * np.log2(x))),
    "rsqrt": in_double(lambda x: 1 / np.sqrt(x)),
    "sqrt": np.sqrt,
    "frac": fraction,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": round_half_away,
    **dict.fromkeys(("roundeven", "rint", "nearbyint"), np.rint),
}
OUTSIDE_DOMAIN: dict[Function, Function] = {
    FUNCTIONS["pow"]: lambda x, y: (x < 0) | ((x == 0) & (y <= 0)),
    **dict.fromkeys((FUNCTIONS["atan2"], expanded_atan2), lambda x, y: (x == 0) & (y <= 0)),
}
"""By function, the operands for which the result is not defined though it may be finite."""


def _extreme(ufunc: Function, merge_signs: Function) -> Function:
    """NumPy's choice between the two zeros depends on the processor. Here -0 is less than +0."""

    def extreme(a: Data, b: Data) -> Data:
        if not some(equal := a == b):
            return ufunc(a, b)
        return np.where(equal, merge_signs(unsigned(a), unsigned(b)).view(a.dtype), ufunc(a, b))

    return extreme


# These ignore a NaN, signalling ones too.
min_number = _extreme(lambda a, b: np.where((a < b) | (b != b), a, b), operator.or_)
max_number = _extreme(lambda a, b: np.where((a > b) | (b != b), a, b), operator.and_)
minimum, maximum = _extreme(np.minimum, operator.or_), _extreme(np.maximum, operator.and_)


def saturate(data: Data) -> Data:
    return np.where(data > 0, np.minimum(data, 1), data.dtype.type(0))


def step(edge: Data, data: Data) -> Data:
    return (~(data < edge)).astype(data.dtype)


def is_normal(data: Data) -> Data:
    return np.isfinite(data) & (np.abs(data) >= np.finfo(data.dtype).tiny)


def is_in_class(data: Data, classes: Data) -> Data:
    """`llvm.is.fpclass`: a bit for each of sNaN, qNaN, and then -inf up to +inf."""
    magnitude = (data != 0).astype(np.uint32) + is_normal(data) + 2 * np.isinf(data)
    quiet = unsigned(data) >> (np.finfo(data.dtype).nmant - 1) & 1
    position = np.where(np.isnan(data), quiet != 0, np.where(np.signbit(data), 5 - magnitude, 6 + magnitude))
    return (classes >> position & 1) != 0


def _exact_multiply_add(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    if not (exact := Fraction(a) * Fraction(b) + Fraction(c)):
        return a * b + c
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def fused_multiply_add(a: Data, b: Data, c: Data) -> Data:
    if a.dtype == np.float64:
        return np.vectorize(_exact_multiply_add, otypes=[np.float64])(a, b, c)
    product, addend = a.astype(np.float64) * b, c.astype(np.float64)
    total = product + addend
    part = total - product
    error = (product - (total - part)) + (addend - part)
    # Rounding to odd first makes the second rounding exact.
    inexact_and_even = np.isfinite(total) & (error != 0) & (unsigned(total) & 1 == 0)
    return np.where(inexact_and_even, np.nextafter(total, error * np.inf), total).astype(a.dtype)


def half_bits_toward_zero(data: Data) -> Data:
    """`f32tof16`."""
    nearest = data.astype(np.float16)
    return (unsigned(nearest) - (np.abs(nearest.astype(np.float32)) > np.abs(data))).astype(np.uint32)


def from_half_bits(data: Data) -> Data:
    return data.astype(np.uint16).view(np.float16).astype(np.float32)


@functools.cache
def convert(dtype: np.dtype) -> Function:
    """The conversion to that float type from another, or from an unsigned integer."""
    return lambda data: data.astype(dtype)


@functools.cache
def convert_signed(dtype: np.dtype) -> Function:
    return lambda data: signed(data).astype(dtype)


@functools.cache
def to_integer(dtype: np.dtype, is_signed: bool) -> Function:
    """Direct3D saturates, and makes NaN zero."""
    limits = np.iinfo(SIGNED[dtype.itemsize] if is_signed else dtype)
    beyond = float(limits.max + 1)

    def truncate(data: Data) -> Data:
        wide = np.maximum(data.astype(np.float64), limits.min)
        whole = np.where(wide < beyond, wide, 0).astype(limits.dtype)
        return unsigned(np.where(wide >= beyond, limits.dtype.type(limits.max), whole))

    return truncate


ABSOLUTE = Operation(np.abs, move_bits)
