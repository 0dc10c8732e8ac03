"""Declare the same data in a plainer way."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from shaderblame.hlsl.layout import Layout, UnknownLayout
from shaderblame.hlsl.rewrites.aggregates import items
from shaderblame.hlsl.rewrites.sites import (
    AGGREGATE,
    HELPER,
    Site,
    built,
    fields,
    is_pure,
    leaves,
    ready,
)
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import Node
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import RESOURCES, Type

ORDERS = {"row_major", "column_major"}
MATRIX = Type("int", (2, 2))
"""It stands for every matrix."""


def structs(program: Program) -> Iterator[Symbol]:
    return (
        s
        for s in program.symbols.sorted(Sort.TYPE)
        if s.declaration.kind == "struct_specifier" and s.declaration.get("body")
    )


def gaps(program: Program, type: Type) -> list[tuple[Symbol | None, str]]:
    """Unnamed bytes in a structured buffer's element, as members: before some field, or at the end."""
    flags = ["-enable-16bit-types"] * bool(re.search(r"16_t|\bhalf", program.source))
    layout, found = Layout(program, flags, in_rows=False), []
    for member in (*fields(program, type), None):
        end = layout.size
        layout.align(layout.alignment(program.declared_type(member) if member else type))
        if size := layout.size - end:
            found.append((member, "uint16_t" if size % 4 else "uint", size // (2 if size % 4 else 4)))
        layout.add_members([member] if member else [])
    return [(member, scalar) for member, scalar, count in found for _ in range(count)]


def with_gaps_named(program: Program, struct: Symbol, missing: list[tuple[Symbol | None, str]]) -> list[Edit]:
    """Initialiser lists must then give a value for each."""
    body, type = struct.declaration["body"], Type(struct.name)
    starts = [member.item.start if member and member.item in body else None for member, _ in missing]
    edits = [
        Edit(at, at, f"{scalar} {HELPER}gap{number} ;")
        for number, (start, (member, scalar)) in enumerate(zip(starts, missing, strict=True))
        if (at := start or (0 if member else body.end - 1))
    ]
    for variable in program.symbols.sorted(Sort.VARIABLE):
        if variable.value and variable.value.kind == "initializer_list":
            edits += with_zeros(program, variable.value, program.declared_type(variable), type, missing)
    return edits


def with_zeros(
    program: Program, node: Node, whole: Type, padded: Type, missing: list[tuple[Symbol | None, str]]
) -> list[Edit]:
    parts = iter(
        f"( {item.text} ){path}" for item in items(node) for path, _ in leaves(program, program.type_of(item))
    )

    def walk(type: Type) -> Iterator[str]:
        if type.lengths:
            yield from (part for _ in range(type.lengths[0]) for part in walk(type.indexed()))
        elif type.numeric:
            yield from (next(parts, "0") for _ in range(type.components))
        else:
            for member in (*fields(program, type), None):
                yield from ("0" for before, _ in missing if before is member and type.name == padded.name)
                yield from walk(program.declared_type(member)) if member else ()

    scalars = list(walk(whole))
    return (
        [node.becomes(f"{{ {' , '.join(scalars)} }}")]
        if len(scalars) > len(leaves(program, whole)) > 0
        else []
    )


def padding(program: Program) -> Iterator[Site]:
    """A struct that holds another with gaps waits until that one is done."""
    waiting: set[str] = set()
    for struct in structs(program):
        type = Type(struct.name)
        try:
            missing = gaps(program, type)
        except UnknownLayout:
            continue
        if missing and not waiting:
            waiting.add(struct.name)
            edits = partial(with_gaps_named, program, struct, missing)
            yield Site(
                struct.declaration, "padding", AGGREGATE, "A struct with padding between its members", edits
            )


def held(program: Program, type: Type) -> Iterator[Symbol]:
    for member in fields(program, type):
        yield member
        yield from held(program, program.declared_type(member))


def stored_bools(program: Program) -> Iterator[Site]:
    variables = program.symbols.sorted(Sort.VARIABLE)
    buffers = [symbol for symbol in variables if program.declared_type(symbol).name in RESOURCES]
    constants = [symbol for symbol in variables if symbol.declaration.enclosing("cbuffer")]
    loads = [n for n in program.root.find("template_method", "template_function") if n["name"].text == "Load"]
    stored = [program.declared_type(s).element or program.declared_type(s) for s in buffers + constants]
    stored += (program.named_type(type) for load in loads for type in load["arguments"].children)
    inner = (member for type in stored for member in held(program, type))
    for owner in dict.fromkeys([*(s.declaration["type"] for s in (*buffers, *constants, *inner)), *loads]):
        for node in owner.find("primitive_type"):
            if node.text.startswith("bool"):
                edits = ready(node.becomes(node.text.replace("bool", "uint")))
                yield Site(node, "stored bool", Type("bool"), "A `bool` in a buffer", edits)


def stored_matrices(program: Program) -> Iterator[Site]:
    """In a constant buffer, a matrix lies like an array of its columns, or of its rows."""
    variables = program.symbols.sorted(Sort.VARIABLE)
    constants = [symbol for symbol in variables if symbol.declaration.enclosing("cbuffer")]
    buffers = (type for type in map(program.declared_type, variables) if type.name == "ConstantBuffer")
    types = [*map(program.declared_type, constants), *(type.element or type for type in buffers)]
    for symbol in dict.fromkeys([*constants, *(member for type in types for member in held(program, type))]):
        declaration, matrix = symbol.declaration, replace(program.declared_type(symbol), lengths=())
        if len(matrix.shape) != 2 or "," in declaration.text:
            continue
        uses = [
            n for n in program.expressions if program.type_of(n) == matrix and named(program, n) is symbol
        ]
        default = re.findall(r"pack_matrix\W+(\w+)", program.source[: declaration.start])[-1:]
        by_rows = "row_major" in (symbol.qualifiers & ORDERS or default)
        count, length = matrix.shape if by_rows else matrix.shape[::-1]
        places = [at if by_rows else at[::-1] for at in np.ndindex(matrix.shape)]
        if uses and all(is_pure(program, use) for use in uses):
            edits = [
                Edit(declaration.start, declaration["type"].end, f"{matrix.name}{length}"),
                Edit(symbol.declarator.end, symbol.declarator.end, f"[ {count} ]"),
                *(
                    use.becomes(built(matrix, [f"{use.text} [ {i} ] [ {j} ]" for i, j in places]))
                    for use in uses
                ),
            ]
            operation = "rows" if by_rows else "columns"
            yield Site(declaration, operation, MATRIX, "A matrix in a constant buffer", ready(*edits))


def named(program: Program, node: Node) -> Symbol | None:
    """The variable or member that an expression is, or is an element of."""
    while node.kind == "subscript_expression":
        node = node["argument"]
    if node.kind != "field_expression":
        return program.symbols.meaning(node)
    owner = program.type_of(node["argument"])
    return next((m for m in fields(program, owner.element or owner) if m.name == node["field"].text), None)


def inheritance(program: Program) -> Iterator[Site]:
    bodies = {struct.name: struct.declaration for struct in structs(program)}
    for struct in bodies.values():
        for clause in struct.find("base_class_clause"):
            base = bodies.get(clause.children[-1].text) if clause.children else None
            if base and not base.find("base_class_clause"):
                start = struct["body"].start + 1
                edits = ready(clause.becomes(""), Edit(start, start, base["body"].inside))
                yield Site(clause, "inheritance", AGGREGATE, "A derived struct", edits)


def orientations(program: Program) -> Iterator[Site]:
    """Outside buffers, the order of a matrix in memory means nothing."""
    variables = program.symbols.sorted(Sort.VARIABLE)
    elements = (program.declared_type(symbol).element for symbol in variables)
    constants = [symbol for symbol in variables if symbol.declaration.enclosing("cbuffer")]
    stored = {*constants}
    for type in [*filter(None, elements), *map(program.declared_type, constants)]:
        stored.update(held(program, type))
    for symbol in variables:
        for order in symbol.qualifiers & ORDERS if symbol not in stored else ():
            at = symbol.declaration.start + symbol.declaration.text.index(order)
            phrase = f"A `{order}` matrix"
            yield Site(symbol.declaration, "orientation", MATRIX, phrase, ready(Edit(at, at + len(order))))


def bit_fields(program: Program) -> Iterator[Site]:
    for clause in program.root.find("bitfield_clause"):
        yield Site(clause, "bit-field", AGGREGATE, "A bit-field", ready(clause.becomes("")))
