"""Vertex and pixel shaders, against values computed here from the Direct3D 11.3 functional specification."""

import math

import numpy as np
import pytest
from ir.kit import BUILDS, compiler_named
from snapshot import clang_snapshot

from shaderblame.devices import find_device
from shaderblame.model import Binary, Binding, Dispatch, Extent, Fault, Form, Kind, Sampler, Shader, Target
from shaderblame.model.resources import DISCARDED, HELPER, stage_binding

QUADS = 4
COUNT = 4 * QUADS
RANDOM = np.random.default_rng(26)
A, B = (RANDOM.integers(-32, 33, (2, COUNT, 4)) / 8).astype(np.float32)
ALL = pytest.mark.parametrize("compiler", ["dxc", "clang-23", "clang-23/frontend", "clang-snapshot"])


def binary_of(shader, compiler):
    found = clang_snapshot() if compiler == "clang-snapshot" else compiler_named(compiler)
    return BUILDS.binary(found, shader, Target.DXIL)


def run(source, inputs, outputs, compiler="dxc", profile="ps_6_0", resources=(), binary=None):
    """`outputs` has each semantic's format and channels. `resources` has bindings with their data."""
    bindings, buffers = [binding for binding, _ in resources], {b.buffers[0]: data for b, data in resources}
    for semantic, values in inputs.items():
        bindings.append(stage_binding(Kind.STAGE_INPUT, semantic, values.dtype.name, values.size // COUNT))
        buffers[bindings[-1].buffers[0]] = values.tobytes()
    for semantic, (format, channels) in outputs.items():
        bindings.append(stage_binding(Kind.STAGE_OUTPUT, semantic, format, channels))
        buffers[bindings[-1].buffers[0]] = b"\xcd" * (4 * channels * COUNT)
    shader = Shader("test", source, profile=profile)
    dispatch = Dispatch(shader, tuple(bindings), (QUADS, 1, 1))
    written = find_device("reference").open().run(dispatch, binary or binary_of(shader, compiler), buffers)
    return [
        np.frombuffer(written[b.buffers[0]], b.format).reshape(-1, b.channels).squeeze()
        for b in bindings
        if b.kind.writable
    ]


def pixel(body, compiler="dxc", prelude="", helpers=None, **options):
    """The resources that it writes, its colour, and whether each pixel was discarded."""
    source = f"{prelude}\nfloat4 main(float4 a : A, float4 b : B) : SV_Target {{ {body} }}"
    inputs = {"A": A, "B": B} | ({} if helpers is None else {HELPER: helpers.astype(np.uint32)})
    return run(source, inputs, {"SV_Target": ("float32", 4), DISCARDED: ("uint32", 1)}, compiler, **options)


def from_quad(values, members):
    """For each pixel, the value of one member of its quad."""
    return values.reshape(QUADS, 4, -1)[:, members].reshape(values.shape)


@ALL
def test_a_vertex_shader_is_matched_by_semantic(compiler):
    source = """
    struct Vertex { float2 uv[2] : TexCoord3; int count : COUNT; };
    struct Result { float2 pair[2] : PAIR; float4 place : SV_Position; int twice : TWICE; };
    Result main(float4 unused : NORMAL, Vertex v, float4 place : POSITION, uint id : SV_VertexID) {
        Result r;
        r.pair[0] = v.uv[1]; r.pair[1] = id % 2 == 1 ? v.uv[1] : v.uv[0];
        r.place = place.wzyx * 2; r.twice = v.count * 2;
        return r;
    }"""
    ids, counts = np.arange(COUNT, dtype=np.uint32), np.arange(COUNT, dtype=np.int32) - 5
    inputs = {
        "SV_VertexID": ids,
        "POSITION": A,
        "TEXCOORD4": B[:, 2:],
        "COUNT": counts,
        "TEXCOORD3": B[:, :2],
    }
    outputs = {
        "TWICE": ("int32", 1),
        "PAIR1": ("float32", 2),
        "PAIR": ("float32", 2),
        "SV_POSITION": ("float32", 4),
    }
    twice, second, first, place = run(source, inputs, outputs, compiler, "vs_6_0")
    assert (twice == 2 * counts).all() and (place == 2 * A[:, ::-1]).all() and (first == B[:, 2:]).all()
    assert (second == np.where(ids[:, None] % 2, B[:, 2:], B[:, :2])).all()


@ALL
@pytest.mark.parametrize(
    ("function", "far", "near"),
    [
        ("ddx_coarse", [1, 1, 1, 1], [0, 0, 0, 0]),
        ("ddy_coarse", [2, 2, 2, 2], [0, 0, 0, 0]),
        ("ddx_fine", [1, 1, 3, 3], [0, 0, 2, 2]),
        ("ddy_fine", [2, 3, 2, 3], [0, 1, 0, 1]),
    ],
)
def test_derivatives_are_differences_within_the_quad(compiler, function, far, near):
    colour, _ = pixel(f"return {function}(a * b);", compiler)
    assert (colour == from_quad(A * B, far) - from_quad(A * B, near)).all()


@ALL
def test_a_discarded_pixel_has_no_output_but_still_gives_derivatives(compiler):
    colour, discarded = pixel("clip(a.x); return ddx_fine(b) + 1;", compiler)
    assert (discarded == (A[:, 0] < 0)).all() and 0 < discarded.sum() < COUNT
    assert (colour == (from_quad(B, [1, 1, 3, 3]) - from_quad(B, [0, 0, 2, 2]) + 1) * (A[:, :1] >= 0)).all()


@ALL
def test_helper_lanes_and_discarded_pixels_write_no_buffer(compiler):
    helpers = np.arange(COUNT) % 5 == 0
    log = Binding(Kind.RW_STRUCTURED, ("Log",), 1, stride=4), bytes(4 * 2 * COUNT)
    body = "uint i = uint(b.x); Log[i] = 1; clip(a.x); Log[i + 16] = 1; return a;"
    source = f"""RWStructuredBuffer<uint> Log : register(u1);
    float4 main(float4 a : A, float4 b : B) : SV_Target {{ {body} }}"""
    inputs = {"A": A, "B": np.arange(COUNT, dtype=np.float32), HELPER: helpers.astype(np.uint32)}
    written, colour = run(source, inputs, {"SV_Target": ("float32", 4)}, compiler, resources=[log])
    survives = ~helpers & (A[:, 0] >= 0)
    assert (written == np.concatenate([~helpers, survives])).all()
    assert (colour == A * survives[:, None]).all()


def test_waves_leave_out_helper_lanes_and_quads_do_not():
    helpers = np.arange(COUNT) % 3 == 0
    body = """if (a.x < 0) discard;
        return float4(WaveActiveSum(b.x), WavePrefixCountBits(true), QuadReadAcrossY(b.y), IsHelperLane());"""
    colour, _ = pixel(body, helpers=helpers, profile="ps_6_6")
    live = ~helpers & (A[:, 0] >= 0)
    wanted = np.stack(
        [np.full(COUNT, B[live, 0].sum()), live.cumsum() - 1, from_quad(B, [2, 3, 0, 1])[:, 1]], 1
    )
    assert (colour[live, :3] == wanted[live]).all() and not colour[:, 3].any()
    seen, _ = pixel("return QuadReadAcrossX(IsHelperLane());", helpers=helpers, profile="ps_6_6")
    assert (seen[:, 0] == ~helpers & from_quad(helpers, [1, 0, 3, 2])).all()


def test_a_derivative_in_divergent_flow_is_undefined():
    with pytest.raises(Fault, match="read of an inactive lane"):
        pixel("[branch] if (a.x > 0) return ddx_fine(b); return 0;")


def test_an_output_that_is_not_written_is_undefined():
    source = "void main(float4 a : A, out float4 c : SV_Target) { if (a.x > 0) c = a; }"
    with pytest.raises(Fault, match="undefined"):
        run(source, {"A": A}, {"SV_Target": ("float32", 4)})


def test_an_unbound_input_reads_zero_and_an_unbound_output_is_dropped():
    source = (
        "float4 main(float4 a : A, float4 b : B, out float z : SV_Depth) : SV_Target { z = 1; return a + b; }"
    )
    assert (run(source, {"B": B}, {"SV_Target": ("float32", 4)})[0] == B).all()


def test_system_values_that_have_their_own_operation():
    source = (
        "uint main(uint cover : SV_Coverage, uint s : SV_SampleIndex) : SV_Target { return cover * 8 + s; }"
    )
    ids = np.arange(COUNT, dtype=np.uint32)
    (target,) = run(source, {"SV_Coverage": ids, "SV_SampleIndex": ids % 4}, {"SV_Target": ("uint32", 1)})
    assert (target == ids * 8 + ids % 4).all()


def mip_chain(sampler):
    """Every texel holds the number of its mip."""
    extent = Extent(32, 16, mips=5)
    data = np.concatenate([np.full(math.prod(extent.of_mip(mip)), mip, np.float32) for mip in range(5)])
    texture = Binding(Kind.TEXTURE_2D, ("T",), 0, format="float32", extent=extent)
    return [(texture, data.tobytes()), (Binding(Kind.SAMPLER, ("S",), 0, sampler=sampler), b"")]


def level_of_detail():
    """Section 7.18.11, for the coordinates a.xy / 16."""
    texels = A[:, :2] / 16 * (32, 16)
    dx, dy = (from_quad(texels, [member] * 4) - from_quad(texels, [0] * 4) for member in (1, 2))
    return np.log2(np.maximum(np.hypot(*dx.T), np.hypot(*dy.T)))


SAMPLED = "Texture2D<float4> T : register(t0); SamplerState S : register(s0);"


@ALL
def test_sampling_takes_its_mip_from_the_quad(compiler):
    body = "return float4(T.Sample(S, a.xy / 16).x, T.SampleBias(S, a.xy / 16, -1.5).x, 0, 0);"
    colour, _ = pixel(body, compiler, SAMPLED, resources=mip_chain(Sampler(linear_mip=True, max_lod=3.25)))
    level = level_of_detail()
    np.testing.assert_allclose(colour[:, :2], np.stack([level, level - 1.5], 1).clip(0, 3.25), atol=1e-5)
    assert len(np.unique(colour[:, 1])) == QUADS


@pytest.mark.parametrize("compiler", ["dxc", "clang-23"])
def test_the_calculated_level_of_detail(compiler):
    body = """float2 uv = a.xy / 64;
        return float4(T.CalculateLevelOfDetail(S, uv), T.CalculateLevelOfDetailUnclamped(S, uv), 0, 0);"""
    sampler = Sampler(linear_mip=True, min_lod=0.5, max_lod=1)
    colour, _ = pixel(body, compiler, SAMPLED, resources=mip_chain(sampler))
    level = level_of_detail() - 2
    np.testing.assert_allclose(colour[:, :2], np.stack([level.clip(0.5, 1), level], 1), atol=1e-5)
    assert (colour[:, 0] != colour[:, 1]).any()


@pytest.mark.parametrize("compiler", ["dxc", "clang-snapshot"])
def test_a_signature_binding_receives_the_declaration(compiler):
    source = "float4 main(float2 a : A, nointerpolation int3 k[2] : KEY4) : SV_Target2 { return k[1].z; }"
    resources = [(stage_binding(Kind.SIGNATURE, name), bytes(48)) for name in ("KEY5", "SV_Target2", "KEY6")]
    key, target, absent = run(source, {}, {}, compiler, resources=resources)
    int32, float32, constant, target_value = 4, 9, 1, 16
    assert key.tolist() == [int32, 3, 0, constant, 2, 0] + [0] * 6
    assert target.tolist() == [0] * 6 + [float32, 4, target_value, 0, 2, 0]
    assert not absent.any()


def test_ir_whose_calls_do_not_match_the_source_is_unsupported():
    source = "float4 main(float4 a : A, float4 b : B) : SV_Target { return b; }"
    other = binary_of(Shader("test", source.replace("float4 a : A, ", ""), profile="ps_6_0"), "clang-23")
    with pytest.raises(Fault, match="IR without a signature"):
        run(source, {"B": B}, {}, binary=Binary(Form.LLVM_IR, other.code))


def test_the_row_of_an_input_may_vary():
    source = "float4 main(float4 rows[2] : ROW, uint id : SV_VertexID) : PICKED { return rows[id % 2]; }"
    ids = np.arange(COUNT, dtype=np.uint32)
    inputs = {"ROW0": A, "ROW1": B, "SV_VertexID": ids}
    (picked,) = run(source, inputs, {"PICKED": ("float32", 4)}, profile="vs_6_0")
    assert (picked == np.where(ids[:, None] % 2, B, A)).all()
