"""A user's folder as a SUITE. The family is the example in the manual, read from there."""

import json
import re
from pathlib import Path

import pytest
from faults import Sabotaged
from support import shaderblame, write_test_file

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.model import UsageError, Verdict
from shaderblame.runner import Trial
from shaderblame.suites import load_cases

MANUAL = (Path(__file__).parents[2] / "docs/own-families.md").read_text("utf-8")
EXAMPLE = dict(re.findall(r"`mine/(\S+)`:\n\n```\w+\n(.*?)```", MANUAL, re.DOTALL))
NAMES = [f"OperatorTests::Hypot#{number}" for number in range(27)]


@pytest.fixture
def mine(tmp_path):
    folder = tmp_path / "my families"
    folder.mkdir()
    for name, text in EXAMPLE.items():
        (folder / name).write_text(text, "utf-8")
    return folder


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def load(path):
    return load_cases([str(path)])


def test_the_example_passes_on_both_devices(mine, tmp_path):
    devices = "--device", "reference", "--device", "lavapipe"
    done = shaderblame("run", mine.name, "--compiler", "dxc", *devices, "--json", "out.json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads((tmp_path / "out.json").read_text("utf-8"))["results"]
    assert sorted((r["test"], r["verdict"]) for r in results) == sorted((n, "pass") for n in NAMES * 2)
    assert sorted(path.name for path in mine.iterdir()) == sorted(EXAMPLE)


def test_the_example_catches_a_miscompile(runner, mine):
    compiler = Sabotaged(find_compiler("dxc"), ("y * y", "y * y * 1.02"))
    trials = [Trial(case, compiler, find_device("reference")) for case in load(mine)]
    assert {result.verdict for _, result in runner.run_all(trials)} == {Verdict.WRONG}


@pytest.mark.parametrize("name", EXAMPLE)
def test_either_file_names_the_family(mine, name):
    assert [case.name for case in load(mine / name)] == NAMES


def test_test_files_run_too_and_other_scripts_do_not(mine):
    write_test_file(mine / "add.test")
    (mine / "setup.py").write_text("raise SystemExit('shaderblame ran this')")
    assert [case.name for case in load(mine)] == [*NAMES, "add.test"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_tests(mine, encoding):
    before = [case.digest for case in load(mine)]
    for name, text in EXAMPLE.items():
        (mine / name).write_text(text, encoding, newline="\r\n")
    assert [case.digest for case in load(mine)] == before


def test_an_edit_to_an_included_file_changes_the_tests(mine):
    edit(mine / "hypot.hlsl", "cbuffer", '#include "own.hlsli"\ncbuffer')
    loaded = []
    for text in "#define A 1", "#define A 2":
        (mine / "own.hlsli").write_text(text)
        loaded.append(load(mine)[0])
        assert text in loaded[-1].plan(frozenset()).shaders[0].source
    assert loaded[0].digest != loaded[1].digest


def test_settings_become_defines(mine):
    settings = '{"TILE": 8, "MODE": "Max", "GAIN": 0.5, "FAST": True, "ACCUM": element}'
    edit(mine / "hypot.py", "element, element)", f"element, element, {settings})")
    defines = dict(load(mine)[0].plan(frozenset()).shaders[0].defines)
    expected = {"TILE": "8", "MODE_MAX": "1", "GAIN": "0.5f", "FAST": "1", "ACCUM_TYPE": "float"}
    assert expected.items() <= defines.items()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def build(test):", "def build(test)", r"hypot.py: SyntaxError.*line 11"),
        ("NAME =", "TITLE =", "does not define NAME"),
        ("def build", "def make", "does not define build"),
        ('"Hypot"', '"a/b"', "the name 'a/b' must be"),
        ('"Hypot"', "__import__('absent')", "hypot.py:3: ModuleNotFoundError"),
        ('"Hypot"', "exit(0)", "hypot.py:3: SystemExit"),
        ("_{element}", "", "3 variants are named Hypot_256"),
        ("yield Variant", "Variant", r"variants\(\) must yield"),
        ("yield Variant", "while True: yield Variant", "must yield 1 to 10000"),
        ("float32 ", "float33 ", "hypot.py:7: native storage cannot hold 'float33'"),
        ("_typed32", "_typed", "hypot.py:7: unknown storage 'typed'"),
        ("element, element)", 'element, "float32")', "hypot.py:8: .* must be Elements"),
        ("element, element)", "element, element, rank=5)", "hypot.py:8: the rank .* must be 4 or 8"),
        ("element, element)", "element, element, threads=0)", "1 to 1024 threads"),
        ("element, element)", "element, element, tests=10**9)", "1 to 10000 tests"),
        ("element, element)", 'element, element, {"MODE": "a b"})', "'MODE_A B', which is no identifier"),
        ("test.sizes()", "1 // 0", "hypot.py:12: ZeroDivisionError"),
        ("test.sizes()", "(2, 0)", "hypot.py:15: a tensor needs"),
        ("test.sizes()", "(2,) * 5", "hypot.py:16: a tensor has 5 axes"),
        ("test.input(x)", "test.input(x.astype(float) / 3)", "hypot.py:15: .* float32 cannot hold exactly"),
        ("(a * a + b * b).sqrt()", "a * 1e38 * 10", "hypot.py:15: an expected value"),
        ("test.dispatch_each(sizes,", "test.dispatch(0,", "hypot.py:16: a dispatch has 1 to 65535 groups"),
        ("test.dispatch_each", "# test.dispatch_each", "must call `output` and `dispatch`"),
    ],
)
def test_a_broken_family_is_named_with_its_cause(mine, old, new, message):
    edit(mine / "hypot.py", old, new)
    with pytest.raises(UsageError, match=message):
        load(mine)[0].build(frozenset())


def test_a_missing_template_is_named(mine):
    (mine / "hypot.hlsl").unlink()
    with pytest.raises(UsageError, match=r"hypot\.hlsl, is missing"):
        load(mine)


def test_two_families_cannot_share_a_name(mine):
    for name, text in EXAMPLE.items():
        (mine / f"other_{name}").write_text(text, "utf-8")
    with pytest.raises(UsageError, match="both use the name Hypot"):
        load(mine)


def test_a_mistake_found_in_a_worker_ends_the_command_plainly(mine):
    edit(mine / "hypot.py", "test.sizes()", "test.size()")
    done = shaderblame("run", mine, "--compiler", "dxc")
    assert done.returncode == 2
    assert "hypot.py:12: AttributeError" in done.stderr and "Traceback" not in done.stderr
