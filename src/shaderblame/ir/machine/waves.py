"""The actions that exchange values between the active lanes of a wave or a quad.

A pixel shader's helper lanes take part in quad operations and derivatives, but not in wave operations.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shaderblame.ir.kernel import Action
from shaderblame.ir.machine.batch import Batch
from shaderblame.ir.semantics.values import (
    Data,
    Indeterminacy,
    Tainted,
    Value,
    confine,
    data_of,
    inherit,
    signed,
    some,
    taint,
    undefined_lanes,
    unsigned,
)

WAVE_OPERATION = "wave operation"


class Fold(NamedTuple):
    ufunc: np.ufunc
    identity: Callable[[np.dtype], Data]
    is_signed: bool = False

    def view(self, data: Data) -> Data:
        return signed(data) if self.is_signed and data.dtype.kind == "u" else data

    def accumulate(self, rows: Data) -> Data:
        """In the order of the lanes, and rounding at each step."""
        return self.ufunc.accumulate(rows, axis=1, dtype=rows.dtype)


def _limit(name: str) -> Callable[[np.dtype], Data]:
    return lambda dtype: np.nan if dtype.kind == "f" else getattr(np.iinfo(dtype), name)


FOLDS = {
    "sum": Fold(np.add, lambda dtype: 0),
    "product": Fold(np.multiply, lambda dtype: 1),
    "and": Fold(np.bitwise_and, lambda dtype: ~dtype.type(0)),
    "or": Fold(np.bitwise_or, lambda dtype: 0),
    "xor": Fold(np.bitwise_xor, lambda dtype: 0),
    "min": Fold(np.fmin, _limit("max"), is_signed=True),
    "max": Fold(np.fmax, _limit("min"), is_signed=True),
    "umin": Fold(np.fmin, _limit("max")),
    "umax": Fold(np.fmax, _limit("min")),
}


def rows(batch: Batch, data: Data, inactive: Data) -> Data:
    """The data as a row for each wave, with `inactive` for the lanes that take no part."""
    threads, lanes = batch.threads, batch.live
    slots = np.full(threads.groups * threads.slots_per_group, inactive, data.dtype)
    slots[lanes.pick(threads.slot)] = lanes.pick(data)
    return slots.reshape(-1, threads.wave_size)


def _folding(compute: Callable[..., Data]) -> Callable[[str], Action]:
    """The result is undefined in each lane where the same fold takes in an undefined value."""

    def action(fold: Fold, batch: Batch, value: Value, *others: Value) -> Value:
        batch.synchronise_waves()
        data, plain = data_of(value), [data_of(other) for other in others]
        result = compute(batch, fold, fold.view(data), *plain).view(data.dtype)
        if type(value) is Tainted:
            result = taint(result, compute(batch, FOLDS["or"], undefined_lanes(value), *plain), value.cause)
        return batch.undefined_in_helpers(functools.reduce(inherit, others, result), WAVE_OPERATION)

    return lambda name: functools.partial(action, FOLDS[name])


@_folding
def reduction(batch: Batch, fold: Fold, data: Data) -> Data:
    return fold.accumulate(rows(batch, data, fold.identity(data.dtype)))[batch.threads.wave, -1]


@_folding
def prefix(batch: Batch, fold: Fold, data: Data) -> Data:
    identity = fold.identity(data.dtype)
    shifted = np.roll(rows(batch, data, identity), 1, axis=1)
    shifted[:, 0] = identity
    return fold.accumulate(shifted).ravel()[batch.threads.slot]


@_folding
def partitioned_prefix(batch: Batch, fold: Fold, data: Data, *mask: Data) -> Data:
    threads, identity = batch.threads, data.dtype.type(fold.identity(data.dtype))
    words = np.stack([np.broadcast_to(word, threads.count) for word in mask], axis=1)
    members = np.unpackbits(words.view(np.uint8), axis=1, count=threads.wave_size, bitorder="little") != 0
    members &= np.arange(threads.wave_size) < threads.index_in_wave[:, None]
    return fold.accumulate(np.where(members, rows(batch, data, identity)[threads.wave], identity))[:, -1]


def _word_of(bits: Data, word: int) -> Data:
    """One 32-bit word of each row of bits."""
    columns = bits[:, 32 * word : 32 * word + 32]
    return (columns << np.arange(columns.shape[1], dtype=np.uint32)).sum(axis=1, dtype=np.uint32)


def _from_whole_wave(batch: Batch, result: Data, value: Value) -> Value:
    batch.synchronise_waves()
    if type(value) is not Tainted:
        return batch.undefined_in_helpers(result, WAVE_OPERATION)
    return inherit(result, reduction("or")(batch, inherit(np.False_, value)))


def ballot(word: int, batch: Batch, value: Value) -> Value:
    return _from_whole_wave(
        batch, _word_of(rows(batch, data_of(value), False), word)[batch.threads.wave], value
    )


def match(word: int, batch: Batch, value: Value) -> Value:
    data, wave = unsigned(data_of(value)), batch.threads.wave
    same = (rows(batch, data, 0)[wave] == np.reshape(data, (-1, 1))) & rows(batch, np.True_, False)[wave]
    return _from_whole_wave(batch, _word_of(same, word), value)


def _first_active(batch: Batch) -> Data:
    return rows(batch, np.True_, False).argmax(axis=1)[batch.threads.wave]


def is_first_lane(batch: Batch) -> Value:
    return batch.undefined_in_helpers(_first_active(batch) == batch.threads.index_in_wave, WAVE_OPERATION)


def _read(batch: Batch, value: Value, lane: Data, exists: Data = np.True_) -> Value:
    """Each lane takes the value of another lane of the batch."""
    batch.synchronise_waves()
    mask = batch.lanes.mask
    lane = lane.clip(0, len(mask) - 1)
    result = np.broadcast_to(data_of(value), len(mask))[lane]
    if type(value) is Tainted:
        result = confine(Tainted(result, np.broadcast_to(value.bits, len(mask))[lane], value.cause), mask)
    if not some(absent := mask & ~(exists & mask[lane])):
        return result
    return taint(
        result,
        absent,
        Indeterminacy("read of an inactive lane", batch.describe(absent.argmax()), batch.site.line),
    )


def _read_in_group(batch: Batch, value: Value, index: Data, exists: Data = np.True_) -> Value:
    threads = batch.threads
    return _read(
        batch, value, threads.group * threads.per_group + index, exists & (index < threads.per_group)
    )


def read_lane(batch: Batch, value: Value, lane: Value) -> Value:
    threads, index = batch.threads, data_of(lane).astype(np.int64)
    start = threads.lane_in_group - threads.index_in_wave
    exists = index < threads.wave_size
    if batch.helpers is not None:  # a pixel shader's lanes are all in one group
        exists = exists & ~batch.helpers[(start + index).clip(0, threads.count - 1)]
    result = inherit(_read_in_group(batch, value, start + index, exists), lane)
    return batch.undefined_in_helpers(result, WAVE_OPERATION)


def read_first_lane(batch: Batch, value: Value) -> Value:
    return read_lane(batch, value, _first_active(batch))


@dataclass(frozen=True, slots=True)
class ReadQuad:
    """Reads a value from another member of the quad. Its number is `own & keep ^ flip`."""

    keep: int
    needs_squares: bool

    def __call__(self, batch: Batch, value: Value, flip: Value) -> Value:
        lane = batch.threads.lane_in_group
        member = lane % 4 & self.keep ^ data_of(flip).astype(np.int64)
        return inherit(_read_in_group(batch, value, lane - lane % 4 + member, member < 4), flip)
