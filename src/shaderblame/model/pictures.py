"""Textures as pictures."""

import base64
import math
import struct
import zlib

import numpy as np
from numpy.typing import NDArray

COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
LONGEST_SIDE = 64
RIGHT, WRONG = (32, 32, 32), (255, 64, 48)


def encode_png(pixels: NDArray) -> bytes:
    """A PNG file of big-endian integers that are indexed by row, column and channel."""

    def chunk(name: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, COLOUR_TYPES[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@np.errstate(all="ignore")
def pictures(
    expected: NDArray, actual: NDArray, bad: NDArray, shape: tuple[int, int, int]
) -> tuple[str, ...]:
    """Pictures of the first image with a wrong texel, scaled to the range of the expected values."""
    size, step = math.prod(shape), -(-max(shape[:2]) // LONGEST_SIDE)
    start = int(bad.argmax()) // size * size
    if start + size > bad.size:
        return ()
    wanted, got, wrong = (x.ravel()[start : start + size].reshape(shape) for x in (expected, actual, bad))
    finite = wanted[np.isfinite(wanted)].astype(float)
    low, high = finite.min(initial=0), finite.max(initial=1)

    def colours(values: NDArray) -> NDArray:
        levels = np.nan_to_num((values[::step, ::step, :3].astype(float) - low) / (high - low)).clip(0, 1)
        return 255 * (np.pad(levels, ((0, 0), (0, 0), (0, 1))) if shape[2] == 2 else levels)

    for axis in (0, 1):  # a wrong texel must survive the shrinking
        wrong = np.logical_or.reduceat(wrong, np.arange(0, shape[axis], step), axis)
    images = colours(wanted), colours(got), np.where(wrong.any(axis=2, keepdims=True), WRONG, RIGHT)
    return tuple(base64.b64encode(encode_png(image.astype(np.uint8))).decode() for image in images)
