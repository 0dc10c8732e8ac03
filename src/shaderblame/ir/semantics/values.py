"""A scalar in every thread, and the bits of it that are undefined.

Data is a NumPy array with an element for each lane, or a NumPy scalar where all lanes agree. Integers are
unsigned, and `i1` is `bool`. An undefined value does no harm until it is used, so it travels as `Tainted`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Data: TypeAlias = Any
Value: TypeAlias = Any
"""Data or Tainted."""
Function: TypeAlias = Callable[..., Value]

UNSIGNED: dict[int, np.dtype] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED: dict[int, np.dtype] = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
FLOATS: dict[int, np.dtype] = {size: np.dtype(f"f{size}") for size in (2, 4, 8)}
BOOL: np.dtype = np.dtype(bool)
FATE = "; the value is "


class Indeterminacy(NamedTuple):
    """Why a value is undefined."""

    kind: str
    detail: str = ""
    line: int = 0

    def then(self, fate: str) -> "Indeterminacy":
        """The same cause, with the latest thing that happened to the value added to its detail."""
        origin = self.detail.partition(FATE)[0]
        return self._replace(detail=(origin or "no further detail") + FATE + fate)


@dataclass(slots=True, eq=False)
class Tainted:
    """Data in which some `bits` of some lanes are undefined."""

    data: Data
    bits: Data
    cause: Indeterminacy


def some(data: Data) -> bool:
    """Like `any`, which takes ten times as long on small arrays."""
    if not data.ndim:
        return bool(data)
    return 1 in data.tobytes() if data.dtype is BOOL else bool(np.count_nonzero(data))


def every(data: Data) -> bool:
    if not data.ndim:
        return bool(data)
    return 0 not in data.tobytes() if data.dtype is BOOL else bool(np.count_nonzero(data) == data.size)


def largest(data: Data) -> int:
    return data.item(data.argmax()) if data.ndim else int(data)  # much quicker than `max` on small arrays


def signed(data: Data) -> Data:
    return data.view(SIGNED[data.itemsize])


def unsigned(data: Data) -> Data:
    """The same bits as an unsigned integer."""
    return data if data.dtype.kind in "ub" else data.view(UNSIGNED[data.itemsize])


def data_of(value: Value) -> Data:
    return value.data if type(value) is Tainted else value


def undefined_bits(value: Value) -> Data:
    return value.bits if type(value) is Tainted else unsigned(value).dtype.type(0)


def undefined_lanes(value: Value) -> Data:
    return value.bits != 0 if type(value) is Tainted else np.False_


def with_undefined_bits(data: Data, bits: Data, cause: Indeterminacy) -> Value:
    return Tainted(data, bits, cause) if some(bits) else data


def taint(value: Value, lanes: Data, cause: Indeterminacy) -> Value:
    """The value, wholly undefined in those lanes."""
    if not some(lanes):
        return value
    bits = undefined_bits(value)
    return Tainted(data_of(value), np.where(lanes, ~bits.dtype.type(0), bits), cause)


def inherit(value: Value, source: Value) -> Value:
    """The value, undefined in the lanes where the source is."""
    return taint(value, source.bits != 0, source.cause) if type(source) is Tainted else value


def confine(value: Value, lanes: Data) -> Value:
    """Drops the undefined bits of all other lanes, which mostly gives plain data again."""
    if type(value) is not Tainted:
        return value
    return with_undefined_bits(value.data, value.bits * lanes, value.cause)


def choose(condition: Data, if_true: Value, if_false: Value) -> Value:
    if if_true is if_false or not condition.ndim:
        return if_true if if_true is if_false or condition else if_false
    if type(if_true) is not Tainted and type(if_false) is not Tainted:
        return np.where(condition, if_true, if_false)
    data = np.where(condition, data_of(if_true), data_of(if_false))
    bits = np.where(condition, undefined_bits(if_true), undefined_bits(if_false))
    if not some(bits):
        return data
    return Tainted(data, bits, (if_true if some(condition & undefined_lanes(if_true)) else if_false).cause)


def first_cause(values: Sequence[Value]) -> Indeterminacy:
    return next(value.cause for value in values if type(value) is Tainted)


def smear(function: Function, *operands: Value) -> Value:
    """One undefined bit in any operand makes the whole result undefined."""
    result = function(*map(data_of, operands))
    for operand in operands:
        result = inherit(result, operand)
    return result


def move_bits(function: Function, source: Value, *others: Value) -> Value:
    """The function only moves or copies the first operand's bits, so undefined ones go the same way."""
    result = smear(function, data_of(source), *others)
    if type(source) is not Tainted:
        return result
    bits = unsigned(data_of(function(source.bits.view(source.data.dtype), *map(data_of, others))))
    return with_undefined_bits(data_of(result), bits | undefined_bits(result), source.cause)


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    function: Function
    on_tainted: Callable[..., Value] = smear
    """Takes the function and the operands, where at least one of them is Tainted."""

    def __call__(self, *operands: Value) -> Value:
        if Tainted in map(type, operands):
            return self.on_tainted(self.function, *operands)
        return self.function(*operands)


def _select_tainted(_: Function, condition: Value, if_true: Value, if_false: Value) -> Value:
    result = choose(data_of(condition), if_true, if_false)
    if type(condition) is not Tainted:
        return result
    differ = unsigned(data_of(if_true)) != unsigned(data_of(if_false))
    return taint(result, condition.bits & differ, condition.cause)


SELECT = Operation(choose, _select_tainted)
FREEZE = Operation(lambda data: data, lambda _, value: value.data)
