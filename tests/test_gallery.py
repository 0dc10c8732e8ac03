"""Every reproducer in the gallery does what the gallery's table says."""

import re
from pathlib import Path

import pytest

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.runner import Trial
from shaderblame.suites import load_cases

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| \[.+?\]\((gallery/.+?)\) \|[^|]*\| (\S+) \| (.*) \|[^|]*\|$", re.MULTILINE)
ROWS = ROW.findall((DOCS / "gallery.md").read_text(encoding="utf-8"))


def test_the_table_lists_every_file():
    assert ROWS and sorted(DOCS / row[0] for row in ROWS) == sorted((DOCS / "gallery").iterdir())


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_the_verdicts_are_those_of_the_table(runner, row):
    file, device, verdicts = row
    if "/dxc-" in file:
        listed = dict(zip(("dxc", "clang-23"), verdicts.split(" | "), strict=True))
    else:
        listed = dict(
            zip(("clang-21", "clang-22", "clang-23"), verdicts.split(" | "), strict=True), dxc="pass"
        )
    (case,) = load_cases([str(DOCS / file)])
    found = {
        name: runner.run(Trial(case, find_compiler(name), find_device(device))).verdict for name in listed
    }
    if device == "lavapipe" and found["dxc"] == "compile-error":
        found["dxc"] = runner.run(Trial(case, find_compiler("dxc"), find_device("reference"))).verdict
    assert found == listed
