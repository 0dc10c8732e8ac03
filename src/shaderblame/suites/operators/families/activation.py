"""Activation functions. `a` and `b` are the parameters that ONNX lists first and second."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from shaderblame.suites.operators import elementwise
from shaderblame.suites.operators.elementwise import FLOAT_FORMS, elementwise_variant, tanh
from shaderblame.suites.operators.kit import Draft, Element, Estimate, Variant

NAME = "Activation"


def positive(x: Estimate) -> Estimate:
    return x.clamped(0, np.inf)


def negative(x: Estimate) -> Estimate:
    return x.clamped(-np.inf, 0)


def sigmoid(x: Estimate) -> Estimate:
    return 1 / (1 + (-x).exp())


# The slope of ParameterizedRelu is a tensor, and takes the place of `a`.
FUNCTIONS: dict[str, Callable[[Estimate, Estimate, Estimate], Estimate]] = {
    "Linear": lambda x, a, b: a * x + b,
    "Relu": lambda x, a, b: positive(x),
    "LeakyRelu": lambda x, a, b: positive(x) + a * negative(x),
    "ParameterizedRelu": lambda x, a, b: (x * a).where(x.value < 0, x),
    "ThresholdedRelu": lambda x, a, b: x.where(x.value > a.value, 0),
    "Elu": lambda x, a, b: positive(x) + a * (negative(x).exp() - 1),
    "ScaledElu": lambda x, a, b: b * x.where(x.value > 0, a * (x.exp() - 1)),
    "Celu": lambda x, a, b: positive(x) + negative(a * ((x / a).exp() - 1)),
    "Sigmoid": lambda x, a, b: sigmoid(x),
    "HardSigmoid": lambda x, a, b: (a * x + b).clamped(0, 1),
    "Swish": lambda x, a, b: x * sigmoid(a * x),
    "Softplus": lambda x, a, b: (1 + x.exp()).log(),
    "Softsign": lambda x, a, b: x / (1 + abs(x)),
    "Tanh": lambda x, a, b: tanh(x),
    "Gelu": lambda x, a, b: 0.5 * x * (1 + tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x))),
    "Shrink": lambda x, a, b: (x - np.sign(x.value) * b).where(np.abs(x.value) > a.value, 0),
}


def variants() -> Iterator[Variant]:
    for function, (name, width) in product(FUNCTIONS, FLOAT_FORMS):
        yield elementwise_variant(NAME, function, 1 + (function == "ParameterizedRelu"), Element(name), width)


def build(test: Draft) -> None:
    draw, element, sizes = test.draw, test.element, test.sizes()
    alpha, beta = draw.real(0.6, 1.5), draw.real(0.1, 1.5)
    # Within this span, even float16 holds the exp(2x) from which a device may compute Gelu's tanh.
    x = draw.sprinkled(draw.values(element, sizes, (-3.5, 3.5)), np.array([0, alpha, -alpha]), 0.1)
    operands = [x, draw.broadcast(draw.values(element, sizes), 0.6)][: test.variant["OPERANDS"]]
    arguments = x, operands[1] if len(operands) == 2 else alpha, beta
    expected = FUNCTIONS[test.variant["FUNCTION"]](
        *(Estimate.of(value, element.dtype) for value in arguments)
    )
    elementwise.dispatch(test, operands, expected, alpha, beta)
