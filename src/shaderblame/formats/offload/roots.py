"""Where a shader has a root signature, it decides the registers, as it does in Direct3D."""

import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from shaderblame.formats.container import parts
from shaderblame.formats.offload.errors import unsupported
from shaderblame.model import Binary, Binding, Dispatch, Form, Kind, Sampler
from shaderblame.model.resources import DEPTH_TESTS, Address

APPEND = 0xFFFFFFFF
STANDARD, COMPARISON, MINIMUM, MAXIMUM = range(4)
"""`D3D12_FILTER_REDUCTION_TYPE`, which is bits 7 and 8 of a filter."""
BORDERS = ((0, 0, 0, 0), (0, 0, 0, 1), (1, 1, 1, 1))
STATIC_SAMPLER = struct.Struct("<4IfIIIffIII")
TABLE, CONSTANTS = 0, 1
RANGE_CLASSES = "tubs"
DESCRIPTOR_CLASSES = {CONSTANTS: "b", 2: "b", 3: "t", 4: "u"}
IR_CLASSES = {"SRV": "t", "UAV": "u", "CBV": "b", "Sampler": "s", "Constants": "b"}


class Range(NamedTuple):
    """A root descriptor, or root constants, is a range of one."""

    register_class: str
    size: int
    register: int
    space: int
    offset: int = 0
    words: int = 0
    """The number of root constants."""


class Signature(NamedTuple):
    parameters: list[list[Range]]
    samplers: list[Binding]
    kinds: Sequence[int] = ()
    """Each parameter's `D3D12_ROOT_PARAMETER_TYPE`. Only a container's signature has them."""


def static_sampler(fields: Sequence[float]) -> Binding:
    """From the fields of `D3D12_STATIC_SAMPLER_DESC`."""
    filter, u, v, w, _, _, test, border, _, _, register, space = (
        int(min(max(x, 0), APPEND)) for x in fields[:12]
    )
    u_mode, v_mode, w_mode = (list(Address)[mode - 1] for mode in (u, v, w))
    depth_test = DEPTH_TESTS[test - 1] if filter >> 7 == COMPARISON else None
    reduction = {MINIMUM: "min", MAXIMUM: "max"}.get(filter >> 7)
    filters = bool(filter & 0x10), bool(filter & 0x4), bool(filter & 0x1)
    levels = fields[8], min(fields[9], Sampler().max_lod), fields[4]
    sampler = Sampler(
        *filters, (u_mode, v_mode, w_mode), *levels, depth_test, BORDERS[min(border, 2)], reduction
    )
    return Binding(Kind.SAMPLER, (f"static sampler {register} {space}",), register, space, sampler=sampler)


def from_container(container: bytes) -> Signature | None:
    if (part := parts(container).get(b"RTS0")) is None:
        return None

    def words(offset: int, count: int) -> tuple[int, ...]:
        return struct.unpack_from(f"<{count}I", part, offset)

    version, count, start, sampler_count, first_sampler = words(0, 5)
    range_words = 5 if version == 1 else 6
    signature, kinds = [], []
    for place in range(count):
        kind, _, payload = words(start + 12 * place, 3)
        kinds.append(kind)
        if kind == TABLE:
            ranges, first = words(payload, 2)
            rows = (words(first + 4 * range_words * i, range_words) for i in range(ranges))
            signature.append([Range(RANGE_CLASSES[row[0]], row[1], row[2], row[3], row[-1]) for row in rows])
        else:
            register, space = words(payload, 2)
            constants = words(payload, 3)[2] if kind == CONSTANTS else 0
            signature.append([Range(DESCRIPTOR_CLASSES[kind], 1, register, space, words=constants)])
    size = STATIC_SAMPLER.size + 4 * (version > 2)
    rows = (STATIC_SAMPLER.unpack_from(part, first_sampler + size * i) for i in range(sampler_count))
    return Signature(signature, list(map(static_sampler, rows)), kinds)


def from_ir(text: str) -> Signature | None:
    """Clang leaves the signature in metadata for its back end."""
    nodes = dict(re.findall(r"^!([\w.]+) = (?:distinct )?!\{(.*)\}", text, re.MULTILINE))
    if "dx.rootsignatures" not in nodes:
        return None

    def children(node: str) -> list[str]:
        return [nodes[number] for number in re.findall(r"!(\d+)", node)]

    def name(node: str) -> str:
        return node.split('"')[1]

    def numbers(node: str) -> list[int]:
        return [int(number) % (1 << 32) for number in re.findall(r"i32 (-?\d+)", node)]

    def real(kind: str, text: str) -> float:
        if kind == "i32":
            return int(text) % (1 << 32)
        digits = text.removeprefix("f").removeprefix("0x")
        return (
            struct.unpack(">f" if len(digits) == 8 else ">d", bytes.fromhex(digits))[0]
            if "0x" in text
            else float(text)
        )

    signature, samplers = [], []
    for element in children(children(children(nodes["dx.rootsignatures"])[0])[0]):
        if name(element) == "DescriptorTable":
            signature.append([Range(IR_CLASSES[name(c)], *numbers(c)[:4]) for c in children(element)])
        elif name(element) == "StaticSampler":
            samplers.append(
                static_sampler([real(*pair) for pair in re.findall(r"(i32|float) ([^,]+)", element)])
            )
        elif register_class := IR_CLASSES.get(name(element).removeprefix("Root")):
            _, register, space, *_ = numbers(element)
            signature.append([Range(register_class, 1, register, space)])
    return Signature(signature, samplers)


def read_signature(binary: Binary) -> Signature | None:
    try:
        if binary.form is Form.DXIL:
            return from_container(binary.code)
        return from_ir(binary.code.decode(errors="replace"))
    except (struct.error, LookupError, TypeError, ValueError):
        raise unsupported("the shader's root signature cannot be read") from None


def placed(binding: Binding, signature: Signature | None) -> Binding:
    if binding.root_slot is None or (signature is None and binding.register is not None):
        return binding
    _, parameter, offset = binding.root_slot
    end = 0
    for span in (
        signature.parameters[parameter] if signature and parameter < len(signature.parameters) else ()
    ):
        start = end if span.offset == APPEND else span.offset
        end = start + span.size
        if start <= offset < end and span.register_class == binding.kind.register_class:
            return replace(binding, register=span.register + offset - start, space=span.space)
    if binding.register is None:
        raise unsupported(
            f"the shader's root signature has no parameter {parameter} for {binding.buffers[0]}"
        )
    return binding


def with_root_registers(dispatch: Dispatch, binary: Binary) -> Dispatch:
    """The dispatch with the registers and the static samplers of the binary's root signature."""
    if binary.form is Form.SPIRV or not any(b.root_slot or b.kind.axes for b in dispatch.bindings):
        return dispatch
    signature = read_signature(binary)
    bindings = [placed(binding, signature) for binding in dispatch.bindings]
    taken = {(binding.register, binding.space) for binding in bindings if binding.sampler}
    static = [s for s in signature.samplers if (s.register, s.space) not in taken] if signature else []
    return replace(dispatch, bindings=(*bindings, *static))
