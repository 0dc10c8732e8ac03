"""Find the code that the parser or name lookup may have misread. No rewrite touches it."""

from collections.abc import Sequence

from shaderblame.hlsl.rewrites.text import top_item
from shaderblame.hlsl.source.program import Program, once_a_program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import Node


def is_ambiguous(program: Program, name: Node) -> bool:
    """Whether a name of a variable or a type could mean another declaration than the one it is taken for."""
    meanings = [s for s in program.symbols.meanings[name] if s.sort is not Sort.FUNCTION]
    defined = [s for s in meanings if s.declaration.kind != "struct_specifier" or s.declaration.get("body")]
    if len(defined) != 1 or name.kind == "field_identifier":
        return len(defined) > 1 and name.kind != "field_identifier"
    # Lookup does not follow base classes, or methods that are defined outside their struct.
    if defined[0].function or not any(
        s.is_member and s is not defined[0] for s in program.symbols.anywhere.get(name.text, ())
    ):
        return False
    struct, function = name.enclosing("struct_specifier"), name.enclosing("function_definition")
    is_derived = struct and struct.find("base_class_clause") and not defined[0].is_member
    return bool(
        is_derived or (function and function["declarator"]["declarator"].kind == "qualified_identifier")
    )


def may_be_old_counter(program: Program, name: Node, counters: Sequence[Symbol]) -> bool:
    """Before HLSL 2021, the counter of a `for` loop stays in scope after the loop."""
    loops = (counter.declaration.parent for counter in counters if counter.name == name.text)
    ended = [loop for loop in loops if loop.end < name.start and name in loop.parent]
    return bool(ended) and not any(s.identifier.start > ended[-1].end for s in program.symbols.meanings[name])


@once_a_program
def misread_code(program: Program) -> list[Node]:
    """The functions and declarations that do not parse, or in which a name may be resolved wrongly."""
    doubtful = program.root.find("ERROR")
    counters = [
        s for s in program.symbols.all if s.declaration.role == "initializer" and not program.short_circuits
    ]
    for name in program.symbols.meanings:
        if is_ambiguous(program, name) or (
            name.kind == "identifier" and may_be_old_counter(program, name, counters)
        ):
            doubtful.append(name)
    return list({node.enclosing("function_definition") or top_item(node) for node in doubtful})
