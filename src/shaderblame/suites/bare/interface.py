"""What a shader needs bound, in our terms: bindings, and the scalars that their buffers hold."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderblame.compilers.dxc import Dxc
from shaderblame.compilers.identity import file_digest
from shaderblame.compilers.validation import DXC_WORKERS
from shaderblame.formats.offload.errors import unsupported
from shaderblame.formats.offload.roots import from_container
from shaderblame.hlsl.packing import ROW
from shaderblame.isolation import Died, Limits
from shaderblame.model import Binary, Binding, Fault, Kind, Shader, Target
from shaderblame.runner.builds import Builds
from shaderblame.suites.bare.settings import LONGEST_ARRAY
from shaderblame.toolchains import dxcompiler, pinned
from shaderblame.toolchains.reflection import UNBOUNDED, Input, Member, ReflectedResource, Reflection, reflect

PROFILES = [f"cs_6_{minor}" for minor in (0, 2, 4, 5, 6, 7, 8)]
UNBOUNDED_LENGTH = 4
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
    8: "Texture3D",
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


class Field(NamedTuple):
    """The scalars of one variable or member, with those of every element of an array."""

    name: str
    dtype: np.dtype
    offsets: NDArray
    """In the order of the source's initialiser lists."""
    is_bool: bool = False


@dataclass(frozen=True, slots=True)
class Slot:
    binding: Binding
    element_size: int
    fields: tuple[Field, ...]
    """Of one element. A raw buffer has none."""
    compares: bool = False
    counts_down: bool = False
    has_spare_channel: bool = False
    """No writable format has three, and on Vulkan a store leaves anything in the fourth."""


@dataclass(frozen=True, slots=True)
class Interface:
    threads: tuple[int, ...]
    slots: tuple[Slot, ...]
    thresholds: tuple[int, ...]
    """The integers that the code compares with."""
    axes: tuple[int, ...]
    """Those along which it tells one group from another. On any other, a second group would only race."""


@functools.cache
def reader() -> tuple[Dxc, Builds]:
    """The DXC that says what a shader needs. Where it is the baseline too, the cache saves a compile."""
    path = dxcompiler.reader_path()
    identity = pinned.DXC_WHEEL[1] if path.parent.name == pinned.folder_name("dxc") else file_digest(path)
    return Dxc("dxc", "", identity, path, is_library=True), Builds(Limits())


def built(shader: Shader) -> Binary:
    dxc, builds = reader()
    return builds.binary(dxc, shader, Target.DXIL)


def with_lowest_profile(shader: Shader) -> Shader:
    """Where none builds it, the highest, whose error is then the shader's own."""

    def builds(profile: str) -> bool:
        try:
            return not built(replace(shader, profile=profile)).flaw
        except Fault:
            return False

    lowest, *others, highest = PROFILES["-enable-16bit-types" in shader.flags :]
    if builds(lowest):
        return replace(shader, profile=lowest)
    return replace(shader, profile=next(filter(builds, others), highest) if builds(highest) else highest)


def fields_of(member: Member, in_rows: bool, prefix: str = "") -> tuple[list[Field], int]:
    """With the offset at which they end."""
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
    if resource.dimension not in SHAPES:
        raise unsupported(f"{resource.name} is a cube or multisampled texture")
    return Kind("RW" * (resource.input is Input.RW_TYPED) + SHAPES[resource.dimension])


def slot_of(resource: ReflectedResource, place: int, source: str) -> Slot:
    kind, name = kind_of(resource), resource.name
    length = UNBOUNDED_LENGTH if resource.length in (UNBOUNDED, 0xFFFFFFFF) else resource.length
    if length > LONGEST_ARRAY:
        raise unsupported(f"{name} is an array of more than {LONGEST_ARRAY} resources")
    stem = name.removeprefix("$")
    buffers = (stem,) if length == 1 else tuple(f"{stem}[{index}]" for index in range(length))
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
    members = [m._replace(length=0) if in_rows and length > 1 else m for m in resource.members]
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


def examine(library: Path, container: bytes) -> tuple[Reflection | None, str]:
    return reflect(library, container), dxcompiler.load(library).disassemble(container).data.decode(
        errors="replace"
    )


def interface_of(shader: Shader) -> Interface:
    """Raises a `Fault`."""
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

    def slots() -> Iterator[Slot]:
        for place, resource in enumerate(reflection.resources):
            slot = slot_of(resource, place, shader.source)
            sampler = (
                static.get((resource.register, resource.space)) if resource.input is Input.SAMPLER else None
            )
            yield replace(slot, binding=replace(slot.binding, sampler=sampler))

    thresholds = sorted({int("".join(number)) for number in THRESHOLD.findall(text)})
    axes = sorted(set(map(int, GROUP_AXIS.findall(text))))
    return Interface(reflection.threads, tuple(slots()), tuple(thresholds), tuple(axes))
