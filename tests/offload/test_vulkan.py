"""What lavapipe would forgive, and a GPU would not."""

import struct
from dataclasses import replace

import pytest
from support import map_shader

from shaderblame.compilers import find_compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.model import Binding, Dispatch, Fault, Kind, Test, Verdict

IN = Binding(Kind.STRUCTURED, ("in",), vulkan_binding=0, stride=4)
OUT = Binding(Kind.RW_STRUCTURED, ("out",), vulkan_binding=1, stride=4)
DOUBLE = Dispatch(map_shader("double", "2 * x"), (IN, OUT))


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


def open_discrete():
    """Lavapipe as a modest GPU: memory that the host cannot map, small groups, no wave arithmetic."""
    lavapipe = find_device("lavapipe").open()
    from shaderblame.devices.vulkan import device, memory

    memory.UNIFIED, device.PIPELINES_KEPT = -1, 1
    lavapipe.arena = memory.Arena(lavapipe.context, 256)
    assert lavapipe.arena.local is not lavapipe.arena.host
    lavapipe.context.flags -= {"arithmetic subgroup operations"}
    lavapipe.context.limits.maxComputeWorkGroupInvocations = 128
    return lavapipe


@pytest.fixture
def output(runner):
    device = DeviceSpec("discrete", "offload.test_vulkan:open_discrete")

    def run(dispatch, data=(1, 2, 3, 4)):
        buffers = {"in": words(*data), "out": bytes(16), "large": bytes(1 << 17)}
        return runner.outputs(Test(buffers, (dispatch,), ()), find_compiler("dxc"), device)["out"]

    return run


def test_staged_memory_grows_and_shows_no_earlier_data(output):
    beyond = Dispatch(map_shader("beyond", "In[i + 4]"), (IN, OUT))
    assert output(DOUBLE, range(5000)) == words(0, 2, 4, 6)
    assert output(beyond, range(6)) == words(4, 5, 0, 0)
    assert output(DOUBLE) == words(2, 4, 6, 8)


def test_push_constants_that_the_test_leaves_out_are_zero(output):
    shader = map_shader("push", "p.a + p.b", prelude="struct P { uint a, b; }; [[vk::push_constant]] P p;")
    assert output(Dispatch(shader, (IN, OUT), push_constants=words(1, 2))) == words(3, 3, 3, 3)
    assert output(Dispatch(shader, (IN, OUT), push_constants=words(1))) == words(1, 1, 1, 1)


def test_of_two_resources_with_one_binding_the_last_is_bound(output):
    assert output(replace(DOUBLE, bindings=(replace(IN, buffers=("large",)), IN, OUT))) == words(2, 4, 6, 8)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"kind": Kind.CONSTANT}, "another kind"),
        ({"kind": Kind.TYPED}, "another kind"),
        ({"vulkan_binding": 2}, "nothing is bound"),
    ],
)
def test_a_shader_that_does_not_match_its_bindings_never_reaches_the_driver(output, change, words):
    with pytest.raises(Fault, match=f"set 0, binding 0.* {words}") as caught:
        output(replace(DOUBLE, bindings=(replace(IN, **change), OUT)))
    assert caught.value.verdict is Verdict.DEVICE_ERROR


@pytest.mark.parametrize(
    ("change", "lack"),
    [
        ({"groups": (1, 1 << 20, 1)}, "maxComputeWorkGroupCount"),
        ({"push_constants": bytes(4096)}, "maxPushConstantsSize"),
        ({"bindings": (IN, OUT, replace(IN, vulkan_set=63))}, "maxBoundDescriptorSets"),
        ({"bindings": (IN, OUT, Binding(Kind.CONSTANT, ("large",), vulkan_binding=2))}, "UniformBufferRange"),
        ({"shader": map_shader("crowd", "x", threads=256)}, "maxComputeWorkGroupInvocations"),
        ({"shader": map_shader("wave", "WaveActiveSum(x)")}, "arithmetic subgroup operations"),
    ],
)
def test_what_the_device_does_not_promise_is_unsupported(output, change, lack):
    with pytest.raises(Fault, match=lack) as caught:
        output(replace(DOUBLE, **change))
    assert caught.value.verdict is Verdict.UNSUPPORTED
