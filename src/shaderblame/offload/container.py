"""The DXIL container: its parts, and the hash without which Direct3D 12 refuses it."""

import math
import struct

MAGIC = b"DXBC"
HASH = slice(4, 20)
MASK = 0xFFFFFFFF
MD5_SHIFTS = ((7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21))
MD5_SINES = [int(abs(math.sin(i + 1)) * (1 << 32)) for i in range(64)]


def parts(container: bytes) -> dict[bytes, bytes]:
    (count,) = struct.unpack_from("<I", container, 28)
    found = {}
    for offset in struct.unpack_from(f"<{count}I", container, 32):
        name, size = struct.unpack_from("<4sI", container, offset)
        found[name] = container[offset + 8 : offset + 8 + size]
    return found


def md5_of_blocks(blocks: bytes) -> bytes:
    """MD5 without its padding, which hashlib does not offer."""
    state = [0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476]
    for words in struct.iter_unpack("<16I", blocks):
        a, b, c, d = state
        for i, sine in enumerate(MD5_SINES):
            mixed = (b & c | ~b & d, d & b | ~d & c, b ^ c ^ d, c ^ (b | ~d))[i // 16]
            word = words[(i, 5 * i + 1, 3 * i + 5, 7 * i)[i // 16] % 16]
            total, shift = (a + mixed + sine + word) & MASK, MD5_SHIFTS[i // 16][i % 4]
            a, b, c, d = d, (b + (total << shift | total >> 32 - shift)) & MASK, b, c
        state = [(old + new) & MASK for old, new in zip(state, (a, b, c, d), strict=True)]
    return struct.pack("<4I", *state)


def signed(container: bytes) -> bytes:
    """A compiler with no `dxil` library beside it leaves the hash zero, even in a valid container."""
    if any(container[HASH]):
        return container
    body = container[HASH.stop :]
    whole = len(body) // 64 * 64
    blocks, tail = body[:whole], body[whole:] + b"\x80"
    if len(tail) > 56:
        blocks, tail = blocks + tail.ljust(64, b"\0"), b""
    last = struct.pack("<I56sI", len(body) << 3 & MASK, tail, len(body) << 1 & MASK | 1)
    return container[: HASH.start] + md5_of_blocks(blocks + last) + body
