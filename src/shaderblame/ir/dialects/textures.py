"""The parts of texture operations that DXIL and Clang's IR have in common."""

import functools
import operator
from collections.abc import Sequence

from shaderblame.ir.dialects import common
from shaderblame.ir.kernel import Register
from shaderblame.ir.machine import sampling, textures
from shaderblame.ir.machine.resources import TYPED_STRIDE
from shaderblame.ir.machine.sampling import Method, Request, Sampling
from shaderblame.ir.text.types import I32, Float, scalars
from shaderblame.ir.translate import pointers
from shaderblame.ir.translate.builder import Builder, Registers, Typed, dtype_of
from shaderblame.ir.translate.dialect import Call


def given(builder: Builder, *operands: Typed) -> Registers:
    """The operands' registers. One that the kind of texture does not need is undefined, and becomes 0."""
    return tuple(
        builder.number(operand.scalar, 0) if builder.is_undefined(register) else register
        for operand in operands
        for register in operand.registers
    )


def texel_pointer(
    builder: Builder, handle: Register, place: Registers, level: Registers = (), offsets: Registers = ()
) -> Registers:
    """The level is the mip, or the sample of a multisampled texture."""
    moved = (builder.apply(operator.add, *pair) for pair in zip(place, offsets, strict=False))
    image = level[0] if level else builder.number(I32, 0)
    index = builder.act(textures.texel_index, handle, image, *moved, *place[len(offsets) :])
    return handle, pointers.element_offset(builder, index, TYPED_STRIDE)


def dimensions(builder: Builder, handle: Register, mip: Registers, positions: Sequence[int]) -> Registers:
    level = mip[0] if mip else builder.number(I32, 0)
    return tuple(builder.act(functools.partial(textures.dimension, at), handle, level) for at in positions)


def gathering(builder: Builder, channel: Typed) -> Method:
    return functools.partial(Sampling.gathered, channel=builder.integer(channel.only))


def sample(
    call: Call, texture: Typed, sampler: Typed, request: Request, method: Method = Sampling.filtered
) -> Registers:
    """Four registers of the call's scalar type. Those that the method does not give must stay unused."""
    builder = call.builder
    action = sampling.Sample(method, tuple(map(len, request)), dtype_of(scalars(call.type)[0]))
    operands = (register for part in request for register in part)
    values = builder.act(action, texture.registers[0], sampler.registers[0], *operands)
    return tuple(builder.act(functools.partial(sampling.component, at), values) for at in range(4))


def with_gradients(call: Call, request: Request) -> Request:
    """The request with implicit gradients, which come from the other members of the quad."""
    builder, zero = call.builder, call.builder.number(Float(32), 0)

    def gradient(axis: str, register: Register) -> Register:
        if builder.known(register) is not None:
            return zero
        return common.derivative(axis, fine=False)(call, Typed(Float(32), (register,)))[0]

    dx, dy = ([gradient(axis, register) for register in request.coordinates[:3]] for axis in "xy")
    return request._replace(dx=dx, dy=dy)


def level_of_detail(call: Call, texture: Typed, sampler: Typed, place: Registers, clamped: bool) -> Registers:
    levels = sample(call, texture, sampler, with_gradients(call, Request(place)), Sampling.levels)
    return (levels[0 if clamped else 1],)
