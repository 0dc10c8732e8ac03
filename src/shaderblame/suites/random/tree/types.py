"""Structs and enums, the scalars that any type consists of, and which types convert."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shaderblame.hlsl.types import SCALARS, Type
from shaderblame.suites.random.tree.nodes import Node, require

INT, FLOAT = Type("int"), Type("float")
COMPONENTS = "xyzw"


@dataclass(frozen=True)
class Member(Node):
    name: str
    type: Type
    bits: int = 0
    order: str = ""
    """`row_major`, `column_major` or nothing."""

    def __post_init__(self) -> None:
        require(not self.bits or self.type in (INT, Type("uint")))
        require(not isinstance(self.type, Enum))


@dataclass(frozen=True, slots=True)
class Struct(Type):
    own: tuple[Member, ...] = ()
    base: "Struct | None" = None
    generic: Type | None = None
    """If set, it is a template's instance for this type."""

    def __post_init__(self) -> None:
        require(self.own)

    @property
    def members(self) -> tuple[Member, ...]:
        return (*(self.base.members if self.base else ()), *self.own)


@dataclass(frozen=True, slots=True)
class Enum(Type):
    underlying: str = "int"
    scoped: bool = False


class Leaf(NamedTuple):
    path: str
    scalar: str
    bits: int = 0
    in_matrix: bool = False

    @property
    def swizzled(self) -> str:
        """The path with `._m01` for `[0][1]`."""
        return f"{self.path[:-6]}._m{self.path[-5]}{self.path[-2]}" if self.in_matrix else self.path


def array(element: Type, *lengths: int) -> Type:
    return replace(element, lengths=lengths + element.lengths)


def innermost(type: Type) -> Type:
    return replace(type, lengths=()) if type.lengths else type


def is_matrix(type: Type) -> bool:
    return type.numeric and len(type.shape) == 2


def is_aggregate(type: Type) -> bool:
    return bool(type.lengths) or isinstance(type, Struct)


@functools.lru_cache(4096)
def leaves(type: Type) -> tuple[Leaf, ...]:
    if type.lengths or type.shape[1:]:
        inner = leaves(type.indexed())
        count = (type.lengths or type.shape)[0]
        if not type.lengths:
            return tuple(
                Leaf(f"[{i}][{j}]", type.name, 0, True) for i in range(count) for j in range(len(inner))
            )
        return tuple(Leaf(f"[{i}]{path}", *rest) for i in range(count) for path, *rest in inner)  # type: ignore[arg-type]
    if isinstance(type, Struct):
        return tuple(
            Leaf(f".{member.name}{leaf.path}", leaf.scalar, member.bits or leaf.bits, leaf.in_matrix)
            for member in type.members
            for leaf in leaves(member.type)
        )
    if type.shape:
        return tuple(Leaf(f".{component}", type.name) for component in COMPONENTS[: type.shape[0]])
    return (Leaf("", type.underlying if isinstance(type, Enum) else type.name),)


@functools.lru_cache(4096)
def size(type: Type) -> int:
    """In scalars."""
    return math.prod(type.shape) if type.numeric else len(leaves(type))


def form(type: Type) -> str:
    if type.lengths:
        return "array"
    if not type.numeric:
        return "struct" if isinstance(type, Struct) else "enum"
    return ("scalar", "vector", "matrix")[len(type.shape)]


@functools.lru_cache(4096)
def traits(type: Type) -> frozenset[str]:
    """The features of a type and of all that it holds."""
    found = {form(type)}
    if type.lengths:
        found |= traits(type.indexed()) | {f"array of {form(type.indexed())}"}
    elif isinstance(type, Struct):
        for member in type.members:
            found |= traits(member.type) | {f"{form(member.type)} member", "bit-field" if member.bits else ""}
            found.add(member.order if is_matrix(innermost(member.type)) else "")
        widths = {np.dtype(SCALARS[leaf.scalar]).itemsize for leaf in leaves(type)}
        found.add("mixed widths" if len(widths) > 1 else "")
        found |= {"inheritance" if type.base else "", "template" if type.generic else ""}
    elif type.numeric:
        found |= {type.name, "3 wide" if 3 in type.shape else "", "1 wide" if 1 in type.shape else ""}
        found.add("one-element vector" if type.shape == (1,) else "")
        found.add(f"{type.name} {form(type)}" if type.shape and type.name != "int" else "")
        found.add("not square" if len(set(type.shape)) > 1 else "")
    return frozenset(found - {"", "int", "scalar", "scalar member", "array of scalar"})


def applied(feature: str, type: Type) -> Iterator[str]:
    """A feature, and what it is applied to."""
    yield feature
    if form(type) != "scalar":
        yield f"{feature} of {form(type)}"
    if type.numeric and type.name != "int":
        yield f"{feature} of {type.name}"


def truncates(source: Type, target: Type) -> bool:
    """Or has the same shape."""
    return not target.shape or (
        len(source.shape) == len(target.shape) and all(map(int.__ge__, source.shape, target.shape))
    )


def converts_implicitly(source: Type, target: Type) -> bool:
    if source.numeric and target.numeric:
        return (
            not source.shape or truncates(source, target) or (source.shape == (1,) and not is_matrix(target))
        )
    inherits = isinstance(source, Struct) and not source.lengths and source.base == target
    return source == target or inherits


def converts(source: Type, target: Type) -> bool:
    if converts_implicitly(source, target):
        return True
    if source.numeric and target.numeric:
        return len(source.shape) != len(target.shape) and size(source) == size(target)
    if "enum" in traits(source) | traits(target):
        return {form(source), form(target)} == {"enum", "scalar"}
    # It is not written down whether a cast fills bit-fields or their words, or what it leaves of a matrix.
    if "bit-field" in traits(source) | traits(target):
        return False
    fits = size(source) == size(target) if is_matrix(source) else size(source) >= size(target)
    return fits or form(source) == "scalar"


def conversion_features(source: Type, target: Type) -> Iterator[str]:
    if form(source) == "scalar" and form(target) not in ("scalar", "enum"):
        yield from applied("splat", target)
    elif source != target and (is_aggregate(source) or form(target) not in (form(source), "scalar")):
        yield from ("flat cast", f"{form(source)} to {form(target)}")
    elif size(source) > size(target):
        yield from applied("truncation", source)
    if source.numeric and target.numeric and source.name != target.name:
        yield from applied("conversion", source)
        yield from ["conversion to bool"] * (target.name == "bool")
