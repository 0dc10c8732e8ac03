"""Write the HLSL that rewrites add."""

from collections.abc import Iterable, Sequence

from shaderblame.hlsl.source.disguise import ATTRIBUTE
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.syntax import Node
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Leaf, Type, leaves, parts_of, scalar_count

NEW_NAME = "rewritten"
"""Each name that a rewrite adds starts with this."""
MOST_SCALARS = 256
MOST_COPIED_CHARACTERS = 6000
"""A rewrite that repeats code declines if the copies would be longer."""


def plain(type: Type) -> Type:
    """A numeric type that is no longer marked as a literal's. Other types stay as they are."""
    return Type(type.name, type.shape) if type.numeric else type


def spelled(type: Type) -> str:
    """A type for a title, such as `int2[3]`. A struct's name is left out, since it may be private."""
    name = "struct" if type.innermost.form == "struct" else str(type)
    element = f"<{spelled(type.element)}>" if type.element else ""
    return name + element + "".join(f"[{length}]" for length in type.lengths)


def declared(type: Type, name: str) -> str:
    element = f"< {type.element} >" if type.element else ""
    return f"{type} {element} {name} {''.join(f'[ {length} ]' for length in type.lengths)}"


def scalars(type: Type) -> tuple[Leaf, ...]:
    """The type's leaves. There are none if it has too many, or a part that is not a known number."""
    if scalar_count(type) > MOST_SCALARS or any(part.form == "enum" for part in parts_of(type)):
        return ()
    found = leaves(type, by_subscript=True)
    return found if all(leaf.scalar for leaf in found) else ()


def paths(type: Type, name: str) -> list[str]:
    """An expression for each scalar of the named value."""
    return [name + leaf.path for leaf in scalars(type)]


def built(type: Type, parts: Iterable[str]) -> str:
    """A scalar, a vector or a matrix, made of those scalars."""
    converted = " , ".join(f"( {type.name} ) ( {part} )" for part in parts)
    return f"{type} ( {converted} )" if type.shape else converted


def stores(type: Type, name: str, parts: Iterable[str]) -> str:
    """Statements that give each scalar of the named value one of the parts."""
    pairs = zip(scalars(type), parts, strict=False)
    return " ".join(f"{name}{leaf.path} = ( {leaf.scalar} ) {part} ;" for leaf, part in pairs)


def list_items(node: Node) -> list[Node]:
    """The expressions in an initialiser list. HLSL ignores its inner braces."""
    if node.kind != "initializer_list":
        return [node]
    return [item for child in node.children for item in list_items(child)]


def list_scalars(program: Program, node: Node) -> list[str]:
    """An expression for each scalar of an initialiser list. There are none if an item's type is unknown."""
    parts = [paths(program.type_of(item), f"( {item.text} )") for item in list_items(node)]
    return [part for each in parts for part in each] if all(parts) else []


def chosen_by(index: str, choices: Sequence[str]) -> str:
    """A chain of `?:` that picks the choice with that index."""
    return "".join(f"{index} == {i} ? {choice} : " for i, choice in enumerate(choices[:-1])) + choices[-1]


def top_item(node: Node) -> Node:
    """The declaration at namespace scope that holds the node."""
    path = node, *node.ancestors()
    is_top = (n for n in path if n.parent.kind in ("translation_unit", "declaration_list"))
    return next((n for n in is_top if n.parent.parent.kind != "cbuffer"), path[-1])


def at_top(node: Node, declaration: str) -> Edit:
    """Put a declaration at namespace scope, just before the item that holds the node."""
    start = top_item(node).start
    return Edit(start, start, declaration)


def preceded(statement: Node, text: str) -> list[Edit]:
    """Put statements before a statement. A declaration stays in its scope, and others get braces."""
    if statement.kind == "declaration":
        return [Edit(statement.start, statement.start, text)]
    return [Edit(statement.start, statement.start, f"{{ {text}"), Edit(statement.end, statement.end, "}")]


def call_of_helper(node: Node, result: Type, parameters: Sequence[tuple[Type, str]], body: str) -> list[Edit]:
    """Define a function, and replace the node by a call of it.

    Each parameter is given as its type and its argument. In the body they are named `p0`, `p1` and so on.
    """
    signature = " , ".join(declared(type, f"p{i}") for i, (type, _) in enumerate(parameters))
    alias = f"typedef {declared(result, '@_t')} ;" if result.lengths else ""
    helper = f"{alias} static {'@_t' if alias else result} @ ( {signature} ) {{ {body} }}"
    return [at_top(node, helper), node.becomes(f"@ ( {' , '.join(text for _, text in parameters)} )")]


def hints(statement: Node) -> str:
    """The attributes at the start of a statement, such as `[ unroll ] `."""
    end = statement.start
    while found := ATTRIBUTE.match(statement.source, end):
        end = found.end()
    return statement.source[statement.start : end]


def keyword(statement: Node) -> str:
    """`for`, `if`, `switch` and so on."""
    return statement.kind.removesuffix("_statement")
