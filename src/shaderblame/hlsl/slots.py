"""Write into a source where its resources are bound."""

import re
from dataclasses import replace

from shaderblame.hlsl.dispatch import ParsedDispatch
from shaderblame.hlsl.resources import REGISTER, VULKAN_BINDING, DeclaredResource
from shaderblame.hlsl.tokens import Edit, edited
from shaderblame.model import Binding, Dispatch

VULKAN_COUNTER = re.compile(r"\[ \[ vk :: counter_binding \( \d+ \) \] \]")


def slot_edits(parsed: ParsedDispatch, binding: Binding, resource: DeclaredResource) -> list[Edit]:
    source, start = parsed.program.source, resource.declaration.start
    end = resource.declaration.end if resource.symbol else resource.declaration["body"].start
    old = (
        found
        for pattern in (REGISTER, VULKAN_BINDING, VULKAN_COUNTER)
        for found in pattern.finditer(source, start, end)
    )
    space = f", space{binding.space}" * bool(binding.space)
    register = f": register ( {binding.kind.register_class}{binding.register} {space} )"
    attributes = ""
    if (binding.vulkan_binding, binding.vulkan_set) != (binding.register, binding.space):
        attributes += f"[ [ vk :: binding ( {binding.vulkan_binding} , {binding.vulkan_set} ) ] ]"
    if binding.counters:
        attributes += f"[ [ vk :: counter_binding ( {binding.counter_binding} ) ] ]"
    place = resource.symbol.declarator.end if resource.symbol else end
    return [
        Edit(start, start, attributes),
        *(Edit(*found.span()) for found in old),
        Edit(place, place, register),
    ]


def with_explicit_slots(parsed: ParsedDispatch) -> Dispatch:
    """For a preprocessed shader. Each binding that went by its name gets its slots in its declaration."""
    edits, bindings = [], []
    declarations = [resource.declaration for resource in parsed.resources]
    for binding in parsed.dispatch.bindings:
        resource = parsed.bound.get(binding)
        if binding.variable and resource and declarations.count(resource.declaration) == 1:
            edits += slot_edits(parsed, binding, resource)
            binding = replace(binding, variable="")
        bindings.append(binding)
    if not edits:
        return parsed.dispatch
    shader = replace(parsed.dispatch.shader, source=edited(parsed.program.source, edits), origins=())
    return replace(parsed.dispatch, shader=shader, bindings=tuple(bindings))
