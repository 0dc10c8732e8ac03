"""Reasons why a difference between two compilers may be no fault of either, and those seen in the source."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.dispatch import ParsedDispatch
from shaderblame.hlsl.effects import WRITERS, access_path
from shaderblame.hlsl.symbols import Sort
from shaderblame.hlsl.syntax import Node, arguments, callee, operands


class Weight(Enum):
    """Where a doubt forbids a report of wrong output. No step may add a doubt, whatever its weight."""

    ALWAYS = auto()
    ON_VULKAN = auto()
    NEVER = auto()


@dataclass(frozen=True, slots=True)
class Doubt:
    what: str
    weight: Weight = Weight.ALWAYS


def doubts_in_source(parsed: ParsedDispatch) -> Iterator[Doubt]:
    if len(set(parsed.bound.values())) < len(parsed.resources):
        yield Doubt("a resource with no slot of its own", Weight.NEVER)
    if any(unwritten(parsed)):
        yield Doubt("a variable that nothing initialises")
    if any(
        is_out_of_range(parsed, node)
        for node in parsed.program.root.find("array_declarator", "subscript_expression")
    ):
        yield Doubt("an empty array, or a constant index out of range", Weight.NEVER)
    alone = parsed.threads == parsed.dispatch.groups == (1, 1, 1)
    for node in parsed.program.expressions:
        if node.kind == "call_expression" and not alone and shows_order_of_threads(node):
            yield Doubt("the order of atomic operations")
        if node.kind == "call_expression" and is_ambiguous(parsed, node):
            yield Doubt("a call that fits no overload exactly")
        if is_truncated(parsed, node):
            yield Doubt("a vector that is cut short", Weight.NEVER)
        if is_unsequenced(parsed, node):
            yield Doubt("the order of evaluation")


def is_out_of_range(parsed: ParsedDispatch, node: Node) -> bool:
    """Even in code that never runs, where it could crash a compiler for another reason."""
    program = parsed.program
    if node.kind == "array_declarator":
        return program.constant(node["size"]) == 0
    length = next(iter(program.type_of(node["argument"]).lengths), 0)
    return any(0 < length <= (program.constant(index) or 0) for index in node["indices"].children)


def shows_order_of_threads(call: Node) -> bool:
    name = callee(call).text
    returns_original = name.startswith("Interlocked") and len(arguments(call)) > 2
    return returns_original or name in ("Append", "Consume", "IncrementCounter", "DecrementCounter")


def unwritten(parsed: ParsedDispatch) -> Iterator[bool]:
    program = parsed.program
    for variable in program.symbols.sorted(Sort.VARIABLE):
        uses = program.symbols.uses[variable]
        is_local = variable.function and not variable.is_parameter and "static" not in variable.qualifiers
        members = program.members(program.declared_type(variable))
        is_empty = members and all(member.sort is not Sort.VARIABLE for member in members)
        if (is_local and uses and not variable.value and not is_empty) or "out" in variable.qualifiers:
            yield not parsed.effects.places.intersection(uses)


def is_ambiguous(parsed: ParsedDispatch, call: Node) -> bool:
    """DXC and Clang rank conversions differently."""
    program, name = parsed.program, callee(call).text
    if not program.is_intrinsic(call):
        return len(program.callees(call)) > 1 and all(program.type_of(node).name for node in arguments(call))
    if name not in intrinsics.FLOATING | intrinsics.OF_COMMON_TYPE | {"select"}:
        return False
    types = [program.type_of(node) for node in arguments(call)[name == "select" :]]
    return len({type.name for type in types if type.numeric and not type.literal}) > 1


def is_truncated(parsed: ParsedDispatch, node: Node) -> bool:
    program = parsed.program
    type = program.type_of(node)
    wanted = (
        program.type_of(node.parent) if node.parent.kind == "binary_expression" else program.wanted_type(node)
    )
    return type.numeric and wanted.numeric and wanted.components < type.components


def is_unsequenced(parsed: ParsedDispatch, node: Node) -> bool:
    """Whether one operand writes what another uses, or a call's outputs may alias."""
    if node.operator in ("&&", "||") or node.kind in ("comma_expression", "conditional_expression"):
        return False
    effects, program = parsed.effects, parsed.program
    parts = operands(node)
    if len(parts) < 2:
        return False
    if node.kind == "call_expression":
        outputs = Counter(target.text for target in effects.targets_of(node))
        inside = {symbol for function in program.callees(node) for symbol in effects.summary(function)}
        globals_ = {program.symbols.meaning(access_path(t)[-1]) for t in effects.targets_of(node)} & inside
        if max(outputs.values(), default=0) > 1 or globals_ - {None}:
            return True
    writing = [part for part in parts if part.find(*WRITERS)]
    return any(
        (effects.writes(part) - {None}) & effects.mentions(other)
        for part in writing
        for other in parts
        if other is not part
        and not (node.operator == "=" and other.kind == "identifier" and part.kind == "call_expression")
    )
