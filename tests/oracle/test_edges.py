"""No shader at the edges of the language is a false finding."""

import pytest
from oracle import edges
from support import findings_of, investigate

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.oracle.difference import Oracle
from shaderblame.runner import Trial
from shaderblame.triage.failures import Setup
from shaderblame.triage.pipeline import Budget, Investigation

REASONS = {
    "loop-overflow": ("signed overflow", "i++"),
    "guarded-division": ("division by zero", "7 / I[0]"),
    "literal-in-macro": ("literals have 32 bits", "BIG"),
    "argument-effects": ("order of evaluation", "f(x++, x++)"),
    "uninitialised-sum": ("read before it is written", "int s;"),
    "index-past-local": ("out-of-range", "a[I[3]]"),
    "denormal-scaled": ("denormal", "F[7]"),
    "magic-rounding": ("rounding", "8388608"),
    "zero-in-ternary": ("fast math", "z == 0"),
    "clamp-reversed": ("outside its domain", "clamp"),
    "short-and-literal": ("literals have 32 bits", "a + 1"),
    "asks-for-version": ("preprocessor", "__HLSL_VERSION"),
    "bit-field-splat": ("struct with bit-fields", "(S)"),
    "race-on-groupshared": ("data race", "g[3 - id]"),
}


def cases_of(runner, file):
    oracle = Oracle(runner, find_compiler("dxc"), find_device("reference"))
    return [case for _, case in runner.map(lambda shader: edges.case_of(oracle, shader), edges.shaders(file))]


def test_a_real_bug_is_not_excused_by_what_stands_beside_it(runner):
    cases, reference = cases_of(runner, "beside_a_bug.txt"), find_device("reference")
    setup = Setup(runner, find_compiler("clang-23"), find_compiler("dxc"), reference)
    trials = [Trial(case, setup.suspect, reference) for case in cases]
    judged = Investigation(setup, Budget()).accusations(list(runner.run_all(trials)))
    assert (
        len(judged) == 40
        and {test: one.excuse for (test, _), one in judged.items() if not one.failures} == {}
    )


@pytest.mark.parametrize("compiler", ["clang-21", "clang-22", "clang-23"])
def test_none_is_called_a_miscompile(runner, compiler):
    cases = cases_of(runner, "edges.txt")
    found = investigate(runner, find_compiler(compiler), cases)
    # An older Clang lacks some intrinsics and overloads.
    assert [f.tests for f in findings_of(found) if f.kind != "compile-error" or compiler == "clang-23"] == []
    assert len(cases) > 150 and len(found.unblamed) > 50
    assert not [result.test for result in found.results if result.verdict == "unsupported"]
    unblamed = {each.test: each for each in found.unblamed}
    assert "dxc contradicts itself" in unblamed["swizzle-element"].reason
    for test, (reason, text) in REASONS.items() if compiler == "clang-23" else ():
        assert reason in unblamed[test].reason and text in unblamed[test].line.text, unblamed[test]


def test_dxcs_two_targets_may_differ_where_the_language_lets_them(runner):
    names = ("literal-vector", "argument-effects", "clamp-reversed", "large-remainder", "length-overflow")
    oracle = Oracle(runner, find_compiler("dxc"), find_device("reference"))
    cases = [edges.case_of(oracle, shader) for shader in edges.shaders() if shader.name in names]
    found = investigate(runner, oracle.dxc, cases, ["lavapipe"], others=[find_compiler("clang-23")])
    assert not found.all_details and len(found.unblamed) == len(names)
