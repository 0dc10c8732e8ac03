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
    """Each test starts from the baseline's earlier outputs, and comes with the baseline's own."""
    tensors = [check for check in test.checks if isinstance(check, ExpectedTensor)]
    bounds = [np.max(bound) for tensor in tensors if (bound := tensor.tolerance.absolute) is not None]
    slack = Tolerance(2 * max(bounds, default=0))  # two right builds may err in opposite directions
    before = test.buffers
    for place, dispatch in enumerate(test.dispatches):
        overwritten = {name for later in test.dispatches[place + 1 :] for name in written(later)}
        own = [t for t in tensors if t.buffer in written(dispatch) and t.buffer not in overwritten]
        step = Test(before, (dispatch,), tuple(own), test.from_baseline)
        after = runner.outputs(step, baseline, device)
        others = [
            ExpectedTensor(name, np.frombuffer(after[name], dtype, len(after[name]) // dtype.itemsize), slack)
            for name, dtype in written(dispatch).items()
            if all(tensor.buffer != name for tensor in own)
        ]
        checked = replace(step, checks=(*own, *others), from_baseline=test.from_baseline or not own)
        yield checked if len(test.dispatches) > 1 else test, after
        before = after
