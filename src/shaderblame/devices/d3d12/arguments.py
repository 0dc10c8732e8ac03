"""Give each parameter of a root signature its argument, and fill the descriptor heaps."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

from shaderblame.devices.d3d12 import header as d3d
from shaderblame.devices.d3d12.pipeline import Bound, Parameter, registers_of
from shaderblame.devices.d3d12.resources import Resources
from shaderblame.devices.d3d12.views import DescriptorHeap, write_descriptor, write_null_descriptor
from shaderblame.model import Binding

Command = tuple[Any, ...]
"""A method of the command list, and its arguments."""
ROOT_DESCRIPTORS = {
    d3d.ROOT_PARAMETER_TYPE_CBV: "SetComputeRootConstantBufferView",
    d3d.ROOT_PARAMETER_TYPE_SRV: "SetComputeRootShaderResourceView",
    d3d.ROOT_PARAMETER_TYPE_UAV: "SetComputeRootUnorderedAccessView",
}


class RootArguments:
    """Descriptors that a shader reaches by their index in a heap come first, and the tables after them."""

    def __init__(
        self,
        resources: Resources,
        views: DescriptorHeap,
        samplers: DescriptorHeap,
        bindings: Sequence[Binding],
        bound: Bound,
    ) -> None:
        self.resources, self.views, self.samplers, self.bound = resources, views, samplers, bound
        self.used = {views: 0, samplers: 0}
        for binding in bindings:
            if binding.heap_index is not None:
                heap = self.heap_of(binding.kind.register_class)
                for element in range(len(binding.buffers)):
                    write_descriptor(resources, binding, element, heap.cpu(binding.heap_index + element))
                self.used[heap] = max(self.used[heap], binding.heap_index + len(binding.buffers))

    def heap_of(self, register_class: str) -> DescriptorHeap:
        return self.samplers if register_class == "s" else self.views

    def commands(self, parameters: Sequence[Parameter]) -> Iterator[Command]:
        for number, parameter in enumerate(parameters):
            if parameter.kind == d3d.ROOT_PARAMETER_TYPE_DESCRIPTOR_TABLE:
                yield "SetComputeRootDescriptorTable", number, self.table(parameter)
                continue
            (span,) = parameter.ranges
            binding, element = self.bound.get(registers_of(span, self.bound)[0], (None, 0))
            name = binding.buffers[element] if binding else ""
            if parameter.kind == d3d.ROOT_PARAMETER_TYPE_32BIT_CONSTANTS:
                data = self.resources.buffers.get(name, b"")[: 4 * span.words]
                constants = ctypes.create_string_buffer(data, 4 * span.words)
                yield "SetComputeRoot32BitConstants", number, span.words, constants, 0
            elif binding:
                yield ROOT_DESCRIPTORS[parameter.kind], number, self.resources.get(binding, name).address

    def table(self, parameter: Parameter) -> int:
        """Write its descriptors, and return the handle of the first."""
        heap = self.heap_of(parameter.ranges[0].register_class if parameter.ranges else "t")
        start = end = self.used[heap]
        for span in parameter.ranges:
            first = end if span.offset == d3d.DESCRIPTOR_RANGE_OFFSET_APPEND else start + span.offset
            for index, register in enumerate(registers_of(span, self.bound), first):
                if register in self.bound:
                    write_descriptor(self.resources, *self.bound[register], heap.cpu(index))
                else:
                    write_null_descriptor(self.resources.device, register.register_class, heap.cpu(index))
                end = index + 1
            self.used[heap] = max(self.used[heap], end)
        return heap.gpu(start)
