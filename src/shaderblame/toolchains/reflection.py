"""What DXC's reflection says of a shader's resources. Call it from a worker process."""

import uuid
from collections.abc import Iterator
from ctypes import Structure, byref, c_char_p, c_uint32, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from shaderblame.toolchains.dxcompiler import DxcBuffer, call, load, produced

REFLECTION = uuid.UUID("5a58797d-a72c-478d-8ba2-efc6b0efe88e").bytes_le
UNBOUNDED = 0

# Slots in the interfaces' tables of methods.
CREATE_REFLECTION = 13
GET_BUFFER, GET_BINDING, GET_THREADS = 4, 6, 20
DESCRIBE, GET_PART, GET_MEMBER_NAME = 0, 1, 3


class Input(IntEnum):
    """`D3D_SHADER_INPUT_TYPE`"""

    CBUFFER, TBUFFER, TEXTURE, SAMPLER, RW_TYPED, STRUCTURED, RW_STRUCTURED = range(7)
    BYTE_ADDRESS, RW_BYTE_ADDRESS, APPEND, CONSUME, RW_COUNTED, ACCELERATION_STRUCTURE, FEEDBACK = range(
        7, 14
    )


class Member(NamedTuple):
    """A variable of a constant buffer, the element of a structured one, or a part of either."""

    name: str
    offset: int
    shape: int
    """`D3D_SHADER_VARIABLE_CLASS`"""
    scalar: int
    """`D3D_SHADER_VARIABLE_TYPE`"""
    rows: int
    columns: int
    length: int
    """0 unless it is an array."""
    members: "tuple[Member, ...]"


class ReflectedResource(NamedTuple):
    name: str
    input: Input
    register: int
    length: int
    """1, an array's, or `UNBOUNDED`."""
    flags: int
    returns: int
    """`D3D_RESOURCE_RETURN_TYPE`"""
    dimension: int
    """`D3D_SRV_DIMENSION`"""
    stride: int
    space: int
    size: int = 0
    members: tuple[Member, ...] = ()


class Reflection(NamedTuple):
    threads: tuple[int, ...]
    resources: tuple[ReflectedResource, ...]


def description(instance: c_void_p, slot: int, words: int, *arguments: Any) -> tuple[str, list[int]] | None:
    """Reads the description of a buffer, a variable or a binding. Each is a name and then 32-bit words."""

    class Description(Structure):
        _fields_ = (("name", c_char_p), ("words", c_uint32 * 16))

    found = Description()
    failed = call(instance, slot, *arguments, byref(found))
    return None if failed else (found.name.decode(), found.words[:words])


def part(instance: c_void_p, slot: int, *arguments: Any) -> c_void_p:
    return c_void_p(call(instance, slot, *arguments, returns=c_void_p))


def read_member(type: c_void_p, name: str, offset: int | None = None) -> Member:
    words = (c_uint32 * 16)()
    call(type, DESCRIBE, words)
    shape, scalar, rows, columns, length, count, own_offset = words[:7]
    members = (
        read_member(part(type, GET_PART, i), call(type, GET_MEMBER_NAME, i, returns=c_char_p).decode())
        for i in range(count)
    )
    return Member(
        name, own_offset if offset is None else offset, shape, scalar, rows, columns, length, (*members,)
    )


def read_buffers(shader: c_void_p) -> Iterator[tuple[str, tuple[int, tuple[Member, ...]]]]:
    """By name, the size and the variables. Each element of an array of structured buffers has an entry."""
    for index in range(1 << 16):
        buffer = part(shader, GET_BUFFER, index)
        if not (found := description(buffer, DESCRIBE, 3)):
            return
        name, (_, count, size) = found
        members = []
        for variable in (part(buffer, GET_PART, i) for i in range(count)):
            if described := description(variable, DESCRIBE, 1):
                members.append(read_member(part(variable, GET_PART), described[0], described[1][0]))
        yield name.partition("[")[0], (size, tuple(members))


def reflect(library: Path, container: bytes) -> Reflection | None:
    """The container's reflection, which lists only the resources that the binary uses."""
    buffer = DxcBuffer(container, len(container), 0)
    with produced(load(library).utils, CREATE_REFLECTION, byref(buffer), REFLECTION) as shader:
        if not shader:
            return None
        threads = [c_uint32() for _ in range(3)]
        call(shader, GET_THREADS, *map(byref, threads))
        buffers, resources = dict(read_buffers(shader)), list[ReflectedResource]()
        while found := description(shader, GET_BINDING, 8, len(resources)):
            name, (input, *words) = found
            resources.append(
                ReflectedResource._make([name, Input(input), *words, *buffers.get(name, (0, ()))])
            )
        return Reflection(tuple(count.value for count in threads), tuple(resources))
