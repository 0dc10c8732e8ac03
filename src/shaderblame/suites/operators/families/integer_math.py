"""Element-wise arithmetic, comparison and bit functions of integers."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators import elementwise
from shaderblame.suites.operators.elementwise import elementwise_variant
from shaderblame.suites.operators.kit import UINT32, Draft, Element, Variant, elements

NAME = "ElementWiseInteger"
SIGNED, UNSIGNED = elements("int8_typed32 int16 int32 int64"), elements("uint8_typed32 uint16 uint32 uint64")
ALL = SIGNED + UNSIGNED


def each(function: Callable[[int], int]) -> Callable[[NDArray], NDArray]:
    return lambda x: np.array([function(value) for value in x.ravel().tolist()]).reshape(x.shape)


UNARY: dict[str, tuple[Callable[[NDArray], NDArray], list[Element]]] = {
    "Abs": (np.abs, SIGNED),
    "Sign": (np.sign, elements("int8_typed32 int32")),  # DXC makes invalid SPIR-V for other widths
    "BitNot": (np.invert, UNSIGNED),
    "BitCount": (np.bitwise_count, [UINT32]),
    "BitReverse": (each(lambda value: int(f"{value:032b}"[::-1], 2)), [UINT32]),
    "HighestBit": (each(lambda value: value.bit_length() - 1), [UINT32]),
    "LowestBit": (each(lambda value: (value & -value).bit_length() - 1), [UINT32]),
}
BINARY: dict[str, tuple[Callable[[NDArray, NDArray], NDArray], list[Element]]] = {
    "Add": (np.add, ALL),
    "Subtract": (np.subtract, ALL),
    "Multiply": (np.multiply, ALL),
    "Divide": (lambda x, y: (x - np.fmod(x, y)) // y, ALL),
    "Modulus": (np.fmod, UNSIGNED),  # Vulkan leaves it undefined for negative operands
    "Min": (np.minimum, ALL),
    "Max": (np.maximum, ALL),
    "BitAnd": (np.bitwise_and, UNSIGNED),
    "BitOr": (np.bitwise_or, UNSIGNED),
    "BitXor": (np.bitwise_xor, UNSIGNED),
    "ShiftLeft": (np.left_shift, UNSIGNED),
    "ShiftRight": (np.right_shift, ALL),
    "Less": (np.less, ALL),
    "Equal": (np.equal, UNSIGNED),
}


def variants() -> Iterator[Variant]:
    for operands, table in (1, UNARY), (2, BINARY):
        for function, (_, types) in table.items():
            output = UNSIGNED[0] if function in ("Less", "Equal") else None
            for element in types:
                for width in (1, 4) if element.bits >= 32 else (4 if element.bits == 16 else 1,):
                    yield elementwise_variant("ElementWise", function, operands, element, width, output)


def without_overflow(values: NDArray, function: str, element: Element) -> NDArray:
    """Signed overflow need not wrap. A narrow type in a typed view is wrapped by the shader."""
    if element not in SIGNED[1:]:
        return values
    if function == "Multiply":
        return np.fmod(values, math.isqrt(element.limits[1]))
    return values >> 1 if function in ("Add", "Subtract", "Divide", "Abs") else values


@np.errstate(over="ignore")
def apply(function: str, operands: list[NDArray]) -> NDArray:
    return UNARY[function][0](*operands) if function in UNARY else BINARY[function][0](*operands)


def build(test: Draft) -> None:
    draw, element, function, sizes = test.draw, test.element, test.variant["FUNCTION"], test.sizes()
    x, y = (without_overflow(draw.values(element, sizes), function, element) for _ in range(2))
    if function.startswith("Shift"):
        y = draw.values(element, sizes, (0, element.bits - 1))
    elif function in ("Divide", "Modulus"):
        y[y == 0] = 3
    elif function in ("Less", "Equal"):
        y = np.where(draw.generator.random(sizes) < 0.3, x, y)
    operands = [x, draw.broadcast(y, 0.3)][: test.variant["OPERANDS"]]
    elementwise.dispatch(test, operands, apply(function, operands))
