"""Spell out what an operator or a call does by itself."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from shaderblame.hlsl.rewrites.sites import (
    AGGREGATE,
    HELPER,
    INT,
    OPERATOR_CLASSES,
    Site,
    declared,
    is_pure,
    is_statement,
    leaves,
    ready,
    spelled,
    storage_of,
    top_item,
)
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Symbol
from shaderblame.hlsl.source.syntax import BLOCKS, Node, arguments, bare, operands, wrapped
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Type

TEMPLATE = "template_declaration"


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
            # A scalar with a vector on its right goes the way of vectors.
            widest = Type(type.name, type.shape or program.type_of(node["right"]).shape)
            yield Site(node, "compound assignment", widest, f"`{node.operator}` on `{type}`", edits)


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


def through_global(
    program: Program, function: Symbol, parameter: Symbol, calls: list[tuple[Node, Node]]
) -> list[Edit]:
    """Each call comes with its argument for the parameter."""
    type, result = program.declared_type(parameter), function.declaration["type"].text
    start, declaration = top_item(function.declaration).start, parameter.declaration
    kept = "" if result == "void" else f"static {result} @_result ;"
    body = function.declaration["body"].start + 1
    edits = [
        Edit(start, start, f"static {declared(type, '@')} ; {kept}"),
        declaration.becomes(declared(type, parameter.name)),
        *[Edit(body, body, f"@ = {parameter.name} ;")] * bool(parameter.qualifiers & {"in", "inout"}),
        *(use.becomes("@") for use in program.symbols.uses[parameter]),
    ]
    for call, argument in calls:
        before, after = ("@_result =", ", @_result") if kept else ("", "")
        edits += wrapped([(call, f"( {before}", f", {argument.text} = @ {after} )")])
    return edits


def output_parameters(program: Program) -> Iterator[Site]:
    """A static variable takes the value out instead."""
    calls = defaultdict(list)
    for call, function, parameter, argument in outputs(program):
        calls[function, parameter].append((call, argument))
    for (function, parameter), own in calls.items():
        type = program.declared_type(parameter)
        if function.declaration.get("body") and leaves(program, type):
            operation = "array" if type.lengths else "value" if type.numeric else "struct"
            way = "inout" if parameter.qualifiers & {"in", "inout"} else "out"
            phrase = f"An `{way}` parameter of type `{spelled(type)}`"
            edits = partial(through_global, program, function, parameter, own)
            # A matrix is passed like a vector. Two rewrites may meet in any call, so the root is the site.
            passed = Type(type.name, type.shape[:1]) if type.numeric else AGGREGATE
            yield Site(program.root, operation, passed, phrase, edits)


def results(program: Program) -> Iterator[Site]:
    """A static variable takes a function's result out instead."""
    calls = defaultdict(list)
    for call in program.root.find("call_expression"):
        calls[tuple(program.callees(call))].append(call)
    for function in program.functions():
        type, declaration = program.declared_type(function), function.declaration
        if type.numeric and type.shape and declaration.get("body") and calls[function,]:
            start = top_item(declaration).start
            edits = [Edit(start, start, f"static {type} @ ;"), declaration["type"].becomes("void")]
            returned = [node.children[0] for node in declaration.find("return_statement")]
            edits += (Edit(value.parent.start, value.start, "") for value in returned)
            edits += wrapped(
                [(value, "{ @ = (", ") ; return") for value in returned]
                + [(call, f"( ( {type} ) (", ", @ ) )") for call in calls[function,]]
            )
            edits += (Edit(value.parent.end, value.parent.end, "}") for value in returned)
            yield Site(program.root, "result", type, f"Returning a `{type}`", ready(*edits))


def promotions(program: Program) -> Iterator[Site]:
    """Arithmetic on truth values is done in `int`."""
    for node in program.root.find("binary_expression", "unary_expression"):
        types = [program.type_of(operand) for operand in operands(node)]
        is_arithmetic = OPERATOR_CLASSES.get(node.operator) in ("arithmetic", "shift") or node.operator == "~"
        if is_arithmetic and all(type.name == "bool" and type.numeric for type in types):
            casts = [
                (x, f"( ( {type.of('int')} ) (", ") )") for x, type in zip(operands(node), types, strict=True)
            ]
            yield Site(
                node, "arithmetic", Type("bool"), f"`{node.operator}` on `{types[0]}`", ready(*wrapped(casts))
            )


def shift_counts(program: Program) -> Iterator[Site]:
    """Only the low bits of a count matter."""
    for node in program.root.find("binary_expression", "assignment_expression"):
        type, count = program.type_of(node), node["right"]
        if OPERATOR_CLASSES.get(node.operator.removesuffix("=")) != "shift" or not type.numeric:
            continue
        bits = 8 * type.dtype(native_half=True).itemsize
        if not bare(count).text.endswith(f"& {bits - 1}"):
            edits = ready(*wrapped([(count, "( (", f") & {bits - 1} )")]))
            yield Site(node, "shift count", INT, f"`{node.operator}` by {bits} or more", edits)


def deductions(program: Program) -> Iterator[Site]:
    """Where a template has one parameter, and that is the type of one of the function's."""
    for call in program.root.find("call_expression"):
        for function in program.callees(call) if call["function"].kind == "identifier" else ():
            header = function.item["parameters"].children if function.item.kind == TEMPLATE else []
            names = [symbol.name for node in header if (symbol := program.symbols.of(node))]
            pairs = zip(program.parameters(function), arguments(call), strict=False)
            given = (
                program.type_of(argument)
                for parameter, argument in pairs
                if [parameter.declaration["type"].text] == names
                and not program.declared_type(parameter).lengths
            )
            if (type := next(given, None)) and leaves(program, type) and not type.literal:
                end, phrase = call["function"].end, f"Deducing a template's argument from `{spelled(type)}`"
                edits = ready(Edit(end, end, f"< {declared(type, '')} >"))
                yield Site(call, "deduction", type if type.numeric else AGGREGATE, phrase, edits)
