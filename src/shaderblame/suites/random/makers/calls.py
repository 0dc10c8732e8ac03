"""Makers of calls, each with a function of its own."""

from contextlib import suppress
from dataclasses import replace

from shaderblame.hlsl.types import Type, leaves
from shaderblame.suites.random.builder import Builder, makes
from shaderblame.suites.random.makers import memory
from shaderblame.suites.random.makers.expressions import convertible
from shaderblame.suites.random.makers.statements import perform, value_for
from shaderblame.suites.random.makers.types import order
from shaderblame.suites.random.tree.functions import Argument, Call, Return
from shaderblame.suites.random.tree.nodes import Invalid, require, substituted
from shaderblame.suites.random.tree.operators import Assign
from shaderblame.suites.random.tree.places import Name, Variable
from shaderblame.suites.random.tree.statements import Declare, Evaluate
from shaderblame.suites.random.tree.syntax import Expression
from shaderblame.suites.random.tree.types import Struct

OVERLOADED = ("+", "-", "*", "/", "<<", "|", "==", "<", "[]", "()")


def parameter(build: Builder, type: Type) -> Variable:
    return Variable(build.name("p"), type, order=order(build, type))


def passed_in(build: Builder, type: Type) -> Argument:
    return Argument(parameter(build, type), build.expression(convertible(build, type), 0))


def function(
    build: Builder, returns: Type, arguments: list[Argument], closed: bool, receiver: Argument | None = None
) -> Call:
    require(build.scope.depth < 2 and not build.scope.closed and not returns.lengths)
    readable = [argument.parameter for argument in arguments if argument.direction != "out"]
    readable += [receiver.parameter] if receiver else []
    with build.inside(variables=readable, jumps=(), returns=returns, closed=closed, lockstep=False) as scope:
        for argument in arguments:
            if argument.direction == "out":
                assignment = Assign(Name(argument.parameter), value_for(build, argument.parameter.type))
                build.add(Evaluate(assignment), argument.parameter)
        for _ in range(
            build.random.randint(0, 1) + any(a.direction == "inout" for a in [*arguments, receiver] if a)
        ):
            with suppress(Invalid):
                build.statement()
        end = Return(returns, value_for(build, returns))
    generic = next((a.parameter.type for a in arguments if a.parameter.type.numeric and not receiver), None)
    generic = generic if build.chance("template") else None
    if arguments and arguments[-1].direction == "in" and build.chance("default argument"):
        type = arguments[-1].parameter.type
        if type.numeric and not generic:
            arguments[-1] = Argument(
                arguments[-1].parameter, build.given(type, constant=True), is_default=True
            )
    namespace = "" if receiver else memory.namespace(build)
    return Call(
        build.name("f"),
        tuple(arguments),
        tuple(scope.statements),
        end,
        generic,
        receiver,
        namespace=namespace,
    )


@makes("call")
def call(build: Builder, type: Type) -> Expression:
    types = [type, build.type()][: build.random.randint(1, 2)]
    return function(build, type, [passed_in(build, each) for each in types], closed=True)


@makes("out", "inout")
def call_that_writes(build: Builder, direction: str) -> None:
    arguments = [passed_in(build, build.type()) for _ in range(build.random.randint(0, 1))]
    for _ in range(build.one_of([1, 1, 1, 2])):
        target = memory.target(build)
        converts = target.type.numeric and build.chance("implicit conversion")
        inner = target.type.of(build.scalar()) if converts else target.type
        arguments.append(Argument(parameter(build, inner), target, direction))
    build.random.shuffle(arguments)
    returns = build.type("scalar", "scalar", "vector", "matrix", "struct")
    perform(build, function(build, returns, arguments, closed=False), uses_value=0.6)


@makes("deduction")
def call_of_template(build: Builder) -> None:
    """The function writes to its parameter, which shows whether that is a copy."""
    type = build.type()
    given, inner = Name(memory.declare(build, type, build.given(type))), Variable(build.name("p"), type)
    argument = Argument(inner, given, build.one_of(["in", "in", "inout"]))
    made = function(build, build.numeric(), [argument], closed=True)
    part = memory.part(build, Name(inner), Type(leaves(type)[0].scalar), writing=True)
    body = Evaluate(Assign(part, build.given(part.type, constant=True))), *made.body
    perform(build, replace(made, body=body, generic=type, deduced=True), uses_value=0.6)


@makes("method", "operator overload")
def method(build: Builder, feature: str) -> None:
    struct = build.type("struct")
    assert isinstance(struct, Struct)
    receiver = Argument(Variable("this", struct), memory.target(build, struct), "inout")
    arguments = [
        passed_in(build, build.numeric()) for _ in range(build.random.randint(feature != "method", 1))
    ]
    inner = [member.type for member in struct.members if member.type.numeric]
    made = function(build, build.one_of(inner), arguments, True, receiver)
    if feature == "operator overload":
        made = replace(made, operator=build.one_of(OVERLOADED))
    if build.chance(0.15):
        made = through_copy(build, made, receiver.parameter)
    perform(build, made, uses_value=0.8)


def through_copy(build: Builder, method: Call, this: Variable) -> Call:
    """The same method, but it works on a copy of `this`, and may assign that back."""
    copy = Variable(build.name("v"), this.type)
    start = Declare(copy, build.given(this.type, constant=True)), Evaluate(Assign(Name(copy), Name(this)))
    back = (Evaluate(Assign(Name(this), Name(copy))),) if build.chance(0.5) else ()
    body = (*start, *substituted(method.body, this, copy), *back)
    return replace(method, body=body, end=substituted(method.end, this, copy))
