"""Lay out a cbuffer by Direct3D's rules."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shaderblame.hlsl.packing import ROW, vector_offset

Member: TypeAlias = "int | float | np.generic | NDArray | Sequence[Member]"
"""An `int` is 32 bits wide, a `float` too. A NumPy array is a vector, a list an array, a tuple a struct."""


def uints(*values: int) -> NDArray:
    return np.array(values, np.uint32)


def ints(*values: int) -> NDArray:
    return np.array(values, np.int32)


def floats(*values: float) -> NDArray:
    return np.array(values, np.float32)


def quads(values: Sequence[int], rank: int = 4) -> list[NDArray]:
    """Sizes or strides as `uint4 name[RANK / 4]`, or as one `uint4`. Missing dimensions come first."""
    if len(values) > rank:
        raise ValueError(f"a tensor has {len(values)} axes, but the variant's rank is {rank}")
    return list(uints(*[1] * (rank - len(values)), *values).reshape(-1, 4))


def packed_strides(sizes: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))


def shape(sizes: Sequence[int], rank: int = 4) -> list[NDArray]:
    """The two members that `Coordinates` needs: the sizes, then the pitches."""
    return quads(sizes, rank) + quads(packed_strides(sizes), rank)


def pack(*members: Member) -> bytes:
    data = bytearray()

    def next_row() -> None:
        data.extend(bytes(-len(data) % ROW))

    def append(member: Member) -> None:
        if isinstance(member, int | float | np.generic | np.ndarray):
            vector = as_vector(member)
            start = vector_offset(len(data), vector.itemsize, vector.size, in_rows=True)
            data.extend(bytes(start - len(data)) + vector.tobytes())
            return
        next_row()
        for part in member:
            if isinstance(member, list):
                next_row()
            append(part)

    append(members)
    next_row()
    return bytes(data)


def as_vector(member: int | float | np.generic | NDArray) -> NDArray:
    if isinstance(member, np.generic | np.ndarray):
        return np.atleast_1d(member)
    return floats(member) if isinstance(member, float) else ints(member) if member < 0 else uints(member)
