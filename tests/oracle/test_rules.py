"""The three rules of blame, on the files in inputs/accused and inputs/missed and on others like them."""

import pytest
from faults import Sabotaged, with_edited_output
from support import INPUTS, findings_of, investigate

from shaderblame import api
from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.model import Target, Verdict
from shaderblame.runner import Trial
from shaderblame.suites import SuiteOptions, load_cases
from shaderblame.suites.preparation import prepared
from shaderblame.triage.blame.accusing import accuse
from shaderblame.triage.failures import Setup

CLANG, DXC = "clang-23", "dxc"
SWAPPED_OPERANDS = r"(fsub reassoc[a-z ]*) (%\w+), (%\w+)", r"\1 \3, \2"


def ready(runner, path, suspect, device="reference", **options):
    cases = load_cases([str(INPUTS / path)], (), SuiteOptions(**options))
    return prepared(cases, runner, suspect, lambda: find_compiler(DXC), [find_device(device)], True)


def judge(runner, path, suspect=CLANG, device="reference", **options):
    """The suspect's verdict, who is blamed (None for a disagreement), and the excuse."""
    suspect = find_compiler(suspect) if isinstance(suspect, str) else suspect
    (case,) = ready(runner, path, suspect, device, **options)
    result = runner.run(trial := Trial(case, suspect, find_device(device)))
    if not result.verdict.failed:
        return result.verdict, [], ""
    others = (find_compiler(CLANG),) if suspect.name == DXC else ()
    found = accuse(
        Setup(runner, suspect, find_compiler(DXC), find_device("reference"), others), trial, result
    )
    blamed = [None if f.is_disagreement else DXC if f.of_baseline else suspect.name for f in found.failures]
    return found.result.verdict, blamed, found.excuse.reason if found.excuse else ""


def shader(folder, body, declarations, threads=8):
    (path := folder / "s.hlsl").write_text(
        f"{declarations}\n[numthreads({threads}, 1, 1)] void main(uint i : SV_GroupIndex) {{ {body} }}\n"
    )
    return path


def prebuilt(runner, path, folder, old="", new=""):
    """Clang's IR as a folder, with one edit."""
    (built,) = (
        load_cases([str(path)])[0]
        .plan(runner.features(find_compiler(CLANG), find_device("reference")))
        .shaders
    )
    text = runner.compile(find_compiler(CLANG), built, Target.DXIL).code.decode()
    assert old in text
    (folder / "built").mkdir()
    (folder / "built" / f"{built.name}.ll").write_text(text.replace(old, new, 1))
    return find_compiler(str(folder / "built"))


@pytest.mark.parametrize(
    "path",
    ["accused/baseline-bug.hlsl", "accused/bare-wrong-compiler.hlsl", "missed/bare-dropped-resource.hlsl"],
)
def test_a_baseline_that_contradicts_itself_is_accused(runner, path):
    assert judge(runner, path) == (Verdict.PASS, [DXC], "")


@pytest.mark.parametrize(
    ("name", "reason"),
    [("int64-plus-uint", "Expr.Conv"), ("uniform", "intended"), ("prebuilt-fast-math", "fast math")],
)
def test_what_a_document_allows_accuses_nobody(runner, name, reason):
    _, blamed, excuse = judge(runner, f"accused/{name}.test")
    assert not blamed and reason in excuse


def test_a_prebuilt_folder_gets_the_excuse_that_its_ir_shows(runner, tmp_path):
    path = INPUTS / "accused/prebuilt-fast-math.test"
    _, blamed, excuse = judge(runner, path, prebuilt(runner, path, tmp_path))
    assert not blamed and "fast math" in excuse


def test_a_build_passes_the_checks_that_were_made_from_it(runner):
    assert judge(runner, "accused/push-constant.hlsl", DXC)[0] is Verdict.PASS


@pytest.mark.parametrize(
    "name",
    [
        *(f"{name}.hlsl" for name in ("append", "infinity", "rounding", "weak-draws", "dropped-resource")),
        *(f"{name}.test" for name in ("overload", "bool-ambiguous", "bit-field-promotion", "gis", "hv2018")),
    ],
)
def test_an_open_value_that_only_reaches_the_output_is_no_excuse(runner, name):
    assert judge(runner, f"missed/{name}")[1:] == ([CLANG], "")


def test_a_wrong_fold_that_needs_fast_math_is_no_licence(runner):
    suspect = with_edited_output(find_compiler(CLANG), *SWAPPED_OPERANDS)
    assert judge(runner, "missed/fastmath.test", suspect)[1:] == ([CLANG], "")


def test_promoting_a_short_sum_is_not_intended(runner):
    assert judge(runner, "missed/short-sum.test")[0] is Verdict.PASS
    suspect = Sabotaged(find_compiler(CLANG), ("a + b", "(int)a + b"))
    assert judge(runner, "missed/short-sum.test", suspect)[1:] == (["sabotaged"], "")


@pytest.mark.parametrize(
    ("name", "device"), [("no-witness", "reference"), ("clang-spirv-hidden", "lavapipe")]
)
def test_where_both_are_wrong_both_are_accused(runner, name, device):
    assert judge(runner, f"missed/{name}.test", device=device)[1:] == ([CLANG, DXC], "")


@pytest.mark.parametrize(
    ("name", "device", "verdict"),
    [
        ("dxc-spirv-wrong.test", "lavapipe", "wrong"),
        ("dxc-spirv-invalid.test", "lavapipe", "invalid"),
        ("dxc-internal-error.test", "reference", "compiler-crash"),
        ("bare-dxc-against-itself.hlsl", "reference", "wrong"),
    ],
)
def test_dxc_is_judged_as_clang_is(runner, name, device, verdict):
    assert judge(runner, f"missed/{name}", DXC, device, profile="cs_6_6") == (verdict, [DXC], "")


def test_dxc_as_its_own_baseline_is_compared_with_clang_and_not_blamed_for_clangs_bugs(runner):
    assert judge(runner, "accused/baseline-bug.hlsl", DXC)[:2] == (Verdict.WRONG, [DXC])
    assert judge(runner, "missed/weak-draws.hlsl", DXC)[0] is Verdict.PASS


def test_a_failure_of_dxc_that_only_clangs_confirm_is_reduced(runner):
    cases, others = load_cases([str(INPUTS / "missed/not-reduced.test")]), [find_compiler(CLANG)]
    (finding,) = investigate(runner, find_compiler(DXC), cases, budget=3600, others=others).all_details
    assert finding.reproducer and finding.finding.compiler == DXC


def test_with_one_witness_the_compilers_only_disagree(runner, tmp_path, monkeypatch):
    monkeypatch.setattr("shaderblame.oracle.witnesses.lavapipe", lambda: None)
    path = shader(tmp_path, "Out[i] = i * 3;", "RWStructuredBuffer<uint> Out;")
    suspect = Sabotaged(find_compiler(CLANG), ("* 3", "* 4"))
    (finding,) = findings_of(investigate(runner, suspect, ready(runner, path, suspect)))
    assert (finding.kind, finding.compiler) == ("disagreement", None)


def test_a_disagreement_over_two_bugs_is_decided_on_its_reproducer(runner, tmp_path, monkeypatch):
    """No one rewrite gives the expected value, and only one witness is at hand."""
    monkeypatch.setattr("shaderblame.oracle.witnesses.lavapipe", lambda: None)
    body = "bool t = i < 99; Out[i] = ((int2)(uint2(i, 0) < 99)).x * 70 + (t + t);"
    suspect = find_compiler(CLANG)
    cases = ready(runner, shader(tmp_path, body, "RWStructuredBuffer<int> Out;"), suspect)
    assert [each.kind for each in findings_of(investigate(runner, suspect, cases))] == ["disagreement"]
    found = findings_of(investigate(runner, suspect, cases, budget=600))
    assert {(each.kind, each.compiler, each.stage) for each in found} == {("miscompile", CLANG, "frontend")}


def test_another_overload_is_an_excuse_only_if_it_gives_the_value(runner, tmp_path):
    declarations = "RWStructuredBuffer<int> Out; int f(int x) { return 1; } int f(float x) { return 2; }"
    path, dxc = shader(tmp_path, "Out[i] = f(i);", declarations), find_compiler(DXC)
    _, blamed, excuse = judge(runner, path, Sabotaged(dxc, ("f(i)", "f((float)i)")))
    assert not blamed and "overloads" in excuse
    assert judge(runner, path, Sabotaged(dxc, ("f(i)", "7")))[1] == ["sabotaged"]


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        ("if (i & 1) Out.Append(i); if (~i & 1) Out.Append(i);", Verdict.PASS),
        ("if (i & 1) Out.Append(i); if (~i & 1) Out.Append(i / 2);", Verdict.WRONG),
    ],
)
def test_appended_records_are_compared_in_any_order(runner, tmp_path, edit, verdict):
    path = shader(tmp_path, "Out.Append(i);", "AppendStructuredBuffer<uint> Out;")
    assert judge(runner, path, Sabotaged(find_compiler(DXC), ("Out.Append(i);", edit)))[0] is verdict


def test_what_the_order_of_atomics_may_decide_is_inconclusive(runner, tmp_path):
    add = "InterlockedAdd(Next[0], i + 1, at);"
    path = shader(tmp_path, f"uint at; {add} Out[i] = at;", "RWStructuredBuffer<uint> Next, Out;")
    suspect = Sabotaged(find_compiler(DXC), (add, f"at = 0; if (i & 1) {add} if (~i & 1) {add}"))
    verdict, blamed, excuse = judge(runner, path, suspect)
    assert (verdict, blamed) == (Verdict.INCONCLUSIVE, []) and "atomic" in excuse


def test_a_result_says_how_much_was_compared(tmp_path):
    path = shader(tmp_path, "Out[0] = i; Out[i + 1] = 5;", "RWStructuredBuffer<uint> Out;", threads=3)
    (result,) = api.run(path, CLANG, jobs=1)
    assert (result.verdict, result.compared) == (Verdict.PASS, 0.75)


def test_overflow_on_the_tests_inputs_does_not_hide_a_bug_on_others(runner):
    path = "innocent/signed-overflow.test"
    assert judge(runner, path, Sabotaged(find_compiler(CLANG), ("? 1 : 2", "? 7 : 8")))[1] == ["sabotaged"]


def test_a_fault_beside_an_infinity_in_prebuilt_ir_is_found(runner, tmp_path):
    body = "float top = asfloat(0xFF800000u); for (uint k = 0; k <= i; k++) top = max(top, In[k]);"
    path = shader(
        tmp_path, f"{body} Out[i] = top - In[i];", "StructuredBuffer<float> In; RWBuffer<float> Out;"
    )
    suspect = prebuilt(runner, path, tmp_path, "= fsub", "= fadd")
    assert judge(runner, path, suspect)[1] == [suspect.name]


def test_a_second_run_reuses_the_draws_and_the_comparison(runner, tmp_path, monkeypatch):
    path = shader(tmp_path, "Out[i] = In[i] / 3;", "Buffer<float> In; RWBuffer<float> Out;")
    (first,) = ready(runner, path, find_compiler(CLANG))
    monkeypatch.setattr(runner, "on_device", None)
    (second,) = ready(runner, path, find_compiler(CLANG))
    assert first.build(frozenset()).buffers == second.build(frozenset()).buffers
    with pytest.raises(TypeError):
        ready(runner, path, find_compiler(CLANG), seed=5)


def test_rounding_that_decides_whether_a_record_is_appended_accuses_nobody(runner, tmp_path):
    body = "float x = In[i] / 7; if (SUM >= x * 0.7f + In[i + 32] * 0) Out.Append(i);"
    declarations = (
        "StructuredBuffer<float> In; AppendStructuredBuffer<uint> Out;\n#define SUM (x * 0.3f + x * 0.4f)"
    )
    suspect = Sabotaged(find_compiler(DXC), ("(x * 0.3f + x * 0.4f)", "mad(x, 0.1f, In[i] / 35 * 3)"))
    assert judge(runner, shader(tmp_path, body, declarations, threads=32), suspect)[0] is Verdict.PASS


def test_a_prebuilt_folder_is_excused_where_a_clang_at_hand_gives_its_values(runner, tmp_path):
    path = shader(tmp_path, "Out[i] = __HLSL_VERSION;", "RWStructuredBuffer<int> Out;")
    _, blamed, excuse = judge(runner, path, prebuilt(runner, path, tmp_path))
    assert not blamed and "preprocessor" in excuse


def test_a_clang_at_hand_cannot_make_dxc_wrong_on_its_own(runner, tmp_path, monkeypatch):
    monkeypatch.setattr("shaderblame.oracle.witnesses.lavapipe", lambda: None)
    rival = Sabotaged(find_compiler(CLANG), ("* 3", "* 4"))
    monkeypatch.setattr("shaderblame.oracle.comparer.fetched_clangs", lambda: [rival])
    path, dxc = shader(tmp_path, "Out[i] = i * 3;", "RWStructuredBuffer<uint> Out;"), find_compiler(DXC)
    (case,) = ready(runner, path, dxc)
    assert case.build(frozenset()).checks[0].values[:3].tolist() == [0, 3, 6]
    found = investigate(runner, dxc, [case], others=[rival])
    assert [result.verdict for result in found.results] == [Verdict.INCONCLUSIVE]
    assert [(f.kind, f.compiler) for f in findings_of(found)] == [("disagreement", None)]
