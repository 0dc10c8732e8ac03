"""DXIL: its metadata, and the `dx.op` operations by opcode."""

import operator
from collections.abc import Callable, Iterable

import numpy as np

from shaderblame.ir.dialects import common
from shaderblame.ir.dialects.common import across_lanes, elementwise, float_arithmetic, float_function
from shaderblame.ir.dialects.dxil_resources import DxilResources, tagged
from shaderblame.ir.dialects.llvm import INTRINSICS, call_intrinsic
from shaderblame.ir.errors import Malformed, Unsupported
from shaderblame.ir.kernel import Action, Entry, Op
from shaderblame.ir.machine import waves
from shaderblame.ir.semantics import floats, integers
from shaderblame.ir.semantics.values import Data, signed
from shaderblame.ir.text.module import Module
from shaderblame.ir.text.types import I1, I8, I32, scalars
from shaderblame.ir.translate import pointers
from shaderblame.ir.translate.arithmetic import regroup, resize
from shaderblame.ir.translate.builder import Builder, Registers, Rules, Typed, scalar_of
from shaderblame.ir.translate.dialect import Call, Intrinsic

NUM_THREADS, WAVE_SIZE, WAVE_SIZE_RANGE = 4, 11, 23


class Dxil:
    def __init__(self, module: Module) -> None:
        ((stage, *version),) = module.metadata("!dx.shaderModel")
        if stage != "cs":
            raise Unsupported("not a compute shader")
        name, _, _, resources, properties = module.metadata("!dx.entryPoints")[0]
        if name not in module.functions:
            raise Malformed("malformed IR", f"the entry point {name} is not defined")
        tags = tagged(properties)
        wave_sizes = common.wave_sizes(*tags.get(WAVE_SIZE_RANGE) or tags.get(WAVE_SIZE) or (0,))
        self.main = module.functions[name]
        self.entry = Entry(tags[NUM_THREADS], wave_sizes, square_quads=version >= [6, 6])
        denormal_mode = self.main.attributes.get("fp32-denorm-mode")
        self.rules = Rules(shifts_wrap=True, keeps_denormals=denormal_mode == "preserve")
        self.operations = OPERATIONS | DxilResources(resources).operations

    def bound_globals(self, builder: Builder) -> dict[str, Registers]:
        return {}

    def call(self, call: Call) -> Registers:
        if not call.name.startswith("dx.op."):
            return call_intrinsic(INTRINSICS, call)
        opcode = call.builder.integer(call.arguments[0].only)
        if opcode not in self.operations:
            raise Unsupported(f"dx.op.{call.name.split('.')[2]}", f"opcode {opcode} in `{call.builder.site}`")
        return self.operations[opcode](call, *call.arguments[1:])

    def finish(self, ops: Iterable[Op]) -> None:
        """Every resource has its register already."""


def _bitcast(call: Call, source: Typed) -> Registers:
    return regroup(call.builder, source.registers, source.scalar, scalar_of(call.type))


def _barrier(call: Call, mode: Typed) -> Registers:
    flags = call.builder.integer(mode.only)
    return pointers.barrier(
        call.builder, bool(flags & 1), groupshared=bool(flags & 8), buffers=bool(flags & 6)
    )


def _barrier_by_type(call: Call, memory: Typed, semantics: Typed) -> Registers:
    types, waits = call.builder.integer(memory.only), bool(call.builder.integer(semantics.only) & 1)
    return pointers.barrier(call.builder, waits, groupshared=bool(types & 2), buffers=bool(types & 1))


def _barrier_by_handle(call: Call, _: Typed, semantics: Typed) -> Registers:
    return _barrier_by_type(call, common.word(call.builder, 1), semantics)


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


def _numbered(first: int, *operations: Intrinsic) -> dict[int, Intrinsic]:
    return dict(enumerate(operations, first))


# The numbers are those of docs/DXIL.rst in DirectXShaderCompiler.
OPERATIONS: dict[int, Intrinsic] = {
    6: elementwise(floats.ABSOLUTE),
    7: float_arithmetic(floats.saturate),
    **_numbered(8, *(elementwise(test) for test in (np.isnan, np.isinf, np.isfinite, floats.is_normal))),
    **_numbered(
        12, *map(float_function, ("cos", "sin", "tan", "acos", "asin", "atan", "cosh", "sinh", "tanh"))
    ),
    **_numbered(21, *map(float_function, ("exp2", "frac", "log2", "sqrt", "rsqrt"))),
    **_numbered(26, *map(float_function, ("roundeven", "floor", "ceil", "trunc"))),
    30: elementwise(integers.reverse_bits),
    31: elementwise(lambda data: np.bitwise_count(data).astype(np.uint32)),
    32: elementwise(integers.first_bit_low),
    33: elementwise(integers.first_bit_from_top),
    34: elementwise(lambda data: integers.first_bit_from_top(integers.unlike_sign(data))),
    **_numbered(35, *map(float_arithmetic, (floats.max_number, floats.min_number))),
    **_numbered(37, *(INTRINSICS[f"llvm.{name}"] for name in ("smax", "smin", "umax", "umin"))),
    41: elementwise(integers.signed_high_product, operator.mul),
    42: elementwise(integers.unsigned_high_product, operator.mul),
    43: elementwise(integers.udiv, integers.urem),
    44: elementwise(operator.add, integers.OVERFLOWS["uadd"]),
    45: elementwise(operator.sub, integers.OVERFLOWS["usub"]),
    46: float_arithmetic(integers.multiply_add),
    47: float_arithmetic(floats.fused_multiply_add),
    **dict.fromkeys((48, 49), elementwise(integers.multiply_add)),
    50: elementwise(integers.masked_sum_of_differences),
    51: elementwise(integers.extract_bit_field(integers.ASHR.function)),
    52: elementwise(integers.extract_bit_field(operator.rshift)),
    53: elementwise(integers.insert_bit_field),
    **dict.fromkeys((54, 55, 56), float_arithmetic(common.sum_of_products)),
    80: _barrier,
    **_numbered(83, *(common.derivative(axis, fine) for fine in (False, True) for axis in "xy")),
    **_numbered(93, common.dispatch_id, common.group_id, common.id_in_group, common.index_in_group),
    **_numbered(101, common.make_double, common.split_double),
    **_numbered(110, across_lanes(waves.is_first_lane), common.lane_index, common.lane_count),
    **_numbered(
        113, across_lanes(waves.reduction("or")), across_lanes(waves.reduction("and")), common.all_equal
    ),
    116: common.lane_mask(waves.ballot),
    **_numbered(117, across_lanes(waves.read_lane), across_lanes(waves.read_first_lane)),
    **_numbered(119, _wave_arithmetic(waves.reduction), _wave_bitwise, _wave_arithmetic(waves.prefix)),
    122: lambda call, value, member: common.read_quad(call, value, member, keep=0),
    123: lambda call, value, way: common.read_quad(call, value, call.builder.integer(way.only) + 1),
    **dict.fromkeys(range(124, 130), _bitcast),
    **_numbered(130, elementwise(floats.half_bits_toward_zero), elementwise(floats.from_half_bits)),
    132: elementwise(floats.convert(np.dtype(np.float32))),
    **_numbered(133, *(elementwise(floats.to_integer(np.dtype(np.uint32), sign)) for sign in (True, False))),
    **_numbered(135, common.counting(waves.reduction("sum")), common.counting(waves.prefix("sum"))),
    **_numbered(162, common.dot2add, *(elementwise(integers.dot_of_bytes(sign)) for sign in (True, False))),
    165: common.lane_mask(waves.match),
    166: _wave_partitioned_prefix,
    167: common.counting(waves.partitioned_prefix("sum")),
    **_numbered(219, _unpack, _pack),
    221: lambda call: (call.builder.number(I1, 0),),  # A compute shader has no helper lanes.
    222: _quad_vote,
    **_numbered(244, _barrier_by_type, _barrier_by_handle),
}
