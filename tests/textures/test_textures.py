"""Textures on the reference device, against lavapipe and against values worked out here."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from offload.samples import OFFLOADER, case_of, run
from support import SHARED, needs_shared

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.formats.offload.export import export_test
from shaderblame.model import (
    Binding,
    Dispatch,
    Extent,
    FixedCase,
    Kind,
    Sampler,
    Shader,
    Target,
    Test,
    Verdict,
)
from shaderblame.model.compare import ExpectedTensor, Tolerance
from shaderblame.model.resources import DEPTH_TESTS, Address
from shaderblame.suites import offload
from shaderblame.suites.offload.script import read_parts

THREADS = 64
EXTENTS = {
    "Texture1D": Extent(8, mips=3),
    "Texture1DArray": Extent(8, layers=3, mips=3),
    "Texture2D": Extent(8, 4, mips=3),
    "Texture2DArray": Extent(8, 4, layers=3, mips=3),
    "Texture3D": Extent(8, 4, 4, mips=3),
}
FORMATS = [
    ("float4", "float32", 4, False),
    ("float2", "float16", 2, False),
    ("float", "float32", 1, False),
    ("float4", "uint8", 4, True),
    ("float2", "int8", 2, True),
    ("float", "uint16", 1, True),
    ("uint4", "uint8", 4, False),
    ("int2", "int16", 2, False),
    ("uint", "uint32", 1, False),
]
NEAREST = Sampler(False, False)


def texels(count, format):
    random = np.random.default_rng(count)
    if np.dtype(format).kind == "f":
        return (random.integers(0, 17, count) / 16).astype(format)
    limits = np.iinfo(format)
    return random.integers(max(limits.min, -999), min(limits.max, 999), count, endpoint=True).astype(format)


def reading(
    kind, statement, sampler=NEAREST, element="float4", format="float32", channels=4, normalized=False
):
    """Each thread has coordinates `p` around the texture, which lie on no edge of a texel."""
    extent = EXTENTS[kind.removeprefix("RW")]._replace(**{"mips": 1} if "RW" in kind else {})
    comparison = "Comparison" * bool(sampler.depth_test)
    source = f"""
{kind}<{element}> T : register({Kind(kind).register_class}0);
Sampler{comparison}State S : register(s1);
RWStructuredBuffer<float4> Out : register(u2);
[numthreads({THREADS}, 1, 1)]
void main(uint i : SV_GroupIndex) {{
    float4 p = (i * uint4(37, 11, 23, 5) % 96 + 0.5) / 32 - 1, r = 0;
    {statement};
    Out[i] = r;
}}"""
    view = {"format": format, "channels": channels, "normalized": normalized, "extent": extent}
    bindings = (
        Binding(Kind(kind), ("T",), 0, vulkan_binding=0, **view),
        Binding(Kind.SAMPLER, ("S",), 1, vulkan_binding=1, sampler=sampler),
        Binding(Kind.RW_STRUCTURED, ("Out",), 2, vulkan_binding=2, stride=16, format="float32"),
    )
    buffers = {"T": texels(extent.texels * channels, format).tobytes(), "S": b"", "Out": bytes(16 * THREADS)}
    return Test(buffers, (Dispatch(Shader("texture", source), bindings),), ())


def outputs(runner, test, device="reference", compiler="dxc"):
    found = runner.outputs(test, find_compiler(compiler), find_device(device))
    return np.frombuffer(found["Out"], np.float32).reshape(-1, 4), found["T"]


def agree(runner, test, within=1e-6):
    ours, written = outputs(runner, test)
    theirs, written_by_them = outputs(runner, test, "lavapipe")
    np.testing.assert_allclose(ours, theirs, atol=within, rtol=0)
    assert written == written_by_them
    return ours


def swizzle(kind, more=0):
    return "xyzw"[: Kind(kind).axes + Kind(kind).layered + more]


def coordinates(kind):
    return (
        f"p.{swizzle(kind)}"
        if not Kind(kind).layered
        else f"float{len(swizzle(kind))}(p.{swizzle(kind, -1)}, i % 5 - 0.75)"
    )


@pytest.mark.parametrize("kind", EXTENTS)
def test_loads_reach_every_mip_and_layer(runner, kind):
    extent, axes = EXTENTS[kind], Kind(kind).axes
    place = ", ".join(
        ["i / 3 % (8 >> m)", "i / 5 % (4 >> m)", "i / 7 % (4 >> m)"][:axes]
        + ["i / 2 % 3"] * Kind(kind).layered
    )
    test = reading(kind, f"uint m = i % 3; r = T.Load(int{len(swizzle(kind, 1))}({place}, m))")
    data = np.frombuffer(test.buffers["T"], np.float32).reshape(-1, 4)
    for i, row in enumerate(agree(runner, test)):
        width, height, depth = extent.of_mip(i % 3)
        within = (i // 7 % depth * height + i // 5 % height) * width + i // 3 % width
        assert (row == data[extent.first_texel(i % 3, i // 2 % extent.layers) + within]).all()


@pytest.mark.parametrize("kind", EXTENTS)
def test_dimensions(runner, kind):
    extent, names = EXTENTS[kind], swizzle(kind)
    test = reading(
        kind, f"uint4 d = 0; T.GetDimensions(i % 3, {', '.join(f'd.{n}' for n in names)}, d.w); r = d"
    )
    for mip, row in enumerate(agree(runner, test)[:3]):
        sizes = [*extent.of_mip(mip)[: Kind(kind).axes], *[extent.layers] * Kind(kind).layered]
        assert [*row[: len(names)], row[3]] == [*sizes, 3]


@pytest.mark.parametrize("kind", EXTENTS)
@pytest.mark.parametrize("linear", [False, True])
def test_filtering_within_and_between_mips(runner, kind, linear):
    sampler = Sampler(linear, linear, linear, (Address.REPEAT,) * 3)
    test = reading(kind, f"r = T.SampleLevel(S, {coordinates(kind)}, i % 7 * 0.375 - 0.3125)", sampler)
    assert len(np.unique(agree(runner, test, 1 / 128 * linear), axis=0)) > 10


@pytest.mark.parametrize("address", Address)
@pytest.mark.parametrize("linear", [False, True])
def test_address_modes(runner, address, linear):
    sampler = Sampler(linear, linear, False, (address, Address.CLAMP, address), border=(1, 1, 1, 1))
    ours = agree(
        runner,
        reading("Texture3D", "r = T.SampleLevel(S, p.xyz, 0, int3(1, 0, -2))", sampler),
        1 / 128 * linear,
    )
    assert ((ours == 1).all(axis=1).sum() > 10) == (address is Address.BORDER)


def test_gradients_and_the_samplers_limits_choose_the_mip(runner):
    statement = "r = T.SampleGrad(S, p.xy, float2(1 << i % 3, 0) / 8, float2(0, 1 << i % 3) / 4)"
    assert (
        agree(runner, reading("Texture2D", statement))
        == agree(runner, reading("Texture2D", "r = T.SampleLevel(S, p.xy, i % 3)"))
    ).all()
    limited = agree(runner, reading("Texture2D", statement, replace(NEAREST, min_lod=1, max_lod=1)))
    assert (
        limited
        == agree(runner, reading("Texture2D", "r = T.mips[1][uint2(clamp(p.xy, 0, 0.99) * float2(4, 2))]"))
    ).all()


@pytest.mark.parametrize("call", ["Gather(S, p.xy)", "GatherGreen(S, p.xy, int2(-1, 2))"])
def test_gathers(runner, call):
    sampler = Sampler(address=(Address.MIRROR,) * 3)
    assert len(np.unique(agree(runner, reading("Texture2D", f"r = T.{call}", sampler)), axis=0)) > 10


@pytest.mark.parametrize("depth_test", DEPTH_TESTS)
def test_comparisons(runner, depth_test):
    statement = "r = T.GatherCmp(S, p.xy, i % 16 / 16.0) + 2 * T.SampleCmpLevelZero(S, p.xy, i % 16 / 16.0)"
    test = reading("Texture2D", statement, replace(NEAREST, depth_test=depth_test), "float", channels=1)
    assert (len(np.unique(agree(runner, test))) == 1) == (depth_test in ("Never", "Always"))


@pytest.mark.parametrize(("element", "format", "channels", "normalized"), FORMATS)
def test_formats_convert_both_ways(runner, element, format, channels, normalized):
    change = "* -1 + 1" if normalized else "* 2 / 4"
    statement = (
        f"uint2 at = uint2(i % 8, i / 8); if (i >= 32) return; "
        f"r.{'xyzw'[:channels]} = T[at]; T[at] = T[at] {change}"
    )
    test = reading("RWTexture2D", statement, NEAREST, element, format, channels, normalized)
    data = np.frombuffer(test.buffers["T"], format).reshape(-1, channels)
    wanted = np.maximum(data / np.iinfo(format).max, -1) if normalized else data
    np.testing.assert_allclose(agree(runner, test)[:32, :channels], wanted, atol=1e-6)
    assert outputs(runner, test)[1] != test.buffers["T"]


@pytest.mark.parametrize("kind", EXTENTS)
def test_atomics(runner, kind):
    at = f"(i / uint3(1, 2, 4) % 2).{swizzle(kind)}"
    test = reading(f"RW{kind}", f"InterlockedAdd(T[{at}], i)", NEAREST, "uint", "uint32", 1)
    agree(runner, test)
    added = np.frombuffer(outputs(runner, test)[1], np.uint32) - np.frombuffer(test.buffers["T"], np.uint32)
    assert (added.sum(), np.count_nonzero(added)) == (sum(range(THREADS)), 2 ** len(swizzle(kind)))


def test_beyond_a_texture_reads_zero_and_writes_nothing(runner):
    test = reading("RWTexture2D", "r = T[uint2(8 + i, 0)] + T[int2(0, -1)]; T[uint2(i, 4)] = 9")
    values, written = outputs(runner, test)
    assert not values.any() and written == test.buffers["T"]


@pytest.mark.parametrize(
    "statement",
    [
        "r = T.Load(int3(i % 4, i % 2, 1))",
        "r = T[uint2(i % 8, i % 4)]",
        "r = T.SampleLevel(S, p.xy, 0.5, int2(1, -1))",
        "r = T.SampleGrad(S, p.xy, float2(0.25, 0), float2(0, 0.5))",
        "r = T.GatherGreen(S, p.xy)",
        "uint w, h, n; T.GetDimensions(1, w, h, n); r = float4(w, h, n, 1)",
    ],
)
def test_clangs_ir_means_the_same(runner, statement):
    test = reading("Texture2D", statement, Sampler(linear_mip=True))
    np.testing.assert_allclose(
        outputs(runner, test, compiler="clang-23")[0], outputs(runner, test)[0], atol=1e-6
    )


@pytest.mark.parametrize("compiler", ["dxc", "clang-23"])
def test_a_static_sampler_needs_no_binding(runner, compiler):
    sampler = Sampler(
        False, False, False, (Address.MIRROR, Address.BORDER, Address.REPEAT), border=(1, 1, 1, 1)
    )
    test = reading("Texture2D", "r = T.SampleLevel(S, p.xy, 0)", sampler)
    (dispatch,) = test.dispatches
    signature = (
        "DescriptorTable(SRV(t0), UAV(u2)), StaticSampler(s1, filter = FILTER_MIN_MAG_MIP_POINT, "
        "addressU = TEXTURE_ADDRESS_MIRROR, addressV = TEXTURE_ADDRESS_BORDER)"
    )
    source = dispatch.shader.source.replace("[numthreads", f'[RootSignature("{signature}")] [numthreads')
    static = replace(test, dispatches=(Dispatch(Shader("static", source), dispatch.bindings[::2]),))
    assert (outputs(runner, static, compiler=compiler)[0] == agree(runner, test)).all()


def exported(runner, test, spoil=0):
    expected = ExpectedTensor("Out", outputs(runner, test)[0] + np.float32(spoil), Tolerance(1 / 128))
    return export_test(replace(test, checks=(expected,)))


@pytest.mark.parametrize("kind", EXTENTS)
@pytest.mark.parametrize("device", ["reference", "lavapipe"])
def test_an_exported_test_keeps_its_texture_and_sampler(runner, kind, device):
    sampler = Sampler(True, False, True, (Address.MIRROR,) * 3, max_lod=1.5)
    test = reading(
        kind,
        f"r = T.SampleLevel(S, {coordinates(kind)}, i % 5 * 0.5)",
        sampler,
        format="uint8",
        normalized=True,
    )
    verdicts = [run(runner, case_of(exported(runner, test, spoil)), device).verdict for spoil in (0, 0.1)]
    assert verdicts == [Verdict.PASS, Verdict.WRONG]


@pytest.mark.parametrize(("spoil", "status"), [(0, 0), (0.1, 1)])
def test_the_drop_in_runs_textures(runner, tmp_path, spoil, status):
    test = reading("Texture2DArray", "r = T.SampleLevel(S, p.xyz, 1)", Sampler())
    (tmp_path / "p.yaml").write_text(read_parts(exported(runner, test, spoil), "")["pipeline.yaml"].text)
    (tmp_path / "s.o").write_bytes(
        runner.compile(find_compiler("dxc"), test.dispatches[0].shader, Target.DXIL).code
    )
    done = subprocess.run([OFFLOADER, tmp_path / "p.yaml", tmp_path / "s.o"], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert re.search(r"ArraySlices: +3", done.stdout) if not status else "Test failed" in done.stderr


def test_our_offloader_device_carries_textures(runner):
    test = reading("Texture2D", "r = T.SampleLevel(S, p.xy, 1)", Sampler())
    case = FixedCase(
        "t", replace(test, checks=(ExpectedTensor("Out", outputs(runner, test)[0], Tolerance(1 / 128)),))
    )
    assert run(runner, case, f"offloader:{OFFLOADER}").verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Width: 8", "Width: 9", "does not match"),
        ("MipLevels: 3", "MipLevels: 9", "mip levels"),
        ("Kind: Texture2D", "Kind: Texture1D", "more dimensions"),
    ],
)
def test_a_texture_that_cannot_be_is_malformed(runner, old, new, words):
    text = re.sub(r": +", ": ", exported(runner, reading("Texture2D", "r = T[uint2(1, 2)]")))
    result = run(runner, case_of(text.replace(old, new)))
    assert result.signature == "malformed test" and words in result.detail


@needs_shared
@pytest.mark.parametrize("device", ["reference", "lavapipe"])
def test_the_public_texture_tests(runner, device):
    results = [run(runner, case, device) for case in offload.load(SHARED / "offload-textures")]
    assert [r for r in results if r.surprising or r.verdict is Verdict.UNSUPPORTED] == []
    assert sum(r.verdict is Verdict.PASS for r in results) >= 6
