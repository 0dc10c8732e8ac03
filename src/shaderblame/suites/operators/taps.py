"""Sample one axis of an image at positions between its elements."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shaderblame.suites.operators.estimates import Estimate, lerp

MARGIN = 2.0**-9


def is_clear_cut(values: ArrayLike) -> bool:
    """Whether all are so far from a whole number that no rounding error can change their floor or ceiling."""
    return bool((np.abs(values - np.round(np.asarray(values))) > MARGIN).all())


@dataclass(frozen=True, slots=True)
class Taps:
    """Each sample is `lerp(image[low], image[high], fraction)`, or `image[low]` if the nearest is wanted."""

    size: int
    nearest: bool
    low: NDArray
    high: NDArray
    fraction: Estimate

    @classmethod
    def at(cls, positions: Estimate, size: int, nearest: bool) -> Self:
        """Whole positions are the elements' centres. Positions beyond an edge get the element at the edge."""
        whole, part = np.divmod(np.maximum(positions.value + 0.5 * nearest, 0), 1)
        low, high = (np.minimum(whole.astype(int) + step, size - 1) for step in (0, 1))
        return cls(size, nearest, low, high, Estimate.of(part, np.float32, positions.error))

    def weights(self) -> Estimate:
        """Each element's share in each sample, along a new last axis."""
        is_low, is_high = (ends[..., None] == np.arange(self.size) for ends in (self.low, self.high))
        if self.nearest:
            return Estimate.of(is_low, np.float32)
        fraction = self.fraction[..., None]
        return ((1 - fraction).where(is_low, 0) + fraction.where(is_high, 0)).where(is_low | is_high, 0)


def interpolate(images: Estimate, y: Taps, x: Taps) -> Estimate:
    """The last two axes of the images become the axes of `y`, then those of `x`."""
    spread = (..., *[None] * x.low.ndim)

    def row(rows: NDArray) -> Estimate:
        low, high = (images[..., rows[spread], columns] for columns in (x.low, x.high))
        return low if x.nearest else lerp(low, high, x.fraction.to(images.dtype))

    return row(y.low) if y.nearest else lerp(row(y.low), row(y.high), y.fraction.to(images.dtype)[spread])
