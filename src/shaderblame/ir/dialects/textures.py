"""What the dialects' operations on textures share."""

import functools
import operator
from collections.abc import Sequence

from shaderblame.ir.dialects import common
from shaderblame.ir.kernel import Register
from shaderblame.ir.machine import textures
from shaderblame.ir.machine.resources import TYPED_STRIDE
from shaderblame.ir.machine.textures import Request
from shaderblame.ir.text.types import I32, Scalar
from shaderblame.ir.translate import pointers
from shaderblame.ir.translate.builder import Builder, Registers, Typed, dtype_of
from shaderblame.ir.translate.dialect import Call


def given(builder: Builder, *operands: Typed) -> Registers:
    """Their registers. An operand that the kind of texture does not need is undefined, and counts as 0."""
    return tuple(
        builder.number(operand.scalar, 0) if builder.is_undefined(register) else register
        for operand in operands
        for register in operand.registers
    )


def texel_pointer(
    builder: Builder, handle: Register, place: Registers, mip: Registers = (), offsets: Registers = ()
) -> Registers:
    moved = (builder.apply(operator.add, *pair) for pair in zip(place, offsets, strict=False))
    level = mip[0] if mip else builder.number(I32, 0)
    index = builder.act(textures.texel_index, handle, level, *moved, *place[len(offsets) :])
    return handle, pointers.element_offset(builder, index, TYPED_STRIDE)


def dimensions(builder: Builder, handle: Register, mip: Registers, positions: Sequence[int]) -> Registers:
    level = mip[0] if mip else builder.number(I32, 0)
    return tuple(builder.act(functools.partial(textures.dimension, at), handle, level) for at in positions)


def sample(
    builder: Builder,
    scalar: Scalar,
    texture: Typed,
    sampler: Typed,
    request: Request,
    channel: int | None = None,
) -> Registers:
    """With a channel, it gathers."""
    action = textures.Sample(tuple(map(len, request)), dtype_of(scalar), channel)
    operands = (register for part in request for register in part)
    values = builder.act(action, texture.registers[0], sampler.registers[0], *operands)
    return tuple(builder.act(functools.partial(textures.component, at), values) for at in range(4))


def with_gradients(call: Call, scalar: Scalar, request: Request) -> Request:
    """From the neighbours in the quad."""
    place = Typed(scalar, tuple(request.coordinates))
    dx, dy = (common.derivative(axis, fine=False)(call, place) for axis in "xy")
    return request._replace(dx=dx, dy=dy)
