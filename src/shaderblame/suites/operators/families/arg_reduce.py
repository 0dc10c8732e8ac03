"""ArgMin and ArgMax over any set of axes. The first or the last of equal elements wins."""

from collections.abc import Iterator
from itertools import cycle, product

import numpy as np
from numpy.typing import NDArray

from shaderblame.suites.operators.kit import Draft, Sizes, Variant, elements
from shaderblame.suites.operators.reductions import Reduction

NAME = "ArgReduce"
INPUTS = elements(
    "float32 float16 int8_typed32 uint16 int32 uint32 int64 uint64 int64_emulated uint64_emulated"
)
IN_STRUCTS = elements("float32 float16 int64 uint64_emulated")
INDICES = elements("uint32 int32 int64 uint64 uint64_emulated")


def variants() -> Iterator[Variant]:
    forms = [*product(INPUTS, ["Arrays"], (4, 8)), *product(IN_STRUCTS, ["Structs"], [4])]
    for ((element, sharing, rank), function), index in zip(product(forms, ("Min", "Max")), cycle(INDICES)):
        name = f"ReduceArg{function}_{sharing}_64_{element}_{index}_{rank}"
        settings = {"FUNCTION": function, "SHARING": sharing, "ACCUM": element}
        yield Variant(name, element, index, settings, rank, threads=64)


def arg_reduce(function: str, values: NDArray, axes: Sizes, last: bool) -> NDArray:
    kept = [1 if axis in axes else size for axis, size in enumerate(values.shape)]
    lines = np.moveaxis(values, axes, range(-len(axes), 0)).reshape(*kept, -1)
    find = np.argmin if function == "Min" else np.argmax
    return lines.shape[-1] - 1 - find(lines[..., ::-1], -1) if last else find(lines, -1)


def build(test: Draft) -> None:
    draw, reduction, last = test.draw, Reduction.drawn(test), test.draw.chance()
    distinct = draw.values(test.element, (draw.choice((3, reduction.count, 4 * reduction.count)),))
    values = draw.generator.choice(distinct, reduction.sizes)
    expected = arg_reduce(test.variant["FUNCTION"], values, reduction.axes, last)
    reduction.dispatch(test, test.input(values), test.output(expected), last)
