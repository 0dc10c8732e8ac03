"""Spell out what an operator or a call does by itself."""

from collections.abc import Iterator

from shaderblame.hlsl.program import Program
from shaderblame.hlsl.symbols import Symbol
from shaderblame.hlsl.syntax import BLOCKS, Node, arguments, bare
from shaderblame.hlsl.tokens import Edit
from shaderblame.reduce.passes.inlining import inlined
from shaderblame.reduce.workarounds.sites import (
    AGGREGATE,
    HELPER,
    Site,
    declared,
    is_pure,
    is_statement,
    ready,
    spelled,
    storage_of,
)


def increments(program: Program) -> Iterator[Site]:
    for node in program.root.find("update_expression"):
        operand, sign = node["argument"], node.operator[0]
        if (type := program.type_of(operand)).numeric:
            text = f"( {operand.text} {sign}= ( {type.name} ) 1 )"
            if operand.start == node.start and not is_statement(node):
                text = f"( {text} {'-' if sign == '+' else '+'} ( {type.name} ) 1 )"
            yield Site(node, "increment", type, f"`{node.operator}` on `{type}`", ready(node.becomes(text)))


def compound_assignments(program: Program) -> Iterator[Site]:
    for node in program.root.find("assignment_expression"):
        left, type = node["left"], program.type_of(node)
        if node.operator != "=" and type.numeric and is_pure(program, left):
            text = f"{left.text} = ( {type} ) ( {left.text} {node.operator[:-1]} ( {node['right'].text} ) )"
            edits = ready(node.becomes(text))
            yield Site(node, "compound assignment", type, f"`{node.operator}` on `{type}`", edits)


def outputs(program: Program) -> Iterator[tuple[Node, Symbol, Symbol, Node]]:
    """Each call, its function, an `out` or `inout` parameter, and the argument for that."""
    for call in program.root.find("call_expression"):
        for function in program.callees(call) if len(program.callees(call)) == 1 else ():
            for parameter, argument in zip(program.parameters(function), arguments(call), strict=False):
                if parameter.is_output and is_pure(program, argument):
                    yield call, function, parameter, argument


def output_arguments(program: Program) -> Iterator[Site]:
    for call, _, parameter, argument in outputs(program):
        statement, wanted, given = call.statement, program.declared_type(parameter), program.type_of(argument)
        is_simple = statement and statement.kind in ("expression_statement", "declaration")
        is_plain = (
            bare(argument).kind == "identifier" and wanted == given and not storage_of(program, argument)
        )
        if statement and is_simple and statement.parent.kind in BLOCKS and wanted.numeric and given.numeric:
            if is_plain or argument.text.startswith(HELPER):
                continue
            way = "inout" if parameter.qualifiers & {"in", "inout"} else "out"
            start = f"= ( {wanted} ) {argument.text}" * (way == "inout")
            edits = [
                Edit(statement.start, statement.start, f"{declared(wanted, '@')} {start} ;"),
                argument.becomes("@"),
                Edit(statement.end, statement.end, f"{argument.text} = ( {given} ) @ ;"),
            ]
            operation = "converted output" if wanted != given else "output"
            phrase = f"Passing `{argument.text.replace(' ', '')}` as `{way} {wanted}`"
            yield Site(argument, operation, given, phrase, ready(*edits), storage_of(program, argument))


def calls_with_outputs(program: Program) -> Iterator[Site]:
    """An aggregate has no other way out of a function, so the function is put in place of its call."""
    for call, function, parameter, _ in outputs(program):
        type = program.declared_type(parameter)
        if not type.numeric and is_statement(call) and (edits := inlined(program, function, call)):
            scope = [
                Edit(call.parent.start, call.parent.start, "{"),
                *edits,
                Edit(call.parent.end, call.parent.end, "}"),
            ]
            phrase = f"Passing `{spelled(type)}` as an `inout` or `out` argument"
            operation = "array" if type.lengths else "struct"
            yield Site(call, operation, AGGREGATE, phrase, ready(*scope))
