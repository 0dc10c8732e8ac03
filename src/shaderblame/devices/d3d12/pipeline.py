"""A compute pipeline with its root signature: the shader's own, or one that we make for its resources."""

import ctypes
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from shaderblame.devices.common import unbound
from shaderblame.devices.d3d12 import header as d3d
from shaderblame.devices.d3d12.capabilities import INDEXES_SAMPLER_HEAP, INDEXES_VIEW_HEAP
from shaderblame.devices.d3d12.com import Word, call_export
from shaderblame.devices.d3d12.interfaces import (
    ID3D10Blob,
    ID3D12Device,
    ID3D12PipelineState,
    ID3D12RootSignature,
)
from shaderblame.devices.d3d12.program import UNBOUNDED, Program, Register, registers_by_name
from shaderblame.formats.container import signed
from shaderblame.formats.offload.roots import RANGE_CLASSES, Range, from_container
from shaderblame.model import Binding, Dispatch, Fault, Verdict

Bound = Mapping[Register, tuple[Binding, int]]
"""By register, a binding and which of its elements is there."""
HEAP_FLAGS = {
    INDEXES_VIEW_HEAP: d3d.ROOT_SIGNATURE_FLAG_CBV_SRV_UAV_HEAP_DIRECTLY_INDEXED,
    INDEXES_SAMPLER_HEAP: d3d.ROOT_SIGNATURE_FLAG_SAMPLER_HEAP_DIRECTLY_INDEXED,
}


class Parameter(NamedTuple):
    kind: int
    ranges: tuple[Range, ...]


def bound_registers(dispatch: Dispatch, container: bytes) -> Bound:
    bound = {}
    for binding in dispatch.bindings:
        first = registers_by_name(container).get(binding.variable) if binding.variable else None
        if not first and binding.register is not None:
            first = Register(binding.kind.register_class, binding.space, binding.register)
        for element in range(len(binding.buffers)) if first else ():
            assert first
            bound[first._replace(number=first.number + element)] = binding, element
    return bound


def registers_of(span: Range, bound: Bound) -> list[Register]:
    """An unbounded range ends with the last register that is bound."""
    first, size = Register(span.register_class, span.space, span.register), span.size
    if size == UNBOUNDED:
        size = 1 + max((each.number - first.number for each in bound if each[:2] == first[:2]), default=0)
    return [first._replace(number=first.number + offset) for offset in range(max(size, 1))]


def require_bound(dispatch: Dispatch, program: Program, bound: Bound) -> None:
    """An adapter that reads a missing descriptor may be lost."""
    for span in program.ranges or ():
        if not any(register in bound for register in registers_of(span, bound)):
            if dispatch.push_constants or any(binding.variable for binding in dispatch.bindings):
                raise Fault(Verdict.UNSUPPORTED, "the binary has a resource that the test does not know")
            raise unbound(str(registers_of(span, bound)[0]))


def made_parameters(program: Program, bound: Bound) -> tuple[Parameter, ...]:
    """A table for each range, so that an unbounded one needs no special place."""
    ranges = program.ranges
    if ranges is None:
        ranges = tuple(
            Range(register.register_class, 1, register.number, register.space) for register in bound
        )
    appended = [span._replace(offset=d3d.DESCRIPTOR_RANGE_OFFSET_APPEND) for span in ranges]
    tables = [[span] for span in appended if span.size == UNBOUNDED]
    bounded = [span for span in appended if span.size != UNBOUNDED]
    tables += [[span for span in bounded if span.register_class in classes] for classes in ("tub", "s")]
    return tuple(
        Parameter(d3d.ROOT_PARAMETER_TYPE_DESCRIPTOR_TABLE, tuple(table)) for table in tables if table
    )


def serialised(library: ctypes.CDLL, tables: Sequence[Parameter], program: Program) -> bytes:
    arrays = [
        (d3d.DESCRIPTOR_RANGE * len(table.ranges))(
            *(
                (RANGE_CLASSES.index(r.register_class), r.size, r.register, r.space, r.offset)
                for r in table.ranges
            )
        )
        for table in tables
    ]
    parameters = (d3d.ROOT_PARAMETER * len(tables))(
        *((d3d.ROOT_PARAMETER_TYPE_DESCRIPTOR_TABLE, (len(each), ctypes.addressof(each))) for each in arrays)
    )
    flags = sum(flag for needed, flag in HEAP_FLAGS.items() if program.flags & needed)
    description = d3d.ROOT_SIGNATURE_DESC(
        len(tables), ctypes.addressof(parameters) if tables else 0, 0, 0, flags
    )
    version = d3d.D3D_ROOT_SIGNATURE_VERSION_1
    call_export(library, "D3D12SerializeRootSignature", description, version, made := Word(), None)
    with ID3D10Blob(made.value) as blob:
        return ctypes.string_at(blob.call("GetBufferPointer"), blob.call("GetBufferSize"))


class ComputePipeline:
    def __init__(
        self, library: ctypes.CDLL, device: ID3D12Device, container: bytes, program: Program, bound: Bound
    ) -> None:
        container = signed(container)
        if own := from_container(container):
            self.parameters = tuple(map(Parameter, own.kinds, map(tuple, own.parameters)))
            signature = container
        else:
            self.parameters = made_parameters(program, bound)
            signature = serialised(library, self.parameters, program)
        code = ctypes.create_string_buffer(container)
        with ExitStack() as owned:
            arguments = 0, ctypes.create_string_buffer(signature), len(signature)
            self.root = owned.enter_context(
                device.create("CreateRootSignature", ID3D12RootSignature, *arguments)
            )
            description = d3d.COMPUTE_PIPELINE_STATE_DESC(
                self.root.pointer, (ctypes.addressof(code), len(container))
            )
            self.state = owned.enter_context(
                device.create("CreateComputePipelineState", ID3D12PipelineState, description)
            )
            self.owned = owned.pop_all()

    def destroy(self) -> None:
        self.owned.close()
