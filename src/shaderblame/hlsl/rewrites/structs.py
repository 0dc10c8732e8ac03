"""Where a struct lies and how it is used, for the rewrites that change its declaration."""

from collections.abc import Iterator

from shaderblame.hlsl.rewrites.safety import named_by, whole_path
from shaderblame.hlsl.rewrites.text import list_items
from shaderblame.hlsl.source.program import Program, once_a_program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import Node, callee
from shaderblame.hlsl.types import Struct, Type, parts_of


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


@once_a_program
def in_constant_buffers(program: Program) -> list[Type]:
    """Every type that lies in a constant buffer, at any depth."""
    typed = [(s, program.declared_type(s)) for s in program.symbols.sorted(Sort.VARIABLE)]
    outer = [type for s, type in typed if type.name == "ConstantBuffer" or is_uniform(program, s)]
    return [part for type in outer for part in parts_of(type)]


@once_a_program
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


def owner_of(program: Program, member: Symbol) -> Type:
    return program.struct_type(member.item.parent.parent)
