"""Initialise, convert and copy a whole one scalar at a time."""

from collections.abc import Iterator
from functools import partial

from shaderblame.hlsl.rewrites.components import elements, plain
from shaderblame.hlsl.rewrites.sites import (
    AGGREGATE,
    HELPER,
    Site,
    built,
    call_of_helper,
    declared,
    fields,
    is_path,
    is_pure,
    is_statement,
    leaves,
    ready,
    spelled,
    storage_of,
    top_item,
)
from shaderblame.hlsl.source.effects import Effects
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort
from shaderblame.hlsl.source.syntax import BLOCKS, LITERALS, Node, bare
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Type


def stores(program: Program, name: str, type: Type, parts: list[str]) -> str:
    pairs = zip(leaves(program, type), parts, strict=False)
    return " ".join(f"{name}{path} = ( {leaf.name} ) {part} ;" for (path, leaf), part in pairs)


def items(node: Node) -> list[Node]:
    return (
        [item for child in node.children for item in items(child)]
        if node.kind == "initializer_list"
        else [node]
    )


def cast_type(program: Program, cast: Node) -> Type:
    """Also of a cast to an array."""
    sizes = [program.constant(node["size"]) or 0 for node in cast["type"].find("abstract_array_declarator")]
    type = program.named_type(cast["type"])
    return Type(type.name, type.shape, (*sizes[::-1], *type.lengths))


def initialiser_lists(program: Program) -> Iterator[Site]:
    for variable in program.symbols.sorted(Sort.VARIABLE):
        node, type, declaration = variable.value, program.declared_type(variable), variable.declaration
        if not (node and node.kind == "initializer_list" and is_pure(program, node)):
            continue
        parts = [
            f"( {item.text} ){path}"
            for item in items(node)
            for path, _ in leaves(program, program.type_of(item))
        ]
        is_local = declaration.parent.kind in BLOCKS and not variable.qualifiers & {"static", "const"}
        if not parts or len(parts) != len(leaves(program, type)) or not (type.numeric or is_local):
            continue
        if type.numeric and not (is_local and len(type.shape) == 2):
            edits = [node.becomes(built(type, parts))]
        else:
            assignments = Edit(declaration.end, declaration.end, stores(program, variable.name, type, parts))
            edits = [Edit(node.start - 2, node.end), assignments]
        phrase = f"Initialising `{spelled(type)}` from a list"
        yield Site(node, "initialiser list", type if type.numeric else AGGREGATE, phrase, ready(*edits))


def constant_initialisers(program: Program) -> Iterator[Site]:
    """One literal is chosen at run time, so that the front end does not lay out the value in memory."""
    for variable in program.symbols.sorted(Sort.VARIABLE):
        if not (variable.value and all(map(program.is_constant, parts := items(variable.value)))):
            continue
        start, literals = top_item(variable.declaration).start, [n for p in parts for n in p.find(*LITERALS)]
        for literal in literals[-1:]:
            chosen = literal.becomes(f"( @ ? {literal.text} : {literal.text} )")
            edits = ready(Edit(start, start, "static bool @ ;"), chosen)
            for type in dict.fromkeys(numeric_parts(program, program.declared_type(variable))):
                if type.shape:
                    yield Site(
                        variable.value, "constant", type, f"A constant `{type}` in an initialiser", edits
                    )


def numeric_parts(program: Program, type: Type) -> Iterator[Type]:
    if type.lengths:
        yield from numeric_parts(program, type.indexed())
    elif type.numeric:
        yield type
    else:
        for member in fields(program, type):
            yield from numeric_parts(program, program.declared_type(member))


def flat_casts(program: Program) -> Iterator[Site]:
    for node in program.root.find("cast_expression"):
        source, target = program.type_of(node["value"]), cast_type(program, node)
        own, wanted = leaves(program, source), leaves(program, target)
        if (source.numeric and target.numeric) or source == target or not (own and wanted):
            continue
        parts = [f"p0{path}" for path, _ in own] * (len(wanted) if len(own) == 1 else 1)
        body = f"{declared(target, 'r')} ; {stores(program, 'r', target, parts)} return r ;"
        given = [(Type(source.name, source.shape, source.lengths), node["value"].text)]
        operation = "splat" if len(own) == 1 else "flat cast"
        phrase = f"Casting `{spelled(source)}` to `{spelled(target)}`"
        type = target if len(target.shape) == 2 and target.numeric else AGGREGATE
        yield Site(node, operation, type, phrase, partial(call_of_helper, node, target, given, body))


def copies(program: Program) -> Iterator[Site]:
    """Of matrices wherever they are read or written, and of structs and arrays where they are assigned."""
    written = Effects(program).places
    for node in program.expressions:
        type, parent = program.type_of(node), node.parent
        is_whole = node.role != "argument" or parent.kind not in ("subscript_expression", "field_expression")
        is_matrix = type.numeric and len(type.shape) == 2
        if (
            not is_whole
            or node is not bare(node)
            or not is_path(program, node)
            or (type.numeric and not is_matrix)
        ):
            continue
        if node.text.startswith(HELPER) or not (
            own := [node.text + path for path, _ in leaves(program, type)]
        ):
            continue
        edits = []
        if is_matrix and node not in written:
            edits = [node.becomes(built(plain(type), elements(program, node)))]
        elif node.role == "left" and is_statement(parent) and parent.kind == "assignment_expression":
            right, through = parent["right"], [f"@{path}" for path, _ in leaves(program, type)]
            start = f"= {built(type, own)} ; @" * (parent.operator != "=" and is_matrix)
            text = f"{declared(type, '@')} {start} {parent.operator} {right.text} ;"
            text += stores(program, node.text, type, through)
            edits = [parent.parent.becomes(f"{{ {text} }}")]
        elif (
            not is_matrix
            and node not in written
            and (statement := node.statement)
            and not statement.find("compound_statement")
        ):
            copy = f"{declared(type, '@')} ; {stores(program, '@', type, own)}"
            edits = [Edit(statement.start, statement.start, copy), node.becomes("@")]
        if edits:
            storage = storage_of(program, node) | inner_layout(program, type)
            phrase = f"Copying {'`row_major` ' * ('row_major' in storage)}`{spelled(type)}`"
            phrase += "".join(f" in {place} memory" for place in sorted(storage - {"row_major"}))
            yield Site(node, "copy", type if is_matrix else AGGREGATE, phrase, ready(*edits), storage)


def inner_layout(program: Program, type: Type) -> frozenset[str]:
    return frozenset(word for member in program.members(type) for word in member.qualifiers & {"row_major"})
