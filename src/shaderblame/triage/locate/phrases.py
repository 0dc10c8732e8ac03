"""Describe an expression or a statement in words, by its operation and types and with none of its names."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from shaderblame.hlsl.source.effects import access_path
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import LOOPS, Node, arguments, bare, callee, receiver
from shaderblame.hlsl.types import RESOURCES, Enum, Struct, Type
from shaderblame.wording import join, with_articles

STORAGE = ("groupshared", "static", "const", "inout", "out", "row_major", "precise")
STATEMENTS = dict.fromkeys(LOOPS, "a loop") | {
    "if_statement": "an `if`",
    "switch_statement": "a `switch`",
    "return_statement": "a `return`",
}


def type_name(type: Type) -> str:
    """With its article, unless it is a type of numbers."""
    if type.lengths:
        element = type_name(replace(type, lengths=()))
        array = "a multi-dimensional array" if len(type.lengths) > 1 else "an array"
        return f"{array} of {element.partition(' ')[2]}s" if element[0] == "a" else f"{array} of {element}"
    if type.numeric:
        return f"`{type}`"
    if type.name in RESOURCES:
        if type.element and type.element.numeric:
            return f"a `{type.name}<{type.element}>`"
        return f"a `{type.name}` of structs" if type.element else f"a `{type.name}`"
    if isinstance(type, Struct):
        return "a derived struct" if type.base else "a struct"
    return "an enum" if isinstance(type, Enum) else "a value"


def variable_name(program: Program, symbol: Symbol) -> str:
    """Such as "a `static const` variable of type `int3`"."""
    type = program.declared_type(symbol)
    if type.name in RESOURCES:
        return type_name(type)
    words = " ".join(word for word in STORAGE if word in symbol.qualifiers)
    words = "cbuffer" if symbol.declaration.enclosing("cbuffer") else words
    storage = f"`{words}` " if words else ""
    if type.numeric:
        return f"a {storage}{'parameter' if symbol.is_parameter else 'variable'} of type `{type}`"
    return f"a {storage}{type_name(type).partition(' ')[2]}"


def location_name(program: Program, node: Node) -> str:
    """What an access path names, with the variable that it lies in."""
    path = access_path(node)
    symbol = program.symbols.meaning(path[-1])
    whole = variable_name(program, symbol) if symbol else type_name(program.type_of(path[-1]))
    if len(path) == 1:
        return whole
    owner = program.type_of(path[1])
    if path[0].kind == "field_expression":
        part = "a swizzle" if owner.numeric else "a member"
    else:
        part = "a row" if len(owner.shape) == 2 and not owner.lengths else "an element"
    indices = (
        i
        for step in path[:-1]
        if not program.type_of(step["argument"]).element
        for i in step["indices"].children
    )
    by_variable = " at a variable index" if any(program.constant(index) is None for index in indices) else ""
    if len(path) > 2 and owner.numeric:
        inner = location_name(program, path[1])
        return f"{part} of {inner.removesuffix(by_variable) if by_variable else inner}{by_variable}"
    if not owner.element and any(step.kind == "field_expression" for step in path[1:-1]):
        return f"{part} of {type_name(owner)} in {whole}{by_variable}"
    return f"{part} of {whole}{by_variable}"


def of_call(program: Program, call: Node) -> str:
    types = [program.type_of(argument) for argument in arguments(call)]
    if functions := program.callees(call):
        function = functions[0]
        kind = "method" if function.is_member else "function"
        kind = f"{kind} template" if function.item is not function.declaration else kind
        if outputs := [each for each in program.parameters(function) if each.is_output]:
            return f"a call of a {kind} with {variable_name(program, outputs[0])}"
        result = program.declared_type(function)
        return f"a call of a {kind}" + (f" that returns {type_name(result)}" if result.name else "")
    if not program.is_intrinsic(call):
        return f"constructing {type_name(program.type_of(call))}" + (
            f" from {join(dict.fromkeys(map(type_name, types)))}" if types else ""
        )
    if owner := receiver(call):
        return f"`{callee(call).text}` on {type_name(program.type_of(owner))}"
    unusual = [type for type in types if type.shape or type.name not in ("int", "uint", "float", "")]
    return f"`{callee(call).text}`" + (f" on {type_name(unusual[0])}" if unusual else "")


def of_declaration(program: Program, node: Node) -> str:
    symbol = program.symbols.of(node)
    if not symbol or symbol.sort is not Sort.VARIABLE:
        return ""
    if not symbol.value:
        return f"declaring {variable_name(program, symbol)}"
    is_list = symbol.value.kind == "initializer_list"
    origin = "a list" if is_list else "a constant" if program.is_constant(symbol.value) else ""
    if (
        not origin
        and (given := program.type_of(symbol.value)).name
        and given != program.declared_type(symbol)
    ):
        origin = type_name(given)
    return f"initialising {variable_name(program, symbol)}" + (f" from {origin}" if origin else "")


def enclosing(node: Node) -> Iterator[Node]:
    """The expressions around a node, and then its declaration, if it is in one."""
    return takewhile(lambda outer: not outer.kind.endswith("statement"), node.ancestors())


def phrase(program: Program, node: Node) -> str:
    def type_of(role: str) -> str:
        return type_name(program.type_of(node[role]))

    match node.kind:
        case "expression_statement" if node.children:
            return describe(program, node.children[0])
        case "declaration":
            return of_declaration(program, node)
        case "call_expression":
            return of_call(program, node)
        case "cast_expression":
            return f"a cast of {type_of('value')} to {type_name(program.type_of(node))}"
        case "binary_expression" | "assignment_expression" if node.operator != "=":
            sides = [program.type_of(node[role]) for role in ("left", "right")]
            typed = [type for type in sides if not type.literal] or sides[:1]
            return f"`{node.operator}` on {join(dict.fromkeys(map(type_name, typed)))}"
        case "unary_expression" | "update_expression":
            return f"`{node.operator}` on {type_of('argument')}"
        case "conditional_expression":
            return f"`?:` on {type_name(program.type_of(node))}"
        case "assignment_expression":
            return f"assigning {type_of('right')} to {location_name(program, node['left'])}"
        case "identifier" | "subscript_expression" | "field_expression":
            return f"reading {location_name(program, node)}"
        case "number_literal" | "true" | "false":
            # A literal says nothing by itself, so name the nearest construct that it is a part of.
            return next(filter(None, (phrase(program, outer) for outer in enclosing(node))), "a constant")
    return STATEMENTS.get(node.kind, "")


def describe(program: Program, node: Node) -> str:
    """A noun phrase, such as "a cast of `int2x2` to `int4`". Empty if there is nothing to say."""
    return with_articles(phrase(program, bare(node)))
