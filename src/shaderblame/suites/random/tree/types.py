"""Structs as nodes of the tree, the features of a type, and which types convert."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shaderblame.hlsl import types as hlsl
from shaderblame.hlsl.types import INT, SCALARS, Enum, Type, leaves
from shaderblame.suites.random.tree.nodes import Node, require


@dataclass(frozen=True)
class Member(hlsl.Member, Node):
    def __post_init__(self) -> None:
        require(not self.bits or self.type in (INT, Type("uint")))
        require(not isinstance(self.type, Enum))


@dataclass(frozen=True, slots=True)
class Struct(hlsl.Struct):
    generic: Type | None = None
    """If set, it is a template's instance for this type."""

    def __post_init__(self) -> None:
        require(self.own and (self.base is None or self.base.form == "struct"))


size = functools.lru_cache(4096)(hlsl.scalar_count)


def array(element: Type, *lengths: int) -> Type:
    return replace(element, lengths=lengths + element.lengths)


def is_aggregate(type: Type) -> bool:
    return bool(type.lengths) or isinstance(type, Struct)


@functools.lru_cache(4096)
def traits(type: Type) -> frozenset[str]:
    """The features of a type and of all that it holds."""
    found = {type.form}
    if type.lengths:
        found |= traits(type.indexed()) | {f"array of {type.indexed().form}"}
    elif isinstance(type, Struct):
        for member in type.members:
            found |= traits(member.type) | {f"{member.type.form} member", "bit-field" if member.bits else ""}
            found.add(member.order if member.type.innermost.is_matrix else "")
        widths = {np.dtype(SCALARS[leaf.scalar]).itemsize for leaf in leaves(type)}
        found.add("mixed widths" if len(widths) > 1 else "")
        found |= {"inheritance" if type.base else "", "template" if type.generic else ""}
    elif type.numeric:
        found |= {type.name, "3 wide" if 3 in type.shape else "", "1 wide" if 1 in type.shape else ""}
        found.add("one-element vector" if type.shape == (1,) else "")
        found.add(f"{type.name} {type.form}" if type.shape and type.name != "int" else "")
        found.add("not square" if len(set(type.shape)) > 1 else "")
    return frozenset(found - {"", "int", "scalar", "scalar member", "array of scalar"})


def applied(feature: str, type: Type) -> Iterator[str]:
    """The feature, and its variants for the type's form and scalar, such as `swizzle of matrix`."""
    yield feature
    if type.form != "scalar":
        yield f"{feature} of {type.form}"
    if type.numeric and type.name != "int":
        yield f"{feature} of {type.name}"


def truncates(source: Type, target: Type) -> bool:
    """Whether the target has the source's shape or a smaller one."""
    return not target.shape or (
        len(source.shape) == len(target.shape) and all(map(int.__ge__, source.shape, target.shape))
    )


def converts_implicitly(source: Type, target: Type) -> bool:
    if source.numeric and target.numeric:
        return (
            not source.shape or truncates(source, target) or (source.shape == (1,) and not target.is_matrix)
        )
    inherits = isinstance(source, Struct) and not source.lengths and source.base == target
    return source == target or inherits


def converts(source: Type, target: Type) -> bool:
    if converts_implicitly(source, target):
        return True
    if source.numeric and target.numeric:
        return len(source.shape) != len(target.shape) and size(source) == size(target)
    if "enum" in traits(source) | traits(target):
        return {source.form, target.form} == {"enum", "scalar"}
    # It is not written down whether a cast fills bit-fields or their words, or what it leaves of a matrix.
    if "bit-field" in traits(source) | traits(target):
        return False
    fits = size(source) == size(target) if source.is_matrix else size(source) >= size(target)
    return fits or source.form == "scalar"


def conversion_features(source: Type, target: Type) -> Iterator[str]:
    if source.form == "scalar" and target.form not in ("scalar", "enum"):
        yield from applied("splat", target)
    elif source != target and (is_aggregate(source) or target.form not in (source.form, "scalar")):
        yield from ("flat cast", f"{source.form} to {target.form}")
    elif size(source) > size(target):
        yield from applied("truncation", source)
    if source.numeric and target.numeric and source.name != target.name:
        yield from applied("conversion", source)
        yield from ["conversion to bool"] * (target.name == "bool")
