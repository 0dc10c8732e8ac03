"""Compare the outputs of two builds, allowing for all that rounding can do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shaderblame.hlsl.dispatch import ParsedDispatch
from shaderblame.hlsl.resources import element_bytes
from shaderblame.model import Buffers, Check
from shaderblame.model.compare import ExpectedTensor, Tolerance, out_of_tolerance

# By the bytes in a float: absolute, and relative.
LEAST_TOLERANCES = {2: (1e-3, 2e-2), 4: (1e-5, 1e-3), 8: (1e-9, 1e-6)}
Masks = dict[str, NDArray]
"""By buffer, a truth value for each scalar."""


def tolerance(dtype: np.dtype, original_checks: Sequence[Check]) -> Tolerance:
    if dtype.kind != "f":
        return Tolerance()
    absolute, relative = LEAST_TOLERANCES[dtype.itemsize]
    given = [
        c.tolerance for c in original_checks if isinstance(c, ExpectedTensor) and c.values.dtype == dtype
    ]
    relative = max([relative, *(t.relative or 0 for t in given)])
    return Tolerance(absolute, relative, max((t.ulps for t in given), default=0))


@dataclass(frozen=True, slots=True)
class Expected:
    """The baseline's outputs."""

    tensors: tuple[ExpectedTensor, ...]

    @staticmethod
    def of(parsed: ParsedDispatch, outputs: Buffers, original_checks: Sequence[Check]) -> "Expected":
        types: dict[str, np.dtype] = {}
        for binding in parsed.dispatch.bindings:
            if binding.kind.writable:
                types |= dict.fromkeys(binding.buffers, parsed.scalar_type(binding))
                types |= dict.fromkeys(binding.counters, np.dtype("uint32"))
        return Expected(
            tuple(
                ExpectedTensor(
                    name,
                    np.frombuffer(outputs[name], dtype, len(outputs[name]) // dtype.itemsize),
                    tolerance(dtype, original_checks),
                    number=number,
                )
                for number, (name, dtype) in enumerate(types.items())
            )
        )

    def differing(self, outputs: Buffers) -> Masks:
        return {t.buffer: out_of_tolerance(t.values, t.actual(outputs), t.tolerance) for t in self.tensors}

    def mask(self, outputs: Buffers) -> NDArray:
        return np.concatenate([np.zeros(0, bool), *self.differing(outputs).values()])


def elements(parsed: ParsedDispatch, masks: Masks) -> dict[str, NDArray]:
    """The indices, as the shader counts them, of the elements that hold a marked scalar."""
    return {
        name: np.unique(np.flatnonzero(masks[name]) * parsed.scalar_type(b).itemsize // element_bytes(b))
        for b in parsed.dispatch.bindings
        for name in b.buffers
        if name in masks
    }
