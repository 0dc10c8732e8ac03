"""The rules of blame, with real compilers and devices and an injected fault."""

import dataclasses
from dataclasses import replace
from pathlib import Path

import pytest
from faults import BrokenPass, Sabotaged, misbehaving_device
from support import chain_case, findings_of, investigate, map_shader

from shaderblame.compilers import find_compiler
from shaderblame.model import Verdict
from shaderblame.suites import load_cases

DATA = [1, 2, 3, 4]
COPY, DOUBLE, SQUARE = map_shader("copy", "x"), map_shader("double", "x * 2"), map_shader("square", "x * x")
CASES = [
    chain_case("copies", [COPY], DATA, DATA),
    chain_case("doubles", [COPY, DOUBLE, COPY], DATA, [2, 4, 6, 8]),
    chain_case("both", [COPY, DOUBLE, SQUARE], DATA, [4, 16, 36, 64]),
]


@pytest.fixture
def dxc():
    return find_compiler("dxc")


@pytest.fixture
def triage(runner):
    def run(suspect, cases=CASES, devices=("reference",), budget=0, others=()):
        found = investigate(runner, suspect, cases, devices, budget, others)
        return found, findings_of(found)

    return run


@pytest.mark.parametrize("device", ["reference", "lavapipe"])
def test_the_faulty_shader_is_blamed_and_its_helper_is_not(triage, dxc, device):
    _, (finding,) = triage(Sabotaged(dxc, ("x * 2", "x * 3")), devices=[device])
    assert (finding.kind, finding.shaders, finding.tests) == ("miscompile", ["double"], ["doubles", "both"])


def test_a_faulty_helper_is_blamed_and_its_users_are_not(triage, dxc):
    _, (finding,) = triage(Sabotaged(dxc, ("= x;", "= x + 1;")))
    assert (finding.shaders, len(finding.tests)) == (["copy"], 3)


def test_in_the_core_suite_only_the_faulty_permutation_is_blamed(triage, dxc):
    cases = load_cases(
        ["core"], ["OperatorTests::CumulativeOperation#?", "OperatorTests::CumulativeOperation#1?"]
    )
    shaders = next(shaders for case in cases if len(shaders := case.plan(frozenset()).shaders) > 1)
    victim = next(shader.name for shader in shaders if shader.name.startswith("Cumulative"))
    _, (finding,) = triage(
        Sabotaged(dxc, ("void main(", "void main() {}\nvoid unused("), shaders=(victim,)), cases
    )
    assert finding.shaders == [victim]


def test_a_pair_is_blamed_where_only_the_pair_fails(triage, dxc):
    mask = map_shader("mask", "x & 255")
    case = chain_case("pair", [COPY, DOUBLE, mask], DATA, [2, 4, 6, 8])
    _, (finding,) = triage(Sabotaged(dxc, ("x * 2", "x * 2 + 256"), ("& 255", "& 511")), [case])
    assert finding.shaders == ["double", "mask"] and finding.together == [["double", "mask"]]


def test_nobody_is_blamed_where_the_baseline_fails_too(triage, dxc):
    found, findings = triage(Sabotaged(dxc, ("x * 2", "x * 3")), [chain_case("bad", [DOUBLE], DATA, DATA)])
    assert not findings and found.unblamed[0].reason == "the baseline fails too (wrong)"


def test_where_the_baseline_cannot_build_the_test_that_is_said(triage):
    found, findings = triage(
        find_compiler("clang-22"), [chain_case("bad", [map_shader("bad", "y")], DATA, DATA)]
    )
    assert not findings and found.unblamed[0].reason == "the baseline cannot build it (compile-error)"


def test_nobody_is_blamed_for_a_flaky_failure(triage, dxc, tmp_path):
    case = chain_case("flaky", [replace(DOUBLE, name="flaky")], DATA, [2, 4, 6, 8])
    found, findings = triage(Sabotaged(dxc), [case], [misbehaving_device(tmp_path)])
    assert not findings and found.results[0].verdict is Verdict.FLAKY


@pytest.mark.parametrize("device", ["reference", "lavapipe"])
def test_a_shader_with_a_race_blames_no_compiler(triage, dxc, device):
    racy = map_shader("racy", "(row[i] = x, x * 2 + (row[3 - i] == 77))", prelude="groupshared uint row[4];")
    found, findings = triage(
        Sabotaged(dxc, ("x * 2", "x * 3")), [chain_case("racy", [racy], DATA, [2, 4, 6, 8])], [device]
    )
    assert not findings and "the shader's own fault" in found.unblamed[0].reason


@pytest.mark.parametrize(("shader", "device"), [("crash", "reference"), ("hounded", "misbehaving")])
def test_a_death_that_the_binary_did_not_cause_is_unsupported(triage, dxc, tmp_path, shader, device):
    case = chain_case("dies", [replace(DOUBLE, name=shader)], DATA, [2, 4, 6, 8])
    found, findings = triage(
        Sabotaged(dxc), [case], [replace(misbehaving_device(tmp_path), is_reference=device == "reference")]
    )
    assert not findings and found.results[0].verdict is Verdict.UNSUPPORTED


def test_what_only_vulkan_has_is_no_fault_of_the_shader(triage, dxc):
    cases = load_cases([str(Path(__file__).parents[1] / "offload/suite/constants.test")])
    found, findings = triage(Sabotaged(dxc, ("100 *", "101 *")), cases, ["lavapipe"])
    assert len(findings) == 1 and not found.unblamed


def test_undefined_behaviour_in_the_suspects_build_alone_is_a_miscompile(triage, dxc):
    barrier = "GroupMemoryBarrierWithGroupSync()"
    shader = map_shader(
        "reverse",
        f"(all[i] = x, {barrier}, all[3 - i])".replace("all", "row"),
        prelude="groupshared uint row[4];",
    )
    found, (finding,) = triage(
        Sabotaged(dxc, (f"{barrier}, ", "")), [chain_case("reverse", [shader], DATA, DATA[::-1])]
    )
    assert (finding.kind, found.results[0].verdict) == ("miscompile", Verdict.UNDEFINED)


def test_a_failed_build_does_not_hide_a_miscompile(triage, dxc):
    _, findings = triage(Sabotaged(dxc, ("= x;", "= y;"), ("x * x", "x")))
    assert [(f.kind, f.shaders) for f in findings] == [
        ("miscompile", ["square"]),
        ("compile-error", ["copy"]),
    ]


def test_one_bug_on_two_devices_is_one_finding(triage, dxc):
    _, (finding,) = triage(Sabotaged(dxc, ("x * 2", "x * 3")), devices=["reference", "lavapipe"])
    assert (finding.devices, finding.passes_on) == (["reference", "lavapipe"], [])


def test_a_device_specific_failure_names_both_sides(triage, dxc):
    suspect = Sabotaged(dxc, ("x * 2", "x * 2\n#ifdef __spirv__\n+ 1\n#endif\n"))
    _, (finding,) = triage(suspect, devices=["reference", "lavapipe"])
    assert (finding.devices, finding.passes_on) == (["lavapipe"], ["reference"])


@pytest.mark.parametrize("name", ["early-cse", "instcombine", "gvn"])
def test_a_fault_in_a_known_pass_is_located_there(triage, name):
    clang = find_compiler("clang-22")
    fields = {field.name: getattr(clang, field.name) for field in dataclasses.fields(clang)}
    suspect = BrokenPass(**fields | {"build": f"broken {name}"}, broken=name)
    case = chain_case("offset", [COPY, map_shader("offset", "x + 1000")], DATA, [1001, 1002, 1003, 1004])
    found, (finding,) = triage(suspect, [case], others=[clang])
    assert (finding.stage, finding.shaders) == (name, ["offset"])
    ir = found.all_details[0].ir
    assert " 1000" in ir["before.ll"] and " 1001" in ir["after.ll"]


def test_two_bugs_in_one_run_are_two_findings_and_one_bug_in_two_shaders_is_one(triage):
    select = "dot(select(uint4(0, 1, 2, 3) == i, uint4(5, 6, 7, 8), uint4(0, 0, 0, 0)), uint4(1, 1, 1, 1))"
    cases = [
        chain_case("a", [map_shader("pick", select)], DATA, [5, 6, 7, 8]),
        chain_case("b", [map_shader("scale", f"x * {select}")], DATA, [5, 12, 21, 32]),
        chain_case("c", [map_shader("offset", "x + 1000")], DATA, [1001, 1002, 1003, 1004]),
    ]
    clang = find_compiler("clang-21")
    fields = {field.name: getattr(clang, field.name) for field in dataclasses.fields(clang)}
    suspect = BrokenPass(**fields | {"build": "broken 21", "name": "broken"}, broken="GVNPass")
    _, findings = triage(suspect, cases, budget=300, others=[find_compiler("clang-22")])
    by_stage = {finding.stage: finding for finding in findings}
    assert len(findings) == 2
    assert by_stage["gvn"].shaders == ["offset"]
    assert by_stage["frontend"].shaders == ["pick", "scale"]
    assert "one component at a time (`select`" in by_stage["frontend"].evidence[0]
    assert by_stage["frontend"].compilers == {"broken": "wrong", "dxc": "pass", "clang-22": "pass"}
