"""`accept` adds to a file of known bugs, and loses nothing that is in it."""

import codecs
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import asdict
from reports.made_up import finding, run_of, wrong

from shaderblame import api
from shaderblame.formats.results import write_json
from shaderblame.model import UsageError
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
