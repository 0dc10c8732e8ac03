"""DXIL's operations on resources.

A handle has the shape of a pointer, two scalars. They hold the region and the stride of its elements.
"""

import operator
from typing import Any

from shaderblame.ir.dialects import common
from shaderblame.ir.errors import Unsupported
from shaderblame.ir.kernel import Register
from shaderblame.ir.machine.accesses import Lookup
from shaderblame.ir.machine.resources import HEAP, TYPED_STRIDE, TYPED_VIEW
from shaderblame.ir.semantics import floats
from shaderblame.ir.text.types import I1, I32, I64, Float, Scalar, scalars
from shaderblame.ir.translate import pointers
from shaderblame.ir.translate.arithmetic import resize
from shaderblame.ir.translate.builder import Builder, Registers, Typed, dtype_of
from shaderblame.ir.translate.dialect import Call, Intrinsic

CLASSES = "tubs"
TYPED, RAW, STRUCTURED, CONSTANT, TEXTURE_BUFFER = 10, 11, 12, 13, 15
STRIDE_TAG = 1
UNBOUNDED = 0xFFFFFFFF
ATOMICS = ("add", "and", "or", "xor", "min", "max", "umin", "umax", "xchg")


class DxilResources:
    def __init__(self, metadata: Any) -> None:
        self.records = {
            (table, record[0]): record
            for table, records in zip(CLASSES, metadata or (), strict=False)
            for record in records or ()
        }
        self.operations: dict[int, Intrinsic] = {
            57: self.create_handle,
            58: _load_constant,
            59: _load_constant_row,
            68: _load,
            69: _store,
            70: common.update_counter,
            71: lambda call, status: (resize(call.builder, status.only, I32, I1),),
            72: _dimensions,
            78: _atomic,
            79: _compare_exchange,
            139: _load,
            140: _store,
            216: _annotate,
            217: _create_from_binding,
            218: _create_from_heap,
        }

    def create_handle(
        self, call: Call, class_: Typed, range_id: Typed, register: Typed, _: Typed
    ) -> Registers:
        builder = call.builder
        table = CLASSES[builder.integer(class_.only)]
        _, _, _, space, first, count, *rest = self.records[table, builder.integer(range_id.only)]
        lookup = Lookup(table, space % 2**32, first % 2**32, count if count > 0 else None)
        region = _look_up(builder, lookup, register)
        if table not in "tu":
            return _handle(builder, region, CONSTANT if table == "b" else 0, 0)
        return _handle(builder, region, rest[0], tagged(rest[-1]).get(STRIDE_TAG, 0))


def tagged(metadata: Any) -> dict[int, Any]:
    """From a list in which each value follows its tag."""
    return dict(zip(metadata[0::2], metadata[1::2], strict=True)) if metadata else {}


def _look_up(builder: Builder, lookup: Lookup, register: Typed) -> Register:
    return builder.act(lookup, builder.apply(operator.sub, register.only, builder.number(I32, lookup.first)))


def _handle(builder: Builder, region: Register, kind: int, stride: int) -> Registers:
    if kind in (TYPED, TEXTURE_BUFFER):
        return common.view_of(builder, region, TYPED_VIEW), builder.number(I64, TYPED_STRIDE)
    if kind not in (RAW, STRUCTURED, CONSTANT):
        raise Unsupported("resource that is not a buffer", f"`{builder.site}`")
    return region, builder.number(I64, stride if kind == STRUCTURED else 1)


def _create_from_binding(call: Call, binding: Typed, register: Typed, _: Typed) -> Registers:
    first, last, space, class_ = map(call.builder.integer, binding.registers)
    lookup = Lookup(CLASSES[class_], space, first, None if last == UNBOUNDED else last - first + 1)
    return _look_up(call.builder, lookup, register), call.builder.number(I64, 1)


def _create_from_heap(call: Call, index: Typed, *_: Typed) -> Registers:
    return call.builder.act(Lookup(HEAP), index.only), call.builder.number(I64, 1)


def _annotate(call: Call, handle: Typed, properties: Typed) -> Registers:
    kind, stride = map(call.builder.integer, properties.registers)
    return _handle(call.builder, handle.registers[0], kind & 0xFF, stride)


def _pointer(builder: Builder, handle: Typed, index: Typed, offset: Typed) -> Registers:
    """Only a structured buffer has an offset within the element."""
    region, stride = handle.registers
    if (known := builder.known(stride)) is not None:
        start = pointers.scaled(builder, index.only, int(known))
    else:
        start = builder.apply(operator.mul, resize(builder, index.only, I32, I64), stride)
    if builder.is_undefined(offset.only):
        return region, start
    return region, pointers.added(builder, start, resize(builder, offset.only, I32, I64))


def _in_memory(builder: Builder, scalar: Scalar) -> Scalar:
    """Without native 16-bit types, a minimum-precision scalar takes 32 bits."""
    return type(scalar)(32) if scalar.bits == 16 and builder.layout.alignment(scalar) == 4 else scalar


def _convert(builder: Builder, register: Register, source: Scalar, target: Scalar) -> Register:
    if isinstance(target, Float) and source != target:
        return builder.apply(floats.convert(dtype_of(target)), register)
    return resize(builder, register, source, target, signed=True)


def _load_scalars(builder: Builder, pointer: Registers, scalar: Scalar, count: int) -> Registers:
    stored = _in_memory(builder, scalar)
    places = (pointers.moved(builder, pointer, index * stored.bits // 8) for index in range(count))
    return tuple(
        _convert(builder, pointers.load(builder, stored, place)[0], stored, scalar) for place in places
    )


def _load_constant(call: Call, handle: Typed, offset: Typed, _: Typed) -> Registers:
    pointer = handle.registers[0], resize(call.builder, offset.only, I32, I64)
    return _load_scalars(call.builder, pointer, scalars(call.type)[0], 1)


def _load_constant_row(call: Call, handle: Typed, row: Typed) -> Registers:
    pointer = handle.registers[0], pointers.scaled(call.builder, row.only, common.ROW)
    return _load_scalars(call.builder, pointer, scalars(call.type)[0], len(scalars(call.type)))


def _load(call: Call, handle: Typed, index: Typed, offset: Typed, *_: Typed) -> Registers:
    """Four components, and a status that says that they were mapped. Unused ones are dead code."""
    builder = call.builder
    components = _load_scalars(builder, _pointer(builder, handle, index, offset), scalars(call.type)[0], 4)
    return *components, builder.number(I32, 1)


def _store(call: Call, handle: Typed, index: Typed, offset: Typed, *arguments: Typed) -> Registers:
    builder, components, mask = call.builder, arguments[:4], call.builder.integer(arguments[4].only)
    pointer, scalar = _pointer(builder, handle, index, offset), components[0].scalar
    stored = _in_memory(builder, scalar)
    for position, component in enumerate(components):
        if mask >> position & 1:
            value = Typed(stored, (_convert(builder, component.only, scalar, stored),))
            pointers.store(builder, pointers.moved(builder, pointer, position * stored.bits // 8), value)
    return ()


def _dimensions(call: Call, handle: Typed, _: Typed) -> Registers:
    return common.element_count(call.builder, handle.registers[0]), *call.builder.undefined([I32] * 3)


def _atomic(
    call: Call, handle: Typed, code: Typed, index: Typed, offset: Typed, _: Typed, x: Typed
) -> Registers:
    builder = call.builder
    return pointers.atomic(
        builder, ATOMICS[builder.integer(code.only)], _pointer(builder, handle, index, offset), [x]
    )


def _compare_exchange(call: Call, handle: Typed, index: Typed, offset: Typed, *arguments: Typed) -> Registers:
    return pointers.atomic(
        call.builder, "cmpxchg", _pointer(call.builder, handle, index, offset), arguments[1:]
    )
