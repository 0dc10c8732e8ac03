"""Shaders that Clang refuses: their causes, the patch, and stages that are only compiled."""

import shutil
import subprocess
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pytest
from snapshot import clang_snapshot
from support import chain_case, investigate, map_shader, shaderblame

from shaderblame import api, porting
from shaderblame.compilers import find_compiler
from shaderblame.compilers.clang import Clang
from shaderblame.devices import find_device
from shaderblame.model import Fault, Target, Verdict
from shaderblame.model.porting import ONLY_COMPILED
from shaderblame.porting import declarations
from shaderblame.porting.front_end import FrontEnd
from shaderblame.runner import Runner
from shaderblame.suites import load_cases
from shaderblame.triage.reproducers import ONLY_IN_IR

INPUTS = Path(__file__).parents[1] / "inputs/porting"


def kernel(body, declarations="", name="main"):
    head = f"[numthreads(4, 1, 1)] void {name}(uint i : SV_DispatchThreadID)"
    buffers = "StructuredBuffer<float4> In; RWStructuredBuffer<float4> Out;"
    return f"{declarations}\n{buffers}\n{head} {{\n{body}\n}}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def port(runner, path):
    compilers = find_compiler("clang-23"), find_compiler("dxc")
    result, cases = porting.port(load_cases([str(path)]), runner, *compilers, find_device("reference"))
    return result, [case.name for case in cases]


def added_lines(result):
    lines = result.patch.decode().splitlines()
    return [line[1:].strip() for line in lines if line.startswith("+") and not line.startswith("+++")]


def test_every_cause_is_listed(runner):
    result, ported = port(runner, INPUTS / "first-error.hlsl")
    assert {refusal.cause: (refusal.line.line, refusal.patched) for refusal in result.refusals} == {
        "ambiguous overload": (2, 1),
        "the type Texture3D": (3, 0),
        "the type min16float": (6, 1),
        "the keyword precise": (7, 1),
    }
    assert not ported and "Volume" in result.examples["the type Texture3D"]


def test_a_refusal_that_depends_on_other_code_is_a_bug_and_is_reduced(tmp_path):
    report = api.triage(INPUTS / "texture-order.hlsl", "clang-23", out=tmp_path, jobs=1)
    assert [refusal.kind for refusal in report.file.porting] == ["bug"]
    (finding,) = report.findings
    source = report.all_details[0].reproducer.source
    assert (
        finding.tests == ["texture-order.hlsl:main"] and source.count("Texture2D") == 2 and "*" not in source
    )
    assert {r.test: r.verdict for r in report.results}["texture-order.hlsl:main+patch"] == "pass"


def test_a_bug_behind_another_error_gets_a_test_of_its_own(runner, tmp_path):
    source = "Texture3D<float> Unused;\n" + (INPUTS / "texture-order.hlsl").read_text()
    _, ported = port(runner, write(tmp_path, {"s.hlsl": source}))
    assert ported == ["s.hlsl:main+patch", "s.hlsl:main+refusal1"]


def test_intrinsics_on_matrices_are_compared_whatever_overloads_the_headers_have(tmp_path):
    source = """StructuredBuffer<int3> In; RWStructuredBuffer<int> Out;
    [numthreads(1, 1, 1)] void main() {
        int2x3 m = int2x3(In[0], In[1]);
        Out[0] = any(m) ? abs(m)[1][2] : 0;
        Out[1] = all(m) ? max(m, 3)[0][1] : 0;
    }"""
    if not clang_snapshot().borrowed:
        pytest.skip("this snapshot has headers of its own")
    (path := tmp_path / "s.hlsl").write_text(source)
    report = api.triage(path, "clang-snapshot", out=tmp_path / "out", jobs=1)
    verdicts = {result.test: result.verdict for result in report.results}
    assert verdicts == {"s.hlsl:main": "unsupported", "s.hlsl:main+patch": "pass"}


def test_graphics_shaders_are_found_refused_and_compared_once_ported(tmp_path):
    done = shaderblame("triage", INPUTS / "graphics", "--compiler", "clang-23", "--out", tmp_path, "-j", "1")
    assert done.returncode == 1 and "refuses 2 shaders, for 2 causes" in done.stdout
    assert "it takes 1, and 2 more once they are ported. Compared: 3." in done.stdout
    assert "return pow(c, 2);" in (tmp_path / "porting.md").read_text()
    assert b"pow(c, (float4)2)" in (tmp_path / "port.patch").read_bytes()
    assert "(float4)2" not in (tmp_path / "triage.json").read_text() and not list(tmp_path.glob("findings/*"))


def test_run_takes_the_name_of_a_ported_shader():
    (result,) = api.run(INPUTS / "graphics", "clang-23", names="tint.frag:main+patch", jobs=1)
    assert (result.test, result.verdict) == ("tint.frag:main+patch", "pass")


def test_a_mesh_shader_is_only_compiled():
    (case,) = load_cases([str(INPUTS / "mesh.hlsl")])
    results = api.run(INPUTS / "mesh.hlsl", "dxc", jobs=1)
    assert case.shader.profile == "ms_6_5" and results.status == 0
    assert results[0].verdict == "unsupported" and results[0].detail.startswith(ONLY_COMPILED)


@pytest.mark.parametrize(
    ("file", "compiler", "profile"),
    [("snippet.hlsl", "clang-23", "lib_6_3"), ("not-compute.hlsl", "dxc", "lib_6_7")],
)
def test_a_crash_in_a_library_is_a_finding(file, compiler, profile):
    report = api.triage(INPUTS / file, compiler, profile=profile, budget=0, jobs=1)
    assert [finding.kind for finding in report.findings] == ["compiler-crash"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_after_the_patch_clang_builds_the_users_files_and_dxc_gives_the_same_binaries(runner, tmp_path):
    header = """#pragma once
#define SQUARE(x) pow(x, 2)
#define HALF 0.5
#define LIMIT(x, top) \\
    clamp(x, 0, top)
static const matrix turn = 1;
float4 unused(Texture3D<float4> volume) { return volume[uint3(0, 0, 0)]; }
float4 also_unused(Texture3D<float4> volume) { return unused(volume); }
"""
    files = {
        "lib/common.hlsli": header,
        "a.hlsl": kernel("Out[i] = SQUARE(In[i]) + lerp(In[i], 1, HALF);", '#include "lib/common.hlsli"'),
        "b.hlsl": kernel(
            "precise float x = In[i].x; Out[i] = LIMIT(x, i + 1);", '#include "lib/common.hlsli"'
        ),
        "c.hlsl": kernel("Out[i] = unused(V);", '#include "lib/common.hlsli"\nTexture3D<float4> V;'),
    }
    before = load_cases([str(write(tmp_path, files))])
    result, ported = port(runner, tmp_path)
    assert ported == ["a.hlsl:main+patch", "b.hlsl:main+patch"]
    assert all((tmp_path / name).read_text() == text for name, text in files.items())
    causes = {refusal.cause: (len(refusal.tests), refusal.patched) for refusal in result.refusals}
    assert causes["the type Texture3D"] == (3, 2) and causes["ambiguous overload"] == (2, 2)
    assert causes["matrix with no template arguments"] == (3, 3) and causes["the keyword precise"] == (1, 1)

    subprocess.run(["git", "apply"], input=result.patch, cwd=tmp_path, check=True)
    after, dxc = load_cases([str(tmp_path)]), find_compiler("dxc")
    for old, new in zip(before, after, strict=True):
        assert runner.compile(dxc, old.shader, Target.DXIL) == runner.compile(dxc, new.shader, Target.DXIL)
    for case in after[:2]:
        runner.compile(find_compiler("clang-23"), case.shader, Target.DXIL)


def test_the_cause_that_frees_most_comes_first(runner, tmp_path):
    both = kernel("min16float x = 1; precise float y = x; Out[i] = y;")
    files = {"a.hlsl": both, "b.hlsl": both, "c.hlsl": kernel("Out[i] = pow(In[i], 2);")}
    refusals = port(runner, write(tmp_path, files))[0].refusals
    assert [(len(r.tests), r.frees) for r in refusals] == [(1, 1), (2, 0), (2, 0)]


@pytest.mark.parametrize(
    ("body", "declarations", "line"),
    [
        (
            "uint2x2 m = (uint4)In[i];\nOut[i] = (uint4)(m << 2);",
            "",
            "Out[i] = (uint4)(port_shift_left_uint2x2(m, 2));",
        ),
        ("[loop] for (uint k = 0; k < i; k++);\nOut[i] = k;", "", "[loop] for (k = 0; k < i; k++);"),
        (
            "for (int k = 0; k < 2; k++);\nfor (k = 0; k < 2; k++) Out[i][k] = k;",
            "",
            "for (int k = 0; k < 2; k++) Out[i][k] = k;",
        ),
        (
            "float s, c;\nsincos(In[i].x, s, c); Out[i] = float4(s, c, 0, 0);",
            "",
            "#ifdef __hlsl_clang // Clang lacks sincos",
        ),
        ("Out[i] = determinant(float2x2(In[i]));", "", "#define determinant port_determinant"),
        (
            "Out[i] = table[In[i].x > 0 ? 1.0 : 0.0];",
            "static float table[2] = { 1, 2 };",
            "Out[i] = table[(uint)(In[i].x > 0 ? 1.0 : 0.0)];",
        ),
        (
            "Out[i] = k;",
            'uniform float k < string UIName = "k"; >;\ntechnique11 T { pass P { } }',
            "#ifndef __hlsl_clang // Clang has no Effects syntax",
        ),
        (
            "Out[i] = h.get();",
            "struct H { float a; float get() { return a; } }; cbuffer C { H h; }",
            "Out[i] = ((H)h).get();",
        ),
        ("float2x2 m = In[i];\nm++;\nOut[i] = m._m00;", "", "(m += (float) 1);"),
        (
            "if (!i) g[1] = 0;\nGroupMemoryBarrierWithGroupSync();\nInterlockedAdd(g[1].y, i);\n"
            "GroupMemoryBarrierWithGroupSync();\nOut[i] = g[1].xyxy;",
            "groupshared uint2 g[2];",
            "groupshared port_uint2 g[2];",
        ),
        (
            "int2 size;\nT.GetDimensions(size.x, size.y);\nOut[i] = size.xyxy;",
            "Texture2D T;",
            "port_dimensions_Texture2D_2(T, size.x, size.y);",
        ),
        (
            "g[i].x = i; Out[i] = g[i].x;",
            "groupshared struct { float x; } g[4];",
            "groupshared struct g_type { float x; } g[4];",
        ),
        (
            "InterlockedOr(B[0][i / 2], 1u << i); InterlockedAdd(B[1].y, i);",
            "RWStructuredBuffer<uint4> B;",
            "InterlockedOr(B[0].at[i / 2], 1u << i); InterlockedAdd(B[1].at[1], i);",
        ),
        ("Out[i] = dst;", "static float dst = 2;", "Out[i] = ::dst;"),
        (
            "Out[i] = rcp(In[i].x);",
            "float rcp(float x) { return 1 / x; }",
            "#ifndef __hlsl_clang // Clang cannot tell this from the intrinsic, which DXC calls",
        ),
        ("switch (i) {\ncase -1: Out[i] = 1; }", "", "case (uint)-1: Out[i] = 1; }"),
        (
            "Out[i] = T[uint2(i, 0)];",
            "Texture2D<float4> T : register(cs, t5);",
            "Texture2D<float4> T : register(t5);",
        ),
    ],
    ids=[
        "matrix",
        "counter",
        "second loop",
        "sincos",
        "determinant",
        "index",
        "effects",
        "const",
        "rewrite",
        "atomic",
        "size",
        "unnamed",
        "atomic in a buffer",
        "own variable",
        "own intrinsic",
        "label",
        "register",
    ],
)
def test_a_fix(runner, tmp_path, body, declarations, line):
    result, ported = port(runner, write(tmp_path, {"s.hlsl": kernel(body, declarations)}))
    assert ported == ["s.hlsl:main+patch"] and line in added_lines(result)


def test_an_edit_that_changes_dxcs_outputs_is_taken_back(runner, tmp_path, monkeypatch):
    monkeypatch.setitem(declarations.MACROS, "sincos", "sincos(x, s, c) ((s) = cos(x), (c) = sin(x))")
    source = kernel("float s, c;\nsincos(In[i].x, s, c);\nOut[i] = pow(float4(s, c, 0, 0), 2);")
    result, ported = port(runner, write(tmp_path, {"s.hlsl": source}))
    assert ported == ["s.hlsl:main+standin"]
    assert added_lines(result) == ["Out[i] = pow(float4(s, c, 0, 0), (float4)2);"]


def test_an_edit_that_suits_one_permutation_must_not_change_another(runner, tmp_path):
    files = {
        "f.hlsli": "T limit(T x, U top) { return min(x, top); }",
        "a.hlsl": kernel(
            "Out[i] = limit(In[i].x, i);", '#define T float\n#define U uint\n#include "f.hlsli"'
        ),
        "b.hlsl": kernel(
            "Out[i] = limit(In[i], In[9]);", '#define T float4\n#define U T\n#include "f.hlsli"'
        ),
    }
    result, ported = port(runner, write(tmp_path, files))
    assert result.refused == {"a.hlsl:main"} and ported == ["a.hlsl:main+standin"] and not result.patch


def test_an_option_that_clang_lacks_is_left_out_if_dxc_does_not_need_it(runner, tmp_path):
    files = {"s.hlsl": kernel("Out[i] = In[i];"), "s.hlsl.toml": "flags = '-Ges -Gfp'"}
    result, ported = port(runner, write(tmp_path, files))
    assert ported == ["s.hlsl:main+patch"] and {r.cause for r in result.refusals} == {
        "the option -Ges",
        "the option -Gfp",
    }


def test_a_miscompile_behind_a_refusal_is_found(tmp_path):
    source = kernel("Out[i] = flag ? pow(In[i], 2) : 77;", "cbuffer Constants { uint count; bool flag; }")
    report = api.triage(write(tmp_path, {"s.hlsl": source}), "clang-23", budget=0, jobs=1)
    assert [(finding.kind, finding.tests) for finding in report.findings] == [
        ("miscompile", ["s.hlsl:main+patch"])
    ]


def test_names_that_the_snapshot_reserves_are_changed(runner, tmp_path):
    source = kernel(
        "S s = { In[i] };\nfloat4 sample = s.sample; Out[i] = sample;", "struct S { float4 sample; };"
    )
    compilers = clang_snapshot(), find_compiler("dxc")
    cases = load_cases([str(write(tmp_path, {"s.hlsl": source}))])
    result, ported = porting.port(cases, runner, *compilers, find_device("reference"))
    assert [case.name for case in ported] == [f"{name}+patch" for name in result.refused]


def test_an_ambiguity_that_comes_from_a_mistyped_argument_is_not_called_intended(runner, tmp_path):
    source = kernel("Out[i] = WaveActiveSum(-(In[i].x > 0));")
    result, ported = port(runner, write(tmp_path, {"s.hlsl": source}))
    assert ported and [refusal.kind for refusal in result.refusals] == ["possible bug"]


def test_a_sample_that_moves_into_a_branch_is_found():
    report = api.triage(INPUTS / "pixel-sample-one-branch.hlsl", "clang-23", budget=0, jobs=1)
    (finding,) = (finding for finding in report.findings if finding.compiler == "clang-23")
    assert finding.stage == "instcombine" and "`Sample`" in finding.title and "into a branch" in finding.title


def test_a_second_run_reuses_the_draws_and_the_baselines_outputs(monkeypatch):
    assert api.run(INPUTS / "slow-draw.hlsl", "clang-23", jobs=1)[0].verdict == "pass"
    monkeypatch.setattr(Runner, "inspect", lambda *arguments: pytest.fail("the baseline ran again"))
    assert api.run(INPUTS / "slow-draw.hlsl", "clang-23", jobs=1)[0].verdict == "pass"


def test_a_crash_in_the_back_end_does_not_hide_the_earlier_stages(tmp_path):
    body = "uint w, h; T.GetDimensions(w, h); Out[i] = w + T.Gather(S, In[i].xy);"
    write(tmp_path, {"s.hlsl": kernel(body, "Texture2D<float> T; SamplerState S;")})
    compiler = clang_snapshot().name
    (whole,) = api.run(tmp_path, compiler, jobs=1)
    if whole.verdict != "compiler-crash":
        pytest.skip("this snapshot's back end takes the shader")
    (result,) = api.run(tmp_path, compiler, names="s.hlsl:main+ir", jobs=1)
    assert (result.test, result.verdict, result.form) == ("s.hlsl:main+ir", "pass", "llvm-ir")


def test_an_attribute_with_capitals_is_respelt(runner, tmp_path):
    source = kernel("Out[i] = 1;").replace("numthreads", "NumThreads")
    result, ported = port(runner, write(tmp_path, {"s.hlsl": source}))
    assert ported and added_lines(result)[0].startswith("[numthreads(4, 1, 1)]")


@pytest.mark.parametrize(
    "expression",
    [
        "frexp(In[i], e) + e",
        "unpack_u8u32(pack_u8((uint4)In[i])) + unpack_s8s32(pack_clamp_s8((int4)In[i]))",
        "unpack_s8s32(pack_s8((int4)In[i])) + unpack_u8u32(pack_clamp_u8((int4)In[i]))",
        "float2(QuadAny(In[i].x > 0), QuadAll(In[i].y > 0)).xyxy",
        "asfloat16((uint16_t)(i + 15000))",
    ],
)
def test_a_missing_intrinsic_gets_a_definition_with_the_same_values(runner, tmp_path, expression):
    """The patch keeps a definition only if DXC's outputs with it are those without it."""
    result, ported = port(runner, write(tmp_path, {"s.hlsl": kernel(f"float4 e; Out[i] = {expression};")}))
    assert ported == ["s.hlsl:main+patch"] and not result.unconfirmed


PIXEL = "float4 p : SV_Position"


@pytest.mark.parametrize(
    "source",
    [
        f"float4 main({PIXEL}, bool front : SV_IsFrontFace) : SV_Target {{ return front ? p : 1; }}",
        f"float4 main({PIXEL}, out float d : SV_Depth) : SV_Target {{ d = p.z; return p; }}",
        f"uint main({PIXEL}, uint id : SV_PrimitiveID) : SV_Target {{ return id & 255; }}",
        "void main(inout float4 c : COLOR, out float4 p : SV_Position) { p = c; c *= 2; }",
        kernel("uint w, h, d; T.GetDimensions(w, h, d); Out[i] = In[i] / w;", "Texture3D<float4> T;"),
        kernel("StructuredBuffer<float4> b = ResourceDescriptorHeap[n]; Out[i] = b[i];", "uint n;"),
    ],
    ids=["input", "depth", "integer target", "out parameters", "size", "heap"],
)
def test_what_the_patch_cannot_get_past_is_compared_with_stand_ins(tmp_path, source):
    write(tmp_path, {"s.hlsl": source})
    results = api.run(tmp_path, clang_snapshot().name, names="*+standin", jobs=1)
    assert [(result.test, result.verdict) for result in results] == [("s.hlsl:main+standin", "pass")]


def test_stand_ins_stay_out_of_the_patch_and_keep_the_users_lines(runner, tmp_path):
    files = {
        "lib.hlsli": "float unused() { return 1; }\n\nfloat4 twice(float4 x) { return 2 * x; }\n",
        "s.hlsl": f'#include "lib.hlsli"\n\nfloat4 main({PIXEL}, uint id : SV_PrimitiveID) : SV_Target {{\n'
        "    return twice(p) + id;\n}\n",
    }
    compilers = find_compiler("clang-23"), find_compiler("dxc")
    cases = load_cases([str(write(tmp_path, files))])
    result, (copy,) = porting.port(cases, runner, *compilers, find_device("reference"))
    lines = [copy.shader.line(number) for number in (1, 3)]
    assert not result.patch and "unused" not in copy.shader.source
    assert [(line.file, line.line) for line in lines] == [("lib.hlsli", 3), ("s.hlsl", 4)]


def test_a_second_run_reuses_the_port_and_follows_the_files_line_endings(runner, tmp_path, monkeypatch):
    source = kernel("Out[i] = pow(In[i], 2);")
    first, ported = port(runner, write(tmp_path, {"s.hlsl": source}))
    (tmp_path / "s.hlsl").write_bytes(source.replace("\n", "\r\n").encode())
    monkeypatch.setattr(FrontEnd, "errors", lambda *arguments: pytest.fail("it was ported again"))
    second, again = port(runner, tmp_path)
    assert again == ported and added_lines(second) == added_lines(first) and b"2);\r\n" in second.patch


def test_a_specialisation_constant_has_its_default_value(tmp_path):
    write(tmp_path, {"s.hlsl": kernel("Out[i] = n;", "[[vk::constant_id(0)]] const int n = 3;")})
    assert load_cases([str(tmp_path)])[0].settings.constants == {"n": 3}


def test_a_miscompile_behind_a_failing_back_end_gets_a_reproducer(runner, tmp_path):
    @dataclass(frozen=True)
    class BackEndAlwaysFails(Clang):
        def compile(self, shader, target, limits):
            if not (shader.stops_at_ir or self.ir_target):
                raise Fault(Verdict.COMPILER_CRASH, "no back end", "no back end")
            return super().compile(shader, target, limits)

    clang = find_compiler("clang-23")
    suspect = BackEndAlwaysFails(
        **{f.name: getattr(clang, f.name) for f in fields(clang)} | {"build": "failing"}
    )
    shader = map_shader("s", "f(x)", prelude="uint f(uint x) { return ((int2)(int2(x, 0) > 0)).x; }")
    case = chain_case("case", [replace(shader, stops_at_ir=True)], [1, 2, 3, 4], [1] * 4)
    (details,) = investigate(runner, suspect, [case], budget=600).all_details
    assert details.finding.stage == "frontend" and ONLY_IN_IR in details.stage_evidence
    assert ONLY_IN_IR in details.reproducer.test_file and "uint f(" not in details.reproducer.source
