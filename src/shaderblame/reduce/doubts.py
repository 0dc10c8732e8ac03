"""Doubts: what would make a reproducer less convincing, even if it is harmless. No step may add one."""

from collections.abc import Iterator

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.symbols import Sort
from shaderblame.hlsl.source.syntax import Node, arguments, bare, callee
from shaderblame.oracle.difference import Difference
from shaderblame.oracle.reasons.order import unsequenced
from shaderblame.oracle.reasons.overloads import inexact_calls


def doubts_in_source(parsed: ParsedDispatch) -> Iterator[str]:
    if len(set(parsed.bound.values())) < len(parsed.resources):
        yield "a resource with no slot of its own"
    if any(unwritten(parsed)):
        yield "a variable that nothing initialises"
    if any(
        is_out_of_range(parsed, n)
        for n in parsed.program.root.find("array_declarator", "subscript_expression")
    ):
        yield "an empty array, or a constant index out of range"
    resources = {resource.symbol for resource in parsed.resources if resource.symbol}
    if any(parsed.program.symbols.meaning(bare(target)) in resources for target in parsed.effects.targets):
        yield "an assignment to a global resource"
    if inexact_calls(parsed):
        yield "a call that fits no overload exactly"
    if any(is_truncated(parsed, node) for node in parsed.program.expressions):
        yield "a vector that is cut short"
    if any(is_flat_derivative(parsed, call) for call in parsed.program.root.find("call_expression")):
        yield "a derivative of a value that is the same in every thread"
    if unsequenced(parsed):
        yield "the order of evaluation"


def may_vary(parsed: ParsedDispatch, node: Node) -> bool:
    """Whether the expression may differ between threads."""
    uses = parsed.program.symbols.uses
    variables = (s for s in parsed.effects.mentions(node) if s.sort is Sort.VARIABLE)
    return "Wave" in node.text or any(
        variable.is_parameter
        or parsed.effects.places.intersection(uses[variable])
        or (variable.value and variable.value.end < node.start and may_vary(parsed, variable.value))
        for variable in variables
    )


def is_flat_derivative(parsed: ParsedDispatch, call: Node) -> bool:
    """Such a derivative is 0 whichever threads take part, so a real device would show no fault in it."""
    name, given = callee(call).text, arguments(call)
    if name.startswith("Sample") and intrinsics.CONVERGENT.fullmatch(name):
        return not any(may_vary(parsed, coordinates) for coordinates in given[1:2])
    return name in intrinsics.DERIVATIVES and not any(may_vary(parsed, node) for node in given)


def new_values(parsed: ParsedDispatch) -> Iterator[str]:
    """The ways in which it makes matrices and structs. A step that adds one could slip to a bug in that."""
    program = parsed.program
    for node in program.root.find("cast_expression", "call_expression"):
        type = program.type_of(node)
        is_whole = len(type.shape) == 2 or (type.name and not type.numeric)
        if is_whole and node.kind == "cast_expression" and program.type_of(node["value"]).numeric:
            yield f"a cast of {program.type_of(node['value']).form} to {type.form}"
        elif is_whole and program.named_type(node["function"]).numeric:
            yield "a matrix constructor"


def doubts_in_run(difference: Difference) -> Iterator[str]:
    if not (seen := difference.as_written):
        yield "DXC cannot run it as it is written"
        return
    yield from (kind for kind, _ in seen.raised)
    causes = (seen.ended_by, seen.relied_on, *(cause for cause, _ in seen.undefined))
    yield from (cause.kind for cause in causes if cause)
    if seen.overruns:
        yield "an access beyond a buffer"


def is_out_of_range(parsed: ParsedDispatch, node: Node) -> bool:
    """This counts even in code that never runs, where it could crash a compiler for another reason."""
    program = parsed.program
    if node.kind == "array_declarator":
        return program.constant(node["size"]) == 0
    type = program.type_of(node["argument"])
    length = next(iter(type.lengths or type.shape), 0)
    return any(0 < length <= (program.constant(index) or 0) for index in node["indices"].children)


def unwritten(parsed: ParsedDispatch) -> Iterator[bool]:
    program = parsed.program
    for variable in program.symbols.sorted(Sort.VARIABLE):
        uses = program.symbols.uses[variable]
        is_local = variable.function and not variable.is_parameter and "static" not in variable.qualifiers
        members = program.members(program.declared_type(variable))
        is_empty = members and all(member.sort is not Sort.VARIABLE for member in members)
        if (is_local and uses and not variable.value and not is_empty) or "out" in variable.qualifiers:
            yield not parsed.effects.places.intersection(uses)


def is_truncated(parsed: ParsedDispatch, node: Node) -> bool:
    program, parent = parsed.program, node.parent
    type = program.type_of(node)
    if parent.kind == "argument_list" and program.named_type(parent.parent["function"]).numeric:
        return False
    wanted = program.type_of(parent) if parent.kind == "binary_expression" else program.wanted_type(node)
    return type.numeric and wanted.numeric and wanted.components < type.components
