"""`released/` holds what 0.1.0 (commit cbd27e9) wrote, and what its manual told users to write."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from shaderblame import api, cache
from shaderblame.compilers.prebuilt import source_digest
from shaderblame.formats.results import read_results
from shaderblame.model import Target
from shaderblame.suites import load_cases, shaders_of

SUITES = "core", "mine", "suite"
NAMES = "OperatorTests::RoiAlign#0", "OperatorTests::Hypot#0", "*.test"
VERDICTS = dict.fromkeys([*NAMES[:2], "right.test", "vector-select.test"], "pass") | {
    "wrong.test": "wrong",
    "refused.test": "compile-error",
}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released"), tmp_path / "released"))


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return all(holds(*pair) for pair in zip(new, old, strict=True))
    return new == old


@pytest.mark.parametrize("name", ["shard-1.json", "shard-2.json", "only.json", "report/triage.json"])
def test_a_result_file_opens_whole(name):
    assert holds(msgspec.to_builtins(read_results(Path(name))), json.loads(Path(name).read_text()))


def test_shards_merge():
    assert {result.test: result.verdict for result in api.merge(["shard-1.json", "shard-2.json"])} == VERDICTS


def test_a_run_of_only_some_shaders_is_still_told_from_a_whole_one():
    with pytest.raises(api.UsageError, match="run --only"):
        api.merge(["only.json", "report/triage.json"])


def test_a_report_is_the_known_state_and_is_kept_when_it_is_replaced():
    reproducer = Path("report/findings/01-miscompile/reproducer.test").read_bytes()
    report = api.triage("suite", known="report/triage.json", out="report", budget=0, jobs=1)
    assert report.status == 0 and [finding.known for finding in report.findings] == [True]
    assert reproducer in [path.read_bytes() for path in Path("report").rglob("*.test")]


def test_a_compile_folder_runs_with_an_own_family_on_both_devices():
    results = api.run(SUITES, "binaries", names=NAMES, devices=["reference", "lavapipe"], jobs=1)
    assert sorted((result.test, result.verdict) for result in results) == sorted([*VERDICTS.items()] * 2)


def test_every_built_in_shader_still_matches_its_released_binary():
    shaders = shaders_of(load_cases(["operators"]), Target.DXIL, frozenset({"DXC"}))
    digests = sorted((shader.name, source_digest(shader)) for shader in shaders)
    assert cache.key(digests) == "8d78969ff9c280846cc623eaa0bc6c52612c09d9c11a9961a553bae92d190f8a"
