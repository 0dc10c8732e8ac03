"""What tests of several rooms share."""

from pathlib import Path

import numpy as np
import pytest

from shaderblame.compare import ExpectedTensor
from shaderblame.model import Binding, Dispatch, FixedCase, Kind, Shader, Test

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the public test files are not beside the checkout"
)


def map_shader(name, expression, threads=4, prelude=""):
    """Out[i] = expression, over uints, where x is In[i]."""
    source = f"""{prelude}
StructuredBuffer<uint> In : register(t0);
RWStructuredBuffer<uint> Out : register(u1);
[numthreads({threads}, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {{
    uint i = id.x, x = In[i];
    Out[i] = {expression};
}}
"""
    return Shader(name, source)


def chain_case(name, shaders, data, expected):
    """Each shader of `map_shader` reads what the one before it wrote."""
    data = np.array(data, np.uint32)
    buffers = {f"b{i}": b"\xcd" * data.nbytes for i in range(len(shaders) + 1)} | {"b0": data.tobytes()}
    dispatches = tuple(
        Dispatch(
            shader,
            (
                Binding(Kind.STRUCTURED, (f"b{i}",), register=0, vulkan_binding=0, stride=4),
                Binding(Kind.RW_STRUCTURED, (f"b{i + 1}",), register=1, vulkan_binding=1, stride=4),
            ),
        )
        for i, shader in enumerate(shaders)
    )
    check = ExpectedTensor(f"b{len(shaders)}", np.array(expected, np.uint32))
    return FixedCase(name, Test(buffers, dispatches, (check,)))
