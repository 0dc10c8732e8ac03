"""Rename a candidate: to unique names while it is reduced, and to plain ones for the reproducer."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, count
from string import ascii_uppercase, digits

from shaderblame.hlsl.source.disguise import semantics
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.resources import REGISTER, VULKAN_BINDING
from shaderblame.hlsl.source.slots import VULKAN_COUNTER
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import Node
from shaderblame.hlsl.source.tokens import WORD, Edit, edited, spliced
from shaderblame.hlsl.types import UNKNOWN
from shaderblame.model import Binding, Kind
from shaderblame.model.resources import stage_binding
from shaderblame.reduce.candidate import Candidate

SYSTEM_VALUES = {
    "sv_dispatchthreadid": "id",
    "sv_groupid": "group",
    "sv_groupthreadid": "thread",
    "sv_groupindex": "index",
}
PLAIN_NAME = re.compile(
    r"main|id|group|thread|index|shared_data|[a-kmnpqSTU]|(?:v|fn|Type|Space|Constants|Sampler|In|Out)\d*"
)
"""Every name that `with_plain_names` hands out."""
COUNTS = re.compile(r"crementCounter|Append|Consume")
PLAIN_SEMANTIC = re.compile(r"(?i)SV_\w+|POSITION|NORMAL|TANGENT|COLOR|DEPTH|TEXCOORD|[A-Z]")
SEMANTIC_NAME = re.compile(r" : (\w+?)\d*")
BLOCK_NAME = re.compile(r"\b(cbuffer|namespace) (\w+)")


def own_semantics(program: Program) -> dict[tuple[int, int], str]:
    """The semantics that the author has made up, in capitals and without their indices, by their spans."""
    found = (SEMANTIC_NAME.fullmatch(program.source, *span) for span in semantics(program.source))
    return {name.span(1): name[1].upper() for name in found if name and not PLAIN_SEMANTIC.fullmatch(name[1])}


def is_renamed(source: str) -> bool:
    """Whether every name that the source declares is a plain one, which tells nothing of its origin."""
    program = Program.of(source)
    names = [symbol.name for symbol in program.symbols.all if WORD.fullmatch(symbol.name)]
    names += (found[2] for found in BLOCK_NAME.finditer(program.source))
    return not (program.root.find("ERROR") or own_semantics(program)) and all(
        map(PLAIN_NAME.fullmatch, names)
    )


def is_other_member(program: Program, name: Node, symbol: Symbol) -> bool:
    """Whether the name after a dot is a swizzle, a resource's method or another struct's member."""
    access = name.enclosing("field_expression") if name.kind == "field_identifier" else None
    owner = program.type_of(access["argument"]) if access else UNKNOWN
    if owner.name == "ConstantBuffer" and owner.element:
        owner = owner.element
    members = program.members(owner)
    return owner.numeric or owner.form == "resource" or (bool(members) and symbol not in members)


def renaming(program: Program, names: Mapping[Symbol, str]) -> list[Edit]:
    edits = []
    for symbol, name in names.items():
        uses = (use for use in program.symbols.uses[symbol] if not is_other_member(program, use, symbol))
        edits += [node.becomes(name) for node in (symbol.identifier, *uses)]
        for start, end in program.attribute_uses.get(symbol, ()):
            is_quoted = program.source[start - 1] == '"'
            edits.append(Edit(start - 1, end + 1, f'"{name}"') if is_quoted else Edit(start, end, name))
    return edits


def with_unique_names(current: Candidate) -> Candidate:
    """Give each local and field a name of its own, so that passes can move code from one scope to another."""
    program = current.program
    declared = Counter(symbol.name for symbol in program.symbols.all)
    taken, suffixes = set(WORD.findall(current.source)), (f"_{n}" for n in count())
    names = {
        symbol: next(name for suffix in suffixes if (name := symbol.name + suffix) not in taken)
        for symbol in program.symbols.sorted(Sort.VARIABLE)
        if (symbol.function or symbol.is_member) and declared[symbol.name] > 1
    }
    return current.with_source(edited(program.source, renaming(program, names)))


def numbered(stem: str) -> Iterator[str]:
    return chain([stem], (f"{stem}{n}" for n in count(2)))


def stem_of(binding: Binding) -> str:
    stems = {Kind.CONSTANT: "Constants", Kind.SAMPLER: "Sampler"}
    return stems.get(binding.kind, "Out" if binding.kind.writable else "In")


def names_for(symbol: Symbol) -> Iterator[str]:
    """Plain names that suit a symbol, the best first."""
    if symbol.sort is Sort.FUNCTION:
        return chain("fgh", numbered("fn"))
    if symbol.sort is Sort.TYPE:
        return chain("STU", numbered("Type"))
    suited = [SYSTEM_VALUES.get(symbol.declaration.text.split()[-1].lower())]
    if "groupshared" in symbol.qualifiers:
        suited.append("shared_data")
    if symbol.declaration.role == "initializer":
        suited += "ij"
    return chain(filter(None, suited), "abcdekmnpq", numbered("v"))


def with_plain_names(current: Candidate) -> Candidate:
    """Rename everything, the buffers included. Symbols that share a name still do, as overloads must."""
    program, entry = current.program, current.dispatch.shader.entry
    chosen = {entry: "main"} if current.entry else {}

    def choose(old: str, offers: Iterator[str]) -> str:
        if old not in chosen:
            taken = set(chosen.values())
            chosen[old] = next(name for name in offers if name not in taken)
        return chosen[old]

    bindings, buffer_names = [], dict[str, str]()
    starts = {binding: resource.declaration.start for binding, resource in current.bound.items()}
    for binding in sorted(current.dispatch.bindings, key=lambda each: starts.get(each, len(program.source))):
        if not binding.kind.by_semantic:
            resource = current.bound.get(binding)
            name = choose(
                resource.name if resource else binding.variable or repr(binding), numbered(stem_of(binding))
            )
            for number, old in enumerate(binding.buffers):
                buffer_names.setdefault(old, f"{name}_{number}" if len(binding.buffers) > 1 else name)
            for number, old in enumerate(binding.counters):
                buffer_names.setdefault(old, f"{name}_counter{number or ''}")
            binding = replace(
                binding,
                buffers=tuple(buffer_names[old] for old in binding.buffers),
                counters=tuple(buffer_names[old] for old in binding.counters),
                variable=name if resource and binding.variable else binding.variable,
            )
        bindings.append(binding)
    edits = []
    for found in BLOCK_NAME.finditer(program.source):
        name = choose(found[2], numbered("Constants" if found[1] == "cbuffer" else "Space"))
        edits.append(Edit(*found.span(2), name))
        edits += (Edit(*use.span(), name) for use in re.finditer(rf"\b{found[2]}(?= ::)", program.source))
    symbols = (symbol for symbol in program.symbols.all if WORD.fullmatch(symbol.name))
    edits += renaming(program, {symbol: choose(symbol.name, names_for(symbol)) for symbol in symbols})
    buffers = {buffer_names.get(name, name): data for name, data in current.buffers.items()}
    renamed = Candidate(replace(current.dispatch, bindings=tuple(bindings)), buffers)
    renamed = renamed.with_shader(source=edited(program.source, edits), entry=chosen.get(entry, entry))
    return with_plain_semantics(renamed)


def with_plain_semantics(current: Candidate) -> Candidate:
    """Name the author's own semantics `A`, `B` and so on, in the source and in the bindings."""
    spans = own_semantics(current.program)
    free = (
        letter for letter in ascii_uppercase if not re.search(rf"(?i): {letter}\d*\b", current.program.source)
    )
    letters = dict(zip(dict.fromkeys(spans.values()), free, strict=False))
    bindings, buffers = [], dict(current.buffers)
    for old in current.dispatch.bindings:
        new, stem = old, old.semantic.rstrip(digits)
        if stem in letters:
            new = stage_binding(old.kind, letters[stem] + old.semantic[len(stem) :], old.format, old.channels)
            buffers[new.buffers[0]] = buffers.pop(old.buffers[0])
        bindings.append(new)
    edits = [Edit(*span, letters[stem]) for span, stem in spans.items() if stem in letters]
    renamed = Candidate(replace(current.dispatch, bindings=tuple(bindings)), buffers)
    return renamed.with_source(spliced(current.program.source, edits))


def with_first_slots(current: Candidate) -> Candidate:
    """Number the registers from 0, and let them serve as the Vulkan bindings too."""
    staged = [binding for binding in current.dispatch.bindings if binding.kind.by_semantic]
    bindings = [binding for binding in current.dispatch.bindings if binding not in staged]
    counters = {name for binding in bindings for name in binding.counters}
    is_plain = all(len(b.buffers) == 1 for b in bindings) and not (counters and COUNTS.search(current.source))
    has_slots = all(b in current.bound and current.bound[b].slot(REGISTER) for b in bindings)
    if not (is_plain and has_slots) or "rootsignature" in current.source.lower():
        return current
    source, edits, renumbered = current.program.source, [], []
    ordered = sorted(current.bound.items(), key=lambda pair: pair[1].declaration.start)
    for slot, (binding, resource) in enumerate(ordered):
        span = resource.declaration.start, resource.declaration.end
        register = f": register ( {binding.kind.register_class}{slot} )"
        edits += [Edit(*found.span(), register) for found in REGISTER.finditer(source, *span)]
        for attribute in (VULKAN_BINDING, VULKAN_COUNTER):
            edits += [Edit(*found.span()) for found in attribute.finditer(source, *span)]
        plain = replace(binding, space=0, vulkan_set=0, root_slot=None, counters=(), counter_binding=None)
        renumbered.append(replace(plain, register=slot, vulkan_binding=slot))
    buffers = {name: data for name, data in current.buffers.items() if name not in counters}
    moved = Candidate(replace(current.dispatch, bindings=(*renumbered, *staged)), buffers)
    return moved.with_source(edited(source, edits))
