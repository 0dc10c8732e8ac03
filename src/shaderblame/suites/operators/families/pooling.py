"""Max, average and Lp pooling. Max pooling can also say where each maximum lies."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import UINT32, Draft, Estimate, Variant, accumulators, elements, uints
from shaderblame.suites.operators.windows import Window

NAME = "Pooling"
FLOATS = elements("float32 float16 float16_typed32 float32_raw")
INTEGERS = elements("int8_typed32 uint8_packed32 int16 uint32 int64")


def variants() -> Iterator[Variant]:
    forms = [(function, e, {str(e): e}) for function, e in product(("Max", "MaxIndices"), FLOATS + INTEGERS)]
    forms += [(function, e, accumulators(e)) for function, e in product(("Average", "L1", "L2"), FLOATS)]
    for function, element, held_in in forms:
        for types, accumulator in held_in.items():
            yield Variant(
                f"{NAME}{function}_256_{types}",
                element,
                element,
                {"FUNCTION": function, "ACCUM": accumulator},
            )


def max_indices(images: NDArray, window: Window) -> NDArray:
    """Row-major in the whole input. The first of equal elements wins."""
    ranks = np.unique(images, return_inverse=True)[1].reshape(images.shape)
    winners = window.patches(ranks, -1).argmax(-1, keepdims=True)
    places = window.patches(np.arange(images.size).reshape(images.shape))
    return np.take_along_axis(places, winners, -1)[..., 0]


def pool(
    function: str, images: NDArray, window: Window, count_padding: bool, accumulator: np.dtype
) -> NDArray | Estimate:
    if function.startswith("Max"):
        return images.ravel()[max_indices(images, window)]
    patches = Estimate.of(window.patches(images), accumulator)
    if function == "Average":
        return patches.sum(-1) / ((window.pixels >= 0) | count_padding).sum(-1)
    return abs(patches).sum(-1) if function == "L1" else (patches * patches).sum(-1).sqrt()


def build(test: Draft) -> None:
    draw, function, window, count_padding = (
        test.draw,
        test.variant["FUNCTION"],
        Window.drawn(test),
        test.draw.chance(),
    )
    planes = (3, 4) if test.large else draw.integers(1, 3, 2)
    images = draw.values(test.element, (*planes, window.y.image, window.x.image))
    images = draw.sprinkled(images, draw.values(test.element, (2,)), 0.3)
    expected = pool(function, images, window, count_padding, test.variant["ACCUM"].dtype)
    source, target = test.input(images), test.output(expected)
    indices = test.output(max_indices(images, window), UINT32) if function == "MaxIndices" else target
    test.dispatch_each(
        expected.shape, uints(*source), window.struct, uints(*target), uints(*indices), count_padding
    )
