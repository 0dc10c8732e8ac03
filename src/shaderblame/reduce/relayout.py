"""Move a buffer's data to follow a changed declaration."""

import re

import numpy as np

from shaderblame.hlsl.layout import Layout
from shaderblame.hlsl.packing import ROW


def comparable(path: str) -> str:
    """The path of a scalar in a form that survives an array or a vector becoming its first element."""
    path = re.sub(r"\.([xyzw])$", lambda found: f"[{'xyzw'.index(found[1])}]", path)
    return re.sub(r"(?:\[0\])+$", "", path)


@np.errstate(all="ignore")
def rearranged(data: bytes, old: Layout, new: Layout) -> bytes:
    """The data in the new layout, with the value of each scalar kept."""
    count = 1 if old.in_rows else len(data) // old.size
    before = np.frombuffer(data.ljust(old.size, b"\0"), np.uint8, count * old.size).reshape(count, old.size)
    after = np.zeros((count, new.size + -new.size % (ROW if new.in_rows else 1)), np.uint8)
    sources = {comparable(path): place for path, place in old.scalars.items()}
    for path, (offset, dtype) in new.scalars.items():
        if source := old.scalars.get(path) or sources.get(comparable(path)):
            values = before[:, source[0] : source[0] + source[1].itemsize].copy().view(source[1])
            after[:, offset : offset + dtype.itemsize] = values.astype(dtype).view(np.uint8)
    return after.tobytes()
