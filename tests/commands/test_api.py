"""The jobs as functions."""

import subprocess
import sys

import pytest
from support import shaderblame, write_test_file

from shaderblame import api
from shaderblame.api.job import prepare
from shaderblame.isolation import split_command_line


def test_run_returns_results_and_prints_nothing(tmp_path, capsys):
    write_test_file(tmp_path / "a.test")
    write_test_file(tmp_path / "b.test", "x")
    results = api.run(tmp_path, compiler="dxc", jobs=1)
    assert [(result.test, result.verdict) for result in results] == [("a.test", "pass"), ("b.test", "wrong")]
    assert results.status == 1 and results[-1].mismatches and not capsys.readouterr().out


def test_triage_tells_of_each_finding_and_writes_only_where_it_is_asked_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heard = []
    report = api.triage(
        compiler="clang-21", names="OperatorTests::RoiAlign#1?", budget=0, jobs=1, on_finding=heard.append
    )
    assert {details.finding.id for details in heard} == {finding.id for finding in report.findings} != set()
    assert report.status == 1 and report.file.date and not any(tmp_path.iterdir())


def test_a_misspelt_option_is_an_error():
    with pytest.raises(TypeError, match="'device'"):
        api.run(device="lavapipe")


def test_every_name_of_the_package_is_a_function():
    assert all(callable(getattr(api, name)) for name in api.__all__)


def test_a_repeated_command_carries_the_suite_options(tmp_path):
    options = {
        "seed": 3,
        "count": 7,
        "include_folders": tmp_path,
        "defines": ["A=1 2", "B"],
        "entries": "Blur",
    }
    options |= {"profile": "cs_6_2", "flags": "-HV 2018", "names": "OperatorTests::RoiAlign#0", "jobs": 1}
    with prepare("core", "dxc", "dxc", options) as job:
        words = split_command_line(job.command(job.cases[0].name, "reference"))
    assert words[words.index("--seed") :] == [
        *("--seed", "3", "--count", "7", "-I", str(tmp_path), "-D", "A=1 2", "-D", "B"),
        *("-E", "Blur", "-T", "cs_6_2", "--flag", "-HV 2018"),
    ]
    assert shaderblame(*words[1:]).returncode == 0


def test_help_imports_none_of_the_work():
    command = [sys.executable, "-X", "importtime", "-m", "shaderblame", "--help"]
    imported = {
        line.split()[-1]
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported and not imported & {
        "numpy",
        "msgspec",
        "yaml",
        "shaderblame.runner",
        "jinja2",
        "rich",
    }
