"""What is new, what is known, and what is fixed."""

import json
import xml.etree.ElementTree as xml
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec.structs import asdict
from reports.made_up import BUGGY, finding, mismatch, passing, run_of, wrong
from support import shaderblame, write_test_file

from shaderblame import api
from shaderblame.formats.known_bugs import KnownBug
from shaderblame.formats.results import write_json
from shaderblame.model import UsageError, Verdict
from shaderblame.model.fuzzing import FuzzRecord
from shaderblame.reports.known import Known, read_known

FIRST_WRONG, FIRST_OTHERWISE, BOTH_WRONG = (mismatch([1, 2], got) for got in ([0, 2], [7, 2], [0, 0]))


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def known_from(results, findings=(), **fields):
    """With None for findings, it is a file of `run`."""
    file = asdict(run_of(results, findings or (), **fields))
    write_json(Path("known.json"), {k: v for k, v in file.items() if k != "findings" or findings is not None})
    return read_known("known.json")


def known_bugs(text, encoding="utf-8"):
    Path("bugs.yaml").write_bytes(text.encode(encoding))
    return read_known("bugs.yaml")


@pytest.mark.parametrize("earlier", [[finding()], [finding("")], None])
def test_a_known_bug_in_more_tests_is_not_new(earlier):
    known = known_from([wrong("a", FIRST_WRONG), passing("b")], earlier)
    found = finding(tests="abc")
    assert not known.compare([wrong(test, FIRST_WRONG) for test in "abc"], [found]).failed and found.known


@pytest.mark.parametrize(
    ("earlier", "now"),
    [
        ([finding("another")], FIRST_WRONG),
        ([finding("", stage="instcombine")], FIRST_WRONG),
        ([finding("")], FIRST_OTHERWISE),
        ([], FIRST_WRONG),
        (None, FIRST_OTHERWISE),
        (None, BOTH_WRONG),
    ],
)
def test_a_new_bug_in_a_test_that_was_wrong_is_new(earlier, now):
    changes = known_from([wrong("a", FIRST_WRONG)], earlier).compare([wrong("a", now)], [finding()])
    assert changes.new_findings and [result.test for result in changes.new] == ["a"]


def test_without_findings_a_failure_is_new_if_it_spreads_or_has_another_signature():
    assert known_from([wrong("a", FIRST_WRONG)]).compare([wrong("a", BOTH_WRONG)]).failed
    assert not known_from([wrong("a", BOTH_WRONG)]).compare([wrong("a", FIRST_WRONG)]).failed
    crash = replace(wrong("a"), verdict=Verdict.COMPILER_CRASH, signature="one")
    assert known_from([crash]).compare([replace(crash, signature="two")]).failed
    assert not known_from([crash]).compare([crash]).failed


def test_a_bug_with_no_reproducer_is_fixed_when_its_tests_pass():
    known = known_from([wrong("a"), wrong("b")], [finding(tests="ab")])
    assert [bug.id for bug in known.compare([passing("a"), passing("b")]).fixed_bugs] == ["0123456789"]
    assert not known.compare([passing("a")]).fixed_bugs


def test_a_new_bug_of_the_baseline_fails_a_test_that_passes():
    changes = known_bugs("").compare([passing("a")], [finding(compiler="dxc")])
    assert list(changes.new) == [passing("a")]


def test_a_fuzz_run_passes_on_what_it_avoided_and_misses_no_program():
    known = known_from(
        [passing("a")], [finding("id")], fuzz=FuzzRecord(1, 1, [], 0, 0, avoided={"id": [["loops"]]})
    )
    assert known.avoided == {"id": [["loops"]]} and not known.compare([passing("b")]).failed


def test_listed_tests_excuse_only_what_no_finding_explains():
    known = known_bugs("- {note: it races, tests: ['a*']}")
    assert not known.compare([wrong("a")]).failed
    assert known.compare([wrong("b")]).failed and known.compare([wrong("a")], [finding()]).failed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_id_stays_text_however_the_file_is_saved(encoding):
    known = known_bugs("# ours\r\n---\r\n\r\n- id: 0123456789\r\n  note: é\r\n- id: 1e10\r\n", encoding)
    known.mark([found := finding()])
    assert (found.known, found.note, known.bugs[1].id) == (True, "é", "1e10")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("id: a", "Line 1: expected a list"),
        ("- id: a\n  notes: b", "Line 2: unknown key 'notes'"),
        ("- note: b", "Line 1: an entry needs an `id`"),
        ("- id: a\n- id: a", "Line 2: the id a is listed twice"),
        ("- id: a\n  reproducer: gone.test", "Line 2: the reproducer gone.test does not exist"),
        ("- id: a\n  url: 1234", "does not start with https://"),
        ("- id: a\n  note: b: c", "Line 2: mapping values are not allowed"),
        ("- id: a\n---\n- id: b\n", "Line 2: a second YAML document"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(text, error):
    with pytest.raises(UsageError, match=error):
        known_bugs(text)


def test_a_test_that_was_left_out_is_not_missed():
    for name in "abc":
        write_test_file(Path(f"suite/{name}.test"))
    api.run("suite", "dxc", json="known.json")
    for choice in ({"shard": "1/2"}, {"names": "a*"}):
        results = api.run("suite", "dxc", known="known.json", **choice)
        assert results.status == 0 and results.changes.not_compared


def test_random_programs_of_another_seed_are_not_missed():
    api.run("random", "dxc", count=1, json="known.json")
    changes = api.run("random", "dxc", count=1, seed=1, known="known.json").changes
    assert (changes.lost, changes.not_compared) == ({}, 1)


def test_an_unsupported_or_absent_test_is_not_called_no_new_failures():
    for name in "abc":
        write_test_file(Path(f"suite/{name}.test"))
    run = "run", "suite", "--compiler", "dxc", "--jobs", 1
    assert shaderblame(*run, "--json", "known.json").returncode == 0
    Path("suite/b.test").unlink()
    write_test_file(Path("suite/c.test"), directives="# UNSUPPORTED: DXC")
    done = shaderblame(*run, "--known", "known.json", "--junit", "junit.xml")
    assert done.returncode == 1 and "No new failures" not in done.stdout
    assert "No longer run (2):\n  b.test on reference: was pass, is absent" in done.stdout
    failed = {case.get("name") for case in xml.parse("junit.xml").iterfind(".//testcase[failure]")}
    assert failed == {"b.test", "c.test"}


def test_a_finding_is_red_until_accepted_and_its_fix_is_said():
    write_test_file(Path("suite/a.test"), BUGGY, expected=(1, 1, 1, 1))
    Path("known-bugs.yaml").write_text("# Ours.\n[]\n")
    options = {"known": "known-bugs.yaml", "jobs": 1}
    first = api.triage("suite", "clang-23", out="shaderblame-out", **options)
    (id,) = (found.id for found in first.findings)
    assert first.status == 1

    assert shaderblame("accept", id, "--note", "a: b", "--url", "https://example.org/1").returncode == 0
    assert not api.accept(id, report="shaderblame-out", known="known-bugs.yaml")
    assert Path("known-bugs.yaml").read_text().startswith("# Ours.\n\n- id: ")
    with pytest.raises(UsageError, match="has no finding x"):
        api.accept("x", report="shaderblame-out", known="known-bugs.yaml")

    write_test_file(Path("suite/b.test"), f"{BUGGY} + x", expected=(2, 3, 4, 5))
    second = api.triage("suite", "clang-23", out="again", junit="junit.xml", **options)
    (found,) = json.loads(Path("again/triage.json").read_text())["findings"]
    assert (second.status, found["id"], found["note"], len(found["tests"])) == (0, id, "a: b", 2)
    assert not second.results.changes.fixed_bugs and not xml.parse("junit.xml").findall(".//failure")

    done = shaderblame("triage", "suite", "--compiler", "dxc", "--known", "known-bugs.yaml", "--jobs", 1)
    assert done.returncode == 0 and f"Fixed bugs (1):\n  {id}" in done.stdout


def test_a_fixed_bug_does_not_hide_another_with_its_id():
    bug, found = KnownBug("0123456789", reproducer=Path("fixed.test")), finding("0123456789")
    changes = Known(Path("known.yaml"), [bug], still_fails={bug.id: False}).compare([], [found])
    assert (changes.new_findings, changes.fixed_bugs) == ([found], [bug])
