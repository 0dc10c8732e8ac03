"""Doubts: what makes a shader undefined, or less convincing even if harmless. No step may add one.

Those that the source shows count even in code that never runs, since a reader will see them there too.
"""

from collections.abc import Iterator

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.effects import access_path, effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.resources import element_bytes
from shaderblame.hlsl.source.symbols import Sort
from shaderblame.hlsl.source.syntax import LOOPS, Node, arguments, bare, callee, jumps_to
from shaderblame.hlsl.types import common_type, scalar_count
from shaderblame.oracle.difference import Difference
from shaderblame.oracle.reasons.order import unsequenced
from shaderblame.oracle.reasons.overloads import inexact_calls
from shaderblame.oracle.reasons.undefined import stray_indices

UNASSIGNED_OUTPUT = "an `out` parameter that its function never assigns"


def doubts_in_source(parsed: ParsedDispatch) -> Iterator[str]:
    program, find = parsed.program, parsed.program.root.find
    if len(set(parsed.bound.values())) < len(parsed.resources):
        yield "a resource with no slot of its own"
    if any(node.kind == "identifier" and not program.symbols.meaning(node) for node in program.expressions):
        yield "an undeclared identifier"
    yield from filter(
        None, (misfit(program, node) for node in (*program.expressions, *find("initializer_list")))
    )
    if any(unwritten(parsed)):
        yield "a variable that nothing initialises"
    if has_unassigned_output(program):
        yield UNASSIGNED_OUTPUT
    if any(program.constant(node["size"]) == 0 for node in find("array_declarator")):
        yield "an empty array"
    if any(is_out_of_range(parsed, node) for node in find("subscript_expression")):
        yield "an index that may be out of range"
    if any(
        node.operator in ("/", "%", "/=", "%=") and program.constant(node["right"]) == 0
        for node in program.expressions
    ):
        yield "a division by zero"
    if any(may_not_end(parsed, loop) for loop in find(*LOOPS)):
        yield "a loop whose condition never changes"
    resources = {resource.symbol for resource in parsed.resources if resource.symbol}
    if any(program.symbols.meaning(bare(target)) in resources for target in parsed.effects.targets):
        yield "an assignment to a global resource"
    if parsed.thread_count > 1 and any(is_racing(parsed, node) for node in find("assignment_expression")):
        yield "a store that every thread makes to the same element"
    if inexact_calls(parsed):
        yield "a call that fits no overload exactly"
    if any(is_flat_derivative(parsed, call) for call in find("call_expression")):
        yield "a derivative of a value that is the same in every thread"
    if unsequenced(parsed):
        yield "the order of evaluation"


def has_unassigned_output(program: Program) -> bool:
    outputs = (each for each in program.symbols.sorted(Sort.VARIABLE) if "out" in each.qualifiers)
    return any(effects_of(program).places.isdisjoint(program.symbols.uses[each]) for each in outputs)


def misfit(program: Program, node: Node) -> str:
    """How a value has the wrong size for its place, if it has. To see that here saves asking a compiler."""
    if node.kind == "number_literal":
        return ""
    type, parent = program.type_of(node), node.parent
    if node.kind == "initializer_list":
        is_miscounted = node.role == "value" and 0 < scalar_count(
            program.wanted_type(node)
        ) != program.scalars_in(node)
        return "an initialiser of another size" if is_miscounted else ""
    if type.form == "scalar":
        return "a subscript of a scalar" if parent.kind == "subscript_expression" else ""
    if parent.kind == "argument_list" and program.named_type(parent.parent["function"]).numeric:
        return ""
    wanted = program.type_of(parent) if parent.kind == "binary_expression" else program.wanted_type(node)
    if parent.kind == "argument_list" and (
        (name := callee(parent.parent).text) == "dot" or intrinsics.is_elementwise(name)
    ):
        wanted = common_type(list(map(program.type_of, parent.children)))
    if type.numeric and wanted.numeric:
        return "a vector that is cut short" if wanted.components < type.components else ""
    is_known = type.name and wanted.name and 0 not in type.lengths + wanted.lengths
    return (
        "an array of another size"
        if is_known and parent.kind != "cast_expression" and type.lengths != wanted.lengths
        else ""
    )


def may_not_end(parsed: ParsedDispatch, loop: Node) -> bool:
    """Whether the loop, once entered, has no condition that can end it. `while (true)` may have a `break`."""
    program, condition = parsed.program, bare(loop["condition"])
    if not condition.text or program.is_constant(condition):
        return program.constant(condition) != 0 and not jumps_to(loop, "break_statement", "return_statement")
    repeated = (child for child in loop.children if child.role != "initializer")
    return not any(parsed.effects.writes(part) & parsed.effects.reads(condition) for part in repeated)


def is_racing(parsed: ParsedDispatch, assignment: Node) -> bool:
    program, (*steps, base) = parsed.program, access_path(assignment["left"])
    variable = program.symbols.meaning(base)
    if not (variable and parsed.entry and assignment.parent.parent is parsed.entry.declaration["body"]):
        return False
    is_after_return = any(
        jump.start < assignment.start for jump in parsed.entry.declaration.find("return_statement")
    )
    is_fixed = all(program.is_constant(index) for step in steps for index in step["indices"].children)
    return is_fixed and not is_after_return and not variable.function and parsed.effects.is_shared(variable)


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
    if stray_indices(difference):
        yield "an index out of range"


def largest_value(program: Program, index: Node) -> int | None:
    """The value of a constant, or the last value of a loop's counter that counts up to a constant."""
    counter = program.symbols.meaning(bare(index))
    if not (counter and counter.declaration.role == "initializer"):
        return program.constant(index)
    condition = counter.declaration.parent["condition"]
    bound = program.constant(condition["right"]) if condition["left"].text == counter.name else None
    return bound - (condition.operator != "<=") if bound else None


def is_out_of_range(parsed: ParsedDispatch, subscript: Node) -> bool:
    program, owner = parsed.program, subscript["argument"]
    type = program.type_of(owner)
    length = next(iter(type.lengths or type.shape), 0)
    for binding, resource in parsed.bound.items() if type.form == "resource" else ():
        if resource.name == owner.text and not binding.kind.axes:
            length = len(parsed.buffers[binding.buffers[0]]) // element_bytes(binding)
    return any(0 < length <= (largest_value(program, index) or 0) for index in subscript["indices"].children)


def unwritten(parsed: ParsedDispatch) -> Iterator[bool]:
    program = parsed.program
    for variable in program.symbols.sorted(Sort.VARIABLE):
        uses = program.symbols.uses[variable]
        is_local = variable.function and not variable.is_parameter and "static" not in variable.qualifiers
        members = program.members(program.declared_type(variable))
        is_empty = members and all(member.sort is not Sort.VARIABLE for member in members)
        if is_local and uses and not variable.value and not is_empty:
            yield not parsed.effects.places.intersection(uses)
