"""A bare shader's test in a form that a `.test` file can hold."""

from dataclasses import replace

from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.slots import with_explicit_slots
from shaderblame.model import Fault, Target, Test, Verdict
from shaderblame.model.compare import ExpectedTensor


def exportable(test: Test, target: Target) -> Test:
    """A bare shader's test with slots in its source, and checks on whole buffers only. Raises a `Fault`."""
    if not any(
        binding.variable or binding.semantic for dispatch in test.dispatches for binding in dispatch.bindings
    ):
        return test
    (dispatch,) = test.dispatches
    tensors = [check for check in test.checks if isinstance(check, ExpectedTensor)]
    partial = {tensor.buffer for tensor in tensors if tensor.ignored is not None or tensor.record}
    partial |= {
        name for binding in dispatch.bindings if partial & {*binding.buffers} for name in binding.buffers
    }
    whole = tuple(tensor for tensor in tensors if tensor.buffer not in partial)
    if not any(tensor.values.tobytes() != test.buffers[tensor.buffer] for tensor in whole):
        raise Fault(Verdict.UNSUPPORTED, "a .test file cannot leave out the elements that are undefined")
    test = replace(test, checks=whole)
    expanded = replace(dispatch, shader=preprocess(dispatch.shader, target))
    placed = with_explicit_slots(ParsedDispatch(expanded, test.buffers))
    if unplaced := [binding.variable for binding in placed.bindings if binding.variable]:
        raise Fault(Verdict.UNSUPPORTED, f"a slot cannot be written into the declaration of {unplaced[0]}")
    return replace(
        test,
        dispatches=(replace(placed, shader=replace(placed.shader, source=formatted(placed.shader.source))),),
    )
