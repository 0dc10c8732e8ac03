import csv
import pickle

import pytest
from offload.samples import DIRECTX, SUITE, case_of, edited, run
from support import SHARED, needs_shared, write_test_file

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.model import Fault, Verdict
from shaderblame.runner import Trial
from shaderblame.suites import offload

ONE_API = {"roots.test": "reference", "constants.test": "lavapipe"}


@pytest.mark.parametrize("device", ["reference", "lavapipe"])
@pytest.mark.parametrize("case", offload.load(SUITE), ids=lambda case: case.name)
def test_the_sample_suite_passes(runner, case, device):
    expected = Verdict.PASS if ONE_API.get(case.name, device) == device else Verdict.SKIPPED
    assert run(runner, case, device).verdict is expected


def test_clang_s_root_signature_is_read_from_its_ir(runner):
    assert run(runner, offload.load(SUITE / "roots.test")[0], compiler="clang-22").verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("negate", "[-5, 9]", "[-5, 8]", "1 / 2 (50.000000%)"),
        ("array-and-counter", "Counter: 2", "Counter: 3", "`CHECK: Counter: 3`: not found"),
        ("mismatch", "[.5]", "[.75]", "must fail"),
        ("mismatch", "= 0.75", "= 0.25", "`CHECK: Data: [ 0.75 ]`"),
        ("mismatch", " 2>&1", "", "input is empty"),
    ],
)
def test_every_kind_of_check_can_fail(runner, file, old, new, words):
    result = run(runner, case_of(edited(old, new, text=(SUITE / f"{file}.test").read_text())))
    assert result.verdict is Verdict.WRONG and words in result.mismatches[0].log


@pytest.mark.parametrize(("sign", "culprits"), [(0, []), (1, ["Run 2: Dst"])])
def test_each_run_has_its_own_shader_and_buffers(runner, sign, culprits):
    second = (
        f"# RUN: %dxc_target -T cs_6_0 -DBASE={sign} -Fo %t.o %t/source.hlsl\n"
        "# RUN: %offloader %t/pipeline.yaml %t.o | FileCheck %s\n# CHECK: [ -5, 9 ]\n"
    )
    text = edited("= 0 - Src", "+= BASE - Src", "-T cs_6_0", "-T cs_6_0 -DBASE=0") + second
    result = run(runner, case_of(text))
    assert result.shaders == ("sample", "sample@2")
    assert result.verdict is (Verdict.WRONG if culprits else Verdict.PASS)
    assert [mismatch.buffer for mismatch in result.mismatches] == culprits


def test_check_lines_cannot_match_a_push_constant(runner):
    text = (SUITE / "constants.test").read_text().rstrip() + " | FileCheck %s\n# CHECK: [ 9 ]\n"
    assert run(runner, case_of(text), "lavapipe").verdict is Verdict.WRONG


def test_dxc_s_wave_arithmetic_runs_on_vulkan(runner):
    text = edited("0 - Src[id.x]", "WaveActiveSum(Src[id.x])", "[-5, 9]", "[-4, -4]")
    assert run(runner, case_of(text), "lavapipe").verdict is Verdict.PASS


def test_an_option_that_dxc_refuses_is_no_crash(runner):
    assert run(runner, case_of(edited("-T ", "-Gis -T ")), "lavapipe").verdict is Verdict.COMPILE_ERROR


@needs_shared
def test_every_public_test_is_read():
    features = frozenset({"DirectX", "Vulkan", "DXC", "Half", "Int16", "Int64", "Double", "SM_6_6"})
    outcomes = []
    for case in offload.load(SHARED / "offload-tests"):
        for api in ("DirectX", "Vulkan"):
            try:
                outcomes.append(len(case.plan(features - {api}).shaders))
            except Exception as fault:
                outcomes.append(fault.verdict)
    assert set(outcomes) == {1, Verdict.SKIPPED}


@needs_shared
def test_verdicts_on_push_constants_equal_those_of_llvm_s_offloader(runner):
    folder = SHARED / "offload-tests"
    with (folder / "verdicts.tsv").open() as file:
        theirs = {row["test"]: row["clang-22"] for row in csv.DictReader(file, delimiter="\t")}
    cases = [
        c for c in offload.load(folder) if "PushConstant" in c.name and theirs[c.name] in ("pass", "wrong")
    ]
    ours = {case.name: run(runner, case, "lavapipe", "clang-22").verdict for case in cases}
    assert ours == {name: theirs[name] for name in ours} and Verdict.WRONG in ours.values()


def test_a_small_file_is_interpreted_once(runner, monkeypatch):
    calls, interpret = [], offload.interpret
    monkeypatch.setattr(offload, "interpret", lambda *a, **k: calls.append(a) or interpret(*a, **k))
    trial = Trial(offload.load(SUITE / "negate.test")[0], find_compiler("dxc"), find_device("reference"))
    assert [result.verdict for _, result in runner.run_all([trial])] == [Verdict.PASS]
    pickle.loads(pickle.dumps(trial.case)).build(runner.features(trial.compiler, trial.device))
    assert len(calls) == 1


def test_a_large_files_numbers_are_read_where_the_time_limit_holds(tmp_path):
    path = write_test_file(tmp_path / "t.test")
    path.write_text(path.read_text().replace("[1, 2, 3, 4]", f"[{'1, ' * 100_000}09]"))
    (case,) = offload.load(path)
    assert case.plan(DIRECTX).shaders
    with pytest.raises(Fault, match=r"t\.test:\d+: invalid number '09'"):
        case.build(DIRECTX)
