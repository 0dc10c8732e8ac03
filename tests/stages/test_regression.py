import re
import shlex
import subprocess

import pytest

from shaderblame.compilers import find_compiler
from shaderblame.formats.offload.patterns import Patterns
from shaderblame.triage.locate.stage import locate
from shaderblame.triage.regression.writing import regression_test


def passes(text, release, folder):
    """As lit would run it."""
    clang = find_compiler(f"clang-{release}")
    (path := folder / "test.hlsl").write_text(text)
    (line,) = re.findall(r"RUN: %clang_cc1 (.*) \| FileCheck %s", text)
    words = [str(path) if word == "%s" else word for word in shlex.split(line)]
    command = [clang.path, "-cc1", "-internal-isystem", clang.headers, *words]
    return not Patterns(text).complaint(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout
    )


def written(failing, name, guilty, fixed, device="reference"):
    setup, failure = failing(name, guilty, device)
    return regression_test(setup, failure, locate(setup, failure), [find_compiler(f"clang-{fixed}")])


@pytest.mark.parametrize(
    ("name", "guilty", "check"),
    [
        ("vector-select", 21, "CHECK: ret i32 0"),
        ("inout-array", 21, "CHECK: ret i32 1"),
        ("firstbithigh", 21, "CHECK: sub i32 31"),
        ("barrier", 21, "CHECK-NOT: call {{.*}}@llvm.dx.group.memory.barrier"),
        ("inout-lifetime", 22, "CHECK-NOT: call {{.*}}@llvm.lifetime.start"),
    ],
)
def test_it_fails_with_the_guilty_release_and_passes_with_the_next(failing, tmp_path, name, guilty, check):
    test = written(failing, name, guilty, guilty + 1)
    assert (test.folder, test.suffix) == ("clang/test/CodeGenHLSL", ".hlsl")
    assert (
        test.passes_with.startswith(f"clang {guilty + 1}") and check in test.text and "draft" not in test.text
    )
    assert [passes(test.text, release, tmp_path) for release in (guilty, guilty + 1)] == [False, True]


def test_with_no_fix_at_hand_it_is_a_draft_that_checks_the_right_value(failing, tmp_path):
    test = written(failing, "vector-comparison", 23, 22)
    assert test.passes_with is None and "A draft" in test.text and "CHECK: ret i32 1" in test.text
    assert not passes(test.text, 23, tmp_path)
    mended = test.text.replace("(int2)(0 < (int2)1)", "int2(0 < 1, 0 < 1)")
    assert mended != test.text and passes(mended, 23, tmp_path)


@pytest.mark.parametrize(
    ("name", "needs_validator"), [("saturating-subtraction", False), ("nested-loops", True)]
)
def test_a_failure_of_the_back_end_gets_a_test_for_llc(failing, name, needs_validator):
    test = written(failing, name, 23, 22, "lavapipe")
    assert (test.folder, test.suffix, test.passes_with) == ("llvm/test/CodeGen/SPIRV", ".ll", None)
    assert "RUN: llc -mtriple=spirv" in test.text and ("RUN: spirv-val" in test.text) == needs_validator


def test_a_moved_operation_gets_a_draft_that_the_ir_before_the_pass_satisfies(failing, tmp_path):
    test = written(failing, "stages/sunk-ddx", 23, 21)
    assert "before the guilty pass" in test.can_pass and not passes(test.text, 23, tmp_path)
    assert passes(test.text.replace(" -O3 ", " -O3 -mllvm -instcombine-code-sinking=0 "), 23, tmp_path)
