"""Arithmetic on scalars. It raises `Undefined` wherever two right compilers might differ."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from shaderblame.hlsl.types import SCALARS, SUFFIXES, Leaf, Type, leaves
from shaderblame.suites.random.tree.nodes import Undefined, Value, defined
from shaderblame.suites.random.tree.types import size

FLOATS = ("half", "float", "double")
INTEGERS = tuple(name for name in SCALARS if name not in (*FLOATS, "bool"))
SIGNED = tuple(name for name in INTEGERS if not name.startswith("u"))
SIXTEEN_BITS = frozenset({"half", "int16_t", "uint16_t"})
DTYPES = {name: np.dtype(dtype) for name, dtype in SCALARS.items()}
BITS = {name: 8 * dtype.itemsize for name, dtype in DTYPES.items()}
EXACT = {"half": (4, 64), "float": (8, 512), "double": (256, 1 << 18)}
"""Floats in arithmetic are multiples of 1/n up to a bound, so few bits that no reordering can round."""
LITERAL_SUFFIXES = SUFFIXES | {"float": "f", "int64_t": "ll", "uint64_t": "ull"}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
PLAIN = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


@functools.cache
def bounds(scalar: str, bits: int = 0) -> tuple[int, int]:
    count = 1 << (bits or BITS[scalar])
    return (-count // 2, count // 2 - 1) if scalar in SIGNED else (0, count - 1)


def wrapped(number: int, scalar: str, bits: int = 0) -> int:
    low, high = bounds(scalar, bits)
    return (number - low) % (high - low + 1) + low


def result(number: Any, scalar: str) -> Any:
    """The result of an operation. Unsigned integers wrap, signed ones must not, and floats must be exact."""
    if scalar in FLOATS:
        steps, bound = EXACT[scalar]
        defined(abs(number) <= bound and number * steps % 1 == 0)
        return float(number)
    fitting = wrapped(number, scalar)
    defined(fitting == number or scalar not in SIGNED)
    return fitting


def is_representable(number: Any, scalar: str) -> bool:
    limits = np.finfo(DTYPES[scalar])
    normal = number == 0 or float(limits.tiny) <= abs(number) <= float(limits.max)
    return normal and float(DTYPES[scalar].type(number)) == number


def converted(number: Any, scalar: str, bits: int = 0) -> Any:
    if scalar == "bool":
        return int(number != 0)
    if scalar in FLOATS:
        defined((abs(number) <= 64 and number * 8 % 1 == 0) or is_representable(number, scalar))
        return float(number)
    low, high = bounds(scalar, bits)
    if isinstance(number, float) or (bits and scalar in SIGNED):
        defined(low <= number <= high)
    return wrapped(int(number), scalar, bits)


def fitted(number: Any, leaf: Leaf) -> Any:
    """The number if that scalar type can hold it, and otherwise some number that it can hold."""
    if leaf.scalar in INTEGERS:
        return wrapped(int(number), leaf.scalar, leaf.bits)
    try:
        return converted(number, leaf.scalar)
    except Undefined:
        return float(int(number) % 16)


def convert(value: Value, source: Type, target: Type) -> Value:
    if source is target or source == target:
        return value
    if len(value) == 1:
        value = value * size(target)
    elif source.is_matrix and target.is_matrix:
        value = [number for i, number in enumerate(value) if i % source.shape[1] < target.shape[1]]
    return [
        converted(number, leaf.scalar, leaf.bits) for number, leaf in zip(value, leaves(target), strict=False)
    ]


def operate(symbol: str, a: Any, b: Any, scalar: str) -> Any:
    if scalar == "uint" and symbol in PLAIN:  # most of a long program's work
        return PLAIN[symbol](a, b) & 0xFFFFFFFF
    if scalar in FLOATS and symbol not in COMPARISONS:
        a, b = result(a, scalar), result(b, scalar)
    if symbol in COMPARISONS:
        return int(COMPARISONS[symbol](a, b))
    if symbol in PLAIN:
        # A compiler that promotes 16-bit integers would overflow an `int`.
        defined(symbol != "*" or scalar != "uint16_t" or a * b < 1 << 31)
        return result(PLAIN[symbol](a, b), scalar)
    if symbol in ("<<", ">>"):
        defined(BITS[scalar] > 16 or 0 <= b < 16)
        count = b & BITS[scalar] - 1
        defined(symbol == ">>" or a >= 0)
        return result(a << count, scalar) if symbol == "<<" else a >> count
    if scalar in FLOATS:
        defined(abs(math.frexp(b)[0]) == 0.5)  # only a power of two has an exact reciprocal
        return result(a / b if symbol == "/" else math.fmod(a, b), scalar)
    defined(b != 0 and (symbol == "/" or min(a, b) >= 0))
    return a % b if symbol == "%" else result(abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1), scalar)


def literal(number: Any, scalar: str) -> str:
    """A literal of exactly that type. The type of a bare number depends on the language version."""
    if scalar == "bool":
        return "true" if number else "false"
    suffix = LITERAL_SUFFIXES.get(scalar, "")
    lowest = scalar in SIGNED and number == bounds(scalar)[0]
    text = f"{number + 1}{suffix} - 1" if lowest else f"{number!r}{suffix}"
    if scalar in SIGNED or not suffix:
        return f"{scalar}({text})"
    return f"({text})" if text.startswith("-") else text
