"""Declare the same data in a plainer way."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from shaderblame.hlsl.layout import Layout, UnknownLayout, layout_of
from shaderblame.hlsl.rewrites.safety import is_pure, is_unused, named_by, whole_path
from shaderblame.hlsl.rewrites.sites import Site, ready, rewrite
from shaderblame.hlsl.rewrites.text import built, list_items, list_scalars, plain, scalars
from shaderblame.hlsl.source.effects import effects_of
from shaderblame.hlsl.source.program import ORDERS, Program
from shaderblame.hlsl.source.symbols import Sort, Symbol, declared_by
from shaderblame.hlsl.source.syntax import Node, callee, wrapped
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import BOOL, Member, Struct, Type, parts_of

MODULAR_OPERATORS = ("=", "&=", "|=", "^=")
"""The low bits of their result depend only on the low bits of the operands, and they cannot overflow."""
UNSIGNED_MODULAR_OPERATORS = (*MODULAR_OPERATORS, "+=", "-=", "*=", "++", "--")


def structs(program: Program) -> Iterator[tuple[Node, Struct]]:
    """The structs whose parts are all known, and whose names are unique."""
    for node in program.root.find("struct_specifier"):
        is_unique = [symbol.name for symbol in program.symbols.all].count(node["name"].text) == 1
        if (
            node.get("body")
            and is_unique
            and isinstance(type := program.struct_type(node), Struct)
            and all(part.name for part in parts_of(type))
        ):
            yield node, type


def is_uniform(program: Program, variable: Symbol) -> bool:
    """Whether it is a member of a `cbuffer`, or of the implicit one for loose globals."""
    is_global = not (variable.function or variable.is_member or variable.is_parameter)
    is_data = program.declared_type(variable).innermost.form != "resource"
    is_declared = variable.declaration.kind == "declaration"
    return is_global and is_data and is_declared and not variable.qualifiers & {"static", "groupshared"}


def in_constant_buffers(program: Program) -> list[Type]:
    """Every type that lies in a constant buffer, at any depth."""
    typed = [(s, program.declared_type(s)) for s in program.symbols.sorted(Sort.VARIABLE)]
    outer = [type for s, type in typed if type.name == "ConstantBuffer" or is_uniform(program, s)]
    return [part for type in outer for part in parts_of(type)]


def in_other_buffers(program: Program) -> list[Type]:
    """Every type that lies in a structured or a raw buffer, at any depth."""
    types = map(program.declared_type, program.symbols.sorted(Sort.VARIABLE))
    outer = [p for type in types for p in parts_of(type) if p.element and p.name != "ConstantBuffer"]
    for call in program.root.find("call_expression"):
        if callee(call).text in ("Load", "Store") and program.is_intrinsic(call):
            outer += map(program.type_of, [call, *call["arguments"].children])
            outer += map(program.named_type, callee(call).parent["arguments"].children)
    return [part for type in outer for part in parts_of(type)]


def is_followed(program: Program, struct: Type) -> bool:
    """Whether every use of the struct can be seen: it reaches no template, and nothing asks for a size."""
    generic = [s for s in program.symbols.all if s.item is not s.declaration]
    uses = (use for symbol in generic for use in program.symbols.uses[symbol])
    nodes = (node for use in uses for node in (use.enclosing("call_expression") or use.parent).walk())
    types = (program.named_type(n) if n.kind == "type_identifier" else program.type_of(n) for n in nodes)
    is_measured = "sizeof" in program.source or program.root.find("ERROR")
    return not is_measured and not any(struct in parts_of(type) for type in types)


def is_flattened(program: Program, struct: Type, also_built: bool) -> bool:
    """Whether a cast or a list may depend on the struct's scalars. Lists for it count with `also_built`."""
    if not is_followed(program, struct):
        return True

    def holds(node: Node) -> bool:
        return struct in parts_of(program.type_of(node))

    for cast in program.root.find("cast_expression"):
        is_zero = program.constant(cast["value"]) == 0
        if holds(cast["value"]) or (holds(cast) and not is_zero):
            return True
    for node in program.root.find("initializer_list"):
        if any(map(holds, list_items(node))) or (
            also_built and struct in parts_of(program.wanted_type(node))
        ):
            return True
    return False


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


def accesses(program: Program, symbol: Symbol) -> list[Node] | None:
    """The whole paths that select from a variable or a member. None if one cannot be resolved."""
    found = []
    for use in program.symbols.uses[symbol]:
        node = use.parent if use.kind == "field_identifier" else use
        if node.kind == "field_expression" and program.type_of(node["argument"]).numeric:
            continue  # a swizzle with the member's name
        if (meant := named_by(program, node)) is None or node.parent.kind == "qualified_identifier":
            return None
        if meant is symbol:
            found.append(whole_path(node))
    return found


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


def owner_of(program: Program, member: Symbol) -> Type:
    return program.struct_type(member.item.parent.parent)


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


def truncating_reads(program: Program, field: Symbol, bits: int) -> list[Edit] | None:
    """Edits that keep only the low bits of a widened bit-field wherever it is read."""
    type, wrappers = program.declared_type(field), []
    spare = 8 * type.dtype(True).itemsize - bits
    is_signed = not type.name.startswith("u")
    if (paths := accesses(program, field)) is None:
        return None
    for path in paths:
        if path in effects_of(program).places or path.role == "left":
            store = path.parent
            is_whole = store.operator == "=" or not program.type_of(store["right"]).floating
            allowed = MODULAR_OPERATORS if is_signed else UNSIGNED_MODULAR_OPERATORS
            if not (store.operator in allowed and is_whole and is_unused(store)):
                return None
        else:
            wrappers.append(
                (path, f"( ( {type} ) ( ( u{type.name.lstrip('u')} )", f"<< {spare} ) >> {spare} )")
            )
    return wrapped(wrappers)


@rewrite("widen-bit-field", "declarations", "declaring a bit-field as a whole member", narrow=True)
def bit_fields(program: Program) -> Iterator[Site]:
    clauses = program.root.find("bitfield_clause")
    stored = in_other_buffers(program) + in_constant_buffers(program) if clauses else []
    for clause in clauses:
        if len(declared_by(clause.parent)) != 1 or not (field := program.symbols.of(clause.parent)):
            continue
        owner, member = owner_of(program, field), program.member(field)
        is_wide = member.type.integral and "16" not in member.type.name and member.bits > 0
        if (
            is_wide
            and owner not in stored
            and not is_flattened(program, owner, False)
            and (reads := truncating_reads(program, field, member.bits)) is not None
        ):
            edits = ready(clause.becomes(""), *reads)
            yield Site(clause, "bit-field", "A bit-field", edits, owner, touches=[program.root])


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
