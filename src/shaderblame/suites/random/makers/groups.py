"""Makers of barriers, atomics and wave operations."""

from shaderblame.hlsl.types import BOOL, INT, UINT
from shaderblame.suites.random.builder import MAKERS, Builder, makes
from shaderblame.suites.random.makers import memory
from shaderblame.suites.random.tree.groups import ATOMICS, WAVE_OPERATIONS, Atomic, Barrier, Wave, wave_result
from shaderblame.suites.random.tree.nodes import require
from shaderblame.suites.random.tree.operators import Assign
from shaderblame.suites.random.tree.places import Name, Variable, root
from shaderblame.suites.random.tree.statements import Evaluate

SHARED = ("groupshared", "RWStructuredBuffer")


@makes("barrier")
def exchange(build: Builder) -> None:
    """Each thread writes its own element, and then reads another's."""
    require(build.has_threads and build.scope.lockstep)
    type = build.type()
    target = memory.place(build, type, writing=True, storages=SHARED)
    variable = root(target)
    assert variable
    barrier = build.one_of(["All", "Group" if variable.storage == "groupshared" else "Device"])
    build.add(Evaluate(Assign(target, build.expression(type, 1))))
    build.add(Barrier(barrier))
    memory.declare(
        build, type, memory.part(build, memory.named(build, variable, False, own=False), type, False)
    )
    build.add(Barrier(barrier))


@makes("atomic")
def atomic(build: Builder) -> None:
    require(not build.scope.closed)
    type, operation = build.one_of([INT, UINT]), build.one_of(list(ATOMICS))
    if build.chance(0.15):
        target = memory.named(build, MAKERS["RWByteAddressBuffer"](build, type := UINT), writing=True)
    else:
        target = memory.place(build, type, writing=True, storages=(*SHARED, "RWBuffer"))
    arguments = tuple(build.expression(type, 0) for _ in range(1 + (operation == "CompareExchange")))
    original = Variable(build.name("v"), type) if "Exchange" in operation or build.chance(0.4) else None
    build.add(Atomic(operation, target, arguments, original), *filter(None, [original]))
    if build.has_threads and not build.scope.depth:
        build.add(Barrier("All"))


@makes("wave")
def wave(build: Builder) -> None:
    require(build.has_threads and build.scope.lockstep)
    require(build.settings.wave_size or build.settings.threads <= 4)
    operation = build.one_of(list(WAVE_OPERATIONS))
    scalars = WAVE_OPERATIONS[operation][0]
    type = build.numeric().of(build.scalar(scalars)) if scalars else BOOL
    variable = Variable(build.name("v"), wave_result(operation, type))
    operand = build.given(type, (1, 1, 2, 3) if "Product" in operation else ())
    build.add(
        Wave(variable, operation, operand if build.chance(0.6) else build.expression(type, 1)), variable
    )
    if build.scope.depth:
        build.add(Evaluate(Assign(memory.target(build, variable.type), Name(variable))))
