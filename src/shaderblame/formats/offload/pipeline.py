"""A pipeline file as plain data: one dispatch of one shader."""

from dataclasses import dataclass
from enum import StrEnum

from shaderblame.formats.offload.scalars import scalar_size
from shaderblame.model import Extent, Kind, Sampler

NO_EXTENT = Extent(0, 0, 0)
COMPUTE = "Compute"


@dataclass(frozen=True, slots=True)
class Buffer:
    name: str
    format: str
    entries: tuple[bytes, ...]
    """One for each element of a resource array."""
    channels: int = 1
    stride: int = 0
    counters: tuple[int, ...] = ()
    """Only the offloader's output has them."""
    extent: Extent = NO_EXTENT

    @property
    def element_size(self) -> int:
        return self.stride or scalar_size(self.format) * self.channels


@dataclass(frozen=True, slots=True)
class PipelineResource:
    name: str
    kind: Kind
    register: int | None = None
    space: int = 0
    heap_index: int | None = None
    binding: int | None = None
    counter_binding: int | None = None
    has_counter: bool = False
    semantic: str = ""


class RootKind(StrEnum):
    CONSTANT = "Constant"
    TABLE = "DescriptorTable"
    DESCRIPTOR = "RootDescriptor"


@dataclass(frozen=True, slots=True)
class RootParameter:
    kind: RootKind
    resource: PipelineResource | None = None
    """None for a table. Root constants are a constant buffer."""


class Rule(StrEnum):
    EXACT = "BufferExact"
    ULP = "BufferFloatULP"
    EPSILON = "BufferFloatEpsilon"


@dataclass(frozen=True, slots=True)
class Comparison:
    """One entry of `Results`."""

    label: str
    actual: str
    expected: str
    rule: Rule = Rule.EXACT
    ulps: int = 0
    epsilon: float = 0
    zero_tolerance: float = 0
    denorm_mode: str = "Any"


@dataclass(frozen=True, slots=True)
class SpecializationConstant:
    id: int
    format: str
    value: str
    """It stays text, since the offloader parses it only on Vulkan."""


@dataclass(frozen=True, slots=True)
class PushValue:
    format: str
    offset: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Pipeline:
    entry: str
    buffers: tuple[Buffer, ...]
    sets: tuple[tuple[PipelineResource, ...], ...]
    results: tuple[Comparison, ...] = ()
    groups: tuple[int, int, int] = (1, 1, 1)
    root_parameters: tuple[RootParameter, ...] = ()
    push_values: tuple[PushValue, ...] = ()
    specialization: tuple[SpecializationConstant, ...] = ()
    samplers: tuple[tuple[str, Sampler], ...] = ()
    stage: str = COMPUTE
    semantics: tuple[PipelineResource, ...] = ()
    """The inputs and outputs of a shader of another stage, which runs alone. Upstream has no such key."""

    def buffer(self, name: str) -> Buffer:
        """The first buffer of that name, as names may repeat."""
        return next(buffer for buffer in self.buffers if buffer.name == name)
