"""A window that slides over an image, for convolution and pooling. See `windows.hlsli`."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.constants import Member
from shaderblame.suites.operators.kit import Draft, ints


class Slide(NamedTuple):
    """Along one axis."""

    image: int
    size: int
    stride: int
    dilation: int
    before: int
    after: int
    backward: bool = False

    def pixels(self) -> NDArray:
        """Under each tap of each window, with -1 for padding. Backward, the image is the one that slides."""
        reach, padding = (self.size - 1) * self.dilation + 1, self.before + self.after
        taps = np.arange(self.size) * self.dilation - self.before
        if self.backward:
            places = np.arange((self.image - 1) * self.stride + reach - padding)
            pixels, between = np.divmod(places[:, None] - taps, self.stride)
        else:
            places = np.arange((self.image + padding - reach) // self.stride + 1)
            pixels, between = places[:, None] * self.stride + taps, np.zeros((), int)
        return np.where((pixels >= 0) & (pixels < self.image) & (between == 0), pixels, -1)


@dataclass(frozen=True, slots=True)
class Window:
    y: Slide
    x: Slide

    @classmethod
    def drawn(cls, test: Draft, backward: bool = False) -> Self:
        draw = test.draw

        def slide() -> Slide:
            """Forward, no window lies wholly in the padding."""
            while True:
                image, size = (
                    draw.integer(6, 9) if test.large else draw.integer(2, 6),
                    draw.choice((1, 2, 3, 3)),
                )
                (stride, dilation), (before, after) = draw.integers(1, 2, 2), draw.integers(0, size - 1, 2)
                found = Slide(image, size, stride, dilation, before, after, backward)
                pixels = found.pixels()
                if pixels.size and (backward or (pixels.max(1) >= 0).all()):
                    return found

        return cls(slide(), slide())

    @property
    def pixels(self) -> NDArray:
        """Row-major places in the image, or -1, with the sizes (output rows, output columns, taps)."""
        y, x = self.y.pixels()[:, None, :, None], self.x.pixels()[None, :, None, :]
        places = np.where((y >= 0) & (x >= 0), y * self.x.image + x, -1)
        return places.reshape(*places.shape[:2], -1)

    def patches(self, images: NDArray, padding: float = 0) -> NDArray:
        pixels = self.pixels
        return np.where(pixels >= 0, images.reshape(*images.shape[:2], -1)[..., pixels], padding)

    @property
    def struct(self) -> Member:
        return tuple(ints(y, x) for y, x in zip(self.y[:5], self.x[:5], strict=True))
