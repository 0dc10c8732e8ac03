"""Seeded shapes, layouts and data."""

import hashlib
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.constants import packed_strides
from shaderblame.suites.operators.elements import Element

T = TypeVar("T")
Sizes = tuple[int, ...]


class Draw:
    def __init__(self, test: str, seed: int) -> None:
        self.generator = np.random.default_rng(
            int.from_bytes(hashlib.sha256(f"{test} {seed}".encode()).digest())
        )

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return int(self.generator.integers(low, high, endpoint=True))

    def integers(self, low: int, high: int, count: int) -> Sizes:
        return tuple(self.integer(low, high) for _ in range(count))

    def real(self, low: float, high: float) -> float:
        """One that every float type holds exactly."""
        return round(self.generator.uniform(low, high) * 64) / 64

    def chance(self, probability: float = 0.5) -> bool:
        return self.generator.random() < probability

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def sizes(self, rank: int, most: int, least: int = 1) -> Sizes:
        """With at most `most` elements, and at least `least` if that is no more than half of it."""
        sizes = [1] * rank
        for axis in self.generator.permutation(rank):
            sizes[axis] = min(self.choice((1, 2, 2, 3, 3, 4, 5, 7)), most // math.prod(sizes))
        while math.prod(sizes) < least:
            sizes[self.integer(0, rank - 1)] += 1
        return tuple(sizes)

    def strides(self, sizes: Sizes) -> Sizes:
        """Packed, padded, permuted, or both."""
        order = self.generator.permutation(len(sizes)) if self.chance() else np.arange(len(sizes))
        room = [*(sizes[axis] for axis in order), 1]
        for _ in range(self.choice((0, 0, 1, 2))):
            room[self.integer(1, len(sizes))] += 1
        strides = packed_strides(room)
        return tuple(strides[place] for place in np.argsort(order))

    def values(self, element: Element, sizes: Sizes, span: tuple[float, float] | None = None) -> NDArray:
        """Floats lie in -4..4 and are never denormal. Integers have every length, and include the limits."""
        if element.is_float:
            start, end = span or (-4, 4)
            reals = self.generator.uniform(start, end, sizes)
            return np.where(np.abs(reals) < 2.0**-13, 0, reals).astype(element.dtype)
        low, high = map(int, span or element.limits)
        values = self.generator.integers(low, high, sizes, element.dtype, endpoint=True)
        if span:
            return values
        shortened = values >> self.generator.integers(0, element.bits, sizes, element.dtype)
        limits = self.generator.choice(np.array([low, high, 0, 1], element.dtype), sizes)
        return np.choose(self.generator.choice(3, sizes, p=(0.6, 0.3, 0.1)), (values, shortened, limits))

    def terms(self, element: Element, sizes: Sizes, accumulator: Element) -> NDArray:
        """To add up. Only an exact float16 sum has a useful bound, so those get small whole numbers."""
        if accumulator.type == "float16":
            return self.generator.integers(-2, 2, sizes, endpoint=True).astype(element.dtype)
        return self.values(element, sizes)

    def factors(self, element: Element, sizes: Sizes, length: int) -> NDArray:
        """To multiply, `length` at a time, in any order, without reaching zero or infinity."""
        if not element.is_float:
            return self.values(element, sizes) | element.dtype.type(1)
        others = 5 if element.bits == 16 else 40
        scales = np.where(
            self.generator.random(sizes) * length < others, self.values(element, sizes, (0.7, 1.5)), 1
        )
        return (scales * self.generator.choice((-1, 1), sizes)).astype(element.dtype)

    def sprinkled(self, values: NDArray, specials: NDArray, share: float) -> NDArray:
        """With about that share of the values replaced, to make ties and boundary cases."""
        chosen = self.generator.choice(specials, values.shape).astype(values.dtype)
        return np.where(self.generator.random(values.shape) < share, chosen, values)

    def broadcast(self, values: NDArray, probability: float = 0.2) -> NDArray:
        """Sometimes repeat one slice along an axis. Such an input gets a stride of 0."""
        if not self.chance(probability):
            return values
        return np.broadcast_to(values.take([0], self.integer(0, values.ndim - 1)), values.shape)
