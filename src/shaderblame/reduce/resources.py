"""The resources that a source declares, and the bindings that they get."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from shaderblame.model import Binding, Kind
from shaderblame.reduce.hlsl_types import RESOURCES, UNKNOWN, Type
from shaderblame.reduce.layout import Layout, UnknownLayout
from shaderblame.reduce.program import Program
from shaderblame.reduce.symbols import Sort, Symbol
from shaderblame.reduce.syntax import Node

REGISTER = re.compile(r": register \( [a-zA-Z](\d+)(?: , space(\d+))? \)")
VULKAN_BINDING = re.compile(r"\[ \[ vk :: binding \( (\d+)(?: , (\d+))? \) \] \]")


@dataclass(frozen=True, slots=True)
class Resource:
    kind: Kind
    declaration: Node
    symbol: Symbol | None
    """None for a `cbuffer` block."""
    type: Type

    def slot(self, pattern: re.Pattern[str]) -> tuple[int, int] | None:
        found = pattern.search(self.declaration.text)
        return found and (int(found[1]), int(found[2] or 0))

    def is_bound_by(self, binding: Binding) -> bool:
        if binding.kind is not self.kind:
            return False
        if self.slot(REGISTER) and binding.register is not None:
            return self.slot(REGISTER) == (binding.register, binding.space)
        slot = self.slot(VULKAN_BINDING) or self.slot(REGISTER)
        return slot == (binding.vulkan_binding, binding.vulkan_set)

    def layout(self, program: Program, flags: Sequence[str]) -> Layout | None:
        """Of one element."""
        layout = Layout(program, flags, in_rows=self.kind is Kind.CONSTANT)
        try:
            if self.symbol:
                layout.add(self.type.element or UNKNOWN)
            else:
                body = self.declaration["body"]
                layout.add_members([s for s in program.symbols.all if s.declaration.parent is body])
        except UnknownLayout:
            return None
        return layout if layout.scalars else None


def declared_resources(program: Program) -> list[Resource]:
    found = [Resource(Kind.CONSTANT, node, None, UNKNOWN) for node in program.root.find("cbuffer")]
    for symbol in program.symbols.sorted(Sort.VARIABLE):
        if not (symbol.function or symbol.is_parameter or "static" in symbol.qualifiers):
            type = program.declared_type(symbol)
            if type.name in RESOURCES:
                found.append(Resource(RESOURCES[type.name], symbol.declaration, symbol, type))
    return sorted(found, key=lambda resource: resource.declaration.start)
