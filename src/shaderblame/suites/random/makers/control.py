"""Makers of branches, loops and jumps."""

from shaderblame.hlsl.types import FLOAT, INT, UINT, Type
from shaderblame.suites.random.builder import Builder, makes
from shaderblame.suites.random.makers import memory
from shaderblame.suites.random.makers.expressions import condition
from shaderblame.suites.random.tree.functions import Return
from shaderblame.suites.random.tree.nodes import require
from shaderblame.suites.random.tree.operators import Assign, BinaryOperation
from shaderblame.suites.random.tree.places import Name, Variable
from shaderblame.suites.random.tree.statements import Arm, Evaluate, If, Jump, LongLoop, Loop, Switch
from shaderblame.suites.random.tree.syntax import Expression, Statement
from shaderblame.suites.random.tree.values import constant

HINTS = ("[loop]", "[fastopt]", "[allow_uav_condition]")


def prepare(build: Builder) -> None:
    """Declare a variable for a nested block to write, since its own variables are never output."""
    if not any(variable.writable for variable in build.scope.variables) or build.chance(0.3):
        type = build.type()
        memory.declare(build, type, build.given(type))


@makes("if")
def branch(build: Builder) -> None:
    prepare(build)
    test, attribute = condition(build, 1), build.one_of(["", "", "", "[branch]", "[flatten]"])
    lockstep = build.scope.lockstep and attribute != "[flatten]"
    blocks = [build.block(lockstep=lockstep) for _ in range(build.random.randint(1, 2))]
    build.add(If(test, blocks[0], blocks[-1] if blocks[1:] else (), attribute))


@makes("loop")
def loop(build: Builder) -> None:
    prepare(build)
    scope, type = build.scope, FLOAT if build.chance("float counter") else build.one_of([INT, UINT])
    counter, bound = Variable(build.name("i"), type), build.given(type, (0, 1, 2, 3, 3, 4, 5))
    if build.chance(0.25):  # optimisers replace such a loop with a formula
        term = BinaryOperation("*", Name(counter), Name(counter)) if build.chance(0.3) else Name(counter)
        body: tuple[Statement, ...] = (Evaluate(Assign(memory.target(build, type), term, "+")),)
        bound = build.given(type, range(2, 20), constant=False)
    else:
        variables, fixed = [*scope.variables, counter], (*scope.fixed, counter)
        body = build.block(variables=variables, fixed=fixed, jumps=("break", "continue"))
    attribute = build.one_of(["", "", "", "[unroll]" if bound.constant else "[loop]", build.one_of(HINTS)])
    limit: Expression = bound
    if not bound.constant and build.chance(0.7):  # a buffer would be read again in each turn
        limit = Name(variable := memory.declare(build, type, bound))
        scope.variables.remove(variable)
    build.add(Loop(counter, limit, body, build.one_of(["for", "for", "while", "do", "countdown"]), attribute))


@makes("long loop")
def long_loop(build: Builder) -> None:
    require(not build.scope.depth)
    counter = Variable(build.name("i"), FLOAT if build.chance("float counter") else build.one_of([INT, UINT]))
    total = Variable(build.name("v"), Type(build.scalar(("int", "uint", "float", "double"))))
    turns = build.given(counter.type, (40, 100, 257, 1000, 3000), constant=build.chance(0.7))
    build.add(
        LongLoop(total, counter, turns, build.given(total.type, (1, 1, 2, 3), constant=build.chance(0.7))),
        total,
    )


@makes("switch")
def switch(build: Builder) -> None:
    prepare(build)
    type, jumps = build.one_of([INT, UINT]), (*build.scope.jumps, "break")
    selector = BinaryOperation("&", build.expression(type, 1), constant(type, 3))
    labels = build.random.sample([0, 1, 2, 3, None], build.random.randint(2, 3))
    # Whether threads that enter an arm by different labels are together there is open.
    arms = [Arm(label, build.block(jumps=jumps, lockstep=False), build.chance(0.25)) for label in labels]
    build.add(Switch(selector, tuple(arms), build.one_of(["", "", "", "[branch]", "[flatten]"])))


@makes("early exit")
def early_exit(build: Builder) -> None:
    scope = build.scope
    require(scope.jumps or scope.returns)
    if scope.returns and (not scope.jumps or build.chance(0.4)):
        leave: Statement = Return(scope.returns, build.expression(scope.returns, 1), early=True)
    else:
        leave = Jump(build.one_of(scope.jumps))
    test = condition(build, 1)
    build.add(If(test, (*(build.block() if build.chance(0.4) else ()), leave)))
