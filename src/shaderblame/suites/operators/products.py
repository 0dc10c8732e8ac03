"""The shapes of batched matrix products. See `tiles.hlsli`."""

import math
from dataclasses import dataclass
from typing import Self

from numpy.typing import NDArray

from shaderblame.suites.operators.kit import Draft, Estimate, Sizes, uints


@dataclass(frozen=True, slots=True)
class Product:
    batch: Sizes
    rows: int
    columns: int
    depth: int

    @classmethod
    def drawn(cls, test: Draft, tile: int) -> Self:
        draw = test.draw
        if test.large:
            return cls(draw.sizes(2, 2), test.around(tile), test.around(tile), test.around(tile))
        return cls(draw.sizes(2, 6), *draw.integers(1, tile + 1, 3))

    @property
    def a(self) -> Sizes:
        return *self.batch, self.rows, self.depth

    @property
    def b(self) -> Sizes:
        return *self.batch, self.depth, self.columns

    @property
    def result(self) -> Sizes:
        return *self.batch, self.rows, self.columns

    @property
    def extent(self) -> NDArray:
        return uints(self.rows, self.columns, self.depth, self.batch[1])

    def groups(self, rows: int, columns: int) -> tuple[int, int, int]:
        """Where one group makes that many rows and columns."""
        return -(-self.columns // columns), -(-self.rows // rows), math.prod(self.batch)


def matrix_product(a: Estimate, b: Estimate) -> Estimate:
    return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)
