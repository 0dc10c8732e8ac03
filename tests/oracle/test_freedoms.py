"""A freedom is an excuse only if the builds agree without it, so it cannot hide a bug beside it."""

import pytest
from faults import Sabotaged
from oracle import edges
from oracle.test_rules import CLANG, DXC, judge, shader
from support import investigate

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.model import Dispatch, Target, Test, Verdict
from shaderblame.oracle import repairs
from shaderblame.oracle.difference import Oracle
from shaderblame.oracle.reasons.order import from_left_to_right
from shaderblame.runner import Trial
from shaderblame.suites import load_cases
from shaderblame.suites.preparation import prepared
from shaderblame.triage.blame.accusing import accuse
from shaderblame.triage.failures import Setup

BUFFERS = "StructuredBuffer<int> In; RWStructuredBuffer<int> Out; groupshared int g[8];"
FUNCTIONS = "int next(inout int s) { return s += 3; } int mix(int a, int b) { return a * 5 + b; }"
WRONG_ONE = "((int2)(int2(1, 0) > 0)).x"
"""Every pinned Clang makes this -1."""
FREE = {
    "race": "g[i] = In[i] & 255; Out[i] = g[(i + 1) & 7] + ONE; Out[i + 8] = 1;",
    "race-chooses-a-branch": "Out[In[i] & 8] = i; if (Out[8] > 3) Out[16] = 2; Out[i + 24] = ONE;",
    "index": "int w[4] = {1, In[i] & 7, 9, 3}, s = ONE; for (int k = 0; k <= 4; k++) s += w[k] * (In[k] & 3);"
    " Out[i] = s;",
    "overflow": "int n = (In[i] | 64) * 1376312589; Out[i] = n * 4 / 4 / 8 + ONE;",
    "nan-branch": "float z = 0; Out[i] = ONE; if (sqrt(z - 1) > In[i]) Out[i + 8] = 2;",
    "order": "int s = i; Out[i] = mix(next(s), next(s)) + ONE;",
    "nan": "float x = asfloat(0x7fc00000), v = In[i] & 7; Out[i] = (x != x || v < x ? v : x) + ONE;",
}


class WrongForDirect3D(Sabotaged):
    def compile(self, shader, target, limits):
        return (super() if target is Target.DXIL else self.compiler).compile(shader, target, limits)


@pytest.mark.parametrize("freedom", FREE)
def test_a_bug_beside_a_freedom_is_found_and_the_freedom_alone_passes(runner, tmp_path, freedom):
    def judged(one):
        return judge(runner, shader(tmp_path, FREE[freedom].replace("ONE", one), BUFFERS + FUNCTIONS))

    assert judged(WRONG_ONE)[1:] == ([CLANG], "")
    assert judged("1")[0] is Verdict.PASS


def test_outputs_that_differ_behind_a_race_that_cannot_be_repaired_do_not_pass(runner, tmp_path):
    body = f"if (i < 8) {{ g[i] = i; Out[i] = g[7 - i] + {WRONG_ONE}; }} Out[i + 8] = 1;"
    verdict, blamed, excuse = judge(runner, shader(tmp_path, body, BUFFERS))
    assert (verdict, blamed) == (Verdict.INCONCLUSIVE, []) and "race" in excuse


def test_a_tests_undefined_behaviour_is_inconclusive_unless_the_builds_agree_without_it(runner):
    oracle = Oracle(runner, find_compiler(DXC), find_device("reference"))
    shaders = [each for each in edges.shaders() if each.name in ("argument-effects", "literal-huge")]
    found = investigate(runner, find_compiler(CLANG), [edges.case_of(oracle, each) for each in shaders])
    verdicts = {result.test: result.verdict for result in found.results if result.compiler == CLANG}
    assert verdicts == {"argument-effects": Verdict.WRONG, "literal-huge": Verdict.INCONCLUSIVE}
    assert not found.all_details and len(found.unblamed) == 2


def test_where_a_rewrite_gives_both_compilers_a_third_value_both_are_accused(runner, tmp_path):
    path = shader(tmp_path, "uint4 v = 7; v.yw[i & 1] += 5; Out[i] = v.z + 2 * v.w;", BUFFERS)
    assert judge(runner, path)[1:] == ([CLANG, DXC], "")


def test_a_draw_that_cannot_be_run_rules_out_a_pass(runner, tmp_path):
    path = shader(tmp_path, "Out[i] = 1; if (In[i] == 12345) Out[i] = 2;", BUFFERS + "Buffer<int> Other[];")
    suspect = Sabotaged(find_compiler(DXC), ("Out[i] = 2;", "Out[i] = Other[In[i]][0];"))
    assert judge(runner, path, suspect)[0] is Verdict.UNSUPPORTED


@pytest.mark.parametrize(
    ("repair", "before", "after"),
    [
        (repairs.initialised, "int x;", "int x = ( int ) 1 ;"),
        (repairs.indices_in_range, "int2 v = 0; v[id];", "v[ ( uint ) ( id ) % 2u ]"),
        (repairs.nonzero_divisors, "7 / I[0];", "7 / ( int ) max ( ( uint ) ( I[0] ) , ( uint ) 1 )"),
        (repairs.wrapping_arithmetic, "I[0] * 2;", "( int ) ( ( uint ) ( I[0] ) * ( uint ) ( 2 ) )"),
        (repairs.within_domains, "sqrt(F[0]);", "? ( float ) 1 : sqrt(F[0]) )"),
        (from_left_to_right, "int i = 0; O[i++] = i;", "( operand0_ = i , O [ i ++ ] = operand0_ )"),
    ],
)
def test_a_repair_keeps_each_line_in_its_place(repair, before, after):
    given = edges.shader_of("s", f"{before}\nP[0] = 5;")
    test = Test(edges.BUFFERS, (Dispatch(given, edges.BINDINGS),), ())
    lines = repairs.repaired(test, None, Target.DXIL, repair).shaders[0].source.split("\n")
    assert after in " ".join(" ".join(lines).split())
    assert lines.index("P[0] = 5;") == given.source.split("\n").index("P[0] = 5;")


def test_a_bug_of_the_baseline_on_some_inputs_does_not_hide_the_suspects_on_others(runner, tmp_path):
    body = "Out[i] = 1; if (n == 777) Out[i] = 2; else { Out[i + 8] = 3; if (In[i] > 3) Out[i + 16] = 4; }"
    path, dxc = shader(tmp_path, body, f"{BUFFERS} int n;"), find_compiler(DXC)
    baseline, suspect = (
        WrongForDirect3D(dxc, ("= 3;", "= 5;")),
        Sabotaged(find_compiler(CLANG), ("= 2;", "= 6;")),
    )
    cases = prepared(load_cases([str(path)]), runner, suspect, lambda: baseline, [find_device("reference")])
    result = runner.run(trial := Trial(cases[0], suspect, find_device("reference")))
    found = accuse(Setup(runner, suspect, baseline, find_device("reference")), trial, result)
    assert [failure.of_baseline for failure in found.failures] == [True, False]
    assert found.result.verdict is Verdict.WRONG
