"""`--since`: only what an older build gets right counts."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support import posix_only, shaderblame, write_test_file

from shaderblame import api
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Form, Mismatch, Result, Verdict
from shaderblame.model.since import kind_of_change
from shaderblame.runner.older import is_same_code

GALLERY = Path(__file__).parents[2] / "docs" / "gallery"


@pytest.fixture
def suite(tmp_path):
    """Clang 21 alone has the bug in `select`, and 21, 22 and 23 have that in comparisons."""
    write_test_file(tmp_path / "suite" / "right.test")
    for name in ("vector-select", "vector-comparison"):
        shutil.copy(GALLERY / f"{name}.test", tmp_path / "suite")
    return tmp_path / "suite"


def changes(file):
    return {change.test: change.kind for change in file.since.changes}


def result(verdict, error_map=""):
    built = verdict in ("pass", "wrong", "undefined")
    wrong = (Mismatch("Out", "", error_map.count("9"), len(error_map), error_map=error_map),)
    return Result(
        "t", "c", "d", Verdict(verdict), form=Form.DXIL if built else None, mismatches=wrong[: len(error_map)]
    )


@pytest.mark.parametrize(
    ("before", "now", "kind"),
    [
        (result("pass"), result("pass"), None),
        (result("pass"), result("wrong", "90"), "regression"),
        (result("pass"), result("compile-error"), "regression"),
        (result("pass"), result("unsupported"), "other"),
        (result("wrong", "90"), result("wrong", "90"), None),
        (result("wrong", "99"), result("wrong", "90"), None),
        (result("wrong", "90"), result("wrong", "09"), "regression"),
        (result("wrong", "90"), result("compiler-crash"), "regression"),
        (result("wrong", "90"), result("pass"), "fixed"),
        (result("compile-error"), result("wrong", "90"), "newly-built"),
        (result("compile-error"), result("compiler-crash"), "other"),
        (result("unsupported"), result("wrong", "90"), "other"),
    ],
)
def test_kinds_of_change(before, now, kind):
    assert kind_of_change(before, now) == kind


def test_old_bugs_do_not_fail_a_run_and_fixes_are_listed(suite):
    done = shaderblame("run", suite, "--compiler", "clang-22", "--since", "clang-21", "-j1")
    assert done.returncode == 0, done.stderr
    assert "Fixed since clang-21 (1):\n  vector-select.test on reference: was wrong, is pass" in done.stdout
    assert "No regression since clang-21." in done.stdout


def test_only_a_regression_is_a_finding(suite):
    report = api.triage(suite, "clang-21", since="clang-22", budget=0, jobs=1)
    assert changes(report.file) == {"vector-select.test": "regression"}
    assert [finding.tests for finding in report.findings] == [["vector-select.test"]]
    assert report.status == 1 and len(report.results) == 3


def test_shards_keep_their_regressions_through_a_merge(suite, tmp_path):
    files = [tmp_path / "1.json", tmp_path / "2.json"]
    for number, file in enumerate(files, 1):
        api.run(suite, "clang-21", since="clang-22", shard=f"{number}/2", json=file, jobs=1)
    assert [result.test for result in api.merge(files).new_failures] == ["vector-select.test"]


def test_the_same_binaries_run_once_and_the_older_results_are_kept(capsys):
    options = {"names": "OperatorTests::RoiAlign#1?", "jobs": 1}
    plain = api.run("core", "clang-21", **options)
    capsys.readouterr()
    again = api.run("core", "clang-21", since="clang-21", **options)
    assert list(again) == list(plain) and (plain.status, again.status) == (1, 0)
    assert again.file.since.same_binaries == len(plain)
    assert capsys.readouterr().err.count(f"{len(plain)}/{len(plain)}") == 1


@posix_only
def test_a_repository_gives_a_bisect_command_for_each_regression(suite, tmp_path):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", tmp_path]
    for words in (["init", "-q"], ["commit", "--allow-empty", "-qm", "Start"], ["tag", "llvmorg-22.1.5"]):
        subprocess.run([*git, *words], check=True)
    (change,) = api.run(suite, "clang-21", since="clang-22", repo=tmp_path, jobs=1).file.since.regressions
    words = shlex.split(change.bisect)
    assert words[:5] == ["shaderblame", "bisect", str(suite), "--name", "vector-select.test"]
    assert words[words.index("--good") :][:4] == ["--good", "llvmorg-22.1.5", "--bad", "HEAD"]


@posix_only
@pytest.mark.parametrize("command", ["run", "triage"])
def test_an_older_build_that_cannot_be_used_is_an_error(suite, tmp_path, command):
    broken = tmp_path / "clang"
    broken.write_text('#!/bin/sh\ncase "$1" in --version) echo "clang version 22.0.0";; *) exit 1;; esac\n')
    broken.chmod(0o755)
    (tmp_path / "empty").mkdir()
    for older in ("clang-2", broken, tmp_path / "empty"):
        done = shaderblame(command, suite, "--since", older, cwd=tmp_path)
        assert done.returncode == 2 and "--since" in done.stderr and "Traceback" not in done.stderr


def test_code_is_the_same_whatever_its_version_and_the_numbers_after_its_structs_names():
    def module(version, first, second, loaded):
        text = f"""source_filename = "{version}.hlsl"
%S{first} = type {{ i32 }}
%S{second} = type {{ float }}
  %1 = call %S{loaded} @llvm.dx.load.s_S{loaded}s(i32 0)
!0 = !{{!"clang version {version}"}}"""
        return Binary(Form.LLVM_IR, text.encode())

    old = module(22, "", ".0", "")
    assert is_same_code(old, module(23, ".7", ".8", ".7"), Limits())
    assert not is_same_code(old, module(23, ".7", ".8", ".8"), Limits())
