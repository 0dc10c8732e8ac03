"""The DirectX back end. Particular bugs use the IR that one snapshot printed after some of its passes."""

import re
import shlex
import subprocess
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import pytest
from snapshot import clang_snapshot
from support import INPUTS

from shaderblame.compilers import find_compiler
from shaderblame.compilers.clang import Clang
from shaderblame.compilers.llvm_tools import tools_of
from shaderblame.compilers.passes import read_steps
from shaderblame.devices import find_device
from shaderblame.formats.offload.patterns import Patterns
from shaderblame.ir.errors import NO_BODY
from shaderblame.model import Binary, Form, Verdict
from shaderblame.suites import offload
from shaderblame.triage.bisect.judge import failure_of
from shaderblame.triage.failures import Setup
from shaderblame.triage.locate.changes import changed_values
from shaderblame.triage.locate.instructions import instructions_of
from shaderblame.triage.locate.location import Location
from shaderblame.triage.locate.stage import locate
from shaderblame.triage.locate.stage_ir import stage_ir
from shaderblame.triage.regression.checks import differing_stores, forbidding
from shaderblame.triage.regression.writing import RegressionWriter, regression_test

VECTOR_TYPE = "error: Vector type '<2 x i32>' is not allowed."
STRUCT_CAST = """Function: main: error: Bitcast on struct types is not allowed.
note: at '%9 = bitcast [4 x i8]* %8 to i32*' in block '#0' of function 'main'."""


def recorded_steps(name):
    return read_steps((INPUTS / "stages" / f"{name}.passes.txt").read_text())


def modules(name):
    return {step.run.name: step.module for step in recorded_steps(name)}


@dataclass(frozen=True)
class Replaying(Clang):
    """Clang 23, which reads IR for real, with recorded modules as the output of its passes."""

    recording: str = ""

    def back_end_steps(self, shader, target, limits):
        return recorded_steps(self.recording)

    def verified(self, shader, target, limits, quickly):
        if self.stop:
            return super().verified(shader, target, limits, quickly)
        return Binary(Form.LLVM_IR, recorded_steps(self.recording)[0].module.encode())


def failure_in(runner, name, compiler):
    setup = Setup(runner, compiler, find_compiler("dxc"), find_device("reference"))
    (case,) = offload.load(INPUTS / "stages" / f"{name}.test")
    return setup, failure_of(setup, case, setup.reference)


def replayed(runner, name, verdict, detail=""):
    clang = find_compiler("clang-23")
    same = {field.name: getattr(clang, field.name) for field in fields(clang)}
    setup, failure = failure_in(
        runner, name, Replaying(**same | {"build": f"replay of {name}"}, recording=name)
    )
    (dispatch,) = failure.test.dispatches
    result = replace(failure.result, verdict=verdict, detail=detail, form=Form.DXIL)
    return setup, replace(failure, shaders=(dispatch.shader,), result=result, builds=verdict is Verdict.WRONG)


@pytest.mark.parametrize(
    ("name", "verdict", "detail", "stage", "operation"),
    [
        ("typed-vector-cast", Verdict.WRONG, "", "dxil-resource-access", ""),
        ("struct-constant-index", Verdict.WRONG, "", "dxil-legalize", ""),
        ("struct-constant-index", Verdict.INVALID, VECTOR_TYPE, "dxil-legalize", "getelementptr array"),
        ("struct-constant-index", Verdict.INVALID, STRUCT_CAST, "dxil-legalize", "getelementptr bytes"),
        ("unreadable-bitcode", Verdict.INVALID, "Invalid record", "dxil-resource-access", "xor vector"),
        ("typed-vector-cast", Verdict.INVALID, "Invalid record", "dxil-embed", ""),
    ],
)
def test_the_pass_that_first_makes_the_faulty_code_is_named(runner, name, verdict, detail, stage, operation):
    location = locate(*replayed(runner, name, verdict, detail))
    assert (location.stage, location.operation) == (stage, operation)


def test_a_change_is_described_without_names_or_kinds_of_resource():
    steps = modules("typed-vector-cast")
    before, after = steps["globaldce"], steps["dxil-resource-access"]
    assert [change.words for change in changed_values(before, after)] == ["load from typed resource"]
    of_texture = after.replace("load.typedbuffer", "load.level").replace("%4", "%texel")
    assert changed_values(before, of_texture) == changed_values(before, after)


def test_a_check_on_stores_passes_the_model_and_leaves_its_values_open():
    wrong = modules("typed-vector-cast")["dxil-prepare"]
    right = re.sub(r"i32 %\d+, (i32 undef, i32 undef), i8 3", r"i32 undef, \1, i8 1", wrong)
    (checks,) = differing_stores(wrong, right, "")
    patterns = Patterns("\n".join(checks.groups[0]))
    assert patterns.complaint(wrong) and not patterns.complaint(right.replace("%4", "%other"))
    assert not list(differing_stores(right, re.sub(r"i32 0, i32 %\d+,", "i32 0, i32 7,", right), ""))


def test_only_an_instruction_that_is_always_illegal_is_forbidden():
    module = modules("struct-constant-index")["dxil-prepare"]
    by_opcode = {each.shape.split()[0]: each for each in reversed(instructions_of(module))}
    assert list(forbidding(by_opcode["getelementptr"], VECTOR_TYPE, module))
    assert not list(forbidding(by_opcode["bitcast"], STRUCT_CAST, module))


def fails_under_lit(text, tools, path):
    path.write_text(text)
    (line,) = re.findall(r"RUN: (.*)", text)
    output = ""
    for command in line.removesuffix(" | FileCheck %s").split(" | "):
        tool, *words = ({"%s": path, "%t": path.with_suffix(".out")}.get(w, w) for w in shlex.split(command))
        done = subprocess.run(
            [tools / tool, *words], input=output, capture_output=True, text=True, timeout=120
        )
        assert not re.search("(?i)unknown (?:\\w+ )?(?:pass|command line)", done.stderr)
        if done.returncode:
            return True
        output = done.stdout
    return "FileCheck" in line and bool(Patterns(text).complaint(output))


@pytest.mark.parametrize(
    "name", ["typed-vector-cast", "struct-constant-index", "unreadable-bitcode", "unoptimised"]
)
def test_any_snapshot_that_fails_names_a_pass_and_gets_a_test_for_its_own_tools(runner, tmp_path, name):
    setup, failure = failure_in(runner, name, clang := clang_snapshot())
    if not failure.result.verdict.failed:
        pytest.skip("this snapshot does not have the bug")
    location = locate(setup, failure)
    assert location.stage == location.stage.lower() and " " not in location.stage
    assert not location.is_pass or "before.ll" in stage_ir(setup, failure, location)
    if (test := regression_test(setup, failure, location, [])) and test.suffix == ".ll":
        assert "dxv" not in test.text and fails_under_lit(test.text, clang.path.parent, tmp_path / "test.ll")


def test_a_test_of_one_pass_succeeds_on_a_shader_without_the_bug(runner, tmp_path):
    setup, failure = failure_in(runner, "unoptimised", clang := clang_snapshot())
    failure = replace(failure, shaders=(replace(failure.shaders[0], flags=()),))
    steps = clang.back_end_steps(failure.shaders[0], failure.target, runner.limits)
    tools = tools_of(clang, runner.limits)
    for last, step in pairwise(steps):
        if step.module != last.module and "debug" not in step.run.name:
            location = Location(step.run.name, "", (step.run,), in_back_end=True)
            (test,) = RegressionWriter(setup, failure, location, tools, [], None).with_opt()
            assert not fails_under_lit(test.text(), clang.path.parent, tmp_path / "test.ll"), step.run.name


def test_a_pass_that_trips_over_a_function_with_no_body_is_not_blamed(runner):
    setup, failure = failure_in(runner, "no-body", clang_snapshot())
    if not failure.result.verdict.failed:
        pytest.skip("this snapshot defines the function")
    location = locate(setup, failure)
    assert (location.stage, location.undefined) == ("frontend", NO_BODY)
