"""The shapes of reductions. See `reduction.hlsli`."""

import math
from dataclasses import dataclass
from typing import Self

from shaderblame.suites.operators.constants import Member
from shaderblame.suites.operators.kit import Draft, Sizes


@dataclass(frozen=True, slots=True)
class Reduction:
    sizes: Sizes
    axes: Sizes

    @classmethod
    def drawn(cls, test: Draft) -> Self:
        draw, rank, threads = test.draw, test.rank, test.variant.threads
        axes = tuple(sorted(draw.generator.permutation(rank)[: draw.integer(1, rank)].tolist()))
        if not test.large:
            reduced = draw.sizes(len(axes), threads, 2)
        elif len(axes) == 1:
            reduced = (test.around(threads),)
        else:
            reduced = draw.sizes(len(axes), 2 * threads + 2, threads + 1)
        inner, outer = iter(reduced), iter(draw.sizes(rank - len(axes), 12))
        return cls(tuple(next(inner if axis in axes else outer) for axis in range(rank)), axes)

    @property
    def count(self) -> int:
        return math.prod(self.sizes[axis] for axis in self.axes)

    def dispatch(self, test: Draft, source: Sizes, target: Sizes, parameter: Member) -> None:
        rank = len(self.sizes)
        reduced = sum(1 << (rank - 1 - axis) for axis in self.axes)
        kept, unused = (1 << rank) - 1 - reduced, [0] * (test.variant.rank - rank)
        arrays = ([*numbers[::-1], *unused] for numbers in (self.sizes, source, target))
        test.dispatch(
            math.prod(self.sizes) // self.count, rank, reduced, kept, self.count, parameter, *arrays
        )
