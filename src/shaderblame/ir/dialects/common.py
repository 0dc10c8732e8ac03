"""Ways to make an intrinsic, and the intrinsics that the dialects share under different names."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from shaderblame.hlsl.packing import ROW
from shaderblame.ir.kernel import Action, Register
from shaderblame.ir.machine import accesses, waves
from shaderblame.ir.machine.open_results import Rounding
from shaderblame.ir.machine.resources import COUNTER_VIEW
from shaderblame.ir.machine.threads import WAVE_SIZES, Threads
from shaderblame.ir.reading import Open
from shaderblame.ir.semantics import floats, integers, precision
from shaderblame.ir.semantics.values import Data, Function, Operation, unsigned
from shaderblame.ir.text.types import I1, I32, I64, Float
from shaderblame.ir.translate import pointers, watching
from shaderblame.ir.translate.arithmetic import float_operation, regroup, resize
from shaderblame.ir.translate.builder import Builder, Registers, Typed, columns
from shaderblame.ir.translate.dialect import Call, Intrinsic

LARGEST_HALF = 65504
ACROSS = {"x": 1, "y": 2, "diagonal": 3}
"""What to flip in a quad member's number to reach its neighbour."""


def elementwise(*functions: Operation | Function) -> Intrinsic:
    """An intrinsic that works element by element. With several functions it returns a struct."""
    return lambda call, *arguments: tuple(x for f in functions for x in call.builder.each(f, *arguments))


def float_arithmetic(function: Function) -> Intrinsic:
    return lambda call, *arguments: float_operation(call.builder, function, *arguments)


def float_function(name: str) -> Intrinsic:
    return float_arithmetic(floats.FUNCTIONS[name])


def dot2add(call: Call, total: Typed, *halves: Typed) -> Registers:
    builder, single = call.builder, floats.convert(np.dtype(np.float32))
    factors = (Typed(total.type, builder.each(single, half)) for half in halves)
    products = Typed(total.type, float_operation(builder, floats.sum_of_products, *factors))
    return float_operation(builder, operator.add, total, products)


def half_bits(call: Call, source: Typed) -> Registers:
    """`f32tof16`, whose rounding is open."""
    bits = call.builder.each(floats.half_bits_toward_zero, source)
    bits = watching.watched(call.builder, Rounding(precision.of_half_bits), bits, source)
    return watching.open_if(
        call.builder, Open.NOT_FINITE, lambda x: ~(np.abs(x) <= LARGEST_HALF), bits, source
    )


def make_double(call: Call, low: Typed, high: Typed) -> Registers:
    return regroup(call.builder, sum(columns(low, high), ()), I32, Float(64))


def split_double(call: Call, double: Typed) -> Registers:
    words = regroup(call.builder, double.registers, Float(64), I32)
    return words[0::2] + words[1::2]


def thread_value(value: Callable[..., Data]) -> Intrinsic:
    """An intrinsic that gives an id. `value` takes the threads, and the axis if the intrinsic has one."""

    def lower(call: Call, *axis: Typed) -> Registers:
        builder = call.builder
        axes = [builder.integer(argument.only) for argument in axis]
        register = builder.act(lambda batch: np.uint32(value(batch.threads, *axes)))
        return (resize(builder, register, I32, I64),) if call.type == I64 else (register,)

    return lower


dispatch_id, group_id, id_in_group = map(
    thread_value, (Threads.dispatch_id, Threads.group_id, Threads.id_in_group)
)
index_in_group = thread_value(lambda threads: threads.index_in_group)
lane_index = thread_value(lambda threads: threads.index_in_wave)
lane_count = thread_value(lambda threads: threads.wave_size)


def across_lanes(action: Action) -> Intrinsic:
    def lower(call: Call, *arguments: Typed) -> Registers:
        elements = columns(*arguments) if arguments else [()]
        return tuple(call.builder.act(action, *inputs) for inputs in elements)

    return lower


def counting(action: Action) -> Intrinsic:
    """An intrinsic that counts the lanes in which a bool is true, from an action that sums."""

    def lower(call: Call, bit: Typed, *others: Typed) -> Registers:
        return across_lanes(action)(call, Typed(I32, (resize(call.builder, bit.only, I1, I32),)), *others)

    return lower


def lane_mask(action: Action) -> Intrinsic:
    return lambda call, x: tuple(
        call.builder.act(functools.partial(action, word), x.only) for word in range(4)
    )


def all_equal(call: Call, value: Typed) -> Registers:
    first = Typed(value.type, across_lanes(waves.read_first_lane)(call, value))
    same = call.builder.each(lambda a, b: (a == b) | (unsigned(a) == unsigned(b)), value, first)
    return across_lanes(waves.reduction("and"))(call, Typed(I1, same))


def read_quad(call: Call, value: Typed, flip: int | Typed, keep: int = 3, square: bool = False) -> Registers:
    flip = flip if isinstance(flip, Typed) else word(call.builder, flip)
    return across_lanes(waves.ReadQuad(keep, square))(call, value, flip)


def derivative(axis: str, fine: bool) -> Intrinsic:
    def lower(call: Call, value: Typed) -> Registers:
        keep = 3 - ACROSS[axis] if fine else 0
        far, near = (
            Typed(value.type, read_quad(call, value, at, keep, square=True)) for at in (ACROSS[axis], 0)
        )
        return call.builder.each(operator.sub, far, near)

    return lower


def barrier_by_type(call: Call, memory: Typed, semantics: Typed) -> Registers:
    """`Barrier(memoryTypeFlags, semanticFlags)`"""
    types, waits = call.builder.integer(memory.only), bool(call.builder.integer(semantics.only) & 1)
    return pointers.barrier(call.builder, waits, groupshared=bool(types & 2), buffers=bool(types & 1))


def barrier_by_handle(call: Call, _: Typed, semantics: Typed) -> Registers:
    return barrier_by_type(call, word(call.builder, 1), semantics)


def word(builder: Builder, number: int) -> Typed:
    return Typed(I32, (builder.number(I32, number),))


def view_of(builder: Builder, handle: Register, view: int) -> Register:
    return builder.apply(integers.OR, handle, builder.number(I32, view))


def update_counter(call: Call, handle: Typed, direction: Typed) -> Registers:
    """An increment gives the old count, and a decrement the new one."""
    builder = call.builder
    step = word(builder, 1 if builder.integer(direction.only) == 1 else -1)
    counter = view_of(builder, handle.registers[0], COUNTER_VIEW), builder.number(I64, 0)
    (old,) = pointers.atomic(builder, "add", counter, [step])
    return (old if builder.integer(step.only) == 1 else builder.apply(operator.add, old, step.only),)


def element_count(builder: Builder, handle: Register) -> Register:
    return builder.act(accesses.Query(accesses.element_count), handle)


def load_constant_row(call: Call, handle: Typed, row: Typed) -> Registers:
    builder = call.builder
    return pointers.load(builder, call.type, (handle.registers[0], pointers.scaled(builder, row.only, ROW)))


def wave_sizes(least: int, most: int = 0, preferred: int = 0) -> tuple[int, ...]:
    """From the arguments of `[WaveSize]`, where 0 stands for one that is absent."""
    allowed = [size for size in WAVE_SIZES if least <= size <= (most or least)]
    return tuple(sorted(allowed, key=lambda size: size != preferred))
