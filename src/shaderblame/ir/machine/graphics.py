"""The actions of vertex and pixel shaders. Element N of a semantic's buffer belongs to invocation N."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shaderblame.ir.errors import UndefinedBehaviour
from shaderblame.ir.machine.accesses import by_value, gather
from shaderblame.ir.machine.batch import Batch
from shaderblame.ir.machine.resources import TYPED_STRIDE, TypedView
from shaderblame.ir.machine.threads import Lanes
from shaderblame.ir.semantics.values import Data, Indeterminacy, Value, data_of, inherit, some, taint
from shaderblame.model import Kind
from shaderblame.model.resources import DISCARDED, HELPER

WORD = np.dtype(np.uint32)
OUT_OF_RANGE = "out-of-range index of a signature element"


def views(batch: Batch, kind: Kind) -> Iterator[TypedView]:
    return (view for (own, _), view in batch.resources.by_semantic.items() if own is kind)


def offset_of(batch: Batch, component: int, dtype: np.dtype) -> Data:
    return (batch.threads.lane * TYPED_STRIDE + component * dtype.itemsize).astype(np.uint64)


def read(batch: Batch, lanes: Lanes, semantic: str, component: int, dtype: np.dtype) -> Value:
    view = batch.resources.by_semantic.get((Kind.STAGE_INPUT, semantic))
    if view is None or component >= view.binding.channels:
        return dtype.type(0)
    return view.load(batch, lanes, offset_of(batch, component, dtype), dtype)


def write(batch: Batch, lanes: Lanes, semantic: str, component: int, value: Value) -> None:
    if view := batch.resources.by_semantic.get((Kind.STAGE_OUTPUT, semantic)):
        view.store(batch, lanes, offset_of(batch, component, data_of(value).dtype), value)


def start(batch: Batch) -> None:
    """Runs before the shader's own code. An output is undefined until the shader writes it."""
    for view in views(batch, Kind.STAGE_OUTPUT):
        address = np.arange(min(view.memory.size, batch.threads.count * view.element_size))
        cause = Indeterminacy("output that is not written", view.binding.semantic)
        view.memory.spoil(address, np.full(len(address), 0xFF, np.uint8), cause)
    first = Lanes(batch.threads.lane == 0)
    for view in views(batch, Kind.SIGNATURE):
        words = np.array(batch.run.kernel.entry.signature.declaration(view.binding.semantic)).astype(WORD)
        for position, word in enumerate(words):
            view.memory.store(batch, first, np.uint64(position * WORD.itemsize), word)
    write(batch, batch.lanes, DISCARDED, 0, WORD.type(0))
    make_helpers(batch, batch.lanes.where(read(batch, batch.lanes, HELPER, 0, WORD) != 0))


def make_helpers(batch: Batch, lanes: Lanes) -> None:
    """Nothing that these lanes have written or will write reaches a render target, so their outputs are 0."""
    if not lanes.count:
        return
    for view in views(batch, Kind.STAGE_OUTPUT):
        if view.binding.semantic != DISCARDED:
            for component in range(view.binding.channels):
                write(batch, lanes, view.binding.semantic, component, view.format.type(0))
    batch.helpers = lanes.mask if batch.helpers is None else batch.helpers | lanes.mask


def discard(batch: Batch, condition: Value) -> None:
    """The pixel goes on as a helper lane, so that its neighbours have derivatives (Direct3D 11.3, 22.5.1)."""
    discarded = batch.live.where(batch.condition(condition))
    write(batch, discarded, DISCARDED, 0, WORD.type(1))
    make_helpers(batch, discarded)


def is_helper(batch: Batch) -> Data:
    return np.False_ if batch.helpers is None else batch.helpers


@dataclass(frozen=True, slots=True)
class LoadInput:
    """Reads one component of a signature element. The operand is the row."""

    semantics: tuple[str, ...]
    component: int
    dtype: np.dtype

    def __call__(self, batch: Batch, row: Value) -> Value:
        def read_row(number: int, lanes: Lanes) -> Value:
            if number < len(self.semantics):
                return read(batch, lanes, self.semantics[number], self.component, self.dtype)
            cause = Indeterminacy(OUT_OF_RANGE, f"`{batch.site}`", batch.site.line)
            return taint(self.dtype.type(0), lanes.mask, cause)

        return inherit(gather(batch.lanes, data_of(row), read_row), row)


@dataclass(frozen=True, slots=True)
class StoreOutput:
    """Writes one component of a signature element. The operands are the row and the value."""

    semantics: tuple[str, ...]
    component: int

    def __call__(self, batch: Batch, row: Value, value: Value) -> None:
        rows = batch.defined(row, "an address")
        if some(beyond := batch.lanes.mask & (rows >= len(self.semantics))):
            raise UndefinedBehaviour(OUT_OF_RANGE, batch.describe(batch.lanes.first(beyond)), batch.site.line)
        for number, lanes in by_value(batch.lanes, rows):
            write(batch, lanes, self.semantics[number], self.component, value)
