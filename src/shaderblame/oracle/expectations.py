"""Checks for a test that has none, from what the baseline's build does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.evidence.experiments import for_direct3d
from shaderblame.ir.reading import Inspection, Open, Reading
from shaderblame.ir.semantics.values import Indeterminacy
from shaderblame.model import Binding, Buffers, Target, Test
from shaderblame.model.compare import ExpectedTensor, Tolerance
from shaderblame.model.tests import union
from shaderblame.oracle.literal import Subject, strict
from shaderblame.oracle.spread import Scalars, Spread, roundings, scalars_of
from shaderblame.runner import Runner

PAIRS = 2


@dataclass(frozen=True, slots=True)
class Expectations:
    checks: tuple[ExpectedTensor, ...]
    compared: int
    left_out: int
    """Both count the bytes that the shader wrote."""
    causes: tuple[Indeterminacy, ...]
    """Of those left out."""
    inspection: Inspection


def expectations(
    runner: Runner,
    test: Test,
    baseline: Compiler,
    device: DeviceSpec,
    reference: DeviceSpec,
    reading: Reading | None = None,
) -> Expectations:
    """For a test with one dispatch. Raises a `Fault` if the baseline's build cannot be run."""
    reading, direct = reading or strict(runner.info(device).target is Target.SPIRV), for_direct3d(test)
    (first,) = runner.inspect(direct, baseline, reference, [reading])
    subject = Subject(runner, direct, baseline, reference)
    reach = list(subject.reach(reading, first))
    written = sum(int(np.count_nonzero(codes)) for codes in stored_bytes(test, first).values())
    if first.ended_by or any(masks is None for _, masks in reach):
        return Expectations(
            (),
            0,
            written,
            tuple(cause for cause, _ in reach) or (first.ended_by or Indeterminacy(""),),
            first,
        )

    spread, inspect = Spread(scalars_of(test, first)), subject.inspect
    variants = inspect(*roundings(1, 1, reading.coarse))
    if any(kind is Open.ROUNDING for variant in variants for kind, _ in variant.raised):
        variants += inspect(*roundings(2, PAIRS, reading.coarse))
    if any(variant.ended_by for variant in variants):
        return Expectations((), 0, written, (Indeterminacy("rounding decides whether it is defined"),), first)
    spread.add(first.buffers, [variant.buffers for variant in variants])
    outputs = first.buffers if device.is_reference else runner.outputs(test, baseline, device)
    ignored = union(*(masks or {} for _, masks in reach))
    left_out = sum(
        int((mask & stored_bytes(test, first).get(name, False)).sum()) for name, mask in ignored.items()
    )
    bindings = {name: binding for binding in test.dispatches[0].bindings for name in binding.buffers}
    checks = (
        check
        for scalars, radius in merged(spread)
        for check in tensor(
            scalars, radius, outputs, ignored.get(scalars.buffer), bindings.get(scalars.buffer)
        )
    )
    return Expectations(
        tuple(checks), written - left_out, left_out, tuple(cause for cause, _ in reach), first
    )


def stored_bytes(test: Test, inspection: Inspection) -> dict[str, NDArray]:
    stored = (s for s in scalars_of(test, inspection) if s.buffer in inspection.stored_types)
    return union(
        *(
            s.mask(inspection.stored_types[s.buffer][s.starts] != 0, len(test.buffers[s.buffer]))
            for s in stored
        )
    )


def merged(spread: Spread) -> Iterator[tuple[Scalars, NDArray]]:
    """A buffer that was written in one type gets that type throughout, as a `.test` file needs."""
    parts = list(zip(spread.scalars, spread.radii, strict=True))
    for name in dict.fromkeys(scalars.buffer for scalars in spread.scalars):
        own = [(scalars, radius) for scalars, radius in parts if scalars.buffer == name]
        loose = {s.dtype for s, radius in own if radius.any()} or {s.dtype for s, _ in own[:1]}
        dtype, size = next(iter(loose)), sum(scalars.bytes.size for scalars, _ in own)
        is_uniform = all(
            s.dtype.itemsize == dtype.itemsize and not (s.starts % dtype.itemsize).any() for s, _ in own
        )
        if len(loose) > 1 or not is_uniform:
            yield from own
            continue
        radii = np.zeros(size // dtype.itemsize)
        for scalars, radius in own:
            radii[scalars.starts // dtype.itemsize] = radius
        yield Scalars(name, dtype, np.arange(0, size, dtype.itemsize)), radii


def tensor(
    scalars: Scalars, radius: NDArray, outputs: Buffers, undefined: NDArray | None, binding: Binding | None
) -> Iterator[ExpectedTensor]:
    dtype, data = scalars.dtype, outputs[scalars.buffer]
    values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    aligned = scalars.starts % dtype.itemsize == 0
    places, bounds, ignored = (
        scalars.starts[aligned] // dtype.itemsize,
        np.zeros(len(values)),
        np.ones(len(values), bool),
    )
    bounds[places], ignored[places] = radius[aligned], ~np.isfinite(radius[aligned])
    if undefined is not None:
        ignored |= undefined[: values.nbytes].reshape(len(values), -1).any(axis=1)
    bounds[ignored] = 0
    tolerance = Tolerance(bounds) if dtype.kind == "f" else Tolerance(steps=bounds)
    image = binding and binding.kind.axes and (binding.extent.height, binding.extent.width, binding.channels)
    yield ExpectedTensor(
        scalars.buffer,
        values,
        tolerance if bounds.any() else Tolerance(),
        ignored=ignored if ignored.any() else None,
        image=image or None,
    )
