"""Names: unique ones to work with, and short ones to show."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, count

from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.resources import REGISTER, VULKAN_BINDING
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.tokens import WORD, Edit, edited
from shaderblame.model import Binding, Kind
from shaderblame.reduce.candidate import Candidate

SYSTEM_VALUES = {
    "sv_dispatchthreadid": "id",
    "sv_groupid": "group",
    "sv_groupthreadid": "thread",
    "sv_groupindex": "index",
}


def renaming(program: Program, names: Mapping[Symbol, str]) -> list[Edit]:
    return [
        n.becomes(name)
        for symbol, name in names.items()
        for n in (symbol.identifier, *program.symbols.uses[symbol])
    ]


def with_unique_locals(current: Candidate) -> Candidate:
    """So that code can move from one scope to another."""
    program = current.program
    declared, taken = (
        Counter(symbol.name for symbol in program.symbols.all),
        set(WORD.findall(current.source)),
    )
    suffixes = (f"_{n}" for n in count())
    names = {
        symbol: next(name for suffix in suffixes if (name := symbol.name + suffix) not in taken)
        for symbol in program.symbols.sorted(Sort.VARIABLE)
        if symbol.function and not symbol.is_member and declared[symbol.name] > 1
    }
    return current.with_source(edited(program.source, renaming(program, names)))


def numbered(stem: str) -> Iterator[str]:
    return chain([stem], (f"{stem}{n}" for n in count(2)))


def stem_of(binding: Binding) -> str:
    return "Constants" if binding.kind is Kind.CONSTANT else "Out" if binding.kind.writable else "In"


def with_short_names(current: Candidate) -> Candidate:
    """Buffers take the names of their resources. Symbols that share a name still do, as overloads must."""
    program = current.program
    chosen: dict[str, str] = {}
    edits, buffer_names = [], {}

    def choose(old: str, offers: Iterator[str]) -> str:
        if old not in chosen:
            chosen[old] = next(name for name in offers if name not in chosen.values())
        return chosen[old]

    for binding, resource in current.bound.items():
        if resource.symbol:
            name = choose(resource.symbol.name, numbered(stem_of(binding)))
        else:
            name = choose(f"cbuffer {binding.buffers[0]}", numbered(stem_of(binding)))
            start = program.source.index("cbuffer", resource.declaration.start)
            edits.append(
                Edit(
                    start, start + len(" ".join(program.source[start:].split(" ", 2)[:2])), f"cbuffer {name}"
                )
            )
        if len(binding.buffers) == 1 and name not in current.buffers:
            buffer_names[binding.buffers[0]] = name
    names = {}
    for symbol in program.symbols.all:
        if symbol.name != current.dispatch.shader.entry and WORD.fullmatch(symbol.name):
            semantic = symbol.declaration.text.split()[-1].lower()
            if symbol.sort is Sort.VARIABLE:
                preferred = [SYSTEM_VALUES[semantic]] if semantic in SYSTEM_VALUES else []
                offers = chain(
                    preferred,
                    ["shared_data"] * ("groupshared" in symbol.qualifiers),
                    "abcdekmnpq",
                    numbered("v"),
                )
            else:
                offers = (
                    chain("fgh", numbered("fn"))
                    if symbol.sort is Sort.FUNCTION
                    else chain("STU", numbered("Type"))
                )
            names[symbol] = choose(symbol.name, offers)
    bindings = tuple(
        replace(b, buffers=tuple(buffer_names.get(n, n) for n in b.buffers))
        for b in current.dispatch.bindings
    )
    buffers = {buffer_names.get(name, name): data for name, data in current.buffers.items()}
    renamed = Candidate(replace(current.dispatch, bindings=bindings), buffers)
    return renamed.with_source(edited(program.source, edits + renaming(program, names)))


def with_first_slots(current: Candidate) -> Candidate:
    """Registers count up from 0 and serve as the Vulkan bindings too."""
    bindings = current.dispatch.bindings
    plain = "rootsignature" not in current.source.lower() and all(
        len(b.buffers) == 1 and not b.counters for b in bindings
    )
    resources = [current.bound.get(binding) for binding in bindings]
    if not plain or not all(resource and resource.slot(REGISTER) for resource in resources):
        return current
    source, edits, renumbered = current.program.source, [], []
    ordered = sorted(current.bound.items(), key=lambda pair: pair[1].declaration.start)
    for slot, (binding, resource) in enumerate(ordered):
        span = resource.declaration.start, resource.declaration.end
        register = f": register ( {binding.kind.register_class}{slot} )"
        edits += [Edit(*found.span(), register) for found in REGISTER.finditer(source, *span)]
        edits += [Edit(*found.span()) for found in VULKAN_BINDING.finditer(source, *span)]
        renumbered.append(
            replace(binding, register=slot, space=0, vulkan_binding=slot, vulkan_set=0, root_slot=None)
        )
    moved = Candidate(replace(current.dispatch, bindings=tuple(renumbered)), current.buffers)
    return moved.with_source(edited(source, edits))
