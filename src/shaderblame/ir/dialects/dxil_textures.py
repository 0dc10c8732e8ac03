"""DXIL's operations on textures."""

from shaderblame.ir.dialects import textures
from shaderblame.ir.dialects.textures import given
from shaderblame.ir.machine.sampling import Request, Sampling
from shaderblame.ir.text.types import I32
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
        request = textures.with_gradients(call, request) if in_quads else request
        return *textures.sample(call, texture, sampler, request), builder.number(I32, 1)

    return lower


def _gather(call: Call, texture: Typed, sampler: Typed, *operands: Typed) -> Registers:
    builder = call.builder
    request = Request(
        given(builder, *operands[:4]), given(builder, *operands[4:6]), depth=given(builder, *operands[7:])
    )
    is_raw = len(operands) == 6
    method = Sampling.gathered_raw if is_raw else textures.gathering(builder, operands[6])
    return *textures.sample(call, texture, sampler, request, method), builder.number(I32, 1)


def _level_of_detail(call: Call, texture: Typed, sampler: Typed, *operands: Typed) -> Registers:
    *place, clamped = operands
    is_clamped = bool(call.builder.integer(clamped.only))
    return textures.level_of_detail(call, texture, sampler, given(call.builder, *place), is_clamped)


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
    **dict.fromkeys(("TextureGather", "TextureGatherCmp", "TextureGatherRaw"), _gather),
    "CalculateLOD": _level_of_detail,
}
