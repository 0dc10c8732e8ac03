"""Run a failure's dispatches one at a time, and find the bytes in which two runs differ."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shaderblame.compilers import Compiler, Configurable
from shaderblame.devices import DeviceSpec
from shaderblame.evidence import Build
from shaderblame.ir.reading import Inspection, Reading
from shaderblame.model import Fault, Test, Verdict
from shaderblame.model.compare import ignored_bytes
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


def own_undefined_behaviour(setup: Setup, test: Test, device: DeviceSpec) -> set[str]:
    """The kinds that the shader has as it is written, which DXC's unoptimised build shows."""
    if isinstance(dxc := setup.oracle.dxc, Configurable):
        with suppress(Fault):
            build = Build(dxc.unoptimised(), device, ("-Vd",))
            seen = observe(setup.runner, build.form_of(test), build.compiler, device)
            causes = seen.ended_by, seen.branched_on, seen.relied_on, *(each for each, _ in seen.undefined)
            return {cause.kind for cause in causes if cause}
    return set()


def verdict_with(
    setup: Setup,
    failure: Failure,
    compiler: Compiler,
    device: DeviceSpec | None = None,
    by_values: bool = False,
) -> Verdict:
    """Another build's verdict. Where the shader's own undefined behaviour shows, the values decide.

    For example, a branch on a racing value may be harmless, and be gone in the builds that were compared.
    With `by_values`, they also decide for any other kind than the failure's.
    """
    result, device = setup.retry(failure, compiler, device), device or failure.device
    if result.verdict is not Verdict.UNDEFINED or result.signature == failure.result.signature:
        return result.verdict
    if len((test := failure.test).dispatches) > 1:
        return result.verdict
    if not by_values and result.signature not in own_undefined_behaviour(setup, test, device):
        return result.verdict
    with suppress(Fault):
        if not (seen := observe(setup.runner, test, compiler, device)).ended_by:
            wrong, undefined = wrong_bytes(test.checks, seen.buffers), undefined_bytes(seen)
            if without(wrong, undefined):
                return Verdict.WRONG
            is_right = not any(check.mismatches(seen.buffers) for check in test.checks)
            if is_right and not (by_values and without(undefined, ignored_bytes(test.checks, seen.buffers))):
                return Verdict.PASS
    return Verdict.INCONCLUSIVE
