"""Clang's intrinsics on textures."""

from shaderblame.ir.dialects import common, textures
from shaderblame.ir.machine.sampling import Request, Sampling
from shaderblame.ir.machine.textures import LEVELS
from shaderblame.ir.text.types import scalars
from shaderblame.ir.translate import pointers
from shaderblame.ir.translate.builder import Registers, Typed
from shaderblame.ir.translate.dialect import Call, Intrinsic


def _sample(*parts: str, in_quads: bool = False) -> Intrinsic:
    """The parts of a `Request` that follow the coordinates. The last may be absent."""

    def lower(call: Call, texture: Typed, sampler: Typed, *operands: Typed) -> Registers:
        fields = dict(zip(("coordinates", *parts), operands, strict=False))
        channel = fields.pop("channel", None)
        method = textures.gathering(call.builder, channel) if channel else Sampling.filtered
        request = Request(**{part: operand.registers for part, operand in fields.items()})
        request = textures.with_gradients(call, request) if in_quads else request
        return textures.sample(call, texture, sampler, request, method)[: len(scalars(call.type))]

    return lower


def _gather_and_compare(call: Call, *operands: Typed) -> Registers:
    """For SPIR-V the intrinsic has no operand for the channel."""
    *place, offsets = operands
    channel = [] if place[4:] else [common.word(call.builder, 0)]
    return _sample("depth", "channel", "offsets")(call, *place, *channel, offsets)


def _load(call: Call, texture: Typed, place: Typed, mip: Typed, offsets: Typed) -> Registers:
    builder = call.builder
    pointer = textures.texel_pointer(builder, texture.only, place.registers, mip.registers, offsets.registers)
    return pointers.load(builder, call.type, pointer)


def _level_of_detail(clamped: bool) -> Intrinsic:
    return lambda call, texture, sampler, place: textures.level_of_detail(
        call, texture, sampler, place.registers, clamped
    )


def _dimensions(*positions: int) -> Intrinsic:
    return lambda call, texture, *mip: textures.dimensions(
        call.builder, texture.only, tuple(level.only for level in mip), positions
    )


_SAMPLES: dict[str, Intrinsic] = {
    "sample": _sample("offsets", "least_level", in_quads=True),
    "samplebias": _sample("level", "offsets", "least_level", in_quads=True),
    "samplegrad": _sample("dx", "dy", "offsets", "least_level"),
    "samplecmp": _sample("depth", "offsets", "least_level", in_quads=True),
}
UNPREFIXED: dict[str, Intrinsic] = {
    **dict.fromkeys(("load.level", "load.ms"), _load),
    "calculate.lod": _level_of_detail(clamped=True),
    "calculate.lod.unclamped": _level_of_detail(clamped=False),
    **_SAMPLES,
    **{f"{name}.clamp": sample for name, sample in _SAMPLES.items()},
    "samplelevel": _sample("level", "offsets"),
    "samplecmplevelzero": _sample("depth", "offsets"),
    "gather": _sample("channel", "offsets"),
    "gather.cmp": _gather_and_compare,
    **{f"getdimensions.{axes}": _dimensions(*range(len(axes))) for axes in ("xy", "xyz")},
    **{f"getdimensions.ms.{axes}": _dimensions(*range(len(axes)), LEVELS) for axes in ("xy", "xyz")},
    **{f"getdimensions.levels.{axes}": _dimensions(*range(len(axes)), LEVELS) for axes in ("x", "xy", "xyz")},
}
