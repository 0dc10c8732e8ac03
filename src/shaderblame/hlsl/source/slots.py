"""Write each resource's register and Vulkan binding into its declaration."""

import re
from dataclasses import replace
from itertools import pairwise

from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.resources import REGISTER, VULKAN_BINDING, DeclaredResource
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.tokens import Edit, edited, unused_name
from shaderblame.model import Binding, Dispatch

GLOBALS = "$Globals"
OBJECT = re.compile(r"^(?:RW|Append|Consume|RasterizerOrdered)?(?:Texture|Sampler|\w*Buffer\b|Raytracing)")
VULKAN_COUNTER = re.compile(r"\[ \[ vk :: counter_binding \( \d+ \) \] \]")


def slot_edits(parsed: ParsedDispatch, binding: Binding, resource: DeclaredResource) -> list[Edit]:
    source, start = parsed.program.source, resource.declaration.start
    end = resource.declaration.end if resource.symbol else resource.declaration["body"].start
    old = (
        found
        for pattern in (REGISTER, VULKAN_BINDING, VULKAN_COUNTER)
        for found in pattern.finditer(source, start, end)
    )
    space = f", space{binding.space}" if binding.space else ""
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


def is_uniform(parsed: ParsedDispatch, symbol: Symbol) -> bool:
    """Whether it is a member of `$Globals`."""
    return (
        symbol.declaration.parent is parsed.program.root
        and not symbol.qualifiers & {"static", "groupshared"}
        and not OBJECT.search(parsed.program.declared_type(symbol).name or symbol.declaration["type"].text)
    )


def with_own_declarations(parsed: ParsedDispatch) -> ParsedDispatch:
    """Move loose uniforms into a `cbuffer` and split lists of resources, so that each can have a register."""
    source, dispatch, edits = parsed.program.source, parsed.dispatch, []
    for before, after in pairwise(parsed.resources):
        if before.declaration is after.declaration and after.symbol:
            start, comma = after.declaration.start, source.rindex(",", 0, after.symbol.declarator.start)
            edits.append(Edit(comma, comma + 1, f"; {source[start : after.declaration['type'].end]}"))
    variables = parsed.program.symbols.sorted(Sort.VARIABLE)
    loose = list(dict.fromkeys(s.declaration for s in variables if is_uniform(parsed, s)))
    if loose and any(binding.variable == GLOBALS for binding in dispatch.bindings):
        name, functions = unused_name(source, "Globals"), parsed.program.root.find("function_definition")
        place = min([loose[-1].start, *(f.start for f in functions if f.start > loose[0].start)])
        edits.append(Edit(place, place, f"cbuffer {name} {{ {' '.join(node.text for node in loose)} }}"))
        edits += (Edit(node.start, node.end) for node in loose)
        renamed = (replace(b, variable=name) if b.variable == GLOBALS else b for b in dispatch.bindings)
        dispatch = replace(dispatch, bindings=tuple(renamed))
    if not edits:
        return parsed
    shader = replace(dispatch.shader, source=edited(source, edits), origins=())
    return ParsedDispatch(replace(dispatch, shader=shader), parsed.buffers)


def with_explicit_slots(parsed: ParsedDispatch) -> Dispatch:
    """Give explicit registers to the resources that are bound by name. The shader must be preprocessed."""
    if any(binding.variable for binding in parsed.dispatch.bindings):
        parsed = with_own_declarations(parsed)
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
