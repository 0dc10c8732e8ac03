"""The resources that a source declares, and the bindings that they get."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shaderblame.hlsl.layout import Layout, UnknownLayout, layout_of
from shaderblame.hlsl.packing import ROW
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import Node
from shaderblame.hlsl.types import RESOURCES, UNKNOWN, Type
from shaderblame.model import Binding, Kind

WORD_BYTES = 4
REGISTER = re.compile(r": register \( [a-zA-Z](\d+)(?: , space(\d+))? \)")
VULKAN_BINDING = re.compile(r"\[ \[ vk :: binding \( (\d+)(?: , (\d+))? \) \] \]")


@dataclass(frozen=True, slots=True)
class DeclaredResource:
    kind: Kind
    declaration: Node
    symbol: Symbol | None
    """None for a `cbuffer` block."""
    type: Type

    @property
    def name(self) -> str:
        return self.symbol.name if self.symbol else self.declaration.text.partition("cbuffer ")[2].split()[0]

    def slot(self, pattern: re.Pattern[str]) -> tuple[int, int] | None:
        found = pattern.search(self.declaration.text)
        return found and (int(found[1]), int(found[2] or 0))

    def is_bound_by(self, binding: Binding) -> bool:
        if binding.kind is not self.kind:
            return False
        if binding.variable:
            return binding.variable == self.name
        if self.slot(REGISTER) and binding.register is not None:
            return self.slot(REGISTER) == (binding.register, binding.space)
        slot = self.slot(VULKAN_BINDING) or self.slot(REGISTER)
        return slot == (binding.vulkan_binding, binding.vulkan_set)

    def layout(self, program: Program, flags: Sequence[str]) -> Layout | None:
        """The layout of one element, or of the whole of a constant buffer. None if it is not known."""
        element = self.type.element or UNKNOWN if self.symbol else program.struct_type(self.declaration)
        try:
            in_rows = self.kind is Kind.CONSTANT
            layout = layout_of(element, in_rows, "-Zpr" in flags, "-enable-16bit-types" in flags)
        except UnknownLayout:
            return None
        return layout if layout.scalars else None


def element_bytes(binding: Binding) -> int:
    if binding.kind.typed or binding.kind.by_semantic:
        return np.dtype(binding.format).itemsize * binding.channels
    return ROW if binding.kind is Kind.CONSTANT else binding.stride or WORD_BYTES


def structured_buffer(
    kind: Kind, element: Type, name: str, slot: int, native_half: bool
) -> tuple[str, Binding]:
    """The declaration of a new structured buffer, and its binding."""
    dtype = element.dtype(native_half)
    stride = dtype.itemsize * element.components
    declaration = f"{kind} < {element} > {name} : register ( {kind.register_class}{slot} ) ;"
    return declaration, Binding(kind, (name,), slot, vulkan_binding=slot, stride=stride, format=dtype.name)


def declared_resources(program: Program) -> list[DeclaredResource]:
    found = [DeclaredResource(Kind.CONSTANT, node, None, UNKNOWN) for node in program.root.find("cbuffer")]
    for symbol in program.symbols.sorted(Sort.VARIABLE):
        if not (symbol.function or symbol.is_parameter or symbol.is_member or "static" in symbol.qualifiers):
            type = program.declared_type(symbol)
            if type.name in RESOURCES:
                found.append(DeclaredResource(RESOURCES[type.name], symbol.declaration, symbol, type))
    return sorted(found, key=lambda resource: resource.declaration.start)
