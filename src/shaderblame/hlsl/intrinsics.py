"""HLSL's intrinsics and the methods of its resources: result types, side effects and domains."""

import re
from collections.abc import Sequence

from shaderblame.hlsl.types import BOOL, FLOAT, INT, UINT, UNKNOWN, Type, common_type


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


FLOATING = names(
    """acos asin atan atan2 ceil cos cosh cross degrees exp exp2 faceforward floor fma fmod frac frexp ldexp
    lerp log log10 log2 modf normalize pow radians rcp reflect refract round rsqrt saturate sin sinh
    smoothstep sqrt step tan tanh trunc"""
)
"""They convert their arguments to a floating-point type, and return that type."""
DERIVATIVES = names("ddx ddx_coarse ddx_fine ddy ddy_coarse ddy_fine fwidth")
OF_COMMON_TYPE = names("abs clamp mad max min reversebits dot mul dst")
TO_SCALAR = names("dot length distance determinant")
OF_WHOLE_VECTORS = TO_SCALAR | names("cross dst faceforward mul normalize reflect refract transpose")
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
    | dict.fromkeys(names("isnan isinf isfinite isnormal and or WaveActiveAllEqual"), "bool")
    | dict.fromkeys(names("countbits firstbithigh firstbitlow f32tof16"), "uint")
    | {"sign": "int", "f16tof32": "float"}
)
"""The result has the shape of the arguments, and this scalar type."""
FIXED_RESULTS = (
    dict.fromkeys(names("any all WaveIsFirstLane WaveActiveAnyTrue WaveActiveAllTrue QuadAny QuadAll"), BOOL)
    | dict.fromkeys(names("IsHelperLane CheckAccessFullyMapped"), BOOL)
    | dict.fromkeys(names("WaveGetLaneIndex WaveGetLaneCount WaveActiveCountBits WavePrefixCountBits"), UINT)
    | dict.fromkeys(names("WaveMultiPrefixCountBits dot4add_u8packed GetRenderTargetSampleCount"), UINT)
    | dict.fromkeys(names("WaveActiveBallot WaveMatch msad4 unpack_u8u32"), Type("uint", (4,)))
    | dict.fromkeys(names("D3DCOLORtoUBYTE4 unpack_s8s32"), Type("int", (4,)))
    | {"unpack_u8u16": Type("uint16_t", (4,)), "unpack_s8s16": Type("int16_t", (4,))}
    | {"dot2add": FLOAT, "dot4add_i8packed": INT, "lit": Type("float", (4,))}
)
OF_FIRST_TYPE = re.compile(
    r"Wave(?:Active|Prefix|MultiPrefix)(?:Sum|Product|Min|Max|Bit(?:And|Or|Xor))|WaveReadLane(?:At|First)"
    r"|QuadRead\w+|NonUniformResourceIndex|EvaluateAttribute\w+|GetAttributeAtVertex"
)
OTHER_COMPUTATIONS = names("AddUint64 pack_u8 pack_s8 pack_clamp_u8 pack_clamp_s8 sincos transpose select")
READING_METHOD = re.compile(r"Load\d?|Sample\w*|Gather\w*|CalculateLevelOfDetail\w*|GetDimensions")
WRITING = re.compile(r"\w*Barrier\w*|Store\d?|Append|Consume|(?:In|De)crementCounter|Interlocked\w+|clip")
CONVERGENT = re.compile(
    r"Wave(?!GetLane)\w+|Quad\w+|\w*Barrier\w*|dd[xy]\w*|fwidth|CalculateLevelOfDetail\w*"
    r"|Sample(?:Bias|Cmp|CmpBias)?"
)
"""Their effect depends on which threads execute them together."""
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
"""For an intrinsic with a limited domain: its number of arguments, and when they lie outside it, in HLSL."""


def only_computes(name: str, is_method: bool) -> bool:
    """Whether it is known to write nothing but its `written_arguments`."""
    if is_method:
        return bool(READING_METHOD.fullmatch(name))
    tables = (
        FLOATING,
        DERIVATIVES,
        OF_COMMON_TYPE,
        TO_SCALAR,
        RESULT_SCALARS,
        FIXED_RESULTS,
        OTHER_COMPUTATIONS,
    )
    return any(name in table for table in tables) or bool(OF_FIRST_TYPE.fullmatch(name))


def is_elementwise(name: str) -> bool:
    """Whether each component of the result depends only on the same component of each argument."""
    if name in OF_WHOLE_VECTORS or name in ("modf", "frexp") or "MultiPrefix" in name:
        return False
    is_tabled = any(name in table for table in (FLOATING, DERIVATIVES, OF_COMMON_TYPE, RESULT_SCALARS))
    return (
        is_tabled or name == "select" or bool(OF_FIRST_TYPE.fullmatch(name) and name[:4] in ("Wave", "Quad"))
    )


def result_type(name: str, arguments: Sequence[Type]) -> Type:
    first, common = next(iter(arguments), UNKNOWN), common_type(arguments)
    if name in FIXED_RESULTS:
        return FIXED_RESULTS[name]
    if name in RESULT_SCALARS:
        return (common if len(arguments) > 1 else first).of(RESULT_SCALARS[name])
    if name in TO_SCALAR:
        return common.scalar if name == "dot" or common.floating or not common.name else FLOAT
    if name == "select":
        return common.of(common_type(arguments[1:]).name) if common.numeric else UNKNOWN
    if name == "transpose":
        return Type(first.name, first.shape[::-1])
    if name == "mul" and len(arguments) == 2 and first.shape and arguments[1].shape:
        return Type(common.name, first.shape[:-1] + arguments[1].shape[1:])
    if name in FLOATING or name in DERIVATIVES:
        return common.of(common.name if common.floating else "float")
    if name in OF_COMMON_TYPE:
        return common.of(common.name)
    return first.of(first.name) if OF_FIRST_TYPE.fullmatch(name) or name == "AddUint64" else UNKNOWN


def method_type(name: str, resource: Type) -> Type:
    """The result of a method of a resource, called without template arguments."""
    if load := re.fullmatch(r"Load([234]?)|Consume", name):
        return resource.element or (Type("uint", (int(load[1]),)) if load[1] else UINT)
    if name.startswith(("SampleCmp", "CalculateLevelOfDetail")):
        return FLOAT
    if name.startswith("Gather") and resource.element:
        return Type(resource.element.name, (4,))
    if name.startswith("Sample"):
        return resource.element or UNKNOWN
    return UINT if name.endswith("crementCounter") else UNKNOWN


def written_arguments(name: str, count: int, is_method: bool) -> list[int]:
    """The positions of the arguments that a call may write. For an unknown function, all of them."""
    if name.startswith("Interlocked"):
        returns_original = count > 2 + ("Compare" in name)
        return ([] if is_method else [0]) + ([count - 1] if returns_original else [])
    if name in ("sincos", "modf", "frexp", "asuint") or name.startswith("Load"):
        return list(range(1, count))
    is_known = name != "GetDimensions" and (only_computes(name, is_method) or WRITING.fullmatch(name))
    return [] if is_known else list(range(count))
