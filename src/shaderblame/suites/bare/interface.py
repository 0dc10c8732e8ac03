"""What a bare shader needs bound: the bindings, and the scalars that their buffers hold.

DXC's reflection describes the resources that its own build uses. Each build's module adds the others, and
the inputs and outputs of a vertex or pixel shader.
"""

import functools
import math
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderblame.compilers.dxc import Dxc, dxc_in
from shaderblame.compilers.validation import DXC_WORKERS
from shaderblame.formats.offload.errors import unsupported
from shaderblame.formats.offload.roots import from_container
from shaderblame.hlsl.packing import ROW
from shaderblame.ir.needs import Needs, UsedResource
from shaderblame.ir.signature import CONSTANT_INTERPOLATION
from shaderblame.isolation import Died, Limits
from shaderblame.model import Binary, Binding, Kind, Shader, Target
from shaderblame.model.resources import DISCARDED, HELPER, QUAD, SIGNATURE_FIELDS, stage_binding
from shaderblame.model.shaders import Stage
from shaderblame.runner.builds import Builds
from shaderblame.suites.bare.settings import LONGEST_ARRAY
from shaderblame.toolchains import dxcompiler
from shaderblame.toolchains.reflection import UNBOUNDED, Input, Member, ReflectedResource, Reflection, reflect

VARYING_LENGTH = 16
"""The length that an unbounded array gets if its index is not constant."""
BOOL = 1
COLUMN_MAJOR, STRUCT = 3, 5
SCALARS = {
    **dict.fromkeys((BOOL, 19, 57), "u4"),
    **dict.fromkeys((2, 55, 56), "i4"),
    **dict.fromkeys((3, 52, 53, 54), "f4"),
    **{39: "f8", 58: "i2", 59: "u2", 60: "f2", 61: "i8", 62: "u8"},
}
"""By `D3D_SHADER_VARIABLE_TYPE`. A minimum precision takes 32 bits in memory."""
VIEWS = {1: "float32", 2: "float32", 3: "int32", 4: "uint32", 5: "float32"}
"""By `D3D_RESOURCE_RETURN_TYPE`. A normalized view would only round away what the shader computes."""
SHAPES = {
    1: "Buffer",
    2: "Texture1D",
    3: "Texture1DArray",
    4: "Texture2D",
    5: "Texture2DArray",
    6: "Texture2DMS",
    7: "Texture2DMSArray",
    8: "Texture3D",
    9: "TextureCube",
    10: "TextureCubeArray",
}
COUNTED = (Input.APPEND, Input.CONSUME, Input.RW_COUNTED)
KINDS = {
    Input.CBUFFER: Kind.CONSTANT,
    Input.SAMPLER: Kind.SAMPLER,
    Input.STRUCTURED: Kind.STRUCTURED,
    Input.BYTE_ADDRESS: Kind.BYTE_ADDRESS,
    Input.RW_BYTE_ADDRESS: Kind.RW_BYTE_ADDRESS,
    **dict.fromkeys((Input.RW_STRUCTURED, *COUNTED), Kind.RW_STRUCTURED),
}
COMPARES = 0x2
GROUP_AXIS = re.compile(r"@dx\.op\.(?:threadId|groupId)\.i32\(i32 \d+, i32 (\d)")
THRESHOLD = re.compile(r"icmp \w+ i32 %\S+, (-?\d+)|i32 (-?\d+), label")
FLOAT_THRESHOLD = re.compile(r"fcmp [a-z ]+ (?:float|double) %\S+, (0x[0-9A-F]+|-?\d[-+.e\d]*)")
SEES_HELPER_LANES = re.compile(r"@dx\.op\.(?:wave|isHelperLane)")


class Field(NamedTuple):
    """The scalars of one variable or member, with those of every element of an array."""

    name: str
    dtype: np.dtype
    offsets: NDArray
    """The scalars' offsets, in the order of an initialiser list."""
    is_bool: bool = False


@dataclass(frozen=True, slots=True)
class Slot:
    binding: Binding
    element_size: int
    fields: tuple[Field, ...]
    """The fields of one element. A raw buffer has none."""
    compares: bool = False
    counts_down: bool = False
    has_spare_channel: bool = False
    """No writable format has three channels, and on Vulkan a store leaves anything in the fourth."""
    is_flat: bool = False
    """Whether a pixel shader's input is not interpolated."""


@dataclass(frozen=True, slots=True)
class Interface:
    threads: tuple[int, ...]
    slots: tuple[Slot, ...]
    thresholds: tuple[int, ...]
    """The integers that the code compares with."""
    float_thresholds: tuple[float, ...]
    axes: tuple[int, ...]
    """The axes along which the code tells groups apart. Along another, a second group would only race."""


@functools.cache
def reader() -> tuple[Dxc, Builds]:
    """The DXC whose reflection is read. Where it is the baseline too, the cache saves a compile."""
    return dxc_in(dxcompiler.reader_path()), Builds(Limits())


def built(shader: Shader) -> Binary:
    dxc, builds = reader()
    return builds.binary(dxc, shader, Target.DXIL)


def fields_of(member: Member, in_rows: bool, prefix: str = "") -> tuple[list[Field], int]:
    """The member's scalars, and the offset at which they end. A constant buffer is packed `in_rows`."""
    name = f"{prefix}{member.name}".removeprefix("$Element").lstrip(".")
    if member.members and member.shape == STRUCT:  # the members of a scalar are bit fields
        parts = [fields_of(inner, in_rows, f"{name}.") for inner in member.members]
        fields, size = [f for some, _ in parts for f in some], max(end for _, end in parts)
    elif member.scalar in SCALARS:
        dtype, (rows, columns) = np.dtype(SCALARS[member.scalar]), np.indices((member.rows, member.columns))
        lines, places = (columns, rows) if member.shape == COLUMN_MAJOR else (rows, columns)
        line = (places.max() + 1) * dtype.itemsize
        offsets = (lines * (line + -line % ROW * in_rows) + places * dtype.itemsize).ravel()
        fields, size = [Field(name, dtype, offsets, member.scalar == BOOL)], offsets.max() + dtype.itemsize
    else:
        return [], member.offset
    stride = size + -size % (ROW if in_rows else max((f.dtype.itemsize for f in fields), default=1))
    starts = member.offset + stride * np.arange(max(member.length, 1))
    return [f._replace(offsets=np.add.outer(starts, f.offsets).ravel()) for f in fields], starts[-1] + size


def kind_of(resource: ReflectedResource) -> Kind:
    if resource.input in KINDS:
        return KINDS[resource.input]
    if resource.input not in (Input.TEXTURE, Input.RW_TYPED):
        raise unsupported(f"{resource.name} is of a kind that is not run: {resource.input.name.lower()}")
    prefix = "RW" if resource.input is Input.RW_TYPED else ""
    if (name := prefix + SHAPES.get(resource.dimension, "?")) not in list(Kind):
        raise unsupported(f"{resource.name} is of a kind that is not run: {name}")
    return Kind(name)


def buffers_of(name: str, length: int | None, uses: Sequence[UsedResource]) -> tuple[str, ...]:
    """A buffer's name for each element of a resource array. An unbounded or very long one is cut short."""
    if length is None or length > LONGEST_ARRAY:
        own = [used for used in uses if used.view.variable == name]
        length = VARYING_LENGTH if any(used.has_varying_index for used in own) else 2
        length = max([length, *(used.last_constant_index + 1 for used in own)])
    if length > LONGEST_ARRAY:
        raise unsupported(f"it uses an element of {name} beyond the first {LONGEST_ARRAY}")
    stem = name.removeprefix("$")
    return (stem,) if length == 1 else tuple(f"{stem}[{index}]" for index in range(length))


def slot_of(resource: ReflectedResource, place: int, source: str, uses: Sequence[UsedResource]) -> Slot:
    kind, name = kind_of(resource), resource.name
    buffers = buffers_of(name, None if resource.length in (UNBOUNDED, 0xFFFFFFFF) else resource.length, uses)
    binding = Binding(kind, buffers, resource.register, resource.space, 2 * place, variable=name)
    if kind is Kind.SAMPLER:
        return Slot(binding, 0, (), compares=bool(resource.flags & COMPARES))
    if kind.typed:
        dtype, channels = (
            np.dtype(VIEWS.get(resource.returns, "uint32")),
            (1, 2, 4, 4)[resource.flags >> 2 & 3],
        )
        if wide := re.search(rf"<\s*(u?int64|double)\w*\s*>\s*{name}\b", source):
            dtype, channels = np.dtype(wide[1]), 1
        binding = replace(binding, format=dtype.name, channels=channels)
        texel = Field("", dtype, dtype.itemsize * np.arange(channels))
        is_triple = kind.writable and resource.flags >> 2 & 3 == 2
        return Slot(binding, dtype.itemsize * channels, (texel,), has_spare_channel=is_triple)
    in_rows = kind is Kind.CONSTANT
    members = [m._replace(length=0) if in_rows and len(buffers) > 1 else m for m in resource.members]
    fields = tuple(field for member in members for field in fields_of(member, in_rows)[0])
    size = resource.size if in_rows else resource.stride
    if any(field.offsets.max() + field.dtype.itemsize > size for field in fields):
        raise unsupported(f"the layout of {name} is not understood")
    if len(types := {field.dtype.name for field in fields}) == 1:
        binding = replace(binding, format=types.pop())
    if resource.input in COUNTED:
        binding = replace(
            binding, counters=tuple(f"{b}.counter" for b in buffers), counter_binding=2 * place + 1
        )
    if kind.structured:
        down = resource.input is Input.CONSUME or re.search(rf"\b{name}\b[^;]*?\.\s*DecrementCounter", source)
        return Slot(replace(binding, stride=resource.stride), resource.stride, fields, counts_down=bool(down))
    return Slot(binding, resource.size if in_rows else 4, fields)


def words_of(binding: Binding, size: int) -> tuple[Field, ...]:
    """One field that fills an element with scalars of the binding's format."""
    dtype = np.dtype(binding.format)
    return (
        (Field("", dtype, np.arange(0, size - dtype.itemsize + 1, dtype.itemsize)),)
        if size >= dtype.itemsize
        else ()
    )


def unreflected_slot(used: UsedResource, known: Sequence[Slot], source: str) -> Slot:
    """For a resource that DXC's build has dropped. Its register moves if DXC has given that to another."""
    view, place = used.view, len(known)
    kind, buffers = view.kind, buffers_of(view.variable, used.length, [used])
    rivals = (
        s.binding
        for s in known
        if (s.binding.kind.register_class, s.binding.space) == (kind.register_class, view.space)
    )
    taken = {(b.register or 0) + index for b in rivals for index in range(len(b.buffers))}
    first = view.register or 0
    register = first if taken.isdisjoint(range(first, first + len(buffers))) else max(taken) + 1
    binding = replace(view, buffers=buffers, register=register, vulkan_binding=2 * place)
    if kind is Kind.RW_STRUCTURED and re.search(r"\b(?:Append|Consume|(?:In|De)crementCounter)\b", source):
        binding = replace(
            binding, counters=tuple(f"{b}.counter" for b in buffers), counter_binding=2 * place + 1
        )
    if kind is Kind.SAMPLER:
        return Slot(binding, 0, ())
    if kind is Kind.CONSTANT:
        size = view.stride + -view.stride % ROW
        return Slot(replace(binding, stride=0), size, words_of(binding, size))
    size = view.stride or 4 * view.channels
    return Slot(binding, size, words_of(binding, size))


def stage_slots(builds: Sequence[Needs], has_helpers: bool) -> Iterator[Slot]:
    """The semantics of all the builds. The first build that has one decides its type."""

    def slot(
        kind: Kind, semantic: str, format: str = "uint32", channels: int = 1, is_flat: bool = False
    ) -> Slot:
        binding = stage_binding(kind, semantic, format, channels)
        fields = words_of(binding, 4 * channels) if kind is Kind.STAGE_INPUT else ()
        return Slot(binding, 4 * channels, fields, is_flat=is_flat)

    for build in builds:
        for kind, elements in zip((Kind.STAGE_INPUT, Kind.STAGE_OUTPUT), build.signature, strict=True):
            for element in elements:
                is_flat = element.interpolation == CONSTANT_INTERPOLATION
                yield from (
                    slot(kind, name, element.format, element.components, is_flat)
                    for name in element.semantics
                )
        yield from (slot(Kind.STAGE_INPUT, semantic) for semantic in build.inputs)
        if build.discards:
            yield slot(Kind.STAGE_OUTPUT, DISCARDED)
        for semantic in build.signature.semantics + builds[0].signature.semantics:
            if build.signature.declaration(semantic) != builds[0].signature.declaration(semantic):
                yield Slot(
                    stage_binding(Kind.SIGNATURE, semantic, "int32"), 2 * 4 * len(SIGNATURE_FIELDS), ()
                )
    if has_helpers:
        yield slot(Kind.STAGE_INPUT, HELPER)


def examine(library: Path, container: bytes) -> tuple[Reflection | None, str]:
    text = dxcompiler.load(library).disassemble(container).data.decode(errors="replace")
    return reflect(library, container), text


def float_of(literal: str) -> float:
    return (
        struct.unpack(">d", int(literal, 16).to_bytes(8))[0] if literal.startswith("0x") else float(literal)
    )


def interface_of(shader: Shader, builds: Sequence[Needs] = ()) -> Interface:
    """The baseline is the first of the builds. Raises a `Fault`."""
    binary = built(shader)
    try:
        reflection, text = DXC_WORKERS.call(Limits(), examine, dxcompiler.reader_path(), binary.code)
    except Died as death:
        raise unsupported(f"DXC's reflection {death}") from None
    if not reflection:
        raise unsupported("DXC has no reflection of it")
    if "createHandleFromHeap" in text:
        raise unsupported("it uses a descriptor heap, whose contents no reflection describes")
    signature = from_container(binary.code)
    static = {(b.register, b.space): b.sampler for b in signature.samplers} if signature else {}
    slots: list[Slot] = []
    uses = [used for build in builds for used in build.resources]
    for resource in reflection.resources:
        slot = slot_of(resource, len(slots), shader.source, uses)
        sampler = static.get((resource.register, resource.space)) if resource.input is Input.SAMPLER else None
        slots.append(replace(slot, binding=replace(slot.binding, sampler=sampler)))
    for used in uses:
        if all(slot.binding.variable != used.view.variable for slot in slots):
            slots.append(unreflected_slot(used, slots, shader.source))
    sees_helpers = bool(SEES_HELPER_LANES.search(text)) or any(slot.binding.kind.writable for slot in slots)
    for slot in stage_slots(builds, shader.stage is Stage.PIXEL and sees_helpers):
        if all(slot.binding.buffers != other.binding.buffers for other in slots):
            slots.append(slot)
    return Interface(
        reflection.threads if shader.stage is Stage.COMPUTE else (QUAD, 1, 1),
        tuple(slots),
        tuple(sorted({int("".join(number)) for number in THRESHOLD.findall(text)})),
        tuple(sorted(set(filter(math.isfinite, map(float_of, FLOAT_THRESHOLD.findall(text)))))),
        tuple(sorted(set(map(int, GROUP_AXIS.findall(text))))),
    )
