"""No job ends green where nothing was shown, and no result outlives its cause."""

import json
import shutil
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest
from support import posix_only, shaderblame, verdicts, write_test_file

from shaderblame.toolchains import pinned

RELEASED = Path(__file__).parents[1] / "compatibility/released/cbd27e9"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_red(junit):
    return any(element.tag in ("failure", "error") for element in xml.parse(junit).iter())


@pytest.mark.parametrize("command", ["run", "triage"])
def test_no_test_ran(tmp_path, command):
    write_test_file(tmp_path / "suite/skipped.test", directives="# REQUIRES: Metal")
    write_test_file(tmp_path / "suite/unbuilt.test")
    done = shaderblame(command, "suite", "--compiler", RELEASED / "binaries", "--junit", "junit.xml")
    assert done.returncode == 2 and "no test could run" in done.stderr and is_red("junit.xml")


def test_a_malformed_test_is_a_failure_in_junit_too(tmp_path):
    write_test_file(tmp_path / "suite/good.test")
    write_test_file(tmp_path / "suite/bad.test", data=("one", 2, 3, 4))
    assert shaderblame("run", "suite", "--compiler", "dxc", "--junit", "junit.xml").returncode == 1
    assert is_red("junit.xml")


def test_run_counts_the_tests_that_check_nothing(tmp_path):
    path = write_test_file(tmp_path / "a.test")
    path.write_text("".join(line for line in path.read_text().splitlines(True) if "Results" not in line))
    assert "1 test checks nothing" in shaderblame("run", path, "--compiler", "dxc").stdout


def test_a_listed_binary_that_is_missing_is_an_error():
    shutil.copytree(RELEASED / "binaries", "binaries")
    job = "run", RELEASED / "suite", "--compiler", "binaries"
    shaderblame(*job, "--json", "known.json")
    Path("binaries/right.dxil").unlink()
    done = shaderblame(*job, "--known", "known.json")
    assert done.returncode == 2 and "lists right, but its binary is missing" in done.stderr


def shard_on(device, description, number):
    file = json.loads((RELEASED / f"shard-{number}.json").read_text())
    file["devices"] = [{"name": device, "description": description}]
    file["results"] = [result | {"device": device, "verdict": "pass"} for result in file["results"]]
    (path := Path(f"{device}-{description}-{number}.json")).write_text(json.dumps(file))
    return path


@pytest.mark.parametrize(
    "shards",
    [
        [("vulkan", "A", 1)],
        [("vulkan", "A", 1), ("vulkan", "A", 2), ("lavapipe", "B", 1)],
        [("vulkan", "A", 1), ("vulkan", "A", 2), ("vulkan", "B", 1)],
        [("vulkan", "A", 1), ("lavapipe", "B", 2)],
    ],
)
def test_merge_writes_nothing_where_a_device_lacks_a_shard(shards):
    done = shaderblame("merge", *(shard_on(*shard) for shard in shards), "--junit", "junit.xml")
    assert done.returncode == 2 and "Is a shard missing?" in done.stderr and not Path("junit.xml").exists()


def test_different_gpus_may_share_out_one_run():
    assert shaderblame("merge", shard_on("vulkan", "A", 1), shard_on("vulkan", "B", 2)).returncode == 0


def test_merge_does_not_take_a_run_of_some_shaders_for_the_whole_compiler():
    job = "run", RELEASED / "suite", "--name", "right.test", "--name", "vector-select.test"
    shaderblame(*job, "--json", "whole.json")
    shaderblame(*job, "--only", "right", "--json", "only.json")
    done = shaderblame("merge", "whole.json", "only.json")
    assert done.returncode == 2 and "run --only" in done.stderr


@posix_only
@pytest.mark.parametrize("mishap", ["echo 'LLVM ERROR: out of memory'; kill -ABRT $$", "exit 137"])
def test_a_compile_that_failed_for_the_machines_sake_is_not_remembered(tmp_path, mishap):
    write_test_file(tmp_path / "a.test")
    (clang := tmp_path / "clang").write_text(
        f'#!/bin/sh\ncase "$*" in *shader.hlsl*) if [ -e {tmp_path}/trouble ]; then {mishap}; fi;; esac\n'
        f'exec {pinned.clang("clang-22")[0]} "$@"\n'
    )
    clang.chmod(0o755)
    job = "run", "a.test", "--compiler", clang, "--json", "out.json"
    Path("trouble").touch()
    assert shaderblame(*job).returncode
    Path("trouble").unlink()
    assert shaderblame(*job).returncode == 0 and verdicts("out.json") == {("a.test", "reference"): "pass"}
