"""Stage inputs, stage outputs and `discard`, in DXIL and in Clang's IR."""

from shaderblame.ir.errors import MalformedIR, Unsupported
from shaderblame.ir.kernel import Register
from shaderblame.ir.machine import graphics
from shaderblame.ir.signature import Element, Signature
from shaderblame.ir.text.module import Module
from shaderblame.ir.text.types import I1, I32, Array, Type, scalars
from shaderblame.ir.translate.arithmetic import resize
from shaderblame.ir.translate.builder import Builder, Registers, Typed, dtype_of
from shaderblame.ir.translate.dialect import Call, Intrinsic

LOAD, STORE = "llvm.dx.load.input", "llvm.dx.store.output"


def _element(builder: Builder, elements: tuple[Element, ...], identifier: Typed) -> Element:
    if (number := builder.integer(identifier.only)) >= len(elements):
        raise MalformedIR("malformed IR", f"the signature has no element {number} for `{builder.site}`")
    return elements[number]


def _load(builder: Builder, element: Element, type_: Type, row: Register, first: int) -> Registers:
    """Consecutive components of one row. A bool is passed as a 32-bit integer."""
    results = []
    for component, scalar in enumerate(scalars(type_), first):
        action = graphics.LoadInput(element.semantics, component, dtype_of(I32 if scalar == I1 else scalar))
        value = builder.act(action, row)
        results.append(builder.apply(_is_nonzero, value) if scalar == I1 else value)
    return tuple(results)


def _is_nonzero(data: object) -> object:
    return data != 0


def _store(builder: Builder, element: Element, value: Typed, row: Register, first: int) -> Registers:
    for component, register in enumerate(value.registers, first):
        stored = resize(builder, register, I1, I32) if value.scalar == I1 else register
        builder.act(graphics.StoreOutput(element.semantics, component), row, stored, essential=True)
    return ()


def discard(call: Call, condition: Typed) -> Registers:
    call.builder.act(graphics.discard, condition.only, essential=True)
    return ()


def is_helper_lane(call: Call) -> Registers:
    return (call.builder.act(graphics.is_helper),)


def system_value(semantic: str) -> Intrinsic:
    action = graphics.LoadInput((semantic,), 0, dtype_of(I32))
    return lambda call: (call.builder.act(action, call.builder.number(I32, 0)),)


def by_identifier(signature: Signature) -> tuple[Intrinsic, Intrinsic]:
    """The load and the store of DXIL and of Clang 24. They name an element, a row and a component."""

    def load(call: Call, identifier: Typed, row: Typed, component: Typed, *_: Typed) -> Registers:
        builder = call.builder
        element = _element(builder, signature.inputs, identifier)
        return _load(builder, element, call.type, row.only, builder.integer(component.only))

    def store(call: Call, identifier: Typed, row: Typed, component: Typed, value: Typed) -> Registers:
        builder = call.builder
        element = _element(builder, signature.outputs, identifier)
        return _store(builder, element, value, row.only, builder.integer(component.only))

    return load, store


def by_order(module: Module, signature: Signature) -> tuple[Intrinsic, Intrinsic]:
    """The load and the store of Clang 22 and 23, whose operands are placeholders.

    These versions make one call for each element, in the order of the source, and no pass removes a call.
    """
    calls = [x.variant for f in module.functions.values() for x in f.instructions() if x.opcode == "call"]
    for name, elements in zip((LOAD, STORE), signature, strict=True):
        if sum(name in callee for callee in calls) != len(elements):
            raise Unsupported("IR without a signature", f"its calls of {name} do not match the source")
    inputs, outputs = map(iter, signature)

    def rows(builder: Builder, element: Element, type_: Type) -> list[tuple[Register, Type]]:
        count = 1
        while isinstance(type_, Array):
            count, type_ = count * type_.count, type_.element
        if (count, len(scalars(type_))) != (len(element.semantics), element.components):
            raise Unsupported("IR without a signature", f"`{builder.site}` is not {element.semantics[0]}")
        return [(builder.number(I32, row), type_) for row in range(count)]

    def load(call: Call, *_: Typed) -> Registers:
        builder, element = call.builder, next(inputs)
        return sum(
            (_load(builder, element, type_, row, 0) for row, type_ in rows(builder, element, call.type)), ()
        )

    def store(call: Call, *arguments: Typed) -> Registers:
        builder, element, value = call.builder, next(outputs), arguments[-1]
        for number, (row, type_) in enumerate(rows(builder, element, value.type)):
            registers = value.registers[number * element.components :][: element.components]
            _store(builder, element, Typed(type_, registers), row, 0)
        return ()

    return load, store
