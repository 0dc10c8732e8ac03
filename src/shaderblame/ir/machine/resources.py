"""The buffers of a dispatch, and the regions through which the shader sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shaderblame.ir.errors import UndefinedBehaviour, Unsupported
from shaderblame.ir.machine.memory import BUFFER, Bytes, Memory, Region, Update
from shaderblame.ir.machine.races import Hazard, RaceDetector
from shaderblame.ir.machine.threads import Lanes
from shaderblame.ir.semantics.values import (
    FLOATS,
    UNSIGNED,
    Data,
    Value,
    choose,
    data_of,
    smear,
    unsigned,
)

if TYPE_CHECKING:
    from shaderblame.ir.machine.batch import Batch

FIRST_HANDLE = 1 << 24
"""Regions below this are the kernel's variables."""
TYPED_VIEW, COUNTER_VIEW, VIEWS = 1, 2, 4
"""Added to a resource's handle, these give its other regions."""
TYPED_STRIDE = 32
"""In a typed view, every element has room for four of the widest scalars."""
HEAP, VULKAN, PUSH = "ResourceDescriptorHeap", "vulkan", "push constants"
BEYOND = np.uint64(1 << 62)


class Place(NamedTuple):
    """Where a resource is bound."""

    table: str
    """`t`, `u` or `b`, or one of `HEAP`, `VULKAN` and `PUSH`."""
    space: int = 0
    """Or Vulkan's set."""
    number: int = 0
    """The register, the index in the heap, or Vulkan's binding."""
    element: int = 0
    """Within a binding of Vulkan's."""

    def __str__(self) -> str:
        if self.table == VULKAN:
            return f"set {self.space}, binding {self.number}[{self.element}]"
        if self.table in (HEAP, PUSH):
            return f"{self.table}[{self.number}]"
        return f"register({self.table}{self.number}, space{self.space})"


@dataclass(frozen=True, slots=True)
class BoundResource:
    buffer: str
    places: tuple[Place, ...]
    writable: bool = False
    stride: int = 0
    """Of a structured buffer."""
    format: str = "uint32"
    channels: int = 1
    counter: str | None = None


class TypedView:
    """Converts between the shader's scalars and the view's format. 64-bit scalars pass as pairs of words."""

    def __init__(self, memory: Memory, resource: BoundResource) -> None:
        self.memory, self.format = memory, np.dtype(resource.format)
        self.element_size = resource.stride or self.format.itemsize * resource.channels

    def locate(self, offset: Data, dtype: np.dtype) -> tuple[Data, np.dtype]:
        """The offset in the buffer, which is out of range for a channel that the format lacks."""
        stored = dtype if 8 in (dtype.itemsize, self.format.itemsize) else UNSIGNED[self.format.itemsize]
        within = offset % TYPED_STRIDE // dtype.itemsize * stored.itemsize
        located = offset // TYPED_STRIDE * self.element_size + within
        return np.where(within < self.element_size, located, BEYOND), stored

    def resize(self, data: Data, dtype: np.dtype) -> Data:
        if data.itemsize == dtype.itemsize:
            return data.view(dtype)
        if self.format.kind == "f":
            return data.view(FLOATS[data.itemsize]).astype(FLOATS[dtype.itemsize]).view(dtype)
        source, target = (np.iinfo(f"{self.format.kind}{size}") for size in (data.itemsize, dtype.itemsize))
        clamped = data.view(source.dtype).clip(max(source.min, target.min), min(source.max, target.max))
        return clamped.astype(target.dtype).view(dtype)

    def load(self, batch: "Batch", lanes: Lanes, offset: Data, dtype: np.dtype) -> Value:
        located, stored = self.locate(offset, dtype)
        value = smear(lambda data: self.resize(data, dtype), self.memory.load(batch, lanes, located, stored))
        is_missing_alpha = (located == BEYOND) & (offset % TYPED_STRIDE == 3 * dtype.itemsize)
        one = (FLOATS if self.format.kind == "f" else UNSIGNED)[dtype.itemsize].type(1)
        return choose(is_missing_alpha, one.view(dtype), value)

    def store(self, batch: "Batch", lanes: Lanes, offset: Data, value: Value) -> None:
        located, stored = self.locate(offset, data_of(value).dtype)
        self.memory.store(
            batch, lanes, located, smear(lambda data: self.resize(unsigned(data), stored), value)
        )

    def update(self, batch: "Batch", lanes: Lanes, offset: Data, update: Update, *operands: Value) -> Value:
        dtype = data_of(operands[0]).dtype
        located, stored = self.locate(offset, dtype)
        if stored != dtype:
            raise Unsupported("atomic operation on a converting view", f"{self.memory.name} is {self.format}")
        return self.memory.update(batch, lanes, located, update, *operands)


class Resources:
    """Buffers keep their contents, and their record of accesses, from one batch to the next."""

    def __init__(
        self,
        resources: Sequence[BoundResource],
        buffers: Mapping[str, bytes],
        foreseen: Mapping[str, list[Hazard]],
    ) -> None:
        self.resources = resources
        self.handles = {
            place: FIRST_HANDLE + VIEWS * index
            for index, resource in enumerate(resources)
            for place in resource.places
        }
        names = [name for resource in resources for name in (resource.buffer, resource.counter) if name]
        self.written = {name for r in resources if r.writable for name in (r.buffer, r.counter) if name}
        self.memories: dict[str, Memory] = {}
        for name in dict.fromkeys(names):
            size, contents = len(buffers[name]), np.frombuffer(buffers[name], np.uint8)
            races = RaceDetector(size, foreseen.get(name, [])) if name in self.written else None
            self.memories[name] = Memory(name, BUFFER, size, Bytes(size, contents), races=races)
        self.padding: dict[str, Data] = {}
        """The bytes of each element that belong to no member. They may be left undefined."""

    def resource(self, handle: int) -> BoundResource:
        return self.resources[(handle - FIRST_HANDLE) // VIEWS]

    def region(self, handle: int) -> Region:
        resource = self.resource(handle)
        memory = self.memories[resource.buffer]
        if not handle & COUNTER_VIEW:
            return TypedView(memory, resource) if handle & TYPED_VIEW else memory
        if resource.counter is None:
            raise UndefinedBehaviour("use of a missing counter", f"{resource.buffer} is bound without one")
        return self.memories[resource.counter]

    def results(self) -> dict[str, bytes]:
        for name in sorted(self.written):
            self.check_defined(self.memories[name])
        memories = (memory for name, memory in self.memories.items() if name in self.written)
        return {memory.name: memory.data.array[: memory.size].tobytes() for memory in memories}

    def check_defined(self, memory: Memory) -> None:
        if memory.undefined is None or memory.cause is None:
            return
        undefined = memory.undefined.array[: memory.size] != 0
        if memory.name in self.padding:
            undefined &= ~np.resize(self.padding[memory.name], memory.size)
        if undefined.any():
            extent = (
                f"{undefined.sum()} bytes of {memory.name}, from byte {undefined.argmax()}, are undefined"
            )
            raise UndefinedBehaviour(memory.cause.kind, f"{memory.cause.detail}; {extent}")
