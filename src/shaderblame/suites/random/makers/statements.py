"""Makers of declarations and assignments."""

from shaderblame.hlsl.types import BOOL, UINT, Type
from shaderblame.suites.random.builder import MAKERS, Builder, makes
from shaderblame.suites.random.makers import memory
from shaderblame.suites.random.makers.expressions import condition, convertible, right_operand
from shaderblame.suites.random.tree.nodes import require
from shaderblame.suites.random.tree.operators import GROUPS, Assign, Conditional, Increment, Logical
from shaderblame.suites.random.tree.places import Name, Variable
from shaderblame.suites.random.tree.resources import Dimensions, IncrementCounter, Store
from shaderblame.suites.random.tree.statements import Evaluate
from shaderblame.suites.random.tree.syntax import Expression


def depth(build: Builder) -> int:
    return build.one_of((0, 1, 1) if build.scope.depth else (0, 1, 1, 2, 2))


def value_for(build: Builder, type: Type, least_depth: int = 0) -> Expression:
    return build.expression(convertible(build, type), max(depth(build), least_depth))


def perform(build: Builder, effect: Expression, uses_value: float = 0.15) -> None:
    """Add a statement with that side effect, in which nothing else is unsequenced with it."""
    if not build.chance(uses_value):
        build.add(Evaluate(effect))
        return
    if effect.type.form == "scalar" and build.chance(0.2):
        effect = Logical(build.one_of(["&&", "||"]), condition(build, 1), effect)
    elif effect.type.numeric and build.chance(0.2):
        effect = Conditional(build.expression(BOOL, 1), effect, build.expression(effect.type, 0))
    memory.declare(build, effect.type, effect)


@makes("declaration")
def declaration(build: Builder) -> None:
    type = build.type()
    listed = build.chance("initialiser list")
    memory.declare(build, type, memory.initialiser(build, type) if listed else value_for(build, type, 1))


@makes("constant expression")
def constant_expression(build: Builder) -> None:
    require(not build.scope.closed)
    type = build.numeric()
    with build.inside(variables=[], closed=True, constant=True):
        initial = build.expression(convertible(build, type), build.one_of((1, 1, 2)))
    variable = Variable(build.name("g"), type, build.one_of(["static const", "static"]), initial)
    memory.declare(build, type, Name(memory.add_global(build, variable)))


@makes("assignment")
def assignment(build: Builder) -> None:
    if not build.scope.closed and build.chance(build.weights["RWByteAddressBuffer"] / 10):
        buffer = MAKERS["RWByteAddressBuffer"](build, build.type("scalar", "vector", "struct"))
        element = memory.named(build, buffer, writing=True)
        build.add(Store(element, build.expression(element.type, depth(build))))
    else:
        target = memory.target(build)
        perform(build, Assign(target, value_for(build, target.type)))


@makes("compound assignment")
def compound_assignment(build: Builder) -> None:
    target = memory.target(build)
    require(target.type.numeric)
    groups = ["arithmetic", "arithmetic", "division", *["bitwise", "shift"] * (not target.type.floating)]
    symbol = build.one_of(GROUPS[build.one_of(groups)])
    perform(
        build,
        Assign(target, right_operand(build, symbol, convertible(build, target.type), depth(build)), symbol),
    )


@makes("increment")
def increment(build: Builder) -> None:
    perform(build, Increment(memory.target(build), build.one_of("+-"), build.chance(0.5)), uses_value=0.5)


@makes("GetDimensions")
def dimensions(build: Builder) -> None:
    require(not build.scope.closed)
    resource = build.make(["StructuredBuffer", "RWByteAddressBuffer", "Buffer", "texture"], build.numeric())
    variable = Variable(build.name("v"), Type("uint", (4,)))
    build.add(Dimensions(variable, resource), variable)


@makes("counter")
def counter(build: Builder) -> None:
    require(not build.scope.closed and build.settings.threads == 1)
    resource = build.make(["RWStructuredBuffer"], build.type("scalar", "vector"))
    for _ in range(2):
        variable = Variable(build.name("v"), UINT)
        build.add(IncrementCounter(variable, resource), variable)
