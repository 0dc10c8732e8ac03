"""The questions that a rewrite asks before it moves, repeats or names an expression."""

from collections.abc import Sequence

import numpy as np

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.rewrites.text import top_item
from shaderblame.hlsl.source.effects import access_path, effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import BLOCKS, Node, arguments, bare, callee, operands, receiver
from shaderblame.hlsl.types import (
    MINIMUM_PRECISION,
    RESOURCES,
    UNKNOWN,
    Struct,
    Type,
    integer_value,
    parts_of,
)

SIXTEEN_BITS = frozenset({"half", "int16_t", "uint16_t"})
SIMPLE_STATEMENTS = ("expression_statement", "return_statement", "declaration")


def is_pure(program: Program, node: Node) -> bool:
    return effects_of(program).is_pure(node)


def is_convergent(program: Program, node: Node) -> bool:
    return effects_of(program).is_convergent(node)


def is_path(program: Program, node: Node) -> bool:
    """Whether it is a variable or a part of one, and may be evaluated twice."""
    return access_path(node)[-1].kind in ("identifier", "this") and is_pure(program, node)


def is_statement(node: Node) -> bool:
    """Whether the expression is a whole statement."""
    return node.parent.kind == "expression_statement"


def is_unused(node: Node) -> bool:
    """Whether the expression's value is thrown away."""
    if node.parent.kind == "comma_expression":
        return node.role == "left" or is_unused(node.parent)
    return is_statement(node) or (node.parent.kind == "for_statement" and node.role != "condition")


def indices_of(place: Node) -> list[Node]:
    """`i` and `j` in `a[i].b[j]`."""
    return [index for step in access_path(place) for index in step["indices"].children]


def stays_in_place(program: Program, place: Node, *others: Node) -> bool:
    """Whether a path selects the same memory before and after it is written and the others are evaluated."""
    effects, indices = effects_of(program), indices_of(place)
    if not is_path(program, place) or any(effects.variable(place) in effects.reads(i) for i in indices):
        return False
    return all(effects.commute(index, other) for index in indices for other in others)


def is_exact_literal(node: Node) -> bool:
    """Whether it is a number whose value is the same in every type that a compiler may give it."""
    node = bare(node)
    if node.kind == "unary_expression" and node.operator == "-":
        return is_exact_literal(node["argument"])
    if node.kind != "number_literal":
        return False
    if (whole := integer_value(node.text)) is not None:
        return whole <= 2048
    try:
        return abs(value := float(node.text)) <= 2048 and float(np.float16(value)) == value
    except ValueError:
        return False


def mix_alike(types: Sequence[Type]) -> bool:
    """Whether DXC and Clang convert operands of these types to the same type."""
    if not all(type.numeric for type in types):
        return False
    names = {type.name for type in types if not type.literal}
    has_float_literal = any(type.literal and type.floating for type in types)
    if names & SIXTEEN_BITS:
        has_literal = any(type.literal for type in types)
        if len(names) > 1 or has_float_literal or (has_literal and names != {"half"}):
            return False
    has_floats = any(type.floating for type in types)
    if {"int64_t", "uint"} <= names or (names & {"int64_t", "uint64_t"} and has_floats):
        return False
    shapes = {type.shape for type in types if type.shape}
    return len(shapes) <= 1 or all(len(shape) == 1 and shape != (1,) for shape in shapes)


def is_agreed_call(program: Program, call: Node) -> bool:
    name, given = callee(call).text, arguments(call)
    if program.is_constructor(call) or receiver(call) or name in intrinsics.FIXED_RESULTS:
        return True
    if program.callees(call):
        return sole_callee(program, call) is not None
    given = given[1:] if name == "select" else given[:1] if name.startswith(("Wave", "Quad")) else given
    types = [program.type_of(argument) for argument in given]
    names = {type.name for type in types if not type.literal}
    if len(names) != 1 or not all(is_agreed(program, argument) for argument in given):
        return False
    (scalar,) = names
    if any(type.literal and type.floating for type in types) and scalar != "float":
        return False
    if name in ("sign", "firstbithigh", "firstbitlow") and (scalar[0] == "u") == (name == "sign"):
        # DXC's result has the argument's signedness.
        return call.parent.kind == "cast_expression" and program.type_of(call.parent).name in ("int", "uint")
    if name in intrinsics.FLOATING | intrinsics.DERIVATIVES | intrinsics.TO_SCALAR - {"dot"}:
        is_allowed = scalar in ("half", "float") or (
            scalar == "double" and name in ("fma", "rcp", "saturate")
        )
    else:
        is_allowed = scalar != "bool" or name in ("and", "or", "select") or name.startswith(("Wave", "Quad"))
    return is_allowed and (name == "mul" or mix_alike(types))


def is_agreed(program: Program, node: Node) -> bool:
    """Whether the expression has the inferred type in every compiler, apart from how literals adapt."""
    type = program.type_of(node)
    if not type.name or type.form == "enum" or type.name in MINIMUM_PRECISION:
        return False
    parts = operands(node)
    match node.kind:
        case "number_literal":
            return not type.literal or (integer_value(node.text) or 0) < 2**31
        case "parenthesized_expression" | "subscript_expression" | "field_expression" if parts:
            is_of_literal = node.kind != "parenthesized_expression" and program.type_of(parts[0]).literal
            return is_agreed(program, parts[0]) and not is_of_literal
        case "comma_expression":
            return is_agreed(program, node["right"])
        case "unary_expression" if parts:
            is_arithmetic_on_bool = node.operator != "!" and program.type_of(parts[0]).name == "bool"
            return is_agreed(program, parts[0]) and not is_arithmetic_on_bool
        case "call_expression":
            return is_agreed_call(program, node)
        case "conditional_expression":
            parts = parts[1:]
        case "binary_expression":
            pass
        case _:
            return True
    types = [program.type_of(part) for part in parts]
    if len(parts) != 2 or not all(is_agreed(program, part) for part in parts):
        return False
    if type.literal:  # DXC computes with literals in 64 bits
        return program.constant(node) is not None or (type.floating and node.kind == "binary_expression")
    if node.operator in ("<<", ">>"):
        is_wider = "64" in types[1].name and "64" not in types[0].name
        return not (types[0].literal or types[0].name == "bool" or is_wider) and mix_alike(types)
    return mix_alike(types) or (node.kind == "conditional_expression" and types[0] == types[1])


def exact_type(program: Program, node: Node) -> Type:
    """The type of a variable that could hold the expression's value in any compiler, or `UNKNOWN`."""
    type = program.type_of(node)
    return type if is_agreed(program, node) and not type.literal else UNKNOWN


def can_name(program: Program, type: Type, place: Node) -> bool:
    """Whether a declaration of that type can be written anywhere in or just before the place's item."""
    if not type.name or 0 in type.lengths or type.form == "enum":
        return False
    if type.element and not can_name(program, type.element, place):
        return False
    if not isinstance(type, Struct):
        return type.innermost.form in ("scalar", "vector", "matrix", "resource")
    definitions = {s.declaration for s in program.symbols.all if s.name == type.name}
    if len(definitions) != 1 or not all(part.name for part in parts_of(type)):
        return False
    (definition,), item = definitions, top_item(place)
    return definition.end <= item.start and definition.parent in (program.root, item.parent)


def sole_callee(program: Program, call: Node) -> Symbol | None:
    """The function that a call means in every compiler, if it is one of the user's."""
    functions = program.callees(call)
    if len(functions) != 1:
        return None
    name = callee(call)
    if len(program.symbols.meanings[name]) > 1 or intrinsics.only_computes(name.text, False):
        is_exact = all(exact_type(program, argument).name for argument in arguments(call))
        return functions[0] if is_exact and program.fits_exactly(call, functions[0]) else None
    return functions[0]


def all_calls(program: Program, function: Symbol) -> list[Node]:
    """The calls of a function. There are none unless its name means only this, and is only called."""
    uses = program.symbols.uses[function]
    calls = [call for use in uses if (call := use.enclosing("call_expression")) and callee(call) is use]
    is_alone = len(program.symbols.anywhere.get(function.name, ())) == 1 and len(calls) == len(uses)
    is_plain = function.item is function.declaration and not function.qualifiers & {"export", "numthreads"}
    return calls if is_alone and is_plain and all(sole_callee(program, call) for call in calls) else []


def hoisting_point(program: Program, node: Node) -> Node | None:
    """The statement before which the expression could be evaluated, with the same value and effects."""
    effects, inner = effects_of(program), node
    others: list[Node] = []
    for outer in node.ancestors():
        is_conditional = (outer.kind == "conditional_expression" and inner.role != "condition") or (
            outer.operator in ("&&", "||") and inner.role == "right"
        )
        if is_conditional or outer.kind == "sizeof_expression":
            return None
        if outer.kind.endswith("_statement") or outer.kind == "declaration":
            break
        if outer.kind == "assignment_expression" and outer.operator == "=" and inner.role == "right":
            left = outer["left"]
            others += indices_of(left) if is_path(program, left) else [left]  # a path is written, not read
        elif outer.kind != "call_expression" or receiver(outer):
            others += (child for child in outer.children if child is not inner)
        inner = outer
    else:
        return None
    if outer.kind == "declaration":
        symbol = program.symbols.of(outer)
        if not symbol or symbol.declarator is not inner or symbol.is_static or not symbol.function:
            return None
        variables = (s for s in effects.mentions(inner) if s.sort is Sort.VARIABLE)
        if "const" in symbol.qualifiers and all(s.value and "const" in s.qualifiers for s in variables):
            return None  # it may have to stay a constant expression
        if outer.role == "initializer":
            outer = outer.parent
        elif outer.parent.kind not in BLOCKS:
            return None
    elif outer.kind not in (*SIMPLE_STATEMENTS, "if_statement", "switch_statement"):
        return None
    return outer if all(effects.commute(node, other) for other in others) else None


def is_single_threaded(program: Program) -> bool:
    """Whether every entry point is a compute shader with one thread in a group."""
    entries = [f for f in program.functions() if "numthreads" in map(str.lower, f.qualifiers)]
    return bool(entries) and all(program.threads(entry) == (1, 1, 1) for entry in entries)


def is_private(program: Program, place: Node) -> bool:
    """Whether no other thread can write other parts of the value that a path selects from."""
    effects, path = effects_of(program), access_path(place)
    if not (variable := program.symbols.meaning(path[-1])):
        return path[-1].kind == "this"
    if not effects.is_shared(variable):
        return True
    kind = RESOURCES.get(program.declared_type(variable).name)
    if kind and kind.typed:  # the hardware only stores whole elements
        return True
    groups_differ = any(name in program.source.lower() for name in ("sv_groupid", "sv_dispatchthreadid"))
    return is_single_threaded(program) and ("groupshared" in variable.qualifiers or not groups_differ)


def storage_of(program: Program, node: Node) -> frozenset[str]:
    """The traits of the memory that a path selects from. A plain local has none."""
    if not (variable := program.symbols.meaning(access_path(node)[-1])):
        return frozenset()
    kind, member = RESOURCES.get(program.declared_type(variable).name), named_by(program, node)
    traits = {
        "row_major": member and "row_major" in member.qualifiers,
        "cbuffer": variable.declaration.enclosing("cbuffer") or kind == "ConstantBuffer",
        "typed": kind and kind.typed,
        "groupshared": "groupshared" in variable.qualifiers,
    }
    return frozenset(trait for trait, holds in traits.items() if holds)


def named_by(program: Program, node: Node) -> Symbol | None:
    """The innermost variable or struct member that a path selects from: `m` in `s.m[1].x`."""
    for step in access_path(node):
        if step.kind != "field_expression":
            if step.kind != "subscript_expression":
                return program.symbols.meaning(step)
        elif not (owner := program.type_of(step["argument"])).numeric:
            members = reversed(program.members(owner.element or owner))
            return next((member for member in members if member.name == step["field"].text), None)
    return None


def whole_path(node: Node) -> Node:
    """The longest path that starts with the node: `a[i].x` for `a`. It stops before a method's name."""
    while node.parent.kind == "parenthesized_expression" or (
        node.role == "argument"
        and node.parent.kind in ("subscript_expression", "field_expression")
        and node.parent.role != "function"
    ):
        node = node.parent
    return node
