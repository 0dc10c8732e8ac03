"""Who is blamed, and who is not, for the files in inputs/."""

import numpy as np
import pytest
from faults import Sabotaged
from support import INPUTS, chain_case, findings_of, investigate, map_shader

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.evidence import Build
from shaderblame.model import Binding, Dispatch, FixedCase, Kind, Shader, Test
from shaderblame.model.compare import ExpectedTensor
from shaderblame.oracle.acquittal import acquittal
from shaderblame.oracle.difference import Oracle, differ
from shaderblame.suites import load_cases

PLENTY_OF_SECONDS = 3600


def triage(runner, glob, compiler="clang-23", **options):
    cases = load_cases([str(path) for path in sorted(INPUTS.glob(f"{glob}.test"))])
    return investigate(runner, find_compiler(compiler), cases, **options)


@pytest.mark.parametrize(
    ("name", "reason", "line"),
    [
        ("signed-overflow", "the shader's own fault: signed overflow", "x + 5"),
        ("argument-order", "the order of evaluation", "pair(next(), next())"),
        ("literal-double", "an intended difference", "16777217.0"),
        ("literal-int", "an intended difference", "65536 * 65536"),
    ],
)
def test_an_acquittal_has_its_reason_and_its_line(runner, name, reason, line):
    found = triage(runner, f"innocent/{name}")
    (unblamed,) = found.unblamed
    assert not found.all_details and reason in unblamed.reason and line in unblamed.line.text


@pytest.mark.parametrize(
    ("compiler", "device"), [("clang-21", "reference"), ("clang-22", "reference"), ("clang-23", "reference")]
)
def test_no_innocent_shader_is_a_finding(runner, compiler, device):
    found = triage(runner, "innocent/*", compiler, devices=[device])
    assert not found.all_details
    passing = {
        result.test for result in found.results if (result.compiler, result.verdict) == (compiler, "pass")
    }
    assert passing >= {"biased-index.test", "biased-index-groupshared.test", "typed-scalar.test"}


def test_dxc_passes_every_innocent_shader(runner):
    assert {result.verdict for result in triage(runner, "innocent/*", "dxc").results} == {"pass"}
    (result,) = triage(runner, "innocent/unused-resource", "dxc", devices=["lavapipe"]).results
    assert result.verdict == "pass"


def test_what_lies_beside_a_bug_does_not_excuse_it(runner):
    found = triage(runner, "guilty/*", budget=PLENTY_OF_SECONDS)
    (details,) = found.all_details
    assert len(details.finding.tests) == 3 and details.reproducer and not found.unblamed
    assert details.finding.compiler == "clang-23" and "gives -1" in details.finding.title


@pytest.mark.parametrize(
    ("name", "compiler", "needed", "slip"),
    [
        ("select-beside-runtime-frac", "clang-21", "select(", "frac"),
        ("matrix-clamp", "clang-23", "clamp(", "clamp(0, 1,"),
        ("row-major-copy", "clang-23", "row_major", "(int2x3)"),
        ("array-to-matrix-row-major", "clang-22", "x2)", "x2("),
    ],
)
def test_a_reproducer_keeps_the_bug_of_its_original(runner, name, compiler, needed, slip):
    others = [find_compiler(other) for other in ("clang-22", "clang-23") if other != compiler]
    (details,) = triage(
        runner, f"slips/{name}", compiler, budget=PLENTY_OF_SECONDS, others=others
    ).all_details
    assert needed in details.reproducer.source and slip not in details.reproducer.source


def test_where_both_compilers_miss_a_tests_values_each_has_a_finding(runner):
    findings = findings_of(triage(runner, "public/dxc-frac-negative-constant"))
    assert [(f.compiler, f.kind) for f in findings] == [("clang-23", "miscompile"), ("dxc", "miscompile")]


@pytest.mark.parametrize("name", ["dxc-frac-negative-constant", "dxc-groupshared-cleared"])
def test_dxc_can_be_at_fault(runner, name):
    (finding,) = findings_of(triage(runner, f"public/{name}", "dxc"))
    assert (finding.compiler, finding.kind) == ("dxc", "miscompile")


def test_values_that_no_build_gives_accuse_nobody(runner, tmp_path):
    text = (INPUTS / "public/dxc-frac-negative-constant.test").read_text()
    (path := tmp_path / "bad.test").write_text(text.replace("0.875, 0.5, 0.375, 0", "9, 9, 9, 9"))
    found = investigate(runner, find_compiler("clang-23"), load_cases([str(path)]))
    assert not found.all_details and "the baseline fails too" in found.unblamed[0].reason


def test_on_vulkan_the_channels_that_a_store_lacks_are_open(runner):
    source = """RWBuffer<float3> Out : register(u0);
        [numthreads(1, 1, 1)] void main() { Out[0] = 1; }"""
    binding = Binding(Kind.RW_TYPED, ("Out",), register=0, vulkan_binding=0, format="float32", channels=4)
    test = Test({"Out": bytes(16)}, (Dispatch(Shader("s", source), (binding,)),), ())
    dxc, lavapipe = find_compiler("dxc"), find_device("lavapipe")
    oracle = Oracle(runner, dxc, find_device("reference"))

    def reason(value):
        suspect = Sabotaged(dxc, ("float3", "float4"), ("= 1", f"= float4({value})"))
        excuse = acquittal(differ(oracle, test, Build(suspect, lavapipe), Build(dxc, lavapipe)))
        return excuse and excuse.reason

    assert "channel" in reason("1, 1, 1, 7") and not reason("1, 1, 7, 7")


def test_dxc_is_not_blamed_for_refusing_what_only_clang_has(runner):
    case = chain_case(
        "case", [map_shader("s", "__builtin_elementwise_popcount(x)")], [1, 2, 3, 4], [1, 1, 2, 1]
    )
    found = investigate(runner, find_compiler("dxc"), [case], others=[find_compiler("clang-23")])
    assert not found.all_details and "cannot build it" in found.unblamed[0].reason


def test_a_read_beyond_a_buffer_that_a_wrong_layout_causes_is_no_excuse(runner):
    source = """struct Pushed { uint3 size; uint count; }; [[vk::push_constant]] Pushed pushed;
        RWStructuredBuffer<uint> Out : register(u0);
        [numthreads(1, 1, 1)] void main() { Out[0] = pushed.count; }"""
    binding = Binding(Kind.RW_STRUCTURED, ("Out",), register=0, vulkan_binding=0, stride=4)
    shader = Shader("s", source, flags=("-fvk-use-dx-layout",))
    dispatch = Dispatch(shader, (binding,), push_constants=np.uint32([1, 2, 3, 4]).tobytes())
    case = FixedCase("case", Test({"Out": bytes(4)}, (dispatch,), (ExpectedTensor("Out", np.uint32([4])),)))
    found = investigate(runner, find_compiler("clang-22"), [case], ["lavapipe"])
    assert [finding.kind for finding in findings_of(found)] == ["miscompile"], (found.results, found.unblamed)
