"""Prepare a reduced candidate for people to read. Any change may hide a fault, so each is judged."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.syntax import Node, bare, operands
from shaderblame.hlsl.types import Type
from shaderblame.model import Kind
from shaderblame.reduce.candidate import Candidate, Change
from shaderblame.reduce.naming import with_first_slots, with_plain_names
from shaderblame.reduce.passes.values import Observer, is_storable
from shaderblame.search import minimal_set

MOST_INPUTS = 8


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
        return any(word in current.source for word in ("half", "16_t", "min1"))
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


def presentations(observer: Observer, current: Candidate) -> Iterator[Candidate]:
    """Formatted versions of the candidate, the most readable first."""
    named = with_plain_names(with_needed_options(observer, current))
    for version in (with_first_slots(named), named, with_plain_names(current), current):
        yield version.with_source(formatted(version.source))


def constant_operands(current: Candidate) -> list[tuple[Node, Type]]:
    """The largest constants that take part in a computation. Indices into buffers are not among them."""
    program, found = current.program, list[tuple[Node, Type]]()
    for node in current.values:
        type, parent = replace(program.type_of(node), literal=False), node.parent
        is_index = (
            parent.kind == "subscript_argument_list" and program.type_of(parent.parent["argument"]).element
        )
        is_stored = node.role == "right" and parent.operator == "=" and not operands(node)
        if (
            node.statement
            and program.is_constant(bare(node))
            and is_storable(type)
            and not (is_index or is_stored)
            and not any(node in outer for outer, _ in found)
        ):
            found.append((node, type))
    return sorted(found, key=lambda pair: pair[0].start)[:MOST_INPUTS]


def with_run_time_inputs(observer: Observer, current: Candidate) -> Candidate | None:
    """A version that still fails with as many of its constants as possible read from buffers.

    An optimiser folds a reproducer that has only constants into a store, which shows nothing of the fault.
    The result is None if the shader already reads an input, or if the fault needs all its constants.
    """
    has_input = any(not binding.kind.writable for binding in current.dispatch.bindings)
    if has_input or not (constants := constant_operands(current)):
        return None
    samples = observer.samples(current, [node for node, _ in constants])
    known = [
        (node, type, rows[0]) for (node, type), rows in zip(constants, samples, strict=True) if len(rows)
    ]

    def keeping(kept: Sequence[int]) -> Candidate:
        loaded = [constant for number, constant in enumerate(known) if number not in kept]
        extended, edits = current, []
        for type in dict.fromkeys(type for _, type, _ in loaded):
            own = [(node, row) for node, other, row in loaded if other == type]
            data = b"".join(row.tobytes() for _, row in own)
            name, change = extended.new_buffer(Kind.STRUCTURED, type, f"Values_{type}_", data)
            extended = extended.changed(replace(change, edits=()))
            edits += [*change.edits, *(node.becomes(f"{name} [ {i} ]") for i, (node, _) in enumerate(own))]
        return extended.changed(Change(edits))

    needed = minimal_set(range(len(known)), lambda kept: observer.still_fails(keeping(kept), current))
    return keeping(needed) if len(needed) < len(known) else None
