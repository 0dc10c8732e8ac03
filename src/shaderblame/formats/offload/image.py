"""A buffer as the PNG image that `offloader -r` writes."""

import numpy as np

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.pipeline import Buffer
from shaderblame.model import UsageError
from shaderblame.model.pictures import encode_png


def png(buffer: Buffer) -> bytes:
    """A PNG with 16 bits a channel, and the buffer's first row at the bottom."""
    width, height, *_ = buffer.extent
    if not (height and width and buffer.channels in (3, 4)):
        raise UsageError(f"{buffer.name} is no image: it needs OutputProps, and 3 or 4 channels")
    values = scalars.values(buffer.entries[0], buffer.format)[: height * width * buffer.channels]
    full = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    levels = np.nan_to_num(values.astype(np.float32) / np.float32(full)).clip(0, 1) * 0xFFFF
    return encode_png(levels.astype(">u2").reshape(height, width, -1)[::-1])
