"""Cut a test into tests of one dispatch each."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.model import Buffers, Dispatch, Test
from shaderblame.model.compare import ExpectedTensor, Tolerance
from shaderblame.runner.runner import Runner


def written(dispatch: Dispatch) -> dict[str, np.dtype]:
    return {name: np.dtype(b.format) for b in dispatch.bindings if b.kind.writable for name in b.buffers}


def single_dispatches(
    runner: Runner, test: Test, baseline: Compiler, device: DeviceSpec
) -> Iterator[tuple[Test, Buffers]]:
    """Each starts from what the baseline's earlier dispatches left, and comes with what its own leaves."""
    tensors = [check for check in test.checks if isinstance(check, ExpectedTensor)]
    bounds = [np.max(bound) for tensor in tensors if (bound := tensor.tolerance.absolute) is not None]
    slack = Tolerance(2 * max(bounds, default=0))  # two right builds may err in opposite directions
    before = test.buffers
    for place, dispatch in enumerate(test.dispatches):
        step = Test(before, (dispatch,), ())
        after = runner.outputs(step, baseline, device)
        overwritten = {name for later in test.dispatches[place + 1 :] for name in written(later)}
        checks = []
        for name, dtype in written(dispatch).items():
            own = [tensor for tensor in tensors if tensor.buffer == name and name not in overwritten]
            values = np.frombuffer(after[name], dtype, len(after[name]) // dtype.itemsize)
            checks += own or [ExpectedTensor(name, values, slack)]
        yield replace(step, checks=tuple(checks) if test.dispatches[1:] else test.checks), after
        before = after
