"""Simplify expressions, literals and types."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from shaderblame.hlsl.source.syntax import Node, arguments, bare, is_expression, moved, operands
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Type, integer_value, numeric_type
from shaderblame.reduce.candidate import PLAINEST_TYPES, Candidate, Change
from shaderblame.reduce.passes.values import constant

LANES = "xyzw"


def can_stand_for(new: Type, old: Type) -> bool:
    """Whether an operand may replace an expression. A new truncation or `bool` conversion is no simpler."""
    if new.numeric and old.numeric:
        return new.shape in (old.shape, ()) and (new.name == "bool") == (old.name == "bool")
    return new == old or not (new.name and old.name)


def fold_literals(current: Candidate) -> Iterator[Change]:
    """Fold arithmetic on unsuffixed integers, of which macros leave much."""
    program = current.program
    nodes = program.root.find("binary_expression", "parenthesized_expression")
    numbers = ((node, program.constant(node)) for node in nodes if program.type_of(node).literal)
    yield Change([node.becomes(str(n)) for node, n in numbers if n is not None and 0 <= n < 2**31])


def hoist_operands(current: Candidate) -> Iterator[Change]:
    type_of = current.program.type_of
    for node in current.values:
        unused = node.parent.kind == "expression_statement"
        near = [bare(operand) for operand in operands(node)]
        near += [bare(inner) for operand in near for inner in operands(operand)]
        for operand in sorted(near, key=len):
            if is_expression(operand) and (unused or can_stand_for(type_of(operand), type_of(node))):
                yield Change([moved(operand, node)])
        if node.kind == "assignment_expression" and node.operator != "=":
            yield Change([Edit(node["left"].end, node["right"].start, "=")])
    for symbol in current.program.symbols.all:
        if symbol.function and symbol.value and not current.program.symbols.uses[symbol]:
            yield Change([symbol.declaration.becomes(f"{symbol.value.text} ;")])


def replace_with_zero_or_one(current: Candidate) -> Iterator[Change]:
    for node in current.values:
        type = current.program.type_of(node)
        if node.kind == "number_literal" or node.parent.kind == "expression_statement":
            continue
        for number in (0, 1):
            if type.numeric:
                yield Change([constant(type, [number] * type.components, node)])
            elif not type.name:
                yield Change([node.becomes(str(number))])
            elif number == 0 and not type.lengths and current.program.members(type):
                yield Change([node.becomes(f"( ( {type} ) 0 )")])


def simplify_literals(current: Candidate) -> Iterator[Change]:
    literals = current.program.root.find("number_literal")
    unsigned = [node for node in literals if re.fullmatch(r"\d{1,9}u", node.text)]
    yield Change([node.becomes(node.text[:-1]) for node in unsigned])
    for node in literals:
        whole = integer_value(node.text)
        simpler = ("0", "1", "0.0", "1.0", "0.5") if whole is None else ("0", "1", "2", str(whole))
        others = (
            x for x in operands(node.parent) if x is not node and node.parent.kind == "binary_expression"
        )
        types = [current.program.wanted_type(node), *map(current.program.type_of, others)]
        is_integer = node.parent.kind == "initializer_list" or any("int" in type.name for type in types)
        for text in simpler if whole is not None or is_integer else simpler[2:]:
            if text != node.text:
                yield Change([node.becomes(text)])


def type_names(current: Candidate) -> list[tuple[Node, Type]]:
    """The names of numeric types, except in the entry point's parameters, whose semantics fix them."""
    fixed = current.entry.declarator if current.entry else None
    found = ((node, numeric_type(node.text)) for node in current.program.root.find("primitive_type"))
    return [(node, type) for node, type in found if type and not (fixed and node in fixed)]


def keeping_lanes(current: Candidate, width: int, lanes: Sequence[int]) -> Iterator[Edit]:
    for node, type in type_names(current):
        if type.shape == (width,):
            narrow = Type(type.name, (len(lanes),) if len(lanes) > 1 else ())
            yield node.becomes(str(narrow))
            if node.role == "function" and len(given := arguments(node.parent)) == width:
                yield node.parent["arguments"].becomes(f"( {' , '.join(given[i].text for i in lanes)} )")
    letters = {
        old: LANES[lanes.index(i) if i in lanes else 0]
        for row in (LANES, "rgba")
        for i, old in enumerate(row)
    }
    for node in current.program.root.find("field_expression"):
        if current.program.type_of(node["argument"]).shape == (width,):
            swizzle = "".join(letters.get(letter, letter) for letter in node["field"].text)
            yield node["field"].becomes(
                "".join(swizzle[i] for i in lanes) if len(swizzle) == width else swizzle
            )


def narrow_vectors(current: Candidate) -> Iterator[Change]:
    names = type_names(current)
    for width in sorted({type.shape[0] for _, type in names if len(type.shape) == 1}, reverse=True):
        for count in range(1, width):
            for lanes in combinations(range(width), count):
                yield Change(list(keeping_lanes(current, width, lanes)))
    for node, type in names:
        if type.shape and node.role != "function":
            smaller = [(), (2,) * len(type.shape)]
            yield from (Change([node.becomes(str(replace(type, shape=shape)))]) for shape in smaller)


def simplify_types(current: Candidate) -> Iterator[Change]:
    names = type_names(current)
    for scalar in dict.fromkeys(type.name for _, type in names):
        for plainer in PLAINEST_TYPES:
            if scalar not in (plainer, "bool") and (plainer != "float" or Type(scalar).floating):
                yield Change(
                    [node.becomes(str(type.of(plainer))) for node, type in names if type.name == scalar]
                )
    for node in current.program.root.find("template_type", "template_function"):
        if (type := current.program.named_type(node)).numeric:
            yield Change([node.becomes(str(type))])
    if current.entry:
        for parameter in current.program.parameters(current.entry):
            swizzles = [use.parent for use in current.program.symbols.uses[parameter]]
            edits = [node.becomes(parameter.name) for node in swizzles if node.kind == "field_expression"]
            yield Change([parameter.declaration["type"].becomes("uint"), *edits])
