"""A buffer as the PNG image that `offloader -r` writes."""

import struct
import zlib

import numpy as np

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.pipeline import Buffer
from shaderblame.model import UsageError

COLOUR_TYPES = {3: 2, 4: 6}


def chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(buffer: Buffer) -> bytes:
    """16 bits a channel, and the buffer's first row at the bottom."""
    height, width, _ = buffer.extent
    if not (height and width and buffer.channels in COLOUR_TYPES):
        raise UsageError(f"{buffer.name} is no image: it needs OutputProps, and 3 or 4 channels")
    values = scalars.values(buffer.entries[0], buffer.format)[: height * width * buffer.channels]
    full = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    levels = np.nan_to_num(values.astype(np.float32) / np.float32(full)).clip(0, 1) * 0xFFFF
    rows = levels.astype(">u2").reshape(height, -1)[::-1]
    header = struct.pack(">IIBBBBB", width, height, 16, COLOUR_TYPES[buffer.channels], 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
