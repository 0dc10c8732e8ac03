"""What runs inside a device's worker process."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from shaderblame.devices import DeviceSpec
from shaderblame.devices.workers import Binaries, run_dispatches
from shaderblame.formats.offload.roots import with_root_registers
from shaderblame.model import Binary, Buffers, Case, Fault, Features, Mismatch, Test, Verdict
from shaderblame.model.compare import ExpectedTensor
from shaderblame.model.tests import common, union

if TYPE_CHECKING:
    from shaderblame.ir.reading import Inspection, Reading


def run_past_ignored(device: DeviceSpec, test: Test, binaries: Binaries) -> Buffers:
    """An undefined value is no fault while it reaches only elements that the checks ignore."""
    from shaderblame.ir.reading import Reading

    buffers, heeded = (
        dict(test.buffers),
        union(*(c.heeded(test.buffers) for c in test.checks if isinstance(c, ExpectedTensor))),
    )
    for dispatch in test.dispatches:
        step = Test(buffers, (dispatch,), ())
        try:
            buffers |= run_dispatches(device, step, binaries)
        except Fault as fault:
            if fault.verdict is not Verdict.UNDEFINED:
                raise
            (seen,) = inspect(device, step, binaries[dispatch.shader.name], [Reading()])
            if seen.ended_by or any(common(masks, heeded) for _, masks in seen.undefined):
                raise
            buffers |= seen.buffers
    return buffers


def judge(device: DeviceSpec, case: Case, features: Features, binaries: Binaries) -> tuple[Mismatch, ...]:
    test = case.build(features)
    ignores = any(isinstance(check, ExpectedTensor) and check.ignored is not None for check in test.checks)
    buffers = (run_past_ignored if ignores and device.is_reference else run_dispatches)(
        device, test, binaries
    )
    return tuple(mismatch for check in test.checks for mismatch in check.mismatches(buffers))


def inspect(
    device: DeviceSpec, test: Test, binary: Binary, readings: Sequence["Reading"]
) -> list["Inspection"]:
    (dispatch,) = test.dispatches
    dispatch, reference = with_root_registers(dispatch, binary), device.open()
    return [reference.inspect(dispatch, binary, test.buffers, reading) for reading in readings]  # type: ignore[attr-defined]
