"""The quality of results, with real compilers."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from faults import Sabotaged
from support import chain_case, investigate, map_shader

from shaderblame import api
from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.evidence import Build
from shaderblame.hlsl.source.tokens import tokens
from shaderblame.isolation import Died, Ending
from shaderblame.model import Fault, FixedCase, Shader, Verdict
from shaderblame.oracle.difference import Oracle, differ
from shaderblame.reduce import Goal, reduce_failure
from shaderblame.reduce.candidate import Moves
from shaderblame.reduce.constructs import called_intrinsics, construct
from shaderblame.reduce.judge import Judge
from shaderblame.reduce.passes import all_passes
from shaderblame.reduce.reduction import first_candidate
from shaderblame.runner import Trial
from shaderblame.runner.splitting import single_dispatches
from shaderblame.search import Shrinker
from shaderblame.suites import load_cases
from shaderblame.suites.preparation import idle_test
from shaderblame.triage.bisect.judge import failure_of
from shaderblame.triage.failures import Setup
from shaderblame.triage.reproducers import written_out

SAMPLES = str(Path(__file__).parent / "samples")
PLENTY_OF_SECONDS = 3600


def first_failure(runner, cases, compiler, device="reference"):
    dxc, device = find_compiler("dxc"), find_device(device)
    oracle, accused, trusted = Oracle(runner, dxc, device), Build(compiler, device), Build(dxc, device)
    for case in cases:
        for step, _ in single_dispatches(runner, case.build(runner.features(compiler, device)), dxc, device):
            if found := differ(oracle, step, accused, trusted):
                return Goal(oracle, step, accused, trusted, found.verdict, found.signature)
    raise AssertionError("nothing fails")


def outcome(runner, reduction, compiler, device):
    result = runner.run(Trial(FixedCase("reduced", reduction.test), compiler, device))
    return result.verdict, result.signature


def source_of(runner, goal, reduction):
    """Having checked that it is a reproducer."""
    assert outcome(runner, reduction, *goal.trusted[:2]) == (Verdict.PASS, "")
    assert outcome(runner, reduction, *goal.accused[:2]) == (goal.verdict, goal.signature)
    (dispatch,) = reduction.test.dispatches
    return dispatch.shader.source


def reduced(runner, goal):
    reduction = reduce_failure(goal, PLENTY_OF_SECONDS)
    source = source_of(runner, goal, reduction)
    assert reduction.finished
    assert len(source.splitlines()) <= 15
    assert len(source) <= 600
    return reduction, source


def test_two_families_reduce_to_one_construct_in_few_compiles(runner):
    constructs = []
    for family in ("RoiAlign", "CumulativeOperation"):
        cases = load_cases(["core"], [f"OperatorTests::{family}#*"])
        reduction, source = reduced(runner, goal := first_failure(runner, cases, find_compiler("clang-21")))
        assert outcome(runner, reduction, find_compiler("clang-22"), goal.accused.device) == (
            Verdict.PASS,
            "",
        )
        assert reduction.attempts < 70
        assert sum(map(len, reduction.test.buffers.values())) <= 16
        constructs.append(construct(source))
    assert constructs[0] == constructs[1] == {"comparison vector", "select(vector, vector, vector)"}


def test_a_fault_of_layout_keeps_its_struct_and_its_data(runner):
    goal = first_failure(runner, load_cases([SAMPLES], ["particles.test"]), find_compiler("clang-22"))
    assert "struct S { int3 a; int b; };" in reduced(runner, goal)[1]


def chain_failure(runner):
    """Of three dispatches, the second is wrong, and only for what the first writes."""
    expressions = {"first": "x + 100", "second": "x > 50 ? countbits(x) * 3 + i : 0", "third": "x + 1"}
    shaders = [map_shader(name, expression) for name, expression in expressions.items()]
    case = chain_case("chain", shaders, [0, 1, 2, 3], [10, 14, 15, 19])
    return first_failure(runner, [case], Sabotaged(find_compiler("dxc"), ("countbits", "reversebits")))


def test_one_guilty_dispatch_is_left_with_one_thread(runner):
    _, source = reduced(runner, chain_failure(runner))
    assert source == (
        "RWStructuredBuffer<int> Out : register(u0);\n"
        "[numthreads(1, 1, 1)]\n"
        "void main() {\n"
        "  Out[0] = countbits(1);\n"
        "}\n"
    )


def test_outputs_and_early_returns_do_not_keep_a_function_alive(runner):
    prelude = """bool g(uint x, out uint a, out uint b) {
        b = 0;
        a = countbits(x);
        if (x > 0) return true;
        return false;
    }
    uint f(uint x) { uint a, b; return g(x, a, b) ? a + b : 0; }"""
    case = chain_case("outputs", [map_shader("s", "f(x)", prelude=prelude)], [1, 2, 3, 4], [1, 1, 2, 1])
    suspect = Sabotaged(find_compiler("dxc"), ("countbits", "reversebits"))
    goal = first_failure(runner, [case], suspect)
    judge = Judge(goal)
    search = Shrinker(first_candidate(goal), judge.still_fails, lambda c: c.size, lambda c: c.key)
    assert judge.admits(search.best)
    search.run(
        [Moves(each, True) for each in all_passes(judge)]
    )  # the opening would find `countbits` at once
    assert construct(search.best.source) == {"countbits(scalar)"}


def test_different_shaders_with_one_bug_reduce_to_one_reproducer(runner):
    preludes = [
        "uint f(uint x) { uint3 t[5] = (uint3[5])x; t[x % 5].y *= 3; return t[4].y; }",
        """struct P { uint a; float b[2]; }; static P p = {7, 1.5, 2.5};
        uint f(uint x) { return p.a + (uint)p.b[x % 2]; }""",
    ]
    suspect = Sabotaged(find_compiler("dxc"), ("%", "% nope %"))
    dxc, device, sources = find_compiler("dxc"), find_device("reference"), set()
    for prelude in preludes:
        test = chain_case("case", [map_shader("s", "f(x)", prelude=prelude)], [1, 2, 3, 4], [0] * 4).test
        builds = Build(suspect, device), Build(dxc, device)
        verdict, signature = Verdict.COMPILE_ERROR, "use of undeclared identifier 'nope'"
        goal = Goal(Oracle(runner, dxc, device), replace(test, checks=()), *builds, verdict, signature)
        sources.add(reduced(runner, goal)[1])
    assert sources == {"[numthreads(1, 1, 1)]\nvoid main() {\n  0 % 1;\n}\n"}


def test_a_further_condition_holds_for_the_result(runner):
    goal = replace(chain_failure(runner), also=lambda test: "?" in test.dispatches[0].shader.source)
    assert construct(reduced(runner, goal)[1]) >= {"?: scalar", "countbits(scalar)"}


def test_a_fault_that_does_not_reach_the_output_is_not_taken_for_the_cause(runner):
    """`countbits` is miscompiled too, in an expression of its own, but only the loop spoils the test."""
    prelude = """uint f(uint x) {
        uint masked = countbits(x), sum = 0;
        for (uint k = 0; k < 3; ++k) { if (k == 1) continue; sum += x; }
        return sum + (masked == 77);
    }"""
    case = chain_case("masked", [map_shader("s", "f(x)", prelude=prelude)], [1, 2, 3, 4], [2, 4, 6, 8])
    suspect = Sabotaged(find_compiler("dxc"), ("countbits", "reversebits"), ("continue", "break"))
    _, source = reduced(runner, first_failure(runner, [case], suspect))
    assert "continue" in source
    assert "countbits" not in source


def test_with_no_time_the_result_is_unfinished_but_true(runner):
    reduction = reduce_failure(goal := chain_failure(runner), 0)
    assert (reduction.finished, reduction.interrupted) == (False, False)
    assert "?" in source_of(runner, goal, reduction)


def test_ctrl_c_keeps_the_best_so_far(runner):
    messages = []

    def interrupt(message):
        messages.append(message)
        raise KeyboardInterrupt

    reduction = reduce_failure(goal := chain_failure(runner), PLENTY_OF_SECONDS, interrupt)
    assert (reduction.finished, reduction.interrupted) == (False, True)
    size = len(tokens(source_of(runner, goal, reduction)))
    assert messages[0].startswith(f"{size} tokens")


def test_a_disagreement_is_reduced_and_stays_one(runner):
    """DXC has no SPIR-V for `AddUint64`, so no second witness can say which build is right."""
    shader = map_shader("s", "AddUint64(uint2(x * 3, i), uint2(7, 1)).x + (x ^ i)")
    case = chain_case("case", [shader], [1, 2, 3, 4], [11, 16, 17, 26])
    case = replace(case, test=replace(case.test, from_baseline=True))
    suspect = Sabotaged(find_compiler("dxc"), ("AddUint64", "min"))
    (details,) = investigate(runner, suspect, [case], budget=PLENTY_OF_SECONDS).all_details
    assert (details.finding.kind, details.finding.compiler) == ("disagreement", None)
    assert called_intrinsics(details.reproducer.source) == ["AddUint64"]
    assert "*" not in details.reproducer.source


def test_a_racing_shader_that_fails_to_compile_gets_a_reproducer_that_runs(runner):
    source = """RWStructuredBuffer<uint> O; StructuredBuffer<uint> I;
    [numthreads(8, 1, 1)] void main(uint t : SV_GroupIndex) { O[0] = t + countbits(I[t]); }"""
    dxc, device = find_compiler("dxc"), find_device("reference")
    accused, signature = (
        Build(Sabotaged(dxc, ("countbits", "nope")), device),
        "use of undeclared identifier 'nope'",
    )
    test = idle_test(Shader("racing", source))
    goal = Goal(
        Oracle(runner, dxc, device), test, accused, Build(dxc, device), Verdict.COMPILE_ERROR, signature
    )
    goal = replace(
        goal, also=lambda test: bool(re.search(r"\] = .*countbits\(\w+\[", test.shaders[0].source))
    )
    reduction, _ = reduced(runner, goal)
    (dispatch,) = reduction.test.dispatches
    assert dispatch.groups == (1, 1, 1) and len(dispatch.bindings) == 2 and reduction.test.checks


def test_a_hang_is_reduced_with_a_short_limit_and_confirmed_with_the_whole_one(runner):
    waits = []

    class Hanging(Sabotaged):
        def compile(self, shader, target, limits):
            if "countbits" not in shader.source:
                return super().compile(shader, target, limits)
            waits.append(limits.seconds)
            raise Died(Ending.TIMEOUT, "took too long")

    case = chain_case("case", [map_shader("s", "countbits(x) + x * 3 + (i ^ 5)")], [1, 2, 3, 4], [0] * 4)
    suspect = Hanging(find_compiler("dxc"), ("never", "there"))
    (details,) = investigate(runner, suspect, [case], budget=PLENTY_OF_SECONDS).all_details
    assert "*" not in details.reproducer.source and "hangs on `countbits`" in details.finding.title
    whole = waits.count(runner.limits.seconds)
    assert 0 < whole < len(waits) - whole


def test_a_failed_build_keeps_its_reproducer_if_some_outputs_are_undefined(runner):
    class Crashing(Sabotaged):
        def compile(self, shader, target, limits):
            if "groupshared" in shader.source and "countbits" in shader.source:
                raise Fault(Verdict.COMPILER_CRASH, "Assertion x failed", "Assertion x failed")
            return super().compile(shader, target, limits)

    suspect, reference = Crashing(find_compiler("dxc"), ("never", "there")), find_device("reference")
    setup = Setup(runner, suspect, find_compiler("dxc"), reference)
    shader = map_shader("s", "i ? countbits(x) : unset[0]", prelude="groupshared uint unset[1];")
    failure = failure_of(setup, chain_case("case", [shader], [1, 2, 3, 4], [0, 1, 2, 1]), reference)
    checks = tuple(replace(check, ignored=np.arange(4) == 0) for check in failure.test.checks)
    reduced = written_out(setup, replace(failure, trusted=None), replace(failure.test, checks=checks), False)
    assert reduced.reproducer.result.verdict is Verdict.COMPILER_CRASH
    assert "Expected" not in reduced.reproducer.test_file


def test_a_shader_with_push_constants_and_a_resource_in_a_struct_gets_a_reproducer(tmp_path):
    (path := tmp_path / "shader.hlsl").write_text("""
        struct Push { int2 limit; };
        [[vk::push_constant]] Push push;
        RWStructuredBuffer<int2> data;
        struct Holder { RWStructuredBuffer<int2> data; };
        [numthreads(1, 1, 1)] void main() { data[0] = (int2)(data[1] < push.limit); }
    """)
    api.triage(path, compiler="clang-23", out=tmp_path / "out", jobs=1)
    (reproducer,) = tmp_path.glob("out/findings/*/reproducer.test")
    assert "REQUIRES" not in reproducer.read_text() and "Holder" not in reproducer.read_text()
