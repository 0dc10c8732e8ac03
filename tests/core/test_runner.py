from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from faults import misbehaving_device
from support import chain_case, map_shader, posix_only

from shaderblame.compilers import PINNED, find_compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.isolation import Limits
from shaderblame.model import Binding, Dispatch, FixedCase, Form, Kind, Shader, Test, Verdict
from shaderblame.model.compare import ExpectedTensor
from shaderblame.runner import Runner, Trial


def increment(name="increment", expression="x + 1"):
    return chain_case(name, [map_shader(name, expression)], [1, 2, 3, 4], [2, 3, 4, 5])


@pytest.mark.parametrize("compiler", PINNED)
@pytest.mark.parametrize("device", ["reference", "lavapipe"])
def test_every_pinned_compiler_on_every_pinned_device(runner, compiler, device):
    results = [
        runner.run(Trial(increment(expression=expression), find_compiler(compiler), find_device(device)))
        for expression in ("x + 1", "x + 2", "missing")
    ]
    assert [result.verdict for result in results] == [Verdict.PASS, Verdict.WRONG, Verdict.COMPILE_ERROR]
    assert results[0].form is (
        Form.SPIRV if device == "lavapipe" else Form.DXIL if compiler == "dxc" else Form.LLVM_IR
    )
    assert results[2].signature == "use of undeclared identifier 'missing'"


@posix_only
def test_a_driver_that_fails_costs_one_verdict(tmp_path):
    expected = {
        "crash": Verdict.DEVICE_ERROR,
        "hang": Verdict.TIMEOUT,
        "greedy": Verdict.DEVICE_ERROR,
        "lost": Verdict.DEVICE_ERROR,
        "reset": Verdict.PASS,
        "killed": Verdict.PASS,
        "flaky": Verdict.FLAKY,
        "buggy": Verdict.UNSUPPORTED,
    }
    dxc, device = find_compiler("dxc"), misbehaving_device(tmp_path)
    with closing(Runner(1, Limits(seconds=10, memory=400 << 20))) as runner:
        for name, verdict in expected.items():
            assert runner.run_steadily(Trial(increment(name), dxc, device)).verdict is verdict, name
            assert runner.run(Trial(increment(), dxc, device)).verdict is Verdict.PASS


@posix_only
def test_a_driver_with_a_step_limit_gets_a_part_of_the_time_limit(tmp_path):
    device = replace(misbehaving_device(tmp_path), step_limit=1000)
    with closing(Runner(1, Limits(seconds=10))) as runner:
        result = runner.run(Trial(increment("hang"), find_compiler("dxc"), device))
    assert result.verdict is Verdict.TIMEOUT and "did not finish in 1 s" in result.detail


@pytest.mark.parametrize("device", ["reference", "lavapipe"])
def test_every_kind_of_buffer(runner, device):
    source = """
    cbuffer Scale : register(b0) { uint scale; };
    Buffer<uint> Bytes : register(t1);
    ByteAddressBuffer Raw : register(t2);
    RWBuffer<uint> Narrow : register(u3);
    RWByteAddressBuffer Wide : register(u4);
    [numthreads(2, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        Narrow[i] = Bytes[i] + 1;
        Wide.Store(4 * i, Raw.Load(4 * i) * scale);
    }"""
    kinds = [Kind.CONSTANT, Kind.TYPED, Kind.BYTE_ADDRESS, Kind.RW_TYPED, Kind.RW_BYTE_ADDRESS]
    bindings = tuple(
        Binding(kind, (kind,), number, vulkan_binding=number, format="uint8" if kind.typed else "uint32")
        for number, kind in enumerate(kinds)
    )
    contents = [
        np.uint32([3]),
        np.uint8([9, 8, 7, 6]),
        np.uint32([1, 2, 3, 4]),
        np.uint8([0] * 4),
        np.uint32([0] * 4),
    ]
    checks = (
        ExpectedTensor(kinds[3], np.uint8([10, 9, 8, 7])),
        ExpectedTensor(kinds[4], np.uint32([3, 6, 9, 12])),
    )
    buffers = {kind: data.tobytes() for kind, data in zip(kinds, contents, strict=True)}
    test = Test(buffers, (Dispatch(Shader("kinds", source), bindings, (2, 1, 1)),), checks)
    assert (
        runner.run(Trial(FixedCase("kinds", test), find_compiler("dxc"), find_device(device))).verdict
        is Verdict.PASS
    )


def test_an_unbound_resource_never_reaches_the_driver(runner):
    test = increment().test
    dispatch = replace(test.dispatches[0], bindings=test.dispatches[0].bindings[1:])
    case = FixedCase("unbound", replace(test, dispatches=(dispatch,)))
    result = runner.run(Trial(case, find_compiler("dxc"), find_device("lavapipe")))
    assert result.verdict is Verdict.DEVICE_ERROR and "nothing is bound" in result.detail


def test_a_missing_feature_is_unsupported(runner):
    shader = map_shader("wide", "uint((uint64_t(x) * x * x) >> 33) + x + 1")
    case = chain_case("wide", [shader], [1, 2, 3, 4], [2, 3, 4, 5])
    assert runner.run(Trial(case, find_compiler("dxc"), find_device("lavapipe"))).verdict is Verdict.PASS
    result = runner.run(Trial(case, find_compiler("dxc"), DeviceSpec("lesser", "faults:without_int64")))
    assert (result.verdict, result.detail) == (Verdict.UNSUPPORTED, "the device lacks shaderInt64")
