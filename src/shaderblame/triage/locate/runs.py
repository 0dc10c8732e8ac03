"""Run a failure's dispatches one at a time, and find the bytes in which two runs differ."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.ir.reading import Inspection, Reading
from shaderblame.model import Test
from shaderblame.model.tests import Masks, common, union, without, wrong_bytes
from shaderblame.runner import Runner
from shaderblame.triage.failures import Failure, Setup


def accused_dispatches(setup: Setup, failure: Failure) -> Iterator[Test]:
    """Each dispatch of an accused shader, with the inputs that the baseline gives it. Raises a `Fault`."""
    test = failure.case.build(failure.case.features)
    buffers = test.buffers
    for number, dispatch in enumerate(test.dispatches, 1):
        alone = Test(buffers, (dispatch,), test.checks if number == len(test.dispatches) else ())
        if dispatch.shader.name in failure.names:
            yield alone
        if number < len(test.dispatches):
            buffers = setup.runner.outputs(alone, setup.baseline, failure.device)


def with_source(test: Test, source: str) -> Test:
    (dispatch,) = test.dispatches
    shader = replace(dispatch.shader, source=source, defines=())
    return replace(test, dispatches=(replace(dispatch, shader=shader),))


def observe(
    runner: Runner, test: Test, compiler: Compiler, device: DeviceSpec, reading: Reading | None = None
) -> Inspection:
    """Every buffer after a run. Only the reference device finds undefined bytes. Raises a `Fault`."""
    if not device.is_reference:
        return Inspection(dict(runner.outputs(test, compiler, device)))
    (seen,) = runner.inspect(test, compiler, replace(device, lenient=True), [reading or Reading()])
    return replace(seen, buffers={**test.buffers, **seen.buffers})


def undefined_bytes(seen: Inspection) -> Masks:
    return union(*(masks for _, masks in seen.undefined))


def bad_bytes(test: Test, right: Inspection, wrong: Inspection) -> Masks:
    """The bytes that the wrong run changes or leaves undefined, or those of them that the checks reject."""
    changed = {
        name: np.frombuffer(data, np.uint8) != np.frombuffer(wrong.buffers[name], np.uint8)
        for name, data in right.buffers.items()
    }
    rejected = common(changed, wrong_bytes(test.checks, wrong.buffers))
    return without(union(rejected or changed, undefined_bytes(wrong)), undefined_bytes(right))
