"""Prepare a reduced candidate for people to read. Any change may hide a fault, so each is judged."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.slots import with_explicit_slots
from shaderblame.model import Binding, Fault, Kind
from shaderblame.reduce.candidate import Candidate
from shaderblame.reduce.naming import with_first_slots, with_plain_names
from shaderblame.reduce.passes.values import Observer
from shaderblame.search import minimal_set
from shaderblame.suites.bare.inputs import Drawing, Style
from shaderblame.suites.bare.interface import interface_of
from shaderblame.suites.bare.settings import Settings

FEW_ELEMENTS = 4
TAME_STYLES = Style((1,), range(2), "powers", "powers", 1), Style((0,), range(1), "powers", "powers", 1)
"""Inputs that are likely to be valid as indices and as bounds of loops."""


def options_of(flags: Sequence[str]) -> list[tuple[str, ...]]:
    """Each option with its arguments."""
    options: list[tuple[str, ...]] = []
    for flag in flags:
        if options and (not flag.startswith(("-", "/")) or options[-1] in (("-Xclang",), ("-mllvm",))):
            options[-1] += (flag,)
        else:
            options.append((flag,))
    return options


def decides_layout(current: Candidate, option: tuple[str, ...]) -> bool:
    """Whether the data could mean something else without the option, on any target."""
    if option == ("-enable-16bit-types",):
        return any(
            re.search("half|16|min1", node.text) for node in current.program.root.find("primitive_type")
        )
    elements = (resource.type.element for resource in current.resources if resource.kind is not Kind.SAMPLER)
    is_plain = all(element and element.numeric and element.shape in ((), (2,), (4,)) for element in elements)
    return option[0].startswith("-fvk-use-") and not is_plain


def with_needed_options(observer: Observer, current: Candidate) -> Candidate:
    """Drop the compiler options without which it still fails."""
    options = options_of(current.dispatch.shader.flags)

    def keeping(chosen: Sequence[tuple[str, ...]]) -> Candidate:
        kept = (option for option in options if option in chosen or decides_layout(current, option))
        return current.with_shader(flags=tuple(flag for option in kept for flag in option))

    spare = [option for option in options if not decides_layout(current, option)]
    return keeping(minimal_set(spare, lambda chosen: observer.still_fails(keeping(chosen), current)))


def with_unused_buffers(parsed: ParsedDispatch) -> ParsedDispatch:
    """Bind zeros to the buffers that DXC has optimised away. Another compiler may still read them."""
    bindings, buffers = list(parsed.dispatch.bindings), dict(parsed.buffers)
    for resource in (each for each in parsed.resources if each not in parsed.bound.values()):
        layout, kind = resource.layout(parsed.program, parsed.dispatch.shader.flags), resource.kind
        if layout and not (kind.typed or resource.type.lengths):
            slot = max(
                (max(b.register or 0, b.vulkan_binding or 0) + len(b.buffers) for b in bindings), default=0
            )
            stride, name = layout.size if kind.structured else 0, resource.name
            bindings.append(Binding(kind, (name,), slot, vulkan_binding=slot, stride=stride, variable=name))
            buffers[name] = bytes(FEW_ELEMENTS * layout.size)
    return ParsedDispatch(replace(parsed.dispatch, bindings=tuple(bindings)), buffers)


def with_inputs(current: Candidate) -> Iterator[Candidate]:
    """Versions of a shader that was only compiled which run one group, so that a fix can be tested too."""
    shader = current.dispatch.shader
    with suppress(Fault):
        interface = interface_of(shader)
        sizes = {
            slot.binding.variable: (FEW_ELEMENTS,) * max(slot.binding.kind.axes, 1)
            for slot in interface.slots
        }
        settings = Settings(groups=(1,), sizes=dict(sizes))
        for style in TAME_STYLES:
            test = Drawing(shader, interface, settings, [style], [1], np.random.default_rng(0)).test()
            parsed = with_unused_buffers(ParsedDispatch(test.dispatches[0], test.buffers))
            if len(parsed.bound) == len(parsed.resources):
                yield Candidate(with_explicit_slots(parsed), parsed.buffers)


def presentations(observer: Observer, current: Candidate) -> Iterator[Candidate]:
    """Formatted versions of the candidate, the most useful first."""
    runnable = () if all(current.dispatch.groups) else with_inputs(current)
    best = next((each for each in runnable if observer.still_fails(each, current)), current)
    named = with_plain_names(with_needed_options(observer, best))
    for version in (with_first_slots(named), named, with_plain_names(current), current):
        yield version.with_source(formatted(version.source))
