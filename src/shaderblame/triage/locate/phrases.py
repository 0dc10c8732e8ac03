"""Describe an expression or a statement in words, by its operation and types and with none of its names."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from shaderblame.hlsl.source.effects import access_path, effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import LOOPS, Node, arguments, bare, callee, is_expression, receiver
from shaderblame.hlsl.types import RESOURCES, Enum, Struct, Type
from shaderblame.wording import join, with_articles

STORAGE = ("groupshared", "static", "const", "inout", "out", "row_major", "precise")
STATEMENTS = dict.fromkeys(LOOPS, "a loop") | {
    "if_statement": "an `if`",
    "switch_statement": "a `switch`",
    "return_statement": "a `return`",
    "break_statement": "a `break`",
    "continue_statement": "a `continue`",
}
MOST_LEVELS = 3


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
    noun = type_name(type).partition(" ")[2]
    return f"a {storage}{'parameter' if symbol.is_parameter and noun == 'value' else noun}"


def whole_name(program: Program, node: Node) -> str:
    """What an access path starts from."""
    if symbol := program.symbols.meaning(node):
        return variable_name(program, symbol)
    is_result = node.kind == "call_expression" and program.callees(node)
    return type_name(program.type_of(node)) + (" that a function returns" if is_result else "")


def part_name(program: Program, step: Node) -> str:
    """What one step of an access path selects."""
    owner, type = program.type_of(step["argument"]), program.type_of(step)
    if step.kind == "field_expression":
        return "a swizzle" if owner.numeric else "a resource member" if type.name in RESOURCES else "a member"
    if owner.numeric:
        return "a row" if len(owner.shape) == 2 else "a component"
    return "an element"


def location_name(program: Program, node: Node) -> str:
    """What an access path names, with the variable that it lies in."""
    *steps, start = access_path(node)
    # Each step within a vector or matrix is told, and of those that lead there only the last.
    told = list(takewhile(lambda step: program.type_of(step["argument"]).numeric, steps))
    told += steps[len(told) :][:1]
    whole = whole_name(program, start)
    if (
        told
        and told[-1].kind != "field_expression"
        and any(s.kind == "field_expression" for s in steps[len(told) :])
    ):
        whole = f"{type_name(program.type_of(told[-1]['argument']))} in {whole}"
    is_variable = any(
        program.constant(index) is None
        for step in steps
        if not program.type_of(step["argument"]).element
        for index in step["indices"].children
    )
    parts = [part_name(program, step) for step in told]
    return " of ".join([*parts, whole]) + (" at a variable index" if is_variable else "")


def is_component(program: Program, node: Node) -> bool:
    """Whether it is a part of a vector or a matrix, which its type alone would not tell."""
    path = access_path(node)
    return len(path) > 1 and program.type_of(path[1]).numeric


def operand_name(program: Program, node: Node) -> str:
    return location_name(program, node) if is_component(program, node) else type_name(program.type_of(node))


def is_template(function: Symbol) -> bool:
    return function.item is not function.declaration


def of_call(program: Program, call: Node) -> str:
    types = [program.type_of(argument) for argument in arguments(call)]
    if functions := program.callees(call):
        function = functions[0]
        kind = "method" if function.is_member else "function"
        kind = f"{kind} template" if is_template(function) else kind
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
    unusual = [
        operand_name(program, argument)
        for argument, type in zip(arguments(call), types, strict=True)
        if type.shape or type.name not in ("int", "uint", "float", "") or is_component(program, argument)
    ]
    return f"`{callee(call).text}`" + (f" on {unusual[0]}" if unusual else "")


def of_declaration(program: Program, node: Node) -> str:
    symbol = program.symbols.of(node)
    if not symbol or symbol.sort is not Sort.VARIABLE:
        return ""
    if not symbol.value:
        return f"declaring {variable_name(program, symbol)}"
    value, given = bare(symbol.value), program.type_of(symbol.value)
    if value.kind == "initializer_list":
        origin = " from a list"
    elif value.text == "this":
        origin = " from `this`"
    elif is_component(program, value) or (
        given.name and not given.literal and given != program.declared_type(symbol)
    ):
        origin = f" from {operand_name(program, value)}"
    else:
        origin = " from a constant" if program.is_constant(value) else ""
    return f"initialising {variable_name(program, symbol)}{origin}"


def enclosing(node: Node) -> Iterator[Node]:
    """The expressions around a node, and then its declaration, if it is in one."""
    return takewhile(lambda outer: not outer.kind.endswith("statement"), node.ancestors())


def is_in_cbuffer(program: Program, node: Node) -> bool:
    symbol = program.symbols.meaning(access_path(node)[-1])
    return bool(symbol and symbol.declaration.enclosing("cbuffer"))


def is_intrinsic_call(program: Program, node: Node) -> bool:
    return node.kind == "call_expression" and program.is_intrinsic(node)


def is_written_by_call(program: Program, node: Node) -> bool:
    return node.parent.kind == "argument_list" and node in effects_of(program).targets


def is_plain(program: Program, node: Node) -> bool:
    """Whether it is a scalar that is a local variable or a whole element of a resource."""
    *steps, start = access_path(node)
    type, symbol = program.type_of(node), program.symbols.meaning(start)
    is_whole = len(steps) == 1 and program.type_of(start).element if steps else symbol and symbol.function
    return bool(is_whole) and type.numeric and not type.shape


def notable(program: Program, assignment: Node) -> Node | None:
    """The first element or member that it reads from anything but a plain buffer."""
    reads = assignment["right"].find("subscript_expression", "field_expression")
    return next((each for each in reads if each.role != "function" and not is_plain(program, each)), None)


def control_flow(program: Program, node: Node) -> str:
    """For a plain assignment, which says nothing by itself, the deepest nest of statements around it."""
    node = node.children[0] if node.kind == "expression_statement" and node.children else node
    outer = [each for each in node.ancestors() if each.kind in STATEMENTS]
    if node.operator != "=" or not outer or not is_plain(program, node["left"]) or notable(program, node):
        return ""
    nests = ([each, *each.ancestors()] for each in [outer[-1], *outer[-1].find(*STATEMENTS)])
    names = ([STATEMENTS[each.kind] for each in nest if each.kind in STATEMENTS] for nest in nests)
    return " in ".join(max(names, key=len)[:MOST_LEVELS])


def phrase(program: Program, node: Node) -> str:
    def type_of(role: str) -> str:
        return operand_name(program, node[role])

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
            sides = [node["left"], node["right"]]
            typed = [side for side in sides if not program.type_of(side).literal] or sides[:1]
            return f"`{node.operator}` on {join(dict.fromkeys(operand_name(program, s) for s in typed))}"
        case "unary_expression" | "update_expression":
            return f"`{node.operator}` on {type_of('argument')}"
        case "conditional_expression":
            return f"`?:` on {type_name(program.type_of(node))}"
        case "assignment_expression" if is_in_cbuffer(program, node["right"]):
            return phrase(program, bare(node["right"]))
        case "assignment_expression" if is_plain(program, node["left"]) and (read := notable(program, node)):
            return phrase(program, read)
        case "assignment_expression":
            value, target = type_of("right"), location_name(program, node["left"])
            return f"copying {value}" if value == target else f"assigning {value} to {target}"
        case "subscript_expression" | "field_expression" if is_intrinsic_call(program, access_path(node)[-1]):
            return of_call(program, access_path(node)[-1])
        case "identifier" | "subscript_expression" | "field_expression" if is_written_by_call(program, node):
            is_generic = any(map(is_template, program.callees(node.parent.parent)))
            target = "to a function template " if is_generic else ""
            return f"passing {location_name(program, node)} {target}as an output argument"
        case "identifier" | "subscript_expression" | "field_expression":
            return f"reading {location_name(program, node)}"
        case "number_literal" | "true" | "false":
            # A literal says nothing by itself, so name the nearest construct that it is a part of.
            return next(filter(None, (phrase(program, outer) for outer in enclosing(node))), "a constant")
    return STATEMENTS.get(node.kind, "")


def describe(program: Program, node: Node) -> str:
    """A noun phrase, such as "a cast of `int2x2` to `int4`". Empty if there is nothing to say."""
    return with_articles(phrase(program, bare(node)))


def context_of(program: Program, node: Node) -> str:
    """Where a node stands, if the compiler treats code there in a way of its own."""
    if node.enclosing("template_declaration") and node.enclosing("function_definition"):
        return "in a function template"
    if node.enclosing("struct_specifier") and node.enclosing("function_definition"):
        return "in a method"
    declaration = node.enclosing("declaration")
    symbol = program.symbols.of(declaration) if declaration and is_expression(node) else None
    if symbol and {"static", "const"} & set(symbol.qualifiers) and not effects_of(program).mentions(node):
        return "in a constant initialiser"
    if node.enclosing(*LOOPS):
        block = node.enclosing("compound_statement")
        is_on_way_out = block and any(each.kind == "break_statement" for each in block.children)
        return "before a `break` in a loop" if is_on_way_out else "in a loop"
    return ""
