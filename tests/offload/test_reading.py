import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from offload.samples import DIRECTX, NEGATE, SUITE, VULKAN, case_of, edited, line_of

from shaderblame.formats.offload.nodes import LARGEST_TEXT
from shaderblame.model import Fault, Verdict
from shaderblame.suites import offload

COMPILE = "-T cs_6_0"


def fault_of(text, features=VULKAN):
    with pytest.raises(Fault) as caught:
        case_of(text).plan(features)
    return caught.value


def shader_of(text, features=VULKAN):
    return case_of(text).plan(features).shaders[0]


def test_a_folder_gives_distinct_names_that_are_safe_for_files(tmp_path):
    for name in ("a/b.test", "a-b.test", "c.yaml", "Inputs/d.test", "e.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(NEGATE)
    (tmp_path / "settings.yaml").write_text("jobs: 2")
    cases = pickle.loads(pickle.dumps(offload.load(tmp_path)))
    assert [case.name for case in cases] == ["a-b.test", "a/b.test", "c.yaml"]
    names = {case.plan(VULKAN).shaders[0].name for case in cases}
    assert len(names) == 3 and "c" in names and not any("/" in name for name in names)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends_do_not_change_a_test(tmp_path, encoding):
    (tmp_path / "negate.test").write_bytes(NEGATE.replace("\n", "\r\n").encode(encoding))
    (variant,), (plain,) = offload.load(tmp_path), offload.load(SUITE / "negate.test")
    assert (variant.digest, variant.build(VULKAN)) == (plain.digest, plain.build(VULKAN))


def test_lists_may_wrap_hold_comments_and_repeat_a_comma():
    block = "Name: Src\n    Format: Int32\n    Data: [ 05,, # five\n    -0x9, ]"
    text = edited("{ Name: Src, Format: Int32, Stride: 4, Data: [5, -9] }", block)
    assert case_of(text).build(VULKAN).buffers == case_of(NEGATE).build(VULKAN).buffers


@pytest.mark.parametrize(
    ("lines", "outcome"),
    [
        ("REQUIRES: Vulkan, DXC", "runs"),
        ("REQUIRES:Vulkan\n// REQUIRES: Half", "skipped"),
        ("REQUIRES Half", "runs"),
        ("UNSUPPORTED: Clang-Vulkan || (DXC && !Vulkan)", "runs"),
        ("UNSUPPORTED: Metal, \\\nUNSUPPORTED: DXC", "skipped"),
        ("XFAIL: *", "fails"),
        ("XFAIL: Clang\nXFAIL: DXC && Vulkan", "fails"),
        ("END.\nXFAIL: *", "runs"),
    ],
)
def test_conditions(lines, outcome):
    text = f"{NEGATE}# {lines}\n"
    if outcome == "skipped":
        assert fault_of(text).verdict is Verdict.SKIPPED
    else:
        assert case_of(text).plan(VULKAN).expect_failure == (outcome == "fails")


def test_upstream_s_folder_rules_hold_for_a_single_file(tmp_path):
    (path := tmp_path / "Feature/RootSignatures/a.test").parent.mkdir(parents=True)
    path.write_text(NEGATE)
    (case,) = offload.load(path)
    assert case.plan(DIRECTX).shaders
    with pytest.raises(Fault, match="REQUIRES: DirectX"):
        case.plan(VULKAN)


def test_compile_options():
    options = "-Tcs_6_2 -E start -HV 202x \\\n# RUN: -DA -D 'B=1 %% 2' %if Vulkan %{ -Zpr %} %else %{ -Gis %}"
    vulkan, directx = (shader_of(edited(COMPILE, options), features) for features in (VULKAN, DIRECTX))
    assert (vulkan.profile, vulkan.entry, vulkan.defines) == ("cs_6_2", "start", (("A", "1"), ("B", "1 % 2")))
    assert (vulkan.flags, directx.flags) == (("-HV", "202x", "-Zpr"), ("-HV", "202x", "-Gis"))


def test_dxc_s_other_spellings_become_the_one_that_clang_shares():
    shader = shader_of(edited(COMPILE, "/T cs_6_2 /Zpr --enable-16bit-types /DA=2"))
    assert (shader.profile, shader.defines) == ("cs_6_2", (("A", "2"),))
    assert shader.flags == ("-Zpr", "-enable-16bit-types")


def test_a_file_s_own_substitutions():
    lines = "DEFINE: %{order} = -Zpc\n# DEFINE: %{all} = %{order} -Gis\n# REDEFINE: %{order} = -Zpr"
    text = edited(COMPILE, f"{COMPILE} %{{all}}", "RUN: split", f"{lines}\n# RUN: split")
    assert shader_of(text).flags == ("-Zpr", "-Gis")


def test_substitutions_cannot_grow_without_bound():
    lines = "".join(f"DEFINE: %{{a{n + 1}}} = %{{a{n}}} %{{a{n}}}\n" for n in range(60))
    assert "grows longer" in fault_of(f"{NEGATE}{lines}RUN: %{{a60}}").detail


def test_runs_share_the_limits_of_their_file():
    run = "RUN: %offloader %t/pipeline.yaml %t.o\n"
    assert "64 commands at most" in fault_of(NEGATE + run * 62).detail
    assert "256 MiB at most" in fault_of(edited("FillSize: 8", "FillSize: 0x8000004") + run).detail


def test_other_parts_are_included():
    text = edited(
        "#--- source.hlsl\n", '#--- lib/one.h\n#define ONE 1\n#--- source.hlsl\n#include "lib/one.h"\n'
    )
    assert shader_of(text).source.startswith("#define ONE 1")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (COMPILE, f"{COMPILE} -Fc listing.txt", "'-Fc'"),
        (COMPILE, f"{COMPILE} @options", "'@options'"),
        (COMPILE, f"{COMPILE} -HV @options", "plain word"),
        (COMPILE, f"{COMPILE} -Xclang -load -Xclang plugin.so", "'-Xclang'"),
        (COMPILE, f"{COMPILE} -Wp,-MD,file", "harmless"),
        (COMPILE, f"{COMPILE} -I ..", "outside the test file"),
        ("[numthreads", '#include "../other.h"\n[numthreads', "outside the test file"),
        ("# RUN: split", "# RUN: touch file\n# RUN: split", "runs touch"),
        ("%t/source.hlsl", "%t/source.hlsl > file", "redirects"),
        ("%t/source.hlsl", "%t/source.hlsl ; touch file", "joins commands"),
        ("yaml %t.o", "yaml %t.o | grep 5", "other than FileCheck"),
        ("yaml %t.o", "yaml %t.o | FileCheck %s --input-file=other", "--input-file=other"),
        ("# RUN: %offloader", "# %offloader", "no RUN line calls"),
        ("Stage: Compute", "Stage: Vertex, Unknown: 1", "graphics"),
        ("Stage: Compute", "Stage: RayGeneration", "ray tracing"),
        ("Kind: StructuredBuffer", "Kind: SampledTexture2D", "textures"),
        ("Kind: StructuredBuffer", "Kind: StructuredBuffer, IsReserved: true", "sparse"),
    ],
)
def test_what_is_out_of_scope_says_why(old, new, reason):
    fault = fault_of(edited(old, new))
    assert (fault.verdict, fault.signature) == (Verdict.UNSUPPORTED, "") and reason in fault.detail


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[5, -9]", "[5, 2.5]", "invalid number '2.5'"),
        ("[5, -9]", "[5, 0x80000000]", "out of range"),
        ("[5, -9]", "[5, -9}", "expected ',' or ']'"),
        ("Buffers:", "\tBuffers:", "at '\\tBuffers:'"),
        ("[5, -9]", "[5, \0]", "characters are not allowed"),
        ("[5, -9]", "[&x 5, *x]", "no YAML aliases"),
        ("[5, -9]", "[" * 40 + "]" * 40, "nested more than"),
        ("[5, -9]", "[[5], [6, 7]], ArraySize: 2", "same size"),
        ("FillSize: 8", "FillSize: 0xFFFFFFFFFFFF", "256 MiB at most"),
        ("FillSize: 8", "FillSize: 1000000, ArraySize: 1000", "256 MiB at most"),
        ("FillSize: 8", "FillSize: 8, ArraySize: 1024", "1024 buffers at most"),
        ("FillSize: 8", "ZeroInitSize: 8", "did you mean 'FillSize'"),
        ("FillSize: 8", "FillSize: 8, Colour: red", "unknown key 'Colour'"),
        ("FillSize: 8", "FillSize: 8, Channels: 2", "stride and more than one channel"),
        ("Actual: Dst", "Actual: Gone", "Gone not found"),
        ("Rule: BufferExact", "Rule: BufferFloatULP, ULPT: 1", "only accepts Float"),
        ("#--- end", "#--- ../escape", "does not name a file"),
        ("#--- end", "#--- /tmp/escape", "does not name a file"),
        ("%t/source.hlsl", "%t/other.hlsl", "not a part"),
        ("yaml %t.o", "yaml %t.other", "an earlier compile"),
        ("# RUN: split", "# DEFINE: name\n# RUN: split", "write DEFINE"),
        (COMPILE, f"{COMPILE} 'open", "cannot be read"),
        ("# RUN: split", "# XFAIL: a &&\n# RUN: split", "not a boolean expression"),
        ("yaml %t.o", "yaml %t.o | FileCheck %s", "no CHECK line"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_file_names_its_line(old, new, message):
    fault = fault_of(edited(old, new))
    assert (fault.verdict, fault.signature) == (Verdict.UNSUPPORTED, "malformed test")
    assert fault.detail.startswith(f"malformed: sample.test:{line_of(NEGATE, old)}: ")
    assert message in fault.detail


def test_a_huge_file_costs_its_own_verdict(tmp_path):
    (tmp_path / "huge.test").write_text(" " * LARGEST_TEXT + NEGATE)
    with pytest.raises(Fault, match="larger than 16 MiB"):
        offload.load(tmp_path)[0].plan(VULKAN)


def test_an_expected_refusal_leaves_only_the_compile():
    negative = edited(
        *("Entry: main", "Entry: main, SpecializationConstants: [{ConstantID: 0, Type: Bool, Value: 2}]"),
        *("%offloader %t/pipeline.yaml %t.o", "not %offloader %t/pipeline.yaml %t.o 2>&1 | FileCheck %s"),
    )
    assert case_of(negative + "# CHECK: error: Invalid bool value\n").build(VULKAN).dispatches == ()
    assert "other words" in fault_of(negative + "# CHECK: something else\n").detail


def test_a_buffer_bound_twice_is_two_resources():
    test = case_of(edited("Name: Src, Kind", "Name: Dst, Kind")).build(VULKAN)
    read, written = (binding.buffers for binding in test.dispatches[0].bindings)
    assert written == ("Dst",) != read and test.buffers[read[0]] == bytes(8)


@settings(max_examples=400)
@given(
    st.sampled_from([path.read_text() for path in sorted(SUITE.glob("*.test"))]),
    st.randoms(),
    st.sampled_from(["", *"\n\\'\"[]{}:,#%|&!*?<>-0", "%if ", "{{", "[[", "CHECK-COUNT-0:", "CHECK:\n"]),
)
def test_damage_is_a_fault_and_never_an_exception(text, random, insert):
    start = random.randrange(text.index("pipeline.yaml"), len(text))
    damaged = case_of(text[:start] + insert + text[start + random.randrange(12) :])
    try:
        test = damaged.build(DIRECTX | {"Int64", "SM_6_0"})
    except Fault as fault:
        assert not fault.verdict.failed
    else:
        assert all(isinstance(check.mismatches(test.buffers), list) for check in test.checks)
