"""The actions that watch arithmetic in an inspection. Each takes an operation's result, then its operands."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shaderblame.ir.machine.state import Lockstep
from shaderblame.ir.reading import Open
from shaderblame.ir.semantics import floats
from shaderblame.ir.semantics.values import Data, Function, Tainted, Value, data_of, every, some


class Watch:
    """An action that counts as one step, like the arithmetic that it watches."""


def _with_data(value: Value, data: Data) -> Value:
    return Tainted(data, value.bits, value.cause) if type(value) is Tainted else data


@dataclass(frozen=True, slots=True)
class OpenIf(Watch):
    """Marks the result as open in the lanes where the operands meet a condition."""

    kind: Open
    condition: Function

    def __call__(self, batch: Lockstep, result: Value, *operands: Value) -> Value:
        if self.kind not in batch.run.reading.open:
            return result
        return batch.opened(result, self.condition(*map(data_of, operands)), self.kind)


@dataclass(frozen=True, slots=True)
class Snap(Watch):
    """Computes the result again with `function`, if the reading snaps operands to steps."""

    function: Function

    def __call__(self, batch: Lockstep, result: Value, *operands: Value) -> Value:
        if not batch.run.reading.snaps:
            return result
        return _with_data(result, self.function(*map(data_of, operands)))


@dataclass(frozen=True, slots=True)
class Rounding(Watch):
    """Moves an inexact result within its error bound, or marks it as open, as the reading says."""

    error: Callable[..., Data]
    """From `coarse`, the result and the operands: how far another implementation's result may lie."""
    is_precise: bool = False
    """Whether the operation must be correctly rounded. Only a real device's result is then in doubt."""
    has_step: bool = False

    def __call__(self, batch: Lockstep, result: Value, *operands: Value) -> Value:
        reading = batch.run.reading
        if not (reading.rounding or Open.ROUNDING in reading.open):
            return result
        if (self.is_precise and not reading.coarse) or (self.has_step and reading.snaps):
            return result
        data = data_of(result)
        error = self.error(reading.coarse, data, *map(data_of, operands))
        if not reading.rounding:
            return batch.opened(result, error != 0, Open.ROUNDING)
        is_float = data.dtype.kind == "f"
        has_zeros = is_float and some(is_zero := data == 0)
        is_open = (error > 0) | is_zero if has_zeros else error > 0
        if not some(is_open if batch.lanes.everyone else batch.lanes.mask & is_open):
            return result
        batch.run.inspection.raised.add((Open.ROUNDING, batch.site.line))
        direction = batch.directions()
        if not is_float:
            return _with_data(result, (data + np.sign(direction) * error).clip(0).astype(data.dtype))
        moved = (data + direction * error).astype(data.dtype, copy=False)
        if has_zeros:  # fast math may give either zero
            moved = np.where((moved == 0) & is_zero, np.where(direction < 0, -data, data), moved)
        return _with_data(
            result, moved if every(finite := np.isfinite(moved)) else np.where(finite, moved, data)
        )


@dataclass(frozen=True, slots=True)
class FloatWatch(Watch):
    """All the checks of one float operation. They are one action, because there are so many of them.

    After the result come the result before denormals were flushed, the operands, and the flushed operands.
    """

    function: Function
    snap: Snap | None
    rounding: Rounding | None
    flushes: bool
    is_fast: bool
    """Whether the compiler may assume that no operand or result is infinite or NaN."""

    def __call__(self, batch: Lockstep, result: Value, unflushed: Value, *values: Value) -> Value:
        reading, count = batch.run.reading, len(values) // 2
        operands, flushed = values[:count], data_of(result)
        if reading.snaps and self.snap:
            result = self.snap(batch, result, *operands)
        if self.rounding and (reading.rounding or Open.ROUNDING in reading.open):
            result = self.rounding(batch, result, *operands)
        if not reading.open:
            return result
        raw, data = data_of(unflushed), [x.data if type(x) is Tainted else x for x in values]
        if self.flushes:
            # Flushing returns the very array that it was given unless that holds a denormal.
            has_denormals = raw is not flushed or any(map(operator.is_not, data[:count], data[count:]))
            matters = self.flushing_matters(data[:count]) if has_denormals else np.False_
            result = batch.opened(result, matters, Open.DENORMAL)
        finite = np.True_
        if self.is_fast:
            for value in (raw,) if self.function in floats.KEEP_INFINITIES else (raw, *data[:count]):
                if value.dtype.kind == "f" and not every(own := np.isfinite(value)):
                    finite = finite & own
        result = batch.opened(result, ~finite, Open.NOT_FINITE)
        if outside := floats.OUTSIDE_DOMAIN.get(self.function):
            result = batch.opened(result, outside(*data[:count]), Open.DOMAIN)
        return result

    def flushing_matters(self, operands: Sequence[Data]) -> Data:
        kept = self.function(*operands)
        is_tiny = kept.dtype.kind == "f" and floats.is_denormal(kept)
        any_denormal = functools.reduce(operator.or_, map(floats.is_denormal, operands))
        return is_tiny | any_denormal & (kept != self.function(*map(floats.flush_denormal, operands)))
