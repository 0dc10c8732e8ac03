"""Do without bit-fields."""

from collections.abc import Iterator

from shaderblame.hlsl.rewrites.safety import is_pure, is_unused
from shaderblame.hlsl.rewrites.sites import Site, ready, rewrite
from shaderblame.hlsl.rewrites.structs import (
    accesses,
    in_constant_buffers,
    in_other_buffers,
    is_flattened,
    owner_of,
    structs,
)
from shaderblame.hlsl.source.effects import effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol, declared_by
from shaderblame.hlsl.source.syntax import wrapped
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import INT, UINT, Struct, parts_of

MODULAR_OPERATORS = ("=", "&=", "|=", "^=")
"""The low bits of their result depend only on the low bits of the operands, and they cannot overflow."""
UNSIGNED_MODULAR_OPERATORS = (*MODULAR_OPERATORS, "+=", "-=", "*=", "++", "--")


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


def packed_accesses(program: Program, field: Symbol, word: str, offset: int) -> list[Edit] | None:
    """Edits that reach a bit-field by shifting and masking the member that holds its word."""
    member, edits = program.member(field), list[Edit]()
    mask = ((1 << member.bits) - 1) << offset
    if (paths := accesses(program, field)) is None:
        return None
    for path in paths:
        if path.kind != "field_expression" or path["field"].text != field.name:
            return None
        edits.append(path["field"].becomes(word))
        store = path.parent
        if path not in effects_of(program).places:
            shifts = f"<< {32 - offset - member.bits} ) >> {32 - member.bits} )"
            edits += wrapped([(path, f"( ( {member.type} ) (", shifts)])
        elif (
            store.operator == "="
            and is_unused(store)
            and is_pure(program, path)
            and is_pure(program, store["right"])
        ):
            kept = f"{path['argument'].text} . {word} & ~ {mask}u"
            edits += wrapped(
                [(store["right"], f"{kept} | ( uint ) ( {member.type} ) (", f") << {offset} & {mask}u")]
            )
        else:
            return None
    is_nested = any(inner is not path and inner in path for path in paths for inner in paths)
    return None if is_nested else edits


def unpacking_edits(program: Program, struct: Struct) -> list[Edit]:
    """Bit-fields fill a 32-bit word from its low end, and one that does not fit starts the next."""
    edits, word, used = list[Edit](), "", 32
    for field in (symbol for symbol in program.members(struct) if symbol.sort is Sort.VARIABLE):
        if not (member := program.member(field)).bits:
            used = 32
            continue
        if starts_word := used + member.bits > 32:
            word, used = f"@_{field.name}", 0
        is_plain = len(declared_by(field.declaration)) == 1 and member.bits > 0 and member.type in (INT, UINT)
        if not is_plain or (found := packed_accesses(program, field, word, used)) is None:
            return []
        edits += field.declaration.becomes(f"uint {word} ;" if starts_word else ""), *found
        used += member.bits
    return edits


@rewrite(
    "unpack-bit-fields",
    "declarations",
    "declaring the words of a buffer's bit-fields, and shifting and masking them",
    narrow=True,
    assumes_layout=True,
)
def stored_bit_fields(program: Program) -> Iterator[Site]:
    for node, struct in structs(program):
        clauses = node.find("bitfield_clause")
        if (
            not clauses
            or struct.base
            or struct not in in_other_buffers(program) + in_constant_buffers(program)
        ):
            continue
        # A bit-field can share a word with a 16-bit member, and an unnamed one has no symbol.
        has_short = any("16" in part.name or part.name == "half" for part in parts_of(struct))
        is_named = len(clauses) == sum(bool(member.bits) for member in struct.own)
        if (
            is_named
            and not has_short
            and not is_flattened(program, struct, True)
            and (edits := unpacking_edits(program, struct))
        ):
            phrase = "A bit-field in a buffer"
            yield Site(clauses[0], "bit-field", phrase, ready(*edits), struct, touches=[program.root])
