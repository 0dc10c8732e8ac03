"""Initialise, convert and copy structs, arrays and matrices one scalar at a time."""

from collections.abc import Iterator
from functools import partial

from shaderblame.hlsl.rewrites.safety import (
    can_name,
    exact_type,
    hoisting_point,
    is_exact_literal,
    is_path,
    is_pure,
    is_statement,
    stays_in_place,
    storage_of,
)
from shaderblame.hlsl.rewrites.sites import Site, ready, rewrite
from shaderblame.hlsl.rewrites.text import (
    NEW_NAME,
    at_top,
    built,
    call_of_helper,
    declared,
    list_items,
    list_scalars,
    paths,
    plain,
    preceded,
    scalars,
    spelled,
    stores,
)
from shaderblame.hlsl.source.effects import effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, declared_by
from shaderblame.hlsl.source.syntax import BLOCKS, LITERALS, Node, bare
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Type, parts_of


@rewrite(
    "run-time-initialiser", "declarations", "making a constant initialiser depend on a variable", narrow=True
)
def constant_initialisers(program: Program) -> Iterator[Site]:
    """One literal is chosen at run time, so that the front end does not lay the value out in memory."""
    for variable in program.symbols.sorted(Sort.VARIABLE):
        value = variable.value
        is_uniform = not (variable.function or variable.is_static)
        if not value or variable.is_parameter or is_uniform:
            continue
        if not all(map(program.is_constant, items := list_items(value))):
            continue
        literals = [node for item in items for node in item.find(*LITERALS)]
        for node in [x for x in literals if is_exact_literal(x) or not program.type_of(x).literal][-1:]:
            own = f"( {plain(program.type_of(node))} ) {node.text}"
            edits = ready(at_top(node, "static bool @ ;"), node.becomes(f"( @ ? {own} : {own} )"))
            for type in parts_of(program.declared_type(variable)):
                if type.shape:
                    yield Site(value, "constant", f"A constant `{type}` in an initialiser", edits, type)


@rewrite("scalarise-cast", "expressions", "casting a struct or an array one scalar at a time", narrow=True)
def flat_casts(program: Program) -> Iterator[Site]:
    for node in program.root.find("cast_expression"):
        value, target = node["value"], program.type_of(node)
        source = plain(program.type_of(value)) if is_exact_literal(value) else exact_type(program, value)
        if (source.numeric and target.numeric) or source == target:
            continue
        own, wanted = scalars(source), scalars(target)
        is_splat = source.form == "scalar"
        # The language does not say how a cast fills bit-fields, or what it keeps of a larger matrix.
        fits = len(own) == len(wanted) if source.is_matrix else is_splat or len(own) >= len(wanted)
        if not (own and wanted and fits) or any(leaf.bits for leaf in own + wanted):
            continue
        if can_name(program, source, node) and can_name(program, target, node):
            parts = paths(source, "p0") * (len(wanted) if is_splat else 1)
            body = f"{declared(target, 'r')} ; {stores(target, 'r', parts)} return r ;"
            edits = partial(call_of_helper, node, target, [(source, value.text)], body)
            phrase = f"Casting `{spelled(source)}` to `{spelled(target)}`"
            type = source if target.form in ("scalar", "vector") else target
            yield Site(node, "splat" if is_splat else "flat cast", phrase, edits, type)


@rewrite("assign-initialiser", "declarations", "initialising a variable without a list")
def initialiser_lists(program: Program) -> Iterator[Site]:
    for variable in program.symbols.sorted(Sort.VARIABLE):
        node, type, declaration = variable.value, program.declared_type(variable), variable.declaration
        if not (node and node.kind == "initializer_list" and is_pure(program, node)):
            continue
        if not (parts := list_scalars(program, node)) or len(parts) != len(scalars(type)):
            continue
        is_last = declared_by(declaration)[-1].identifier is variable.identifier
        is_local = declaration.parent.kind in BLOCKS and not variable.qualifiers & {"static", "const"}
        if is_local and is_last and type.form not in ("scalar", "vector"):
            assignments = Edit(declaration.end, declaration.end, stores(type, variable.name, parts))
            edits = [Edit(node.start - len("= "), node.end), assignments]
        elif type.numeric:
            edits = [node.becomes(built(type, parts))]
        else:
            continue
        yield Site(
            node, "initialiser list", f"Initialising `{spelled(type)}` from a list", ready(*edits), type
        )


def copy_edits(program: Program, node: Node, type: Type) -> tuple[list[Edit], Node]:
    """The edits that read or write a whole path by its scalars, and the node that they replace."""
    own, parent = paths(type, node.text), node.parent
    if node not in effects_of(program).places:
        if type.is_matrix:
            return [node.becomes(built(type, own))], node
        if can_name(program, type, node) and (statement := hoisting_point(program, node)):
            copy = f"{declared(type, '@')} ; {stores(type, '@', own)}"
            return [*preceded(statement, copy), node.becomes("@")], node
    elif node.role == "left" and is_statement(parent) and can_name(program, type, node):
        right = parent["right"]
        is_plain = parent.operator == "=" or (type.is_matrix and effects_of(program).commute(node, right))
        if is_plain and stays_in_place(program, node, right):
            start = f"= {built(type, own)}" if parent.operator != "=" else ""
            text = f"{declared(type, '@')} {start} ; @ {parent.operator} {right.text} ;"
            return [
                parent.parent.becomes(f"{{ {text} {stores(type, node.text, paths(type, '@'))} }}")
            ], parent.parent
    return [], node


@rewrite("copy-by-parts", "memory", "copying a matrix, a struct or an array one scalar at a time")
def copies(program: Program) -> Iterator[Site]:
    for node in program.expressions:
        type, outer = program.type_of(node), node
        if type.form not in ("matrix", "struct", "array") or node is not bare(node):
            continue
        while outer.parent.kind == "parenthesized_expression":
            outer = outer.parent
        is_part = outer.role == "argument" and outer.parent.kind in (
            "subscript_expression",
            "field_expression",
        )
        if is_part or node.text.startswith(NEW_NAME) or not (scalars(type) and is_path(program, node)):
            continue
        edits, touched = copy_edits(program, node, type)
        if edits:
            orders = {word for member in program.members(type) for word in member.qualifiers & {"row_major"}}
            storage = storage_of(program, node) | orders
            phrase = f"Copying {'`row_major` ' if 'row_major' in storage else ''}`{spelled(type)}`"
            phrase += "".join(f" in {place} memory" for place in sorted(storage - {"row_major"}))
            yield Site(node, "copy", phrase, ready(*edits), type, storage, [touched])
