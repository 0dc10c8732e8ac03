"""The structure of a DXIL container, checked before a native disassembler sees it."""

import struct

from shaderblame.ir.errors import Malformed, Unsupported

HEADER = struct.Struct("<4s16sHHII")
PART = struct.Struct("<4sI")
PROGRAM = struct.Struct("<II4sIII")
BITCODE_HEADER_OFFSET = 8
COMPUTE = 5


def check_container(container: bytes) -> None:
    parts = read_parts(container)
    if b"DXIL" not in parts:
        shader_model_5 = b"SHEX" in parts or b"SHDR" in parts
        raise _corrupt("it holds DXBC byte code, not DXIL" if shader_model_5 else "it has no DXIL part")
    program = parts[b"DXIL"]
    if len(program) < PROGRAM.size:
        raise _corrupt("the DXIL part is shorter than its header")
    version, _, magic, _, offset, size = PROGRAM.unpack_from(program)
    bitcode = program[BITCODE_HEADER_OFFSET + offset :][:size]
    if magic != b"DXIL" or len(bitcode) < size or not bitcode.startswith(b"BC\xc0\xde"):
        raise _corrupt("the DXIL part does not hold the bitcode that it declares")
    if version >> 16 != COMPUTE:
        raise Unsupported("not a compute shader")


def read_parts(container: bytes) -> dict[bytes, bytes]:
    if not container.startswith(b"DXBC"):
        raise _corrupt("it does not start with DXBC")
    if len(container) < HEADER.size:
        raise _corrupt("it is truncated inside its header")
    *_, size, count = HEADER.unpack_from(container)
    if size > len(container):
        raise _corrupt(f"it is truncated: {len(container)} of {size} bytes")
    if HEADER.size + 4 * count > size:
        raise _corrupt(f"its table of {count} parts does not fit in it")
    parts = {}
    for index, offset in enumerate(struct.unpack_from(f"<{count}I", container, HEADER.size)):
        start = offset + PART.size
        if start > size:
            raise _corrupt(f"part {index} starts beyond its end")
        name, length = PART.unpack_from(container, offset)
        if start + length > size:
            raise _corrupt(f"part {index} runs beyond its end")
        parts[name] = container[start : start + length]
    return parts


def _corrupt(reason: str) -> Malformed:
    return Malformed("corrupt DXIL container", reason)
