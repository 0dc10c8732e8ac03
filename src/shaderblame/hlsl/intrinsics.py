"""What the reducer knows of HLSL's intrinsics and of the methods of its resources."""

import re
from collections.abc import Sequence

from shaderblame.hlsl.types import BOOL, UINT, UNKNOWN, Type, common_type

FLOATING = set(
    """acos asin atan atan2 ceil cos cosh cross degrees exp exp2 faceforward floor fma fmod frac frexp ldexp
    lerp log log10 log2 modf normalize pow radians rcp reflect refract round rsqrt saturate sin sinh
    smoothstep sqrt step tan tanh trunc""".split()  # noqa: SIM905
)
OF_COMMON_TYPE = {"abs", "clamp", "mad", "max", "min", "reversebits", "dot", "mul"}
TO_SCALAR = {"dot", "length", "distance", "determinant"}
INEXACT = (FLOATING | TO_SCALAR | {"mad", "mul"}) - {"ceil", "floor", "round", "trunc", "step", "saturate"}
OF_WHOLE_VECTORS = TO_SCALAR | {"cross", "faceforward", "mul", "normalize", "reflect", "refract", "transpose"}
BIT_CASTS = {
    "asfloat": "float",
    "asfloat16": "half",
    "asdouble": "double",
    "asint": "int",
    "asint16": "int16_t",
    "asuint": "uint",
    "asuint16": "uint16_t",
}
RESULT_SCALARS = (
    BIT_CASTS
    | dict.fromkeys(("isnan", "isinf", "isfinite", "and", "or", "WaveActiveAllEqual"), "bool")
    | dict.fromkeys(("countbits", "firstbithigh", "firstbitlow", "f32tof16"), "uint")
    | {"sign": "int", "f16tof32": "float"}
)
FIXED_RESULTS = (
    dict.fromkeys(("any", "all", "WaveIsFirstLane", "WaveActiveAnyTrue", "WaveActiveAllTrue"), BOOL)
    | dict.fromkeys(("WaveGetLaneIndex", "WaveGetLaneCount", "WaveActiveCountBits"), UINT)
    | dict.fromkeys(("WavePrefixCountBits", "IncrementCounter", "DecrementCounter"), UINT)
    | {"WaveActiveBallot": Type("uint", (4,))}
)
OUTSIDE_DOMAIN = {
    "clamp": (3, "{1} > {2}"),
    "smoothstep": (3, "{0} >= {1}"),
    "pow": (2, "or ( {0} < 0 , and ( {0} == 0 , {1} <= 0 ) )"),
    "atan2": (2, "and ( {0} == 0 , {1} <= 0 )"),
    "fmod": (2, "{1} == 0"),
    "sqrt": (1, "{0} < 0"),
    "rcp": (1, "{0} == 0"),
    "normalize": (1, "! any ( {0} )"),
    **dict.fromkeys(("rsqrt", "log", "log2", "log10"), (1, "{0} <= 0")),
    **dict.fromkeys(("asin", "acos"), (1, "abs ( {0} ) > 1")),
}
"""The number of arguments, and the condition on them in HLSL."""
SIDE_EFFECT = re.compile(r".*Barrier.*|Store\d?|Append|Consume|(In|De)crementCounter")


def result_type(name: str, arguments: Sequence[Type]) -> Type:
    first, common = next(iter(arguments), UNKNOWN), common_type(arguments)
    if name in FIXED_RESULTS:
        return FIXED_RESULTS[name]
    if name in RESULT_SCALARS:
        return first.of(RESULT_SCALARS[name])
    if name in TO_SCALAR:
        return common.scalar
    if name == "select":
        return common.of(common_type(arguments[1:]).name) if common.numeric else UNKNOWN
    if name == "transpose":
        return Type(first.name, first.shape[::-1])
    if name == "mul" and len(arguments) == 2 and first.shape and arguments[1].shape:
        return Type(common.name, first.shape[:-1] + arguments[1].shape[1:])
    if name in FLOATING:
        return common.of(common.name if common.floating else "float")
    if name in OF_COMMON_TYPE:
        return common.of(common.name)
    return first if name.startswith(("Wave", "Quad", "NonUniform")) else UNKNOWN


def written_arguments(name: str, count: int, is_method: bool) -> list[int]:
    if name.startswith("Interlocked"):
        returns_original = count > 2 + ("Compare" in name)
        return [0] * (not is_method) + [count - 1] * returns_original
    if name == "GetDimensions":
        return list(range(count))
    return list(range(1, count)) if name in ("sincos", "modf", "frexp", "asuint", "Load") else []
