"""DXIL: its metadata, and the `dx.op` operations by opcode."""

import operator
from collections.abc import Callable, Iterable

import numpy as np

from shaderblame.ir.dialects import clang, common, dxil_textures, graphics
from shaderblame.ir.dialects.common import across_lanes, elementwise, float_arithmetic, float_function
from shaderblame.ir.dialects.dxil_opcodes import NAMES
from shaderblame.ir.dialects.dxil_resources import DxilResources, tagged
from shaderblame.ir.dialects.llvm import INTRINSICS, call_intrinsic
from shaderblame.ir.errors import NO_BODY, MalformedIR, UndefinedBehaviour, Unsupported
from shaderblame.ir.kernel import Action, EntryPoint, Op
from shaderblame.ir.machine import waves
from shaderblame.ir.semantics import floats, integers
from shaderblame.ir.semantics.values import Data, signed
from shaderblame.ir.signature import Signature, read_signature
from shaderblame.ir.text.module import Module
from shaderblame.ir.text.types import I8, I32, scalars
from shaderblame.ir.translate import pointers
from shaderblame.ir.translate.arithmetic import regroup, resize
from shaderblame.ir.translate.builder import Builder, Registers, Rules, Typed, scalar_of
from shaderblame.ir.translate.dialect import Call, Intrinsic
from shaderblame.model.resources import QUAD

NUM_THREADS, WAVE_SIZE, WAVE_SIZE_RANGE = 4, 11, 23
INCLUDE_HELPER_LANES = "waveops-include-helper-lanes"
SYSTEM_VALUES = {
    "SampleIndex": "SV_SAMPLEINDEX0",
    "Coverage": "SV_COVERAGE0",
    "InnerCoverage": "SV_INNERCOVERAGE0",
    "ViewID": "SV_VIEWID0",
    "StartVertexLocation": "SV_STARTVERTEXLOCATION0",
    "StartInstanceLocation": "SV_STARTINSTANCELOCATION0",
}
"""The inputs that an operation of their own reads, with no help from the signature."""


class DxilDialect:
    def __init__(self, module: Module, text: str) -> None:
        ((stage, *version),) = module.metadata("!dx.shaderModel")
        if stage not in ("cs", "vs", "ps"):
            raise Unsupported("stage that cannot be run", f"its profile starts with {stage}")
        name, _, _, resources, properties = module.metadata("!dx.entryPoints")[0]
        if name not in module.functions:
            raise MalformedIR("malformed IR", f"the entry point {name} is not defined")
        tags, signature = tagged(properties), read_signature(module) or Signature()
        wave_sizes = common.wave_sizes(*tags.get(WAVE_SIZE_RANGE) or tags.get(WAVE_SIZE) or (0,))
        self.main = module.functions[name]
        if INCLUDE_HELPER_LANES in self.main.attributes:
            raise Unsupported("[WaveOpsIncludeHelperLanes]")
        if stage == "cs":
            self.entry = EntryPoint(tags[NUM_THREADS], wave_sizes, square_quads=version >= [6, 6])
        else:
            self.entry = EntryPoint((QUAD, 1, 1), signature=signature, is_compute=False)
        denormal_mode = self.main.attributes.get("fp32-denorm-mode")
        self.rules = Rules(shifts_wrap=True, keeps_denormals=denormal_mode == "preserve")
        self.operations = OPERATIONS | dxil_textures.OPERATIONS | DxilResources(resources, text).operations
        self.operations["LoadInput"], self.operations["StoreOutput"] = graphics.by_identifier(signature)

    def bound_globals(self, builder: Builder) -> dict[str, Registers]:
        return {}

    def call(self, call: Call) -> Registers:
        if call.name.startswith(clang.MANGLED):
            raise UndefinedBehaviour(NO_BODY, f"`{call.builder.site}`")
        if not call.name.startswith("dx.op."):
            # If the back end cannot lower one of Clang's intrinsics, it stays among the DXIL.
            return call_intrinsic(clang.INTRINSICS, call)
        opcode = call.builder.integer(call.arguments[0].only)
        if NAMES.get(opcode) not in self.operations:
            raise Unsupported(f"dx.op.{call.name.split('.')[2]}", f"opcode {opcode} in `{call.builder.site}`")
        return self.operations[NAMES[opcode]](call, *call.arguments[1:])

    def finish(self, ops: Iterable[Op]) -> None:
        """Every resource has its register already."""


def _bitcast(call: Call, source: Typed) -> Registers:
    return regroup(call.builder, source.registers, source.scalar, scalar_of(call.type))


def _barrier(call: Call, mode: Typed) -> Registers:
    flags = call.builder.integer(mode.only)
    return pointers.barrier(
        call.builder, bool(flags & 1), groupshared=bool(flags & 8), buffers=bool(flags & 6)
    )


def _wave_arithmetic(fold: Callable[[str], Action]) -> Intrinsic:
    def lower(call: Call, value: Typed, operation: Typed, is_unsigned: Typed) -> Registers:
        u = "u" * call.builder.integer(is_unsigned.only)
        name = ("sum", "product", u + "min", u + "max")[call.builder.integer(operation.only)]
        return across_lanes(fold(name))(call, value)

    return lower


def _wave_bitwise(call: Call, value: Typed, operation: Typed) -> Registers:
    name = ("and", "or", "xor")[call.builder.integer(operation.only)]
    return across_lanes(waves.reduction(name))(call, value)


def _wave_partitioned_prefix(call: Call, *arguments: Typed) -> Registers:
    *operands, operation, _ = arguments
    name = ("sum", "and", "or", "xor", "product")[call.builder.integer(operation.only)]
    return across_lanes(waves.partitioned_prefix(name))(call, *operands)


def _quad_vote(call: Call, condition: Typed, operation: Typed) -> Registers:
    combine = (integers.OR, integers.AND)[call.builder.integer(operation.only)]
    vote = condition.only
    for flip in common.ACROSS.values():
        vote = call.builder.apply(combine, vote, *common.read_quad(call, condition, flip))
    return (vote,)


def _unpack(call: Call, is_signed: Typed, packed: Typed) -> Registers:
    builder, target = call.builder, scalars(call.type)[0]
    extend = bool(builder.integer(is_signed.only))
    return tuple(
        resize(builder, byte, I8, target, extend) for byte in regroup(builder, packed.registers, I32, I8)
    )


def _pack(call: Call, mode: Typed, *elements: Typed) -> Registers:
    limits = (None, (0, 255), (-128, 127))[call.builder.integer(mode.only)]

    def narrow(data: Data) -> Data:
        return (signed(data).clip(*limits) if limits else data).astype(np.uint8)

    return regroup(call.builder, tuple(call.builder.apply(narrow, x.only) for x in elements), I8, I32)


FLOAT_FUNCTIONS = {
    **{name: name.lower() for name in ("Cos", "Sin", "Tan", "Acos", "Asin", "Atan", "Sqrt", "Rsqrt")},
    **{"Hcos": "cosh", "Hsin": "sinh", "Htan": "tanh", "Exp": "exp2", "Log": "log2", "Frc": "frac"},
    **{"Round_ne": "roundeven", "Round_ni": "floor", "Round_pi": "ceil", "Round_z": "trunc"},
}
OPERATIONS: dict[str, Intrinsic] = {
    **{name: float_function(function) for name, function in FLOAT_FUNCTIONS.items()},
    "FAbs": elementwise(floats.ABSOLUTE),
    "Saturate": float_arithmetic(floats.saturate),
    "IsNaN": elementwise(np.isnan),
    "IsInf": elementwise(np.isinf),
    "IsFinite": elementwise(np.isfinite),
    "IsNormal": elementwise(floats.is_normal),
    "FMax": float_arithmetic(floats.max_number),
    "FMin": float_arithmetic(floats.min_number),
    "FMad": float_arithmetic(floats.multiply_add),
    "Fma": float_arithmetic(floats.fused_multiply_add),
    **dict.fromkeys(("Dot2", "Dot3", "Dot4"), float_arithmetic(floats.sum_of_products)),
    "Dot2AddHalf": common.dot2add,
    "Bfrev": elementwise(integers.reverse_bits),
    "Countbits": elementwise(lambda data: np.bitwise_count(data).astype(np.uint32)),
    "FirstbitLo": elementwise(integers.first_bit_low),
    "FirstbitHi": elementwise(integers.first_bit_from_top),
    "FirstbitSHi": elementwise(lambda data: integers.first_bit_from_top(integers.unlike_sign(data))),
    "IMax": INTRINSICS["llvm.smax"],
    "IMin": INTRINSICS["llvm.smin"],
    "UMax": INTRINSICS["llvm.umax"],
    "UMin": INTRINSICS["llvm.umin"],
    "IMul": elementwise(integers.signed_high_product, operator.mul),
    "UMul": elementwise(integers.unsigned_high_product, operator.mul),
    "UDiv": elementwise(integers.udiv, integers.urem),
    "UAddc": elementwise(operator.add, integers.OVERFLOWS["uadd"]),
    "USubb": elementwise(operator.sub, integers.OVERFLOWS["usub"]),
    **dict.fromkeys(("IMad", "UMad"), elementwise(floats.multiply_add)),
    "Msad": elementwise(integers.masked_sum_of_differences),
    "Ibfe": elementwise(integers.extract_bit_field(integers.ASHR.function)),
    "Ubfe": elementwise(integers.extract_bit_field(operator.rshift)),
    "Bfi": elementwise(integers.insert_bit_field),
    "Dot4AddI8Packed": elementwise(integers.dot_of_bytes(is_signed=True)),
    "Dot4AddU8Packed": elementwise(integers.dot_of_bytes(is_signed=False)),
    **{name: _bitcast for name in NAMES.values() if name.startswith("Bitcast")},
    "MakeDouble": common.make_double,
    "SplitDouble": common.split_double,
    "LegacyF32ToF16": common.half_bits,
    "LegacyF16ToF32": elementwise(floats.from_half_bits),
    "LegacyDoubleToFloat": elementwise(floats.convert(np.dtype(np.float32))),
    "LegacyDoubleToSInt32": elementwise(floats.to_integer(np.dtype(np.uint32), True)),
    "LegacyDoubleToUInt32": elementwise(floats.to_integer(np.dtype(np.uint32), False)),
    "Unpack4x8": _unpack,
    "Pack4x8": _pack,
    "ThreadId": common.dispatch_id,
    "GroupId": common.group_id,
    "ThreadIdInGroup": common.id_in_group,
    "FlattenedThreadIdInGroup": common.index_in_group,
    "Barrier": _barrier,
    "BarrierByMemoryType": common.barrier_by_type,
    "BarrierByMemoryHandle": common.barrier_by_handle,
    **{f"DerivCoarse{axis}": common.derivative(axis.lower(), fine=False) for axis in "XY"},
    **{f"DerivFine{axis}": common.derivative(axis.lower(), fine=True) for axis in "XY"},
    "WaveIsFirstLane": across_lanes(waves.is_first_lane),
    "WaveGetLaneIndex": common.lane_index,
    "WaveGetLaneCount": common.lane_count,
    "WaveAnyTrue": across_lanes(waves.reduction("or")),
    "WaveAllTrue": across_lanes(waves.reduction("and")),
    "WaveActiveAllEqual": common.all_equal,
    "WaveActiveBallot": common.lane_mask(waves.ballot),
    "WaveReadLaneAt": across_lanes(waves.read_lane),
    "WaveReadLaneFirst": across_lanes(waves.read_first_lane),
    "WaveActiveOp": _wave_arithmetic(waves.reduction),
    "WaveActiveBit": _wave_bitwise,
    "WavePrefixOp": _wave_arithmetic(waves.prefix),
    "WaveAllBitCount": common.counting(waves.reduction("sum")),
    "WavePrefixBitCount": common.counting(waves.prefix("sum")),
    "WaveMatch": common.lane_mask(waves.match),
    "WaveMultiPrefixOp": _wave_partitioned_prefix,
    "WaveMultiPrefixBitCount": common.counting(waves.partitioned_prefix("sum")),
    "QuadReadLaneAt": lambda call, value, member: common.read_quad(call, value, member, keep=0),
    "QuadOp": lambda call, value, way: common.read_quad(call, value, call.builder.integer(way.only) + 1),
    "QuadVote": _quad_vote,
    "IsHelperLane": graphics.is_helper_lane,
    "Discard": graphics.discard,
    **{name: graphics.system_value(semantic) for name, semantic in SYSTEM_VALUES.items()},
}
