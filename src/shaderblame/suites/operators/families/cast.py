"""Conversions between every pair of element types."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import Draft, Draw, Element, Estimate, Sizes, Variant, elements

NAME = "Cast"
TYPES = elements(
    "float16 float32 float64 int8_typed32 uint8_typed32 int16 uint16 int32 uint32 "
    "int64 uint64 int64_emulated uint64_emulated"
)
OTHER_STORAGE = elements("float16_typed32 int8_packed32 uint16_packed32 int64_raw")


def variants() -> Iterator[Variant]:
    plain = elements("float32 int32")
    for source, target in (
        *product(TYPES, TYPES),
        *product(OTHER_STORAGE, plain),
        *product(plain, OTHER_STORAGE),
    ):
        yield Variant(f"Cast_256_{source}_to_{target}", source, target, tests=7)


def convertible(draw: Draw, source: Element, target: Element, sizes: Sizes) -> NDArray:
    """Of every magnitude that both types hold. Only a conversion between integers is defined beyond that."""
    if not source.is_float:
        values = draw.values(source, sizes)
        return np.fmod(values, 60000) if target.type == "float16" and source.limits[1] > 60000 else values
    largest = min(float(np.finfo(e.dtype).max) if e.is_float else e.limits[1] for e in (source, target))
    magnitudes = 2 ** draw.generator.uniform(-3, min(np.log2(largest * 0.99), 100), sizes)
    signs = 1 if target.dtype.kind == "u" else draw.generator.choice((-1, 1), sizes)
    return draw.sprinkled((signs * magnitudes).astype(source.dtype), np.arange(3), 0.1)


def cast(values: NDArray, source: Element, target: Element) -> NDArray | Estimate:
    if not target.is_float:
        return values.astype(target.dtype)
    if source.is_float or source.bits < 64:
        return Estimate.of(values, target.dtype)
    magnitude = np.abs(values).astype(np.uint64)
    if source.storage != "emulated":  # above 2**53, even the float64 that holds the reference is rounded
        return Estimate.of(values, target.dtype, np.where(magnitude > 2**53, np.spacing(1.0 * magnitude), 0))
    real = np.promote_types(target.dtype, np.float32)
    high, low = Estimate.of(magnitude >> 32, real) * 2.0**32, Estimate.of(magnitude & 0xFFFFFFFF, real)
    return (high + low).where(high.value != 0, low) * np.sign(values)


def narrows_first(source: Element, target: Element) -> bool:
    """DXC's SPIR-V cuts an integer to a narrower float's width before it converts. A baseline must pass."""
    whole = not source.is_float and source.storage != "emulated"
    return whole and target.is_float and source.bits > 8 * target.loaded.itemsize


def build(test: Draft) -> None:
    source, target, sizes = test.element, test.variant.output, test.sizes()
    values = convertible(test.draw, source, target, sizes)
    if "Vulkan" in test.features and narrows_first(source, target):
        values = values.astype(f"{source.dtype.kind}{target.loaded.itemsize}").astype(source.dtype)
    values = test.draw.broadcast(values, 0.1)
    strides = test.input(values), test.output(cast(values, source, target))
    test.dispatch_each(sizes, *map(test.quads, strides))
