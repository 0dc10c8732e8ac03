"""One finding for each cause, and every cause, with real bugs of the pinned Clangs."""

import re
from contextlib import closing
from dataclasses import replace
from itertools import groupby

import pytest
from faults import Sabotaged
from oracle import edges
from support import INPUTS, chain_case, findings_of, investigate, map_shader

from shaderblame import api
from shaderblame.compilers import find_compiler
from shaderblame.compilers.signatures import crash, crash_address
from shaderblame.devices import find_device
from shaderblame.isolation import Limits
from shaderblame.oracle.difference import Oracle
from shaderblame.runner import Runner
from shaderblame.suites import load_cases

PLENTY_OF_SECONDS = 3600
DATA = [1, 2, 3, 4]


def test_sixteen_programs_have_seven_causes():
    cases = load_cases([str(INPUTS / "causes")])
    with closing(Runner(2, Limits(memory=600 << 20))) as runner:  # two make Clang eat all that it may
        found = investigate(runner, find_compiler("clang-23"), cases, budget=PLENTY_OF_SECONDS)
    groups = sorted(" ".join(test[:2] for test in finding.tests) for finding in findings_of(found))
    assert [group for group in groups if not set(group.split()) <= {"07", "09"}] == [
        *("01 08 10 12 13", "02 03", "04", "05 06 14", "11", "15 16")
    ]
    assert len({finding.id for finding in findings_of(found)}) == len(groups)
    # Clang ends differently from run to run on 07, so only the other verdicts are certain.
    assert {each.test for each in found.unblamed} <= {"07.test"} and any("09" in group for group in groups)
    endings = {result.signature for result in found.results[:16] if result.test in ("07.test", "09.test")}
    assert "07 09" in groups or found.unblamed or len(endings) > 1


def test_variants_of_a_bug_are_one_finding_and_like_bugs_stay_apart(runner):
    oracle = Oracle(runner, find_compiler("dxc"), find_device("reference"))
    cases = [edges.case_of(oracle, shader) for shader in edges.shaders("variants.txt")]
    found = investigate(runner, find_compiler("clang-23"), cases, budget=PLENTY_OF_SECONDS)
    by_cause = groupby(sorted(case.name for case in cases), lambda name: name.partition("-")[0])
    assert sorted(sorted(f.tests) for f in findings_of(found)) == [list(names) for _, names in by_cause]


def test_a_value_of_the_wrong_type_is_one_finding_whatever_uses_it(runner):
    uses = {"select": "m[0][1] ? x : 9", "logic": "(x > 2 || m[1][0]) * x"}
    preludes = {name: f"uint f(uint x) {{ bool2x2 m = x > 0; return {use}; }}" for name, use in uses.items()}
    cases = [chain_case(n, [map_shader(n, "f(x)", prelude=text)], DATA, DATA) for n, text in preludes.items()]
    found = investigate(runner, find_compiler("clang-23"), cases, budget=PLENTY_OF_SECONDS)
    assert [sorted(finding.tests) for finding in findings_of(found)] == [["logic", "select"]]


def test_a_reduction_does_not_slip_to_a_bug_in_all_of_the_baselines_builds(runner):
    """DXC drops such a write, and Clang misplaces it only for some swizzles."""
    prelude = "uint f(uint x) { uint3 v = uint3(x, 2, 3); v.xz[1] = 0; return v.y; }"
    case = chain_case("case", [map_shader("s", "f(x)", prelude=prelude)], DATA, [2] * 4)
    (details,) = investigate(runner, find_compiler("clang-23"), [case], budget=PLENTY_OF_SECONDS).all_details
    assert re.search(r"\.(?!xy|yz|zw)[xyzw]{2}\[", details.reproducer.source)


def test_two_bugs_in_one_shader_are_two_findings_with_their_own_stages(runner):
    prelude = """groupshared uint row[4];
    uint f(uint i, uint x) {
        uint sum = 0;
        if (i >= 1) row[i] = x;
        GroupMemoryBarrierWithGroupSync();
        if (i < 2) sum = row[i + 1];
        return sum + select(uint2(i, 0) == 0, uint2(10, 20), uint2(30, 40)).y;
    }"""
    case = chain_case("both", [map_shader("s", "f(i, x)", prelude=prelude)], DATA, [22, 23, 20, 20])
    found = investigate(runner, find_compiler("clang-21"), [case], budget=PLENTY_OF_SECONDS)
    sources = {details.finding.stage: details.reproducer.source for details in found.all_details}
    assert sorted(sources) == ["frontend", "jump-threading"]
    assert "select" in sources["frontend"] and "Barrier" not in sources["frontend"]
    assert "select" not in sources["jump-threading"]
    assert all(len(source.splitlines()) <= 18 for source in sources.values())


@pytest.mark.parametrize(
    "harmless",
    [
        "racing = x; if (racing > 2) sum = 0;",
        "uint unset; if (unset > 2) sum = 0;",
        "racing = x; if (racing > 2) { spare[i] = x; spare[i + 4] = x; }",
    ],
)
def test_a_harmless_branch_on_an_undefined_value_does_not_move_the_stage_to_the_front_end(runner, harmless):
    prelude = """groupshared uint row[4], spare[8], racing;
    uint f(uint i, uint x) {
        uint sum = 0;
        HARMLESS
        if (i >= 1) row[i] = x;
        GroupMemoryBarrierWithGroupSync();
        if (i < 2) sum = row[i + 1];
        return sum;
    }""".replace("HARMLESS", harmless)
    case = chain_case("case", [map_shader("s", "f(i, x)", prelude=prelude)], DATA, [2, 3, 0, 0])
    found = investigate(runner, find_compiler("clang-21"), [case])
    assert [finding.stage for finding in findings_of(found)] == ["jump-threading"]


@pytest.mark.parametrize(
    ("body", "promise"),
    [
        ("int3 a[2] = { 0, 0, 0, 0, 1, 0 }; return a[x & 1].y;", "alignments"),
        (
            "int b[3] = { 0, 0, 0 }, c[3] = { -1, -1, -1 }; b = c; keep(b); return x & 1 & b[x % 3];",
            "lifetime markers",
        ),
    ],
)
def test_a_pass_that_relies_on_a_false_promise_is_not_said_to_miscompile(runner, body, promise):
    prelude = f"void keep(inout int a[3]) {{}} uint f(uint x) {{ {body} }}"
    case = chain_case("case", [map_shader("s", "f(x)", prelude=prelude)], DATA, [1, 0, 1, 0])
    (finding,) = findings_of(investigate(runner, find_compiler("clang-22"), [case]))
    assert finding.title.endswith(f"relies on the front end's {promise}")


def test_an_id_is_the_same_whatever_shader_or_build_shows_the_bug(runner):
    def ids(expression, expected, compiler):
        case = chain_case("case", [map_shader("s", expression)], DATA, expected)
        found = investigate(runner, find_compiler(compiler), [case], budget=PLENTY_OF_SECONDS)
        return [finding.id for finding in findings_of(found)]

    comparison = ids("dot((uint2)(uint2(x, i) > 1), uint2(1, 2))", [0, 1, 3, 3], "clang-23")
    assert comparison == ids("((int4)(int4(x, 1, 2, 3) == 2)).x + 5", [5, 6, 5, 5], "clang-22")
    assert len(comparison) == 1 and comparison != ids("(x > 9) - (x > 0) + 5", [4] * 4, "clang-23")


def test_two_faults_that_no_workaround_cures_stay_apart(runner):
    suspect = Sabotaged(find_compiler("dxc"), ("countbits", "reversebits"), ("max(", "min("))
    cases = [
        chain_case("a", [map_shader("a", "countbits(x)")], DATA, [1, 1, 2, 1]),
        chain_case("b", [map_shader("b", "max(x, 2u)")], DATA, [2, 2, 3, 4]),
    ]
    found = investigate(runner, suspect, cases, budget=PLENTY_OF_SECONDS)
    assert sorted(finding.tests for finding in findings_of(found)) == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("address", "is_same"), [("0x00007a1111111abc", True), ("0x00007f0000000def", False)]
)
def test_a_crash_with_no_name_is_known_by_its_place_in_a_page(address, is_same):
    def dump(top):
        return (
            f"Stack dump:\n0  libLLVM.so 0x00007f0000000111 llvm::sys::PrintStackTrace\n1  libLLVM.so {top}\n"
        )

    first, second = (crash(dump(top), "crashed") for top in ("0x00007f0000000abc", address))
    assert first.signature == second.signature
    assert (crash_address(first.detail) == crash_address(second.detail)) == is_same


@pytest.mark.parametrize("messages", ["Bad loop.\nerror: Broken function found", "Segmentation fault"])
def test_a_warning_of_the_driver_is_no_part_of_a_failure(messages):
    plain, warned = (crash(start + messages, "died") for start in ("", "clang-23: warning: no spirv-val\n"))
    assert (warned.signature, warned.detail) == (plain.signature, plain.detail)


def test_a_pass_that_relies_on_the_front_ends_broken_promise_is_not_blamed(runner):
    prelude = "uint f() { bool a = (bool)(bool2x2)int16_t(0); a ? 0 : 0; return 5; }"
    shader = map_shader("s", "f()", prelude=prelude)
    case = chain_case(
        "case", [replace(shader, profile="cs_6_2", flags=("-enable-16bit-types",))], DATA, [5] * 4
    )
    found = investigate(runner, find_compiler("clang-23"), [case])
    assert [finding.stage for finding in findings_of(found)] == ["frontend"]


def test_two_intrinsics_that_one_pass_moves_get_an_id_each_and_are_then_known_unreduced(tmp_path):
    files = sorted((INPUTS / "stages").glob("sunk-*.test"))
    first = api.triage(files, "clang-23", out=tmp_path / "first", jobs=1)
    ids = {finding.id for finding in first.findings if finding.stage == "instcombine"}
    assert len(ids) == 2 and all(finding.reproducer for finding in first.findings)

    known = tmp_path / "known.yaml"
    api.accept(report=tmp_path / "first", known=known)
    again = api.triage(files, "clang-23", known=known, budget=0, jobs=1)
    assert {f.id for f in again.findings if f.stage == "instcombine" and f.known} == ids
