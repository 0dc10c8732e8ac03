"""The actions on memory. A pointer is two operands, a region and an offset, and either may differ by lane."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from shaderblame.ir.errors import Unsupported
from shaderblame.ir.machine.batch import Batch
from shaderblame.ir.machine.memory import Bytes, Memory, Update, compare_exchange, exchange
from shaderblame.ir.machine.resources import (
    FIRST_HANDLE,
    NAMED,
    TYPED_VIEW,
    VULKAN,
    BoundResource,
    Place,
    TypedView,
)
from shaderblame.ir.machine.threads import Lanes
from shaderblame.ir.semantics.values import (
    UNSIGNED,
    Data,
    Indeterminacy,
    Tainted,
    Value,
    choose,
    confine,
    data_of,
    inherit,
    taint,
    undefined_lanes,
    unsigned,
)
from shaderblame.model import Binding

MAX_COPY = 1 << 20


def by_value(lanes: Lanes, data: Data) -> Iterator[tuple[int, Lanes]]:
    if not data.ndim:
        yield int(data), lanes
    else:
        for number in np.unique(lanes.pick(data)):
            yield int(number), lanes.where(data == number)


def gather(lanes: Lanes, data: Data, compute: Callable[[int, Lanes], Value]) -> Value:
    """Calls `compute` once for each distinct number among the lanes, and merges the results."""
    if not data.ndim:
        return compute(int(data), lanes)
    result = None
    for number, holders in by_value(lanes, data):
        value = compute(number, holders)
        result = value if result is None else choose(holders.mask, value, result)
    return result


@dataclass(frozen=True, slots=True)
class Load:
    dtype: np.dtype

    def __call__(self, batch: Batch, region: Value, offset: Value, lanes: Lanes | None = None) -> Value:
        lanes = lanes or batch.lanes
        if type(region) is Tainted or type(offset) is Tainted:
            # It may be speculative, so the fault waits until the result is used.
            sound = lanes.where(~(undefined_lanes(region) | undefined_lanes(offset)))
            value = (
                self(batch, data_of(region), data_of(offset), sound) if sound.count else self.dtype.type(0)
            )
            return confine(inherit(inherit(value, offset), region), lanes.mask)
        if not region.ndim:
            return batch.region(int(region)).load(batch, lanes, offset, self.dtype)
        return gather(
            lanes, region, lambda number, of: batch.region(number).load(batch, of, offset, self.dtype)
        )


def require_whole(batch: Batch, value: Value) -> None:
    """Checks a `!noundef` load. A wholly undefined value passes: it may be a copy of an unset `bool`."""
    if type(value) is Tainted:
        batch.defined(confine(value, unsigned(value.bits) & 1 == 0), "a `!noundef` value")


def store(batch: Batch, region: Value, offset: Value, value: Value, lanes: Lanes | None = None) -> None:
    for number, holders in by_value(lanes or batch.lanes, batch.defined(region, "an address")):
        batch.region(number).store(batch, holders, batch.defined(offset, "an address"), value)
    _spoil_if_address_is_undefined(batch, region, offset)


def _spoil_if_address_is_undefined(batch: Batch, region: Value, offset: Value) -> None:
    """A write to an undefined address makes all of that memory undefined. Only an inspection gets here."""
    for part in (region, offset):
        if type(part) is Tainted and (writers := batch.lanes.where(part.bits != 0)).count:
            for number, _ in by_value(writers, data_of(region)):
                batch.region(number).spoil_all(part.cause._replace(line=part.cause.line or batch.site.line))


def discard(batch: Batch, region: Data, _: Data) -> None:
    """Makes a local variable undefined, at a lifetime marker."""
    memory = batch.region(int(region))
    if isinstance(memory, Memory) and memory.undefined is not None:
        copies = memory.undefined.array[: batch.threads.count * memory.size]
        copies.reshape(batch.threads.count, memory.size)[batch.lanes.mask] = 0xFF


@dataclass(frozen=True, slots=True)
class Atomic:
    update: Update

    @property
    def compares(self) -> bool:
        return self.update is compare_exchange

    def __call__(self, batch: Batch, region: Value, offset: Value, *operands: Value) -> Value:
        address = batch.defined(offset, "an address")
        replaced = gather(
            batch.lanes,
            batch.defined(region, "an address"),
            lambda number, lanes: batch.region(number).update(batch, lanes, address, self.update, *operands),
        )
        _spoil_if_address_is_undefined(batch, region, offset)
        replaced = batch.undefined_in_helpers(inherit(replaced, offset), "atomic operation")
        batch.steps += batch.lanes.count
        batch.orderings = {kind: order.after_atomic(batch.lanes) for kind, order in batch.orderings.items()}
        return replaced


def atomic(name: str, bits: int) -> Atomic:
    """The action for an operation, which is named as in `atomicrmw`."""
    sign = 1 << (bits - 1)
    updates: dict[str, Update] = {
        "xchg": exchange,
        "cmpxchg": compare_exchange,
        "add": operator.add,
        "sub": operator.sub,
        "and": operator.and_,
        "nand": lambda a, b: ~(a & b),
        "or": operator.or_,
        "xor": operator.xor,
        "min": lambda a, b: min(a ^ sign, b ^ sign) ^ sign,
        "max": lambda a, b: max(a ^ sign, b ^ sign) ^ sign,
        "umin": min,
        "umax": max,
    }
    if name not in updates:
        raise Unsupported(f"atomic {name}")
    return Atomic(updates[name])


def _pieces(batch: Batch, length: Value) -> Iterator[tuple[np.dtype, int, Lanes]]:
    """Cuts a range of bytes into scalars: their type, their offsets and the lanes that reach that far."""
    length = batch.defined(length, "a length")
    lengths = batch.lanes.pick(length)
    if lengths.max() > MAX_COPY:
        raise Unsupported("oversized copy", f"{lengths.max()} bytes in `{batch.site}`")
    alignment = int(np.bitwise_or.reduce(lengths)) | 4
    dtype = UNSIGNED[alignment & -alignment]
    for start in range(0, int(lengths.max()), dtype.itemsize):
        batch.steps += 1
        yield dtype, start, batch.lanes.where(length > start)


def _moved(offset: Value, distance: int) -> Value:
    return inherit(data_of(offset) + distance, offset)


def copy(
    batch: Batch, region: Value, offset: Value, source: Value, source_offset: Value, length: Value
) -> None:
    loaded = [
        (start, lanes, Load(dtype)(batch, source, _moved(source_offset, start), lanes))
        for dtype, start, lanes in _pieces(batch, length)
    ]
    for start, lanes, value in loaded:
        store(batch, region, _moved(offset, start), value, lanes)


def fill(batch: Batch, region: Value, offset: Value, byte: Value, length: Value) -> None:
    for dtype, start, lanes in _pieces(batch, length):
        repeated = data_of(byte).astype(dtype) * (~dtype.type(0) // 0xFF)
        store(batch, region, _moved(offset, start), inherit(repeated, byte), lanes)


@dataclass(slots=True, eq=False)
class Lookup:
    """Gives the handle of the resource at an index in a range of registers."""

    table: str
    space: int = 0
    first: int = 0
    count: int | None = None
    """The length of the range, or None if it is unbounded."""
    implicit_order: int | None = None
    """Where the source names no register, the dialect chooses one once it knows which resources are used."""
    padding: Data = None
    """A mask of the bytes of a structured buffer's element that belong to no member."""
    name: str = ""
    components: int = 0
    """For a typed resource in Clang's IR, how many its element has. See `TypedView.store`."""
    scalar_bytes: int = 0
    view: Binding | None = None
    """The kind and the element type that the module declares."""
    may_diverge: bool = True
    """Whether the index may differ within a wave."""

    def __call__(self, batch: Batch, index: Value) -> Value:
        data = data_of(index)
        handle = inherit(gather(batch.lanes, data, lambda at, _: self.handle(batch, at)), index)
        if self.may_diverge or not data.ndim:
            return handle
        lanes, wave = batch.lanes, batch.threads.wave
        any_of_wave = np.zeros(wave[-1] + 1, data.dtype)
        any_of_wave[lanes.pick(wave)] = lanes.pick(data)
        diverges = lanes.mask & np.isin(wave, wave[lanes.mask & (data != any_of_wave[wave])])
        kind = "resource index that varies in a wave, without NonUniformResourceIndex"
        return taint(handle, diverges, Indeterminacy(kind, f"`{batch.site}`", batch.site.line))

    def handle(self, batch: Batch, index: int) -> Value:
        resources = batch.resources
        place = Place(self.table, self.space, self.first + index)
        if self.table == VULKAN:
            place = Place(VULKAN, self.space, self.first, index)
        if Place(NAMED + self.name, element=index) in resources.handles:
            place = Place(NAMED + self.name, element=index)
        if self.count is not None and index >= self.count:
            detail = f"{index} of {self.count} in `{batch.site}`"
            cause = Indeterminacy("out-of-range index of a resource array", detail, batch.site.line)
        elif place in resources.handles:
            if self.padding is not None:
                resources.padding[resources.resource(resources.handles[place]).buffer] = self.padding
            resources.elements[resources.handles[place]] = self.components, self.scalar_bytes
            return np.uint32(resources.handles[place])
        elif any(resource.binding.variable for resource in resources.resources):
            cause = Indeterminacy("use of an unbound resource", f"the test has no {self.name}[{index}]")
        elif self.implicit_order is not None and index == 0:
            raise Unsupported("ambiguous implicit binding", f"nothing is bound at {place}")
        else:
            cause = Indeterminacy("use of an unbound resource", f"nothing is bound at {place}")
        return taint(np.uint32(0), np.True_, cause)


@dataclass(frozen=True, slots=True)
class Query:
    """Gives a number that describes a handle's resource, such as its length."""

    fact: Callable[[Batch, int], int]

    def __call__(self, batch: Batch, handle: Value) -> Value:
        def ask(number: int, _: Lanes) -> Data:
            return np.uint32(self.fact(batch, number) if number >= FIRST_HANDLE else 0)

        return inherit(gather(batch.lanes, data_of(handle), ask), handle)


def _bound(batch: Batch, handle: int) -> tuple[BoundResource, Memory]:
    resource = batch.resources.resource(handle)
    return resource, batch.resources.memories[resource.buffer]


def element_count(batch: Batch, handle: int) -> int:
    resource, memory = _bound(batch, handle)
    if resource.binding.kind.axes:
        return resource.binding.extent.width
    return memory.size // (
        TypedView(memory, resource.binding).element_size
        if handle & TYPED_VIEW
        else resource.binding.kind.structured * resource.binding.stride or 1
    )


def holds_signed(batch: Batch, handle: int) -> int:
    return not _bound(batch, handle)[0].binding.format.startswith("u")


def rearranged(sources: Data) -> Query:
    """A read-only copy of a resource, with each byte taken from the offset in `sources`."""

    def create(batch: Batch, handle: int) -> int:
        memory = _bound(batch, handle)[1]
        contents = Bytes(len(sources), memory.data.array[np.minimum(sources, memory.size)])
        number = FIRST_HANDLE - 1 - len(batch.regions)
        batch.regions[number] = Memory(memory.name, memory.kind, len(sources), contents)
        return number

    return Query(create)
