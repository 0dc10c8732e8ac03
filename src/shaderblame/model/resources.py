"""The resources of a dispatch."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

Buffers = Mapping[str, bytes]


class Kind(StrEnum):
    STRUCTURED = "StructuredBuffer"
    RW_STRUCTURED = "RWStructuredBuffer"
    BYTE_ADDRESS = "ByteAddressBuffer"
    RW_BYTE_ADDRESS = "RWByteAddressBuffer"
    TYPED = "Buffer"
    RW_TYPED = "RWBuffer"
    CONSTANT = "ConstantBuffer"

    @property
    def writable(self) -> bool:
        return self.startswith("RW")

    @property
    def typed(self) -> bool:
        return self in (Kind.TYPED, Kind.RW_TYPED)

    @property
    def register_class(self) -> str:
        return "b" if self is Kind.CONSTANT else "u" if self.writable else "t"


@dataclass(frozen=True, slots=True)
class Binding:
    """One resource of a dispatch, backed by the test's named buffers: several make a resource array."""

    kind: Kind
    buffers: tuple[str, ...]
    register: int | None = None
    space: int = 0
    vulkan_binding: int | None = None
    vulkan_set: int = 0
    stride: int = 0
    """Bytes in one element of a structured buffer."""
    format: str = "uint32"
    """NumPy's name for the scalars. It decides the view of a typed buffer; for others it is a hint."""
    channels: int = 1
    counters: tuple[str, ...] = ()
    """Four-byte buffers that hold the hidden counters, one for each of `buffers`."""
    counter_binding: int | None = None
    heap_index: int | None = None
    root_slot: tuple[str, int, int] | None = None
    """(kind, place, offset in a table) of its root parameter. A root signature then decides the register."""
