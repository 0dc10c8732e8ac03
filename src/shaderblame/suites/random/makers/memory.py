"""Makers of variables in each kind of memory, and of expressions that name their parts."""

from collections.abc import Iterator
from contextlib import suppress

from shaderblame.hlsl.types import UINT, Type
from shaderblame.model import Kind
from shaderblame.suites.random import weights
from shaderblame.suites.random.builder import MAKERS, MOST_SCALARS, Builder, makes
from shaderblame.suites.random.makers.types import order, struct_with
from shaderblame.suites.random.tree.groups import Barrier
from shaderblame.suites.random.tree.nodes import Invalid, require
from shaderblame.suites.random.tree.operators import Assign, BinaryOperation
from shaderblame.suites.random.tree.places import Field, Index, Name, Swizzle, Variable
from shaderblame.suites.random.tree.resources import CHANNELS, RAW, ROUTES, Element, ResourceVariable
from shaderblame.suites.random.tree.statements import Declare, Evaluate
from shaderblame.suites.random.tree.syntax import Expression
from shaderblame.suites.random.tree.types import Struct, array, is_aggregate, size
from shaderblame.suites.random.tree.values import InitialiserList, ThreadIndex, constant

WRITABLE = ("local", "static", "static local", "groupshared", "RWStructuredBuffer", "RWBuffer", "texture")
TEXTURES = [
    Kind(f"{access}Texture{form}")
    for form in ("1D", "1DArray", "2DArray", "3D", *["2D"] * 5)
    for access in ("", "RW")
]


def parts(build: Builder, count: int, *forms: str) -> tuple[Expression, ...]:
    """Expressions that have `count` scalars in all."""
    made: list[Expression] = []
    while count:
        type = build.type(*forms)
        type = type if size(type) <= count else Type(build.scalar(), (min(count, 4),) * (count > 1))
        made.append(build.expression(type, build.depth - 1 if count < 5 else 0))
        count -= size(type)
    return tuple(made)


def initialiser(build: Builder, type: Type) -> Expression:
    if type.form not in ("scalar", "enum") and size(type) <= 16 and build.chance("initialiser list"):
        with suppress(Invalid), build.tentatively():
            return InitialiserList(
                type, parts(build, size(type), "scalar", "vector", "matrix", "array", "struct")
            )
    return build.given(type)


def declare(build: Builder, type: Type, initial: Expression, storage: str = "") -> Variable:
    variable = Variable(build.name("v"), type, storage, order=order(build, type))
    build.add(Declare(variable, initial), variable)
    return variable


def add_global(build: Builder, variable: Variable) -> Variable:
    require(size(variable.type) <= MOST_SCALARS * build.settings.threads)
    build.globals.append(variable)
    return variable


@makes("local", "const")
def local(build: Builder, type: Type, storage: str) -> Variable:
    return declare(build, type, build.given(type), storage.removeprefix("local"))


@makes("static", "static const")
def static(build: Builder, type: Type, storage: str) -> Variable:
    initial: Expression | None = build.given(type, constant="const" in storage or build.chance(0.7))
    initial = None if storage == "static" and build.chance(0.15) else initial
    return add_global(
        build, Variable(build.name("g"), type, storage, initial, order(build, type), namespace(build))
    )


@makes("static local")
def static_local(build: Builder, type: Type) -> Variable:
    return declare(build, type, build.given(type, constant=True), "static local")


def namespace(build: Builder) -> str:
    return build.name("N") if build.chance("namespace") else ""


@makes("groupshared")
def groupshared(build: Builder, type: Type) -> Variable:
    require(not build.scope.depth)
    first = build.given(type) if type.numeric else Name(local(build, type, "local"))
    whole = array(type, build.settings.threads) if build.has_threads else type
    variable = add_global(build, Variable(build.name("g"), whole, "groupshared", order=order(build, type)))
    build.add(
        Evaluate(Assign(Index(Name(variable), ThreadIndex()) if build.has_threads else Name(variable), first))
    )
    if build.has_threads:
        build.add(Barrier("Group"))
    return variable


def resource(build: Builder, type: Type, storage: str) -> Variable:
    loose = not storage.startswith("RW") and build.chance(0.15)
    initial = build.given(type, constant=False)
    is_constant = storage in ("cbuffer", "ConstantBuffer")
    route = build.one_of(ROUTES) if not is_constant and build.chance("resource route") else ""
    packed = storage == "cbuffer" and build.chance("packoffset")
    return add_global(
        build,
        ResourceVariable(
            build.name("B"), type, storage, initial, loose_bools=loose, route=route, packed=packed
        ),
    )


def texel(build: Builder, type: Type) -> Type:
    require(type.form in ("scalar", "vector"))
    return type if size(type) < 3 and build.chance(0.5) else Type(type.name, (4,))


@makes("cbuffer", "ConstantBuffer")
def constant_buffer(build: Builder, type: Type, storage: str) -> Variable:
    return resource(build, struct_with(build, type, plain=storage == "cbuffer"), storage)


@makes(
    "StructuredBuffer", "RWStructuredBuffer", "ByteAddressBuffer", "RWByteAddressBuffer", "Buffer", "RWBuffer"
)
def buffer(build: Builder, type: Type, storage: str) -> Variable:
    if Kind(storage).typed:
        type = texel(build, type)
    elif type.lengths or (type.numeric and build.chance(0.4)):
        type = struct_with(build, type)
    return resource(build, array(type, max(2, build.settings.threads)), storage)


@makes("texture")
def texture(build: Builder, type: Type) -> Variable:
    kind, type = build.one_of(TEXTURES), texel(build, type)
    return resource(build, array(type, *(2, 2, 4)[-kind.axes - kind.layered :]), kind.value)


def index(build: Builder, length: int, shared: bool = False) -> Expression:
    if shared and build.has_threads and length >= build.settings.threads and build.chance(0.85):
        return ThreadIndex()
    if not build.chance("run-time index"):
        return constant(UINT, build.random.randrange(length))
    if build.depth > 0 and build.chance(0.3):
        return BinaryOperation("%", build.expression(UINT, 0), constant(UINT, length))
    if build.has_threads and build.chance(0.5):
        return BinaryOperation(
            "%", BinaryOperation("+", ThreadIndex(), build.given(UINT, range(4))), constant(UINT, length)
        )
    return build.given(UINT, range(length), constant=False)


def named(build: Builder, variable: Variable, writing: bool, own: bool = True) -> Expression:
    """The variable, or an element of a buffer or texture. With `own`, usually the thread's element."""
    if not own and variable.storage == "groupshared":
        return Index(Name(variable), index(build, variable.type.lengths[0]))
    if not isinstance(variable, ResourceVariable) or variable.kind is Kind.CONSTANT:
        return Name(variable)
    kind, element = variable.kind, variable.element
    methods = ["", "Load"] if kind not in RAW or element.name == "uint" else [""]
    if kind.axes and not kind.writable and element.name == "float":
        methods += [
            "SampleLevel",
            *[f"Gather{build.one_of(CHANNELS)}"] * (kind.axes == 2 and size(element) == 4),
        ]
    indices = tuple(index(build, length, own and kind.writable) for length in variable.type.lengths)
    return Element(variable, indices, "" if writing and kind not in RAW else build.one_of(methods))


def inner_types(type: Type) -> Iterator[Type]:
    if type.lengths:
        yield type.indexed()
    elif isinstance(type, Struct):
        yield from (member.type for member in type.members)


def holds(whole: Type, wanted: Type) -> bool:
    if whole.numeric and wanted.numeric and not wanted.is_matrix:
        return whole.name == wanted.name and size(whole) >= size(wanted)
    return whole == wanted or any(holds(inner, wanted) for inner in inner_types(whole))


def swizzle(build: Builder, whole: Expression, count: int, distinct: bool) -> Expression:
    places = range(size(whole.type))
    picks = build.random.sample(places, count) if distinct else build.random.choices(places, k=count)
    return Swizzle(whole, tuple(picks), build.chance(0.2))


def part(build: Builder, whole: Expression, wanted: Type, writing: bool) -> Expression:
    type = whole.type
    if type == wanted and not (type.form == "vector" and build.chance(0.15)):
        return whole
    if type.lengths:
        shared = isinstance(whole, Name) and whole.variable.is_shared
        return part(build, Index(whole, index(build, type.lengths[0], shared)), wanted, writing)
    if isinstance(type, Struct):
        name = build.one_of([member.name for member in type.members if holds(member.type, wanted)])
        return part(build, Field(whole, name), wanted, writing)
    if type.shape[1:] != (1,) and holds(type.indexed(), wanted) and build.chance(0.6):
        return part(build, Index(whole, index(build, type.shape[0])), wanted, writing)
    if size(wanted) == 1 < size(type) and build.chance(0.15):
        count = build.random.randint(2, min(size(type), 4))
        return Index(swizzle(build, whole, count, writing), index(build, count))
    return swizzle(build, whole, size(wanted), writing)


def container(build: Builder, type: Type) -> Type:
    """A type that contains the given one."""
    around = build.pick(["scalar", "vector", "matrix", "array", *["struct"] * (not build.scope.closed)])
    if around == "struct" and type.form != "enum":
        return struct_with(build, type)
    if around == "array" and size(type) <= 12 and type.form != "enum":
        return array(type, build.random.randint(2, 3))
    if around in ("vector", "matrix") and type.form in ("scalar", "vector"):
        rows = (build.random.randint(2, 3),) * (around == "matrix")
        return Type(type.name, (*rows, build.random.randint(max(size(type), 2), 4)))
    return type


def place(build: Builder, type: Type, writing: bool = False, storages: tuple[str, ...] = ()) -> Expression:
    """A variable or a part of one. A new variable is declared if none fits."""
    scope = build.scope
    known = [
        variable
        for variable in scope.variables + build.globals * (not scope.closed)
        if holds(variable.type, type)
        and not (writing and (variable in scope.fixed or not variable.writable))
        and (not storages or variable.storage in storages)
    ]
    if known and build.chance(0.8):
        variable = build.one_of(known)
    else:
        storages = (
            ("local",) if scope.closed else storages or (WRITABLE if writing else tuple(weights.STORAGE))
        )
        variable = build.make(storages, container(build, type) if build.chance(0.6) else type)
    whole = named(build, variable, writing)
    require(holds(whole.type, type))
    found = part(build, whole, type, writing)
    require(found.writable or not writing)
    require(not (isinstance(found, Name) and isinstance(variable, ResourceVariable)))
    return found


@makes("variable")
def read(build: Builder, type: Type) -> Expression:
    if build.scope.constant:
        require(type.numeric)
        return build.given(type)
    with suppress(Invalid), build.tentatively():
        return place(build, type)
    return Name(MAKERS["local"](build, type)) if is_aggregate(type) else build.given(type)


def target(build: Builder, type: Type | None = None) -> Expression:
    """An lvalue. It is usually part of an existing variable, so that the write affects an output."""
    scope = build.scope
    existing = [v.type for v in scope.variables + build.globals * (not scope.closed) if v.writable]
    if not type and existing and build.chance(0.7):
        type = build.one_of(existing)
        while (inner := list(inner_types(type))) and build.chance(0.75):
            type = build.one_of(inner)
        if type.numeric and type.shape and build.chance(0.5):
            count = build.random.randint(1, min(size(type), 4))
            type = Type(type.name, (count,) * (count > 1))
    return place(build, type or build.type(), writing=True)
