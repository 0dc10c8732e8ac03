"""The actions that watch arithmetic in an inspection. Each takes an operation's result, then its operands."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shaderblame.ir.machine.batch import Batch
from shaderblame.ir.reading import Open
from shaderblame.ir.semantics.values import Data, Function, Tainted, Value, data_of, some


class Watch:
    """It costs no more steps than the arithmetic that it watches."""


@dataclass(frozen=True, slots=True)
class OpenIf(Watch):
    kind: Open
    condition: Function

    def __call__(self, batch: Batch, result: Value, *operands: Value) -> Value:
        if self.kind not in batch.run.reading.open:
            return result
        return batch.opened(result, self.condition(*map(data_of, operands)), self.kind)


@dataclass(frozen=True, slots=True)
class Snap(Watch):
    """Computes the result again with `function`, if the reading snaps operands to steps."""

    function: Function

    def __call__(self, batch: Batch, result: Value, *operands: Value) -> Value:
        if not batch.run.reading.snaps:
            return result
        data = self.function(*map(data_of, operands))
        return Tainted(data, result.bits, result.cause) if type(result) is Tainted else data


@dataclass(frozen=True, slots=True)
class Rounding(Watch):
    error: Callable[..., Data]
    """From `coarse`, the result and the operands: how far another implementation's result may lie."""
    is_precise: bool = False
    """Whether the operation must be correctly rounded. Only a real device's result is then in doubt."""
    has_step: bool = False

    def __call__(self, batch: Batch, result: Value, *operands: Value) -> Value:
        reading, data = batch.run.reading, data_of(result)
        if not (reading.rounding or Open.ROUNDING in reading.open):
            return result
        if (self.is_precise and not reading.coarse) or (self.has_step and reading.snaps):
            return result
        error = self.error(reading.coarse, data, *map(data_of, operands))
        is_float = data.dtype.kind == "f"
        if not reading.rounding:
            return batch.opened(result, error != 0, Open.ROUNDING)
        inexact = (error != 0) & np.isfinite(error) & np.isfinite(data)
        if not some(batch.lanes.mask & (inexact | (is_float & (data == 0)))):
            return result
        batch.run.inspection.raised.add((Open.ROUNDING, batch.site.line))
        direction = batch.directions()
        moved = data + (direction if is_float else np.sign(direction)) * error
        moved = np.where(inexact, moved if is_float else moved.clip(0), data).astype(data.dtype)
        moved = np.where(np.isfinite(moved), moved, data)
        if is_float:  # fast math may give either zero
            moved = np.where(~inexact & (data == 0) & (direction < 0), -moved, moved)
        return Tainted(moved, result.bits, result.cause) if type(result) is Tainted else moved
