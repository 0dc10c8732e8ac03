"""Makers of types."""

from dataclasses import replace

from shaderblame.hlsl.types import Enum, Type
from shaderblame.suites.random.builder import Builder, makes
from shaderblame.suites.random.tree.nodes import require
from shaderblame.suites.random.tree.types import Member, Struct, array


@makes("scalar")
def scalar(build: Builder) -> Type:
    return Type(build.scalar())


@makes("vector")
def vector(build: Builder) -> Type:
    return Type(build.scalar(), (1 if build.chance("one-element vector") else build.random.randint(2, 4),))


@makes("matrix")
def matrix(build: Builder) -> Type:
    shape = tuple(build.random.choices((1, 2, 3, 4), (1, 12, 7, 3), k=2))
    require(shape != (1, 1))
    return Type(build.scalar(), shape)


@makes("array")
def array_type(build: Builder) -> Type:
    lengths = build.one_of([(1,), (2,), (2,), (3,), (3,), (4,), (2, 2), (2, 3)])
    return array(build.type("scalar", "vector", "matrix", "struct"), *lengths)


@makes("enum")
def enum(build: Builder) -> Type:
    return Enum(build.name("E"), underlying=build.one_of(["int", "uint"]), scoped=build.chance(0.5))


def order(build: Builder, type: Type) -> str:
    if not type.innermost.is_matrix:
        return ""
    return next((name for name in ("row_major", "column_major") if build.chance(name)), "")


def member(build: Builder, type: Type) -> Member:
    return Member(build.name("m"), type, order=order(build, type))


def small_type(build: Builder) -> Type:
    if build.structs and build.chance(0.2):
        return build.one_of(build.structs)
    type = build.numeric()
    return array(type, build.random.randint(1, 3)) if build.chance(0.2) else type


def struct_with(build: Builder, *types: Type, plain: bool = False) -> Struct:
    """A new struct that has members of those types among others."""
    members = [member(build, type) for type in types]
    members += [
        member(build, small_type(build)) for _ in range(build.random.randint(not types, 3 - len(types)))
    ]
    build.random.shuffle(members)
    struct = Struct(build.name("S"), own=tuple(members))
    if plain:
        return struct
    if build.chance("bit-field"):
        scalars = build.random.choices(("int", "uint"), k=build.random.randint(1, 3))
        fields = [Member(build.name("m"), Type(name), build.random.randint(5, 20)) for name in scalars]
        place = build.random.randint(0, len(members))
        struct = replace(struct, own=(*members[:place], *fields, *members[place:]))
    if build.chance("inheritance"):
        struct = replace(struct, base=struct_with(build, plain=build.chance(0.8)))
    if members[0].type.numeric and not members[0].order and build.chance("template"):
        struct = replace(struct, generic=members[0].type)
    build.structs.append(struct)
    return struct


@makes("struct")
def struct(build: Builder) -> Type:
    return build.one_of(build.structs) if build.structs and build.chance(0.5) else struct_with(build)
