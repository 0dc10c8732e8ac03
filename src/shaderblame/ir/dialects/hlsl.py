"""Clang's intrinsics for HLSL's functions, `llvm.dx.*` and `llvm.spv.*`, as their back ends expand them."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from shaderblame.ir.dialects import common, graphics
from shaderblame.ir.dialects.common import across_lanes, elementwise, float_arithmetic, float_function
from shaderblame.ir.machine import waves
from shaderblame.ir.reading import Open
from shaderblame.ir.semantics import floats, integers
from shaderblame.ir.semantics.values import Data, Function, Operation
from shaderblame.ir.text.types import I1, I16, I32, Float, scalars
from shaderblame.ir.translate import pointers, watching
from shaderblame.ir.translate.arithmetic import float_operation, regroup
from shaderblame.ir.translate.builder import Registers, Typed, dtype_of
from shaderblame.ir.translate.dialect import Call, Intrinsic

Vector = Sequence[Data]


def _truth(combine: Operation) -> Intrinsic:
    def lower(call: Call, vector: Typed) -> Registers:
        truths = _compared(call, vector, "une", "ne")
        return (functools.reduce(functools.partial(call.builder.apply, combine), truths),)

    return lower


def _compared(call: Call, value: Typed, as_float: str, as_integer: str) -> Registers:
    """Compares each element with zero."""
    zero = Typed(value.scalar, (call.builder.number(value.scalar, 0),))
    if isinstance(value.scalar, Float):
        return float_operation(call.builder, floats.COMPARISONS[as_float], value, zero)
    return call.builder.each(integers.COMPARISONS[as_integer], value, zero)


def _sign(call: Call, value: Typed) -> Registers:
    above, below = (Typed(I1, _compared(call, value, f"o{way}", f"s{way}")) for way in ("gt", "lt"))
    return call.builder.each(lambda a, b: a.astype(np.uint32) - b, above, below)


def _clamp(intrinsic: Callable[[Function], Intrinsic], maximum: Function, minimum: Function) -> Intrinsic:
    def lower(call: Call, value: Typed, low: Typed, high: Typed) -> Registers:
        results = intrinsic(minimum)(call, Typed(value.type, intrinsic(maximum)(call, value, low)), high)
        return watching.open_if(
            call.builder, Open.DOMAIN, lambda a, b: maximum(a, b) != b, results, low, high
        )

    return lower


def _power_by_integer(call: Call, base: Typed, exponent: Typed) -> Registers:
    power = call.builder.each(floats.convert_signed(dtype_of(base.scalar)), exponent)
    return float_function("pow")(call, base, Typed(base.scalar, power))


def _geometric(function: Callable[..., Vector]) -> Intrinsic:
    """A function of whole vectors. Each element of its result depends on every element of its operands."""

    def lower(call: Call, *arguments: Typed) -> Registers:
        inputs = [register for argument in arguments for register in argument.registers]

        def element(index: int, *data: Data) -> Data:
            remaining = iter(data)
            return function(*([next(remaining) for _ in x.registers] for x in arguments))[index]

        return tuple(
            call.builder.apply(functools.partial(element, index), *inputs)
            for index in range(len(scalars(call.type)))
        )

    return lower


def _on_all_elements(intrinsic: Intrinsic) -> Intrinsic:
    """Each element of each argument becomes an argument."""
    return lambda call, *arguments: intrinsic(
        call, *(Typed(call.type, (register,)) for argument in arguments for register in argument.registers)
    )


def _dot(a: Vector, b: Vector) -> Data:
    return floats.sum_of_products(*a, *b)


def _normalize(vector: Vector) -> Vector:
    scale = floats.FUNCTIONS["rsqrt"](_dot(vector, vector))
    return [element * scale for element in vector]


def _length(vector: Vector) -> Vector:
    return [np.sqrt(_dot(vector, vector))]


def _refract(incident: Vector, normal: Vector, ratio: Vector) -> Vector:
    cosine, eta = _dot(normal, incident), ratio[0]
    k = 1 - eta * eta * (1 - cosine * cosine)
    refracted = (eta * i - (eta * cosine + np.sqrt(k)) * n for i, n in zip(incident, normal, strict=True))
    return [np.where(k < 0, 0, element) for element in refracted]


def _smoothstep(call: Call, low: Typed, high: Typed, value: Typed) -> Registers:
    def step(low: Data, high: Data, data: Data) -> Data:
        t = floats.saturate((data - low) / (high - low))
        return t * t * (3 - 2 * t)

    results = float_operation(call.builder, step, low, high, value)
    return watching.open_if(call.builder, Open.DOMAIN, operator.ge, results, low, high)


def _width_of_change(call: Call, value: Typed) -> Registers:
    x, y = (Typed(value.type, common.derivative(axis, fine=False)(call, value)) for axis in "xy")
    return call.builder.each(lambda dx, dy: np.abs(dx) + np.abs(dy), x, y)


def _pack_halves(call: Call, pair: Typed) -> Registers:
    return regroup(
        call.builder, call.builder.each(floats.convert(np.dtype(np.float16)), pair), Float(16), I32
    )


def _unpack_halves(call: Call, packed: Typed) -> Registers:
    return call.builder.each(
        floats.from_half_bits, Typed(I16, regroup(call.builder, packed.registers, I32, I16))
    )


def _barrier(waits: bool, groupshared: bool, buffers: bool) -> Intrinsic:
    return lambda call: pointers.barrier(call.builder, waits, groupshared, buffers)


def _interlocked(name: str) -> Intrinsic:
    return lambda call, pointer, value: pointers.atomic(call.builder, name, pointer.registers, [value])


def _across_quad(flip: int) -> Intrinsic:
    return lambda call, value: common.read_quad(call, value, flip)


_SHARED: dict[str, Intrinsic] = {
    "thread.id": common.dispatch_id,
    "group.id": common.group_id,
    "thread.id.in.group": common.id_in_group,
    "flattened.thread.id.in.group": common.index_in_group,
    "all": _truth(integers.AND),
    "any": _truth(integers.OR),
    "nclamp": _clamp(float_arithmetic, floats.max_number, floats.min_number),
    "sclamp": _clamp(elementwise, integers.smax, integers.smin),
    "uclamp": _clamp(elementwise, np.maximum, np.minimum),
    "saturate": float_arithmetic(floats.saturate),
    "sign": _sign,
    "step": float_arithmetic(floats.step),
    "lerp": float_arithmetic(lambda a, b, weight: a + weight * (b - a)),
    "degrees": float_arithmetic(lambda data: data * (180 / math.pi)),
    "radians": float_arithmetic(lambda data: data * (math.pi / 180)),
    "frac": float_function("frac"),
    "rsqrt": float_function("rsqrt"),
    "isinf": elementwise(np.isinf),
    "isnan": elementwise(np.isnan),
    "isfinite": elementwise(np.isfinite),
    "isnormal": elementwise(floats.is_normal),
    "firstbitlow": elementwise(integers.first_bit_low),
    **dict.fromkeys(
        ("fdot", "sdot", "udot", "dot2", "dot3", "dot4"),
        _on_all_elements(float_arithmetic(floats.sum_of_products)),
    ),
    "dot4add.i8packed": elementwise(integers.dot_of_bytes(is_signed=True)),
    "dot4add.u8packed": elementwise(integers.dot_of_bytes(is_signed=False)),
    "cross": _geometric(lambda a, b: [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]),
    "normalize": _geometric(_normalize),
    **{
        f"dd{axis}.{name}": common.derivative(axis, fine)
        for axis in "xy"
        for name, fine in (("coarse", False), ("fine", True))
    },
    **{
        f"{name}.memory.barrier{suffix}": _barrier(bool(suffix), name != "device", name != "group")
        for name in ("group", "device", "all")
        for suffix in ("", ".with.group.sync")
    },
    **{f"interlocked.{name}": _interlocked(name) for name in ("add", "and", "or", "xor")},
    **{f"quad.read.across.{name}": _across_quad(flip) for name, flip in common.ACROSS.items()},
    **{f"wave.reduce.{name}": across_lanes(waves.reduction(name)) for name in waves.FOLDS},
    "wave.reduce.usum": across_lanes(waves.reduction("sum")),
    **dict.fromkeys(("wave.product", "wave.uproduct"), across_lanes(waves.reduction("product"))),
    **{
        f"wave.prefix.{sign}{name}": across_lanes(waves.prefix(name))
        for sign in ("", "u")
        for name in ("sum", "product")
    },
    **dict.fromkeys(
        ("wave.prefix.bit.count", "subgroup.prefix.bit.count"), common.counting(waves.prefix("sum"))
    ),
    **dict.fromkeys(("wave.ballot", "subgroup.ballot"), common.lane_mask(waves.ballot)),
    **dict.fromkeys(("wave.get.lane.count", "subgroup.size", "subgroup.max.size"), common.lane_count),
    **dict.fromkeys(("wave.getlaneindex", "subgroup.local.invocation.id"), common.lane_index),
    "wave.active.countbits": common.counting(waves.reduction("sum")),
    "wave.all": across_lanes(waves.reduction("and")),
    "wave.any": across_lanes(waves.reduction("or")),
    "wave.all.equal": common.all_equal,
    "wave.is.first.lane": across_lanes(waves.is_first_lane),
    "wave.readlane": across_lanes(waves.read_lane),
    "wave.readlane.first": across_lanes(waves.read_first_lane),
}
_DIRECTX: dict[str, Intrinsic] = {
    # These become DXIL's operations as they are, and those count from the top.
    "firstbituhigh": elementwise(integers.first_bit_from_top),
    "firstbitshigh": elementwise(lambda data: integers.first_bit_from_top(integers.unlike_sign(data))),
    **dict.fromkeys(("imad", "umad"), elementwise(floats.multiply_add)),
    "imul": elementwise(integers.signed_high_product, operator.mul),
    "umul": elementwise(integers.unsigned_high_product, operator.mul),
    "dot2add": common.dot2add,
    "asdouble": common.make_double,
    "splitdouble": common.split_double,
    "legacyf16tof32": elementwise(floats.from_half_bits),
    "legacyf32tof16": common.half_bits,
    "barrier.by.memory.type": common.barrier_by_type,
    "barrier.by.memory.handle": common.barrier_by_handle,
    "discard": graphics.discard,
}
_SPIRV: dict[str, Intrinsic] = {
    "firstbituhigh": elementwise(integers.first_bit_high),
    "firstbitshigh": elementwise(lambda data: integers.first_bit_high(integers.unlike_sign(data))),
    "length": _geometric(_length),
    "distance": _geometric(lambda a, b: _length(list(map(operator.sub, a, b)))),
    "reflect": _geometric(lambda i, n: [a - 2 * _dot(n, i) * b for a, b in zip(i, n, strict=True)]),
    "refract": _geometric(_refract),
    "faceforward": _geometric(lambda n, i, reference: [np.where(_dot(reference, i) < 0, x, -x) for x in n]),
    "smoothstep": _smoothstep,
    **{f"dd{axis}": common.derivative(axis, fine=False) for axis in "xy"},
    "fwidth": _width_of_change,
    "packhalf2x16": _pack_halves,
    "unpackhalf2x16": _unpack_halves,
}
INTRINSICS: dict[str, Intrinsic] = {
    **{f"llvm.dx.{name}": intrinsic for name, intrinsic in (_SHARED | _DIRECTX).items()},
    **{f"llvm.spv.{name}": intrinsic for name, intrinsic in (_SHARED | _SPIRV).items()},
    "__hlsl_wave_get_lane_index": common.lane_index,
}
EXPANDED_FOR_DIRECTX: dict[str, Intrinsic] = {
    "llvm.atan2": float_arithmetic(floats.expanded_atan2),
    "llvm.powi": _power_by_integer,
}
"""LLVM's own intrinsics, where the DirectX back end makes something else of them than C would."""
