"""How far each output scalar moves when inexact results are rounded in other ways."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from shaderblame.ir.reading import Inspection, Reading
from shaderblame.model import Buffers, Test
from shaderblame.model.compare import bits
from shaderblame.model.tests import Masks, union

MARGIN = 4
"""A few draws do not reach the worst case."""


def roundings(first: int, pairs: int, coarse: bool) -> list[Reading]:
    """In opposite pairs, so that a value on the edge of a step falls on either side of it."""
    seeds = (sign * seed for seed in range(first, first + pairs) for sign in (1, -1))
    return [Reading(rounding=seed, coarse=coarse) for seed in seeds]


@dataclass(frozen=True, slots=True)
class Scalars:
    """Those of one type in one buffer."""

    buffer: str
    dtype: np.dtype
    starts: NDArray

    @property
    def bytes(self) -> NDArray:
        return self.starts[:, None] + np.arange(self.dtype.itemsize)

    def of(self, buffers: Buffers) -> NDArray:
        return np.frombuffer(buffers[self.buffer], np.uint8)[self.bytes].view(self.dtype).ravel()

    @np.errstate(all="ignore")
    def distance(self, these: Buffers, those: Buffers) -> NDArray:
        a, b = self.of(these), self.of(those)
        a, b = (a, b) if self.dtype.kind == "f" else (bits(a), bits(b))
        if self.dtype.kind != "f":  # their sign is not known, so the shorter way round counts
            return np.minimum(a - b, b - a).astype(np.float64)
        gap = np.nan_to_num(np.abs(a.astype(np.float64) - b), nan=np.inf, posinf=np.inf)
        return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, gap)

    def finite_distance(self, these: Buffers, those: Buffers) -> NDArray:
        return np.nan_to_num(self.distance(these, those), posinf=0)

    def mask(self, chosen: NDArray, size: int) -> Masks:
        mask = np.zeros(size, bool)
        mask[self.bytes[chosen]] = True
        return {self.buffer: mask}


def scalars_of(test: Test, inspection: Inspection | None) -> list[Scalars]:
    """Every byte of the writable buffers, in the type in which it was stored where that is known."""

    def cut(name: str, fallback: np.dtype) -> Iterator[Scalars]:
        size = len(test.buffers[name])
        codes = inspection.stored_types.get(name) if inspection else None
        free = np.ones(size, bool)
        for code in np.unique(codes)[::-1] if codes is not None else ():
            if code:
                dtype, starts = np.dtype(chr(code)), np.flatnonzero(codes == code)
                yield (stored := Scalars(name, dtype, starts[starts + dtype.itemsize <= size]))
                free[stored.bytes] = False
        for dtype in (fallback, np.dtype("u1")):
            whole = free[: size - size % dtype.itemsize].reshape(-1, dtype.itemsize).all(axis=1)
            yield (rest := Scalars(name, dtype, np.flatnonzero(whole) * dtype.itemsize))
            free[rest.bytes] = False

    writable = (b for dispatch in test.dispatches for b in dispatch.bindings if b.kind.writable)
    types = {
        name: np.dtype(b.format if name in b.buffers else "u4")
        for b in writable
        for name in b.buffers + b.counters
    }
    return [scalars for name, dtype in types.items() for scalars in cut(name, dtype) if scalars.starts.size]


@dataclass(slots=True)
class Spread:
    scalars: list[Scalars]
    radii: list[NDArray] = field(init=False)

    def __post_init__(self) -> None:
        self.radii = [np.zeros(len(scalars.starts)) for scalars in self.scalars]

    def add(self, centre: Buffers, variants: Sequence[Buffers]) -> None:
        for scalars, radius in zip(self.scalars, self.radii, strict=True):
            for variant in variants:
                np.maximum(radius, MARGIN * scalars.distance(centre, variant).astype(np.float64), out=radius)

    def agreeing(self, these: Buffers, those: Buffers) -> Masks:
        """The scalars that are no further apart than rounding explains."""
        parts = zip(self.scalars, self.radii, strict=True)
        return union(
            *(s.mask(s.distance(these, those) <= radius, len(these[s.buffer])) for s, radius in parts)
        )

    def differing(self, these: Buffers, those: Buffers) -> Masks:
        parts = zip(self.scalars, self.radii, strict=True)
        return union(
            *(s.mask(s.distance(these, those) > radius, len(these[s.buffer])) for s, radius in parts)
        )
