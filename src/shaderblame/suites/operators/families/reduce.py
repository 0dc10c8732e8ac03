"""Sums, products, norms, means and extremes over any set of axes."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import Draft, Element, Estimate, Sizes, Variant, accumulators, elements
from shaderblame.suites.operators.reductions import Reduction

NAME = "ReduceMultiDims"
EXTREMES = "Min", "Max"
FOR_ALL_TYPES = "Sum", "Multiply", "L1", "SumSquare", *EXTREMES
FOR_FLOATS = "Average", "L2", "LogSum", "LogSumExp"
CORE = elements("float32 float16 int32 uint64 int64_emulated int8_typed32")
MORE = elements("float16_typed32 uint32 int64 uint64_emulated int16 uint8_packed32 float32_raw")
METHODS = {
    "Tree": (CORE + MORE, FOR_ALL_TYPES + FOR_FLOATS, (4, 8)),
    "ShortTree": (elements("float32 uint32"), ("Sum", "Max"), (4,)),
    "Wave": (elements("float32 float16 int32 uint64"), FOR_ALL_TYPES + FOR_FLOATS, (4,)),
    "Atomic": (elements("int32 uint32 int8_typed32"), ("Sum", "SumSquare", *EXTREMES), (8,)),
}


def variants() -> Iterator[Variant]:
    for method, choices in METHODS.items():
        for element, function, rank in product(*choices):
            if function in FOR_FLOATS and not element.is_float:
                continue
            usual = element in CORE and function in FOR_ALL_TYPES and (rank == 4 or function != "Min")
            core, threads = (
                method == "ShortTree" or (method == "Tree" and usual),
                32 if method == "Wave" else 64,
            )
            held_in = {str(element): element} if function in EXTREMES else accumulators(element)
            for types, accumulator in held_in.items():
                name = f"Reduce{function}_{method}_{threads}_{types}_{rank}"
                settings = {"FUNCTION": function, "METHOD": method, "ACCUM": accumulator}
                yield Variant(name, element, element, settings, rank, threads, 7 if core else 9, core)


def reduce(function: str, values: NDArray, axes: Sizes, accumulator: np.dtype) -> NDArray | Estimate:
    def folding(operation: np.ufunc) -> partial[NDArray]:
        return partial(operation.reduce, axis=axes, keepdims=True)

    if function in EXTREMES:
        return folding(np.minimum if function == "Min" else np.maximum)(values)
    if accumulator.kind != "f":
        terms = {"L1": np.abs(values), "SumSquare": values * values}.get(function, values)
        return folding(np.multiply if function == "Multiply" else np.add)(terms)
    x, add_up = Estimate.of(values, accumulator), folding(np.add)
    return {
        "Sum": lambda: x.sum(add_up),
        "Multiply": lambda: x.product(folding(np.multiply)),
        "L1": lambda: abs(x).sum(add_up),
        "SumSquare": lambda: (x * x).sum(add_up),
        "Average": lambda: x.sum(add_up) / math.prod(values.shape[axis] for axis in axes),
        "L2": lambda: (x * x).sum(add_up).sqrt(),
        "LogSum": lambda: x.sum(add_up).log(),
        "LogSumExp": lambda: x.exp().sum(add_up).log(),
    }[function]()


def neutral(function: str, accumulator: Element) -> np.generic:
    if function not in EXTREMES:
        return accumulator.loaded.type(function == "Multiply")
    limits = np.finfo(accumulator.dtype) if accumulator.is_float else np.iinfo(accumulator.dtype)
    return accumulator.loaded.type(limits.max if function == "Min" else limits.min)


def build(test: Draft) -> None:
    draw, element, reduction = test.draw, test.variant.output, Reduction.drawn(test)
    function, accumulator = test.variant["FUNCTION"], test.variant["ACCUM"]
    if function == "Multiply":
        values = draw.factors(element, reduction.sizes, reduction.count)
    elif function in EXTREMES:  # among many integers of every length, the type's limit always wins
        span = None if element.is_float or test.turn % 3 == 0 else element.limits
        values = draw.values(element, reduction.sizes, span)
    else:
        values = draw.terms(element, reduction.sizes, accumulator)
        values = draw.broadcast(np.abs(values) + 1 if function == "LogSum" else values)
    source, target = (
        test.input(values),
        test.output(reduce(function, values, reduction.axes, accumulator.dtype)),
    )
    reduction.dispatch(test, source, target, neutral(function, accumulator))
