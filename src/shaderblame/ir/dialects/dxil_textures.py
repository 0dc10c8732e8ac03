"""DXIL's operations on textures."""

from shaderblame.ir.dialects import textures
from shaderblame.ir.dialects.textures import given
from shaderblame.ir.machine.textures import Request
from shaderblame.ir.text.types import I32, Float, scalars
from shaderblame.ir.translate.builder import Registers, Typed
from shaderblame.ir.translate.dialect import Call, Intrinsic

OPERAND_COUNTS = {"coordinates": 4, "offsets": 3, "dx": 3, "dy": 3}


def _sample(*parts: str, in_quads: bool = False) -> Intrinsic:
    """The parts of a `Request` that follow the coordinates and offsets."""

    def lower(call: Call, texture: Typed, sampler: Typed, *operands: Typed) -> Registers:
        builder, remaining, fields = call.builder, list(operands), {}
        for part in ("coordinates", "offsets", *parts):
            taken, remaining = remaining[: (count := OPERAND_COUNTS.get(part, 1))], remaining[count:]
            if part != "least_level" or not builder.is_undefined(taken[0].only):
                fields[part] = given(builder, *taken)
        request = Request(**fields)
        request = textures.with_gradients(call, Float(32), request) if in_quads else request
        values = textures.sample(builder, scalars(call.type)[0], texture, sampler, request)
        return *values, builder.number(I32, 1)

    return lower


def _gather(call: Call, texture: Typed, sampler: Typed, *operands: Typed) -> Registers:
    builder = call.builder
    request = Request(
        given(builder, *operands[:4]), given(builder, *operands[4:6]), depth=given(builder, *operands[7:])
    )
    channel = builder.integer(operands[6].only)
    values = textures.sample(builder, scalars(call.type)[0], texture, sampler, request, channel)
    return *values, builder.number(I32, 1)


OPERATIONS: dict[str, Intrinsic] = {
    "Sample": _sample("least_level", in_quads=True),
    "SampleBias": _sample("level", "least_level", in_quads=True),
    "SampleLevel": _sample("level"),
    "SampleGrad": _sample("dx", "dy", "least_level"),
    "SampleCmp": _sample("depth", "least_level", in_quads=True),
    "SampleCmpLevelZero": _sample("depth"),
    "SampleCmpLevel": _sample("depth", "level"),
    "SampleCmpGrad": _sample("depth", "dx", "dy", "least_level"),
    "SampleCmpBias": _sample("depth", "level", "least_level", in_quads=True),
    "TextureGather": _gather,
    "TextureGatherCmp": _gather,
}
