"""What no specification says of bit-fields."""

from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort
from shaderblame.hlsl.source.syntax import Node, bare, wrapped
from shaderblame.hlsl.types import Type
from shaderblame.oracle.difference import Difference, Excuse
from shaderblame.oracle.reasons.rewriting import Rewrite, as_the_accused_reads_it, reached_from

OPEN = "left open by the language"


def holds_bit_field(program: Program, type: Type) -> bool:
    fields = (member for member in program.members(type) if member.sort is Sort.VARIABLE)
    return any(
        field.declaration.find("bitfield_clause") or holds_bit_field(program, program.declared_type(field))
        for field in fields
    )


def is_bit_field(program: Program, node: Node) -> bool:
    members = program.members(program.type_of(node["argument"])) if node.kind == "field_expression" else []
    return any(m.name == node["field"].text and m.declaration.find("bitfield_clause") for m in members)


def promotion(difference: Difference) -> list[Excuse]:
    program = difference.parsed.program
    promoted = [
        Rewrite(node.start, wrapped([(node, "( int ) (", ")")]))
        for node in difference.parsed.values
        if node.parent.kind in ("binary_expression", "unary_expression") and is_bit_field(program, bare(node))
    ]
    return as_the_accused_reads_it(difference, f"{OPEN}: whether a bit-field is promoted to int", promoted)


def flat_casts(difference: Difference) -> list[Excuse]:
    """DXC casts the words that hold them, and Clang each field."""
    program = difference.parsed.program
    casts = [
        node
        for node in program.root.find("cast_expression")
        if holds_bit_field(program, program.type_of(node))
        or holds_bit_field(program, program.type_of(node["value"]))
    ]
    casts = [node for node in casts if program.constant(node["value"]) != 0]
    return reached_from(difference, f"{OPEN}: a cast of a struct with bit-fields", casts)
