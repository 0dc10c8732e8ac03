"""Declare the same data in a plainer way."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from shaderblame.hlsl.layout import Layout, UnknownLayout, layout_of
from shaderblame.hlsl.rewrites.safety import is_pure, is_unused, named_by, whole_path
from shaderblame.hlsl.rewrites.sites import Site, ready, rewrite
from shaderblame.hlsl.rewrites.structs import (
    accesses,
    in_constant_buffers,
    in_other_buffers,
    is_flattened,
    is_followed,
    is_uniform,
    owner_of,
    structs,
)
from shaderblame.hlsl.rewrites.text import built, list_scalars, plain, scalars
from shaderblame.hlsl.source.effects import effects_of
from shaderblame.hlsl.source.program import ORDERS, Program
from shaderblame.hlsl.source.symbols import Sort, Symbol, declared_by
from shaderblame.hlsl.source.syntax import Node, callee, wrapped
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import BOOL, Member, Struct, Type, parts_of


def relisted(
    program: Program, struct: Type, change: Callable[[Type, list[str]], list[str]]
) -> list[Edit] | None:
    """Edits that change the scalars of each initialiser list for a type that holds the struct."""
    edits = []
    for node in program.root.find("initializer_list"):
        if struct in parts_of(type := program.wanted_type(node)):
            parts = list_scalars(program, node)
            if not parts or len(parts) != len(scalars(type)) or not is_pure(program, node):
                return None
            edits.append(node.becomes(f"{{ {' , '.join(change(type, parts))} }}"))
    return edits


def gaps(program: Program, struct: Struct) -> dict[Member | None, list[str]]:
    """The types of members that would fill the padding before each member, and for None, at the end."""
    layout, found = Layout(in_rows=False, native_half=program.native_half), {}
    if struct.base:
        layout.add(struct.base)
    for member in (*struct.own, None):
        end = layout.size
        layout.align(member.type if member else struct)
        if size := layout.size - end:
            found[member] = ["uint16_t"] * (size // 2) if size % 4 else ["uint"] * (size // 4)
        if member:
            layout.add_member(member)
    return found


def padding_edits(program: Program, node: Node, struct: Struct) -> list[Edit]:
    missing, body = gaps(program, struct), node["body"]

    def with_zeros(type: Type, parts: list[str]) -> list[str]:
        remaining = iter(parts)

        def walk(type: Type) -> Iterator[str]:
            if type.lengths:
                yield from chain.from_iterable(walk(type.indexed()) for _ in range(type.lengths[0]))
            elif isinstance(type, Struct):
                yield from walk(type.base) if type.base else ()
                for member in (*type.own, None):
                    yield from ["0"] * len(missing.get(member, ()) if type == struct else ())
                    yield from walk(member.type) if member else ()
            else:
                yield from (next(remaining) for _ in range(type.components))

        return list(walk(type))

    fields = {symbol.name: symbol for symbol in program.members(struct) if symbol.item in body}
    is_shared = any(len(declared_by(fields[m.name].declaration)) > 1 for m in missing if m)
    if not missing or is_shared or (edits := relisted(program, struct, with_zeros)) is None:
        return []
    for number, (member, fillers) in enumerate(missing.items()):
        at = fields[member.name].item.start if member else body.end - 1
        edits.append(Edit(at, at, " ".join(f"{name} @_{number}_{i} ;" for i, name in enumerate(fillers))))
    return edits


@rewrite(
    "name-padding",
    "declarations",
    "declaring a struct's padding as members",
    narrow=True,
    assumes_layout=True,
    keywords=("16_t", "64_t", "half", "double"),
)
def padding(program: Program) -> Iterator[Site]:
    stored, constant = in_other_buffers(program), in_constant_buffers(program)
    for node, struct in structs(program):
        if struct in stored and struct not in constant and not is_flattened(program, struct, False):
            with suppress(UnknownLayout):
                if edits := padding_edits(program, node, struct):
                    where = "at its end" if list(gaps(program, struct)) == [None] else "between its members"
                    phrase = f"A struct with padding {where}"
                    yield Site(node, "padding", phrase, ready(*edits), struct, touches=[program.root])


def bool_accesses(program: Program, symbol: Symbol) -> list[Edit] | None:
    """Casts that make a `uint` behave as the `bool` that the symbol was."""
    wrappers = []
    if (paths := accesses(program, symbol)) is None:
        return None
    for path in paths:
        if path.parent.role == "function" and path.parent["field"].text == "Load":
            path = whole_path(path.parent.parent)
        if not (type := program.type_of(path)).numeric:
            return None
        if path not in effects_of(program).places and path.role != "left":
            wrappers.append((path, f"( ( {type} )", ")"))
        elif path.parent.operator == "=" and is_unused(path.parent):
            wrappers.append((path.parent["right"], f"( {type} ) (", ")"))
        else:
            return None
    return wrapped(wrappers)


@rewrite(
    "store-bool-as-uint",
    "declarations",
    "declaring a `bool` in a buffer as `uint`",
    narrow=True,
    assumes_layout=True,
    keywords=("bool",),
)
def stored_bools(program: Program) -> Iterator[Site]:
    def as_bools(type: Type, parts: list[str]) -> list[str]:
        return [f"( {leaf.scalar} ) {part}" for leaf, part in zip(scalars(type), parts, strict=True)]

    def site(name: Node, edits: list[Edit], touched: Node) -> Site:
        edits = [name.becomes(name.text.replace("bool", "uint")), *edits]
        return Site(name, "stored bool", "A `bool` in a buffer", ready(*edits), BOOL, touches=[touched])

    stored = in_other_buffers(program) + in_constant_buffers(program)
    for symbol in program.symbols.sorted(Sort.VARIABLE):
        names = [node for node in symbol.declaration["type"].find("primitive_type") if "bool" in node.text]
        if not names or len(declared_by(symbol.declaration)) > 1 or symbol.is_static:
            continue
        lists: list[Edit] | None = []
        if symbol.is_member:
            owner = owner_of(program, symbol)
            is_safe = owner in stored and not is_flattened(program, owner, False)
            lists = relisted(program, owner, as_bools) if is_safe else None
        elif symbol.function or not (is_uniform(program, symbol) or program.declared_type(symbol).element):
            continue
        if lists is not None and (casts := bool_accesses(program, symbol)) is not None:
            yield site(names[0], lists + casts, program.root)
    for call in program.root.find("call_expression"):
        names = callee(call).parent["arguments"].find("primitive_type")
        type = program.type_of(call)
        if (
            callee(call).text == "Load"
            and program.is_intrinsic(call)
            and names
            and type.numeric
            and type.name == "bool"
            and "bool" in names[0].text
        ):
            yield site(names[0], wrapped([(call, f"( ( {type} )", ")")]), call)


def same_layout(program: Program, first: Type, second: Type, in_rows: bool) -> bool:
    options = in_rows, "-Zpr" in program.flags, program.native_half
    with suppress(UnknownLayout):
        old, new = layout_of(first, *options), layout_of(second, *options)
        return (old.offsets, old.size) == (new.offsets, new.size)
    return False


@rewrite(
    "flatten-inheritance",
    "declarations",
    "copying the members of a base into the derived struct",
    narrow=True,
    assumes_layout=True,
    keywords=("struct", "class"),
)
def inheritance(program: Program) -> Iterator[Site]:
    for node, struct in structs(program):
        base = struct.base and program.definition(struct.base)
        if not (base and struct.base) or struct.base.base or "#" in program.source[base.start : node.end]:
            continue
        members, flat = program.members(struct), replace(struct, own=struct.members, base=None)
        names = [member.name for member in members]
        if len(set(names)) < len(names) or any(m.is_static for m in members) or base["body"].find("this"):
            continue
        stored = {False: in_other_buffers(program), True: in_constant_buffers(program)}
        if any(
            struct in types and not same_layout(program, struct, flat, rows) for rows, types in stored.items()
        ):
            continue
        derived = (n for n in program.expressions if struct in parts_of(program.type_of(n)))
        if not any(
            program.wanted_type(n) == struct.base and n.parent.kind != "cast_expression" for n in derived
        ):
            clause, start = (
                next(c for c in node.children if c.kind == "base_class_clause"),
                node["body"].start + 1,
            )
            edits = ready(clause.becomes(""), Edit(start, start, base["body"].inside))
            yield Site(clause, "inheritance", "A derived struct", edits, struct, touches=[node, base])


def matrix_reads(program: Program, symbol: Symbol, matrix: Type) -> list[Node] | None:
    """The expressions that are the symbol's matrices. None if it is written, or used as a whole array."""
    found = []
    for path in accesses(program, symbol) or ():
        steps = [step for step in (path, *path.walk()) if step.start == path.start or step is path]
        whole = [s for s in steps if program.type_of(s) == matrix and named_by(program, s) is symbol]
        if not whole or whole[-1] in effects_of(program).places or not is_pure(program, whole[-1]):
            return None
        found.append(whole[-1])
    return None if any(a is not b and a in b for a in found for b in found) else found


@rewrite(
    "state-matrix-order",
    "declarations",
    "writing the order that a pragma or `-Zpr` gives a matrix on its declaration",
    narrow=True,
)
def implied_orientations(program: Program) -> Iterator[Site]:
    """Only where the order can be observed, and a qualifier is allowed: on members and on constants."""
    for symbol in {each.declaration: each for each in program.symbols.sorted(Sort.VARIABLE)}.values():
        type, pragma = symbol.declaration["type"], program.matrix_order(symbol)
        order = pragma or ("row_major" if "-Zpr" in program.flags else "")
        is_stated = symbol.qualifiers & ORDERS or program.symbols.meaning(type)
        is_matrix = program.declared_type(symbol).innermost.is_matrix
        if order and is_matrix and not is_stated and (symbol.is_member or is_uniform(program, symbol)):
            operation = "#pragma pack_matrix" if pragma else "-Zpr"
            edits = ready(Edit(type.start, type.start, f"{order} "))
            yield Site(symbol.declaration, operation, "A matrix in a buffer", edits)


@rewrite(
    "store-matrix-as-vectors",
    "declarations",
    "declaring a matrix in a constant buffer as an array of vectors",
    narrow=True,
)
def stored_matrices(program: Program) -> Iterator[Site]:
    """In a constant buffer, a matrix lies like an array of its columns, or of its rows."""
    for symbol in program.symbols.sorted(Sort.VARIABLE):
        declaration, matrix = symbol.declaration, plain(program.declared_type(symbol).innermost)
        if not matrix.is_matrix or len(declared_by(declaration)) > 1 or symbol.value or symbol.is_static:
            continue
        if symbol.is_member:
            owner = owner_of(program, symbol)
            if owner not in in_constant_buffers(program) or is_flattened(program, owner, True):
                continue
        elif not is_uniform(program, symbol):
            continue
        by_rows = (
            program.matrix_order(symbol) or ("row_major" if "-Zpr" in program.flags else "")
        ) == "row_major"
        count, length = matrix.shape if by_rows else matrix.shape[::-1]
        places = [at if by_rows else at[::-1] for at in np.ndindex(matrix.shape)]
        is_direct = declaration["type"].kind != "type_identifier" or not program.symbols.meaning(
            declaration["type"]
        )
        if count > 1 and is_direct and (uses := matrix_reads(program, symbol, matrix)):
            edits = [
                Edit(declaration.start, declaration["type"].end, f"{matrix.name}{length}"),
                Edit(symbol.declarator.end, symbol.declarator.end, f"[ {count} ]"),
                *(
                    use.becomes(built(matrix, [f"{use.text} [ {i} ] [ {j} ]" for i, j in places]))
                    for use in uses
                ),
            ]
            operation, phrase = "rows" if by_rows else "columns", "A matrix in a constant buffer"
            any_matrix = Type("int", (2, 2))
            yield Site(
                declaration, operation, phrase, ready(*edits), any_matrix, touches=[declaration, *uses]
            )


@rewrite(
    "drop-matrix-order",
    "declarations",
    "dropping `row_major` and `column_major` outside buffers",
    narrow=True,
    keywords=tuple(ORDERS),
)
def orientations(program: Program) -> Iterator[Site]:
    """Outside buffers and signatures, a matrix's order in memory cannot be observed."""
    variables = program.symbols.sorted(Sort.VARIABLE)
    signature = [
        s for f in program.functions() if not program.symbols.uses[f] for s in (f, *program.parameters(f))
    ]
    observed = in_other_buffers(program) + in_constant_buffers(program)
    observed += (part for symbol in signature for part in parts_of(program.declared_type(symbol)))
    for symbol in {symbol.declaration: symbol for symbol in variables}.values():
        for order in symbol.qualifiers & ORDERS:
            is_observed = is_uniform(program, symbol) or symbol in signature
            if symbol.is_member:
                owner = owner_of(program, symbol)
                is_observed = owner in observed or not is_followed(program, owner)
            if not is_observed:
                at = symbol.declaration.start + symbol.declaration.text.index(order)
                edits = ready(Edit(at, at + len(order)))
                yield Site(symbol.declaration, "matrix order", f"A `{order}` matrix", edits)
