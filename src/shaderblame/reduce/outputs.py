"""The checks on a candidate's outputs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shaderblame.formats.offload.rules import RuleCheck
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.resources import element_bytes
from shaderblame.model import Buffers, Check
from shaderblame.model.compare import ExpectedTensor, Narrowed, Tolerance
from shaderblame.model.tests import Masks

# Absolute and relative, by a float's size in bytes. A smaller error would look like rounding in a report.
LEAST_TOLERANCES = {2: (1e-3, 2e-2), 4: (1e-5, 1e-3), 8: (1e-9, 1e-6)}


def tolerance(dtype: np.dtype, original_checks: Sequence[Check]) -> Tolerance:
    """The tolerance for an output of that type. It is never tighter than the original test's."""
    if dtype.kind != "f":
        return Tolerance()
    original_checks = [c.check if isinstance(c, Narrowed) else c for c in original_checks]
    given = [
        c.tolerance for c in original_checks if isinstance(c, ExpectedTensor) and c.values.dtype == dtype
    ]
    rules = [c.comparison for c in original_checks if isinstance(c, RuleCheck)]
    given += (Tolerance(max(rule.epsilon, rule.zero_tolerance), ulps=rule.ulps) for rule in rules)
    absolute, relative = LEAST_TOLERANCES[dtype.itemsize]
    typical = (float(np.median(t.absolute)) for t in given if t.absolute is not None and np.size(t.absolute))
    return Tolerance(
        max([absolute, *typical]),
        max([relative, *(t.relative or 0 for t in given)]),
        max([0, *(t.ulps for t in given)]),
    )


def whole_elements(mask: NDArray, dtype: np.dtype) -> NDArray:
    return np.asarray(mask[: len(mask) - len(mask) % dtype.itemsize].reshape(-1, dtype.itemsize).any(axis=1))


def checks_for(
    parsed: ParsedDispatch, outputs: Buffers, undefined: Masks, original_checks: Sequence[Check]
) -> tuple[ExpectedTensor, ...]:
    types: dict[str, np.dtype] = {}
    images: dict[str, tuple[int, int, int]] = {}
    for binding in parsed.dispatch.bindings:
        if binding.kind.writable:
            types |= dict.fromkeys(binding.buffers, parsed.scalar_type(binding))
            types |= dict.fromkeys(binding.counters, np.dtype("uint32"))
        if binding.kind.axes:
            images |= dict.fromkeys(
                binding.buffers, (binding.extent.height, binding.extent.width, binding.channels)
            )
    return tuple(
        ExpectedTensor(
            name,
            np.frombuffer(outputs[name], dtype, len(outputs[name]) // dtype.itemsize),
            tolerance(dtype, original_checks),
            number=number,
            ignored=whole_elements(undefined[name], dtype) if name in undefined else None,
            image=images.get(name),
        )
        for number, (name, dtype) in enumerate(types.items())
    )


def elements(parsed: ParsedDispatch, masks: Masks) -> dict[str, NDArray]:
    """For each writable buffer, the indices of the elements that have a marked byte."""
    return {
        name: np.unique(np.flatnonzero(masks.get(name, ())) // element_bytes(binding))
        for binding in parsed.dispatch.bindings
        for name in binding.buffers
        if binding.kind.writable
    }
