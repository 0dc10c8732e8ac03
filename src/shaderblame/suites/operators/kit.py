"""Everything that a family's `.py` needs, under one import."""

from shaderblame.suites.operators.constants import floats, ints, packed_strides, quads, shape, uints
from shaderblame.suites.operators.draft import Draft
from shaderblame.suites.operators.draw import Draw, Sizes
from shaderblame.suites.operators.elements import (
    FLOAT16,
    FLOAT32,
    INT32,
    UINT32,
    Element,
    accumulators,
    elements,
)
from shaderblame.suites.operators.estimates import Estimate, lerp, stack
from shaderblame.suites.operators.variant import Variant

__all__ = [
    "FLOAT16",
    "FLOAT32",
    "INT32",
    "UINT32",
    "Draft",
    "Draw",
    "Element",
    "Estimate",
    "Sizes",
    "Variant",
    "accumulators",
    "elements",
    "floats",
    "ints",
    "lerp",
    "packed_strides",
    "quads",
    "shape",
    "stack",
    "uints",
]
