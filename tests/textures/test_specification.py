"""Cubes, multisampled textures and corner cases, against the Direct3D 11.3 functional specification."""

import itertools

import numpy as np
import pytest
from offload.samples import run
from support import INPUTS

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.model import Binding, Dispatch, Extent, Kind, Sampler, Shader, Test, Verdict
from shaderblame.model.resources import Address
from shaderblame.suites import offload

SIDE = 4
RANDOM = np.random.default_rng(7)
DIRECTIONS = np.concatenate([RANDOM.normal(size=(56, 3)), list(itertools.product((-1, 1.05), repeat=3))])


@pytest.mark.parametrize("case", offload.load(INPUTS / "device"), ids=lambda case: case.name)
def test_the_value_that_the_specification_gives(runner, case):
    assert run(runner, case, "reference").verdict is Verdict.PASS


def results(runner, kind, extent, expression, sampler=None, element="float", device="reference", **options):
    """The texels, and what the expression gives for each direction `d`."""
    source = f"""{kind}<{element}> T : register(t0); SamplerState S : register(s1);
    StructuredBuffer<float4> In : register(t2); RWStructuredBuffer<float4> Out : register(u3);
    [numthreads({len(DIRECTIONS)}, 1, 1)] void main(uint i : SV_GroupIndex) {{
        float3 d = In[i].xyz; uint4 n = 0; Out[i] = ({expression});
    }}"""
    format = {"float": "float32", "uint": "uint32"}[element]
    texels = np.random.default_rng(1).integers(0, 256, extent.texels).astype(format)
    bindings = (
        Binding(kind, ("T",), 0, vulkan_binding=0, format=format, extent=extent),
        Binding(Kind.SAMPLER, ("S",), 1, vulkan_binding=1, sampler=sampler or Sampler()),
        Binding(Kind.STRUCTURED, ("In",), 2, vulkan_binding=2, stride=16),
        Binding(Kind.RW_STRUCTURED, ("Out",), 3, vulkan_binding=3, stride=16),
    )
    directions = np.pad(DIRECTIONS, ((0, 0), (0, 1))).astype("f4").tobytes()
    buffers = {"T": texels.tobytes(), "S": b"", "In": directions, "Out": bytes(len(directions))}
    test = Test(buffers, (Dispatch(Shader("texture", source, **options), bindings),), ())
    written = runner.outputs(test, find_compiler("dxc"), find_device(device))["Out"]
    return texels, np.frombuffer(written, "f4").reshape(-1, 4)


def on_cube(x, y, z):
    """Section 7.18.7: the face, and the coordinates on it."""
    if abs(z) >= max(abs(x), abs(y)):
        face, u, v, major = (4, x, -y, z) if z > 0 else (5, -x, -y, -z)
    elif abs(y) >= abs(x):
        face, u, v, major = (2, x, z, y) if y > 0 else (3, x, -z, -y)
    else:
        face, u, v, major = (0, -z, -y, x) if x > 0 else (1, z, -y, -x)
    return face, u / major / 2 + 0.5, v / major / 2 + 0.5


def test_a_direction_picks_the_face_and_the_texel(runner):
    extent, expression = Extent(SIDE, SIDE, layers=12), "T.SampleLevel(S, float4(d, i % 3), 0)"
    texels, found = results(runner, Kind.TEXTURE_CUBE_ARRAY, extent, expression, Sampler(False, False))
    cubes = texels.reshape(2, 6, SIDE, SIDE)
    for i, (face, u, v) in enumerate(itertools.starmap(on_cube, DIRECTIONS)):
        assert found[i, 0] == cubes[min(i % 3, 1), face, min(int(v * SIDE), 3), min(int(u * SIDE), 3)]


def test_a_corner_of_a_cube_is_the_mean_of_three_texels(runner):
    """Section 7.18.12. Each of the last directions is turned into one that points exactly at a corner."""
    texels, found = results(
        runner, Kind.TEXTURE_CUBE, Extent(SIDE, SIDE, layers=6), "T.SampleLevel(S, sign(d), 0)"
    )
    for corner, value in zip(np.sign(DIRECTIONS[-8:]), found[-8:, 0], strict=True):
        near = (on_cube(*corner * np.where(np.arange(3) == axis, 1, 0.9)) for axis in range(3))
        three = [texels.reshape(6, SIDE, SIDE)[face, int(v * SIDE), int(u * SIDE)] for face, u, v in near]
        assert value == pytest.approx(np.mean(three))


@pytest.mark.parametrize(
    "expression",
    ["T.SampleLevel(S, d, i % 3 * 0.5)", "T.Gather(S, d)", "T.GetDimensions(1, n.x, n.y, n.z), n"],
)
def test_filtering_across_the_edges_of_a_cube_agrees_with_lavapipe(runner, expression):
    arguments = (
        runner,
        Kind.TEXTURE_CUBE,
        Extent(SIDE, SIDE, layers=6, mips=2),
        expression,
        Sampler(linear_mip=True),
    )
    ours, theirs = (results(*arguments, device=device)[1] for device in ("reference", "lavapipe"))
    np.testing.assert_allclose(ours, theirs, atol=1)


def test_a_gradient_is_projected_onto_the_face(runner):
    """Section 7.18.11. At the centre of a face, a gradient of 2^k / 2 spans 2^k of its 4 texels."""
    extent, centre = Extent(SIDE, SIDE, layers=6, mips=3), "float3(0.01, 2, 0.01)"
    arguments = runner, Kind.TEXTURE_CUBE, extent
    _, by_gradient = results(*arguments, f"T.SampleGrad(S, {centre}, float3(1 << i % 3, 0, 0), 0)")
    _, by_level = results(*arguments, f"T.SampleLevel(S, {centre}, i % 3)")
    assert (by_gradient == by_level).all() and len(np.unique(by_level)) == 3


def test_each_sample_of_a_multisampled_texture(runner):
    extent = Extent(4, 2, layers=2, samples=4)
    load = "T.Load(int3(i % 4, i / 4 % 2, i / 8 % 2), i / 16)"
    texels, found = results(runner, Kind.TEXTURE_2D_MS_ARRAY, extent, load)
    assert (found[:, 0] == texels.reshape(2, 4, 8).transpose(1, 0, 2).ravel()).all()
    _, sizes = results(runner, Kind.TEXTURE_2D_MS_ARRAY, extent, "T.GetDimensions(n.x, n.y, n.z, n.w), n")
    assert sizes[0].tolist() == [4, 2, 2, 4]


def test_a_raw_gather_gives_whole_texels(runner):
    sampler, gather = (
        Sampler(address=(Address.REPEAT,) * 3),
        "T.GatherRaw(S, float2(i % 4, 1) / 4, int2(1, 0))",
    )
    texels, found = results(runner, Kind.TEXTURE_2D, Extent(4, 4), gather, sampler, "uint", profile="cs_6_7")
    rows = texels.reshape(4, 4)
    for x in range(4):
        assert found[x].tolist() == [rows[1, x], rows[1, (x + 1) % 4], rows[0, (x + 1) % 4], rows[0, x]]


@pytest.mark.parametrize("reduction", ["min", "max"])
def test_a_reduction_filter_ignores_texels_with_no_weight(runner, reduction):
    sample = "T.SampleLevel(S, float2(0.25, 0.125 + i % 2 * 0.125), 0)"
    texels, found = results(runner, Kind.TEXTURE_2D, Extent(4, 4), sample, Sampler(reduction=reduction))
    extreme = getattr(np, reduction)
    assert found[:2, 0].tolist() == [extreme(texels.reshape(4, 4)[:rows, :2]) for rows in (1, 2)]
