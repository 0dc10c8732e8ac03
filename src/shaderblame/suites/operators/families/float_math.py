"""Element-wise arithmetic, rounding, comparison and transcendental functions of floats."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators import elementwise
from shaderblame.suites.operators.elementwise import (
    FLOAT_FORMS,
    elementwise_variant,
    hyperbolic,
    trigonometric_error,
)
from shaderblame.suites.operators.kit import Draft, Element, Estimate, Variant, lerp

NAME = "ElementWiseFloat"


def circular(function: np.ufunc, x: Estimate) -> Estimate:
    return x.through(function, 0, trigonometric_error(x))


def angle(function: np.ufunc, x: Estimate, inherited: NDArray | float = 0.0) -> Estimate:
    """Vulkan allows `atan` 4096 ULPs in float32 and 5 in float16."""
    return x.through(function, 5 if x.dtype == np.float16 else 4096, trigonometric_error(x) + inherited)


def arc(function: np.ufunc, x: Estimate) -> Estimate:
    """An `atan2` of x and sqrt(1 - x * x), whose slope in either is at most 1."""
    return angle(function, x, (1 - x * x).sqrt().error)


EXACT: dict[str, np.ufunc] = {
    "Abs": np.abs, "Negate": np.negative, "Sign": np.sign, "Ceil": np.ceil, "Floor": np.floor,
    "Truncate": np.trunc, "Round": np.rint, "Min": np.minimum, "Max": np.maximum,
}  # fmt: skip
COMPARISONS: dict[str, np.ufunc] = {"Less": np.less, "GreaterOrEqual": np.greater_equal, "Equal": np.equal}
UNARY: dict[str, Callable[[Estimate], Estimate]] = {
    "Fraction": lambda x: x - np.floor(x.value),
    "Reciprocal": lambda x: 1 / x,
    "Sqrt": Estimate.sqrt,
    "Rsqrt": lambda x: 1 / x.sqrt(),
    "Exp": Estimate.exp,
    "Log": Estimate.log,
    "Sin": lambda x: circular(np.sin, x),
    "Cos": lambda x: circular(np.cos, x),
    "Tan": lambda x: circular(np.sin, x) / circular(np.cos, x),
    "Asin": lambda x: arc(np.arcsin, x),
    "Acos": lambda x: arc(np.arccos, x),
    "Atan": lambda x: angle(np.arctan, x),
    "Sinh": lambda x: hyperbolic(x, -1),
    "Cosh": lambda x: hyperbolic(x, 1),
}
BINARY: dict[str, Callable[[Estimate, Estimate], Estimate]] = {
    "Add": lambda x, y: x + y,
    "Subtract": lambda x, y: x - y,
    "Multiply": lambda x, y: x * y,
    "Divide": lambda x, y: x / y,
    "Pow": lambda x, y: (x.log() * y).exp(),
    "Mean": lambda x, y: lerp(x, y, x.like(0.5)),
    "DifferenceSquare": lambda x, y: (x - y) * (x - y),
}
OPERANDS = {name: function.nin for name, function in (EXACT | COMPARISONS).items()}
OPERANDS |= dict.fromkeys((*UNARY, "Clip"), 1) | dict.fromkeys(BINARY, 2)
DOMAINS = dict.fromkeys(("Sqrt", "Rsqrt", "Log"), (0.01, 20.0)) | {
    "Sin": (-3.1, 3.1), "Cos": (-3.1, 3.1), "Tan": (-1.2, 1.2), "Asin": (-0.95, 0.95), "Acos": (-0.95, 0.95),
    "Pow": (0.2, 4),
}  # fmt: skip


def variants() -> Iterator[Variant]:
    for (function, operands), (name, width) in product(OPERANDS.items(), FLOAT_FORMS):
        output = Element("uint8", "typed32") if function in COMPARISONS else None
        yield elementwise_variant("ElementWise", function, operands, Element(name), width, output)


def apply(function: str, operands: list[NDArray], low: float, high: float) -> NDArray | Estimate:
    if function == "Clip":
        return np.clip(operands[0], low, high)
    if exact := (EXACT | COMPARISONS).get(function):
        return exact(*operands)
    x, y = (Estimate.of(operand, operand.dtype) for operand in (operands[0], operands[-1]))
    return UNARY[function](x) if function in UNARY else BINARY[function](x, y)


def build(test: Draft) -> None:
    draw, function, sizes = test.draw, test.variant["FUNCTION"], test.sizes()
    x, y = draw.values(test.element, sizes, DOMAINS.get(function)), draw.values(test.element, sizes)
    if function == "Round":  # Vulkan lets a half round either way
        x = np.where(x % 1 == 0.5, np.floor(x), x)
    elif function in EXACT | COMPARISONS:
        x, y = (draw.sprinkled(values, np.arange(-1, 2), 0.4) for values in (x, y))
    elif function in ("Reciprocal", "Divide"):
        x, y = (values + np.copysign(0.1, values) for values in (x, y))
    operands = [x, draw.broadcast(y, 0.4)][: OPERANDS[function]]
    low, high = draw.real(-3, 0), draw.real(0, 3)
    elementwise.dispatch(test, operands, apply(function, operands, low, high), low, high)
