"""What all nodes share, and how to walk and rewrite a tree."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from shaderblame.hlsl.types import Type

T = TypeVar("T")
Value = list[Any]
"""Every scalar in declaration order. A matrix goes row by row, whatever its layout in memory."""
REMOVED = object()
"""A replacement that takes an item out of its tuple."""


class Invalid(ValueError):
    """The tree is not valid HLSL, or is HLSL that DXC and Clang read differently on purpose."""


class Undefined(ValueError):
    """The language allows more than one result."""

    node: "Node | None" = None
    """The innermost expression at fault."""


def require(condition: object) -> None:
    if not condition:
        raise Invalid


def defined(condition: object) -> None:
    if not condition:
        raise Undefined


class Node:
    """No node changes once it is made."""

    known_children: "list[Node] | None" = None
    known_features: frozenset[str] | None = None

    def features(self) -> Iterable[str]:
        """The language features of this node, excluding its children. The simplest choice is no feature."""
        return ()

    def simpler(self) -> Iterable[Any]:
        """Simpler nodes that shrinking may try in its place."""
        return ()

    def repaired(self) -> "Node | None":
        """A similar node that is less likely to be undefined."""
        return None


@functools.cache
def field_names(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind)) if is_dataclass(kind) else ()


def children(node: Node) -> list[Node]:
    if node.known_children is None:
        values = (getattr(node, name) for name in field_names(node.__class__))  # type: ignore[arg-type]
        items = (item for value in values for item in (value if holds_nodes(value) else (value,)))
        vars(node)["known_children"] = [item for item in items if isinstance(item, Node)]
    return node.known_children  # type: ignore[return-value]


def holds_nodes(value: object) -> bool:
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], Node)


def walk(root: Node) -> list[Node]:
    """Each node once, the outer ones first."""
    found, seen = [root], {id(root)}
    for node in found:
        for child in children(node):
            if id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return found


def rewritten(root: T, change: Callable[[Any], Any], replaced: dict[int, Any] | None = None) -> T:
    """`change` sees each node and type, and gives its replacement or None. Raises `Invalid`.

    A `change` that rewrites a part itself passes the same `replaced`, so that shared nodes stay shared.
    """
    done = {} if replaced is None else replaced

    def visit(old: Any) -> Any:
        if holds_nodes(old):
            items: list[Any] = []
            for item in map(visit, old):
                items += [] if item is REMOVED else item if isinstance(item, list) else [item]
            return old if list(map(id, items)) == list(map(id, old)) else tuple(items)
        if not isinstance(old, Node | Type):
            return old
        if id(old) not in done:
            new = change(old)
            done[id(old)] = rebuilt(old) if new is None else new
        return done[id(old)]

    def rebuilt(old: Any) -> Any:
        if type(old) is Type:
            return old
        parts = {name: visit(getattr(old, name)) for name in field_names(old.__class__)}
        require(not any(part is REMOVED or isinstance(part, list) for part in parts.values()))
        return (
            old if all(part is getattr(old, name) for name, part in parts.items()) else replace(old, **parts)
        )

    return visit(root)


def substituted(root: T, old: object, new: object) -> T:
    """A list of statements may take the place of one."""
    return rewritten(root, lambda node: new if node is old else None)
