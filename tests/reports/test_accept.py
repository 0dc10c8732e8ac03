"""`accept` adds to a file of known bugs, and loses nothing that is in it."""

import codecs
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import asdict, replace
from reports.made_up import finding, run_of, wrong

from shaderblame import api
from shaderblame.formats.results import write_json
from shaderblame.model import UsageError
from shaderblame.model.findings import Description, FindingKind
from shaderblame.model.fuzzing import FuzzRecord
from shaderblame.reports.known import read_known


@pytest.fixture(autouse=True)
def a_report_of_eight_findings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_json(Path("triage.json"), asdict(run_of([wrong("a")], [finding(f"id{n}") for n in range(8)])))


def accept(id, **options):
    return api.accept(id, report="triage.json", known="bugs.yaml", **options)


@pytest.mark.parametrize(
    "stored",
    [
        "# café \u2026\r\n- id: old\r\n".encode("cp1252"),
        "# 既知の不具合、表示\n- id: old".encode("shift-jis"),
        "# café\r\n  - id: old  \r\n\r\n".encode("utf-8-sig"),
        codecs.BOM_UTF16_LE + "# café\r\n- id: old\r\n".encode("utf-16-le"),
        codecs.BOM_UTF16_BE + "- id: old\n".encode("utf-16-be"),
    ],
)
def test_existing_bytes_stay_as_they_are(stored):
    Path("bugs.yaml").write_bytes(stored)
    accept("id1", note="naïve")
    written = Path("bugs.yaml").read_bytes()
    assert written.startswith(stored)
    assert written.count(b"\r") == (written.count(b"\n") if b"\r" in stored else 0)
    assert [(bug.id, bug.note) for bug in read_known("bugs.yaml").bugs] == [("old", ""), ("id1", "naïve")]


def test_a_list_that_cannot_be_appended_to_is_refused_and_kept():
    Path("bugs.yaml").write_bytes(b"[{id: old}]\n")
    with pytest.raises(UsageError, match="cannot add to"):
        accept("id1")
    assert Path("bugs.yaml").read_bytes() == b"[{id: old}]\n"


def test_several_at_once_lose_no_entry():
    ids = [f"id{n}" for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(accept, ids))
    assert sorted(bug.id for bug in read_known("bugs.yaml").bugs) == ids


def test_an_entry_carries_the_cause_the_aliases_and_what_fuzz_avoided():
    cause = Description(
        "Clang", FindingKind.INVALID, "gvn", "a: b # 'c'", cures=("inline-call(call, scalar)",)
    )
    many = [f"feature{number}" for number in range(40)]
    fuzz = FuzzRecord(1, 1, [], 0, 0, avoided={"new": [["for loop", "no"]], "replaced": [many]})
    found = replace(finding("new"), aliases=["replaced"], cause=cause)
    write_json(Path("triage.json"), asdict(run_of([wrong("a")], [found], fuzz=fuzz)))
    accept("new")
    known = read_known("bugs.yaml")
    assert known.bugs[0].cause == cause and known.avoided == {"new": [["for loop", "no"], many]}
    assert not known.compare([wrong("a")], [finding("replaced")]).failed


def test_an_id_that_a_merge_replaced_still_matches():
    accept("id1")
    merged = replace(finding("wider"), aliases=["id1"])
    changes = read_known("bugs.yaml").compare([wrong("a")], [merged])
    assert merged.known and not changes.lists().get("Known ids that match nothing")


def test_an_id_with_nothing_to_match_by_is_reported_where_findings_were_sought():
    Path("bugs.yaml").write_text("- id: old")
    assert read_known("bugs.yaml").compare([], [finding()]).lists()["Known ids that match nothing"] == ["old"]
    assert not read_known("bugs.yaml").compare([]).unmatched_bugs
