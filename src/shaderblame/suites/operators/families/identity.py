"""Copies, transposes, broadcasts and padding, with an optional scale and bias."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shaderblame.suites.operators.copies import identity_variant
from shaderblame.suites.operators.kit import Draft, Element, Estimate, Variant, elements

NAME = "ElementWiseIdentity"
CORE = elements(
    "uint8_typed32 uint16 uint16_typed32 uint32 uint64 uint64_emulated float32 float16 float16_typed32"
)
MORE = elements("uint8_packed32 int8_packed32 int16_packed32 uint32_raw uint64_raw float32_raw")


def variants() -> Iterator[Variant]:
    # DXC's 16-bit stores to a ByteAddressBuffer rewrite a whole word in SPIR-V, so those are only loaded.
    narrow_raw = [(element, Element(element.type)) for element in elements("uint16_raw float16_raw")]
    for source, target in [(element, element) for element in CORE + MORE] + narrow_raw:
        for addressing, rank in ("Packed", 4), ("Strided", 4), ("Strided", 8):
            variant = identity_variant(addressing, rank, source, target, scaled=source.is_float)
            yield replace(variant, core=source in CORE, tests=7)


def build(test: Draft) -> None:
    variant, draw, sizes = test.variant, test.draw, test.sizes()
    packed = variant["ADDRESSING"] == "Packed"
    values = draw.broadcast(draw.values(variant.output, sizes), 0.3)
    scale, bias = draw.real(-3, 3), draw.real(-3, 3)
    expected = Estimate.of(values, np.float32) * scale + bias if variant["SCALE_BIAS"] else values
    source, target = test.input(values, packed=packed), test.output(expected, packed=packed)
    test.dispatch_each(sizes, test.quads(source), test.quads(target), scale, bias)
