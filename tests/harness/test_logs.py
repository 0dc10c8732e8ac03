import json
import re
import tempfile
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import SHARED, needs_shared, shaderblame

from shaderblame.formats import taef_writer
from shaderblame.formats.taef_log import LogReader, file_lines
from shaderblame.harness.log_comparison import Logs
from shaderblame.model import Result, Verdict
from shaderblame.model.compare import ExpectedTensor, Tolerance, out_of_tolerance

SAVINGS = {
    "plain": lambda text: text.encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "web page": lambda text: text.replace(" ", "\xa0").encode(),
    "ci": lambda text: re.sub("(?m)^", "2025-10-06T21:14:03.1234567Z ", text).encode(),
    "markdown": lambda text: ("```\n" + re.sub("(?m)^", "> ", text) + "\n```\n").encode(),
}
ROW = (
    "Error: Index: 0002 @00000007 [0,2].  Ref: 5 (0x0005)  DML: 4 (0x0004)  "
    "Abs: 1.000000.  Rel: 20.000000%.  Ulp: 1"
)


def group(name, outcome, *lines):
    return "\n".join([f"StartGroup: {name}", *lines, f"EndGroup: {name} [{outcome}]", ""])


def verdicts(text):
    return [(entry.test, entry.verdict) for entry in LogReader(text.splitlines())]


@needs_shared
@pytest.mark.parametrize("saving", SAVINGS)
def test_every_row_of_every_public_log(tmp_path, saving):
    total = 0
    for path in [*SHARED.glob("reports/*.txt"), *SHARED.glob("reports/logs/*")]:
        text = path.read_text()
        (tmp_path / "log").write_bytes(SAVINGS[saving](text))
        entries = list(LogReader(file_lines(tmp_path / "log")))
        assert [entry.test for entry in entries] == [
            line[12:] for line in text.splitlines() if line.startswith("StartGroup")
        ]
        lines = [line.split() for line in text.splitlines() if " Ulp: " in line]
        rows = [(row, entry.tensors[0]) for entry in entries for row in entry.rows]
        for words, (row, tensor) in zip(lines, rows, strict=True):
            assert (row.index, row.offset, row.ulp) == (int(words[2]), int(words[3][1:]), int(words[-1]))
            assert np.ravel_multi_index(row.coordinates, tensor.sizes) == row.index
            for value, pattern in ((row.expected, row.expected_hex), (row.actual, row.actual_hex)):
                (from_bits,) = np.frombuffer(bytes.fromhex(pattern[2:])[::-1], tensor.data_type)
                assert float(value) == pytest.approx(float(from_bits), abs=1e-9, nan_ok=True)
            difference = abs(float(row.expected) - float(row.actual))
            assert float(row.absolute) == pytest.approx(difference, abs=1e-5, nan_ok=True)
            relative = 100 * difference / max(abs(float(row.expected)), abs(float(row.actual)))
            assert float(row.relative_percent) == pytest.approx(relative, abs=1e-4, nan_ok=True)
        total += len(rows)
    assert total == 43


@given(st.sampled_from(["float16", "float32", "int64", "uint8"]).flatmap(lambda t: arrays(t, (2, 3, 4))))
def test_our_own_logs_read_back(pair):
    tolerance = Tolerance(absolute=0.5, relative=0.01)
    mismatches = ExpectedTensor("out", pair[0], tolerance).mismatches({"out": pair[1].tobytes()})
    result = Result(
        "T::a#1", "c", "d", Verdict.WRONG if mismatches else Verdict.PASS, mismatches=tuple(mismatches)
    )
    (entry,) = LogReader(taef_writer.group(result).splitlines())
    bad = np.flatnonzero(out_of_tolerance(*pair, tolerance))
    assert (entry.verdict, entry.mismatched or 0, entry.messages) == (result.verdict, len(bad), [])
    assert [row.index for row in entry.rows] == list(bad[:9])


@given(st.data())
def test_a_log_cut_or_garbled_anywhere_still_reads(data):
    text = (
        group("a", "Failed", "Error: Tensor Sizes: 2,3", ROW)
        + "Summary of Non-passing Tests:\n a [Failed]\nSummary: Total=1\n"
    )
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    garbled = text[:start] + data.draw(st.text("a[]: .\n", max_size=3)) + text[end:]
    assert verdicts(garbled + "\n" + group("z", "Passed"))[-1] == ("z", Verdict.PASS)


def test_the_other_forms():
    host = "Error: TAEF: [HRESULT 0x800706BE] A failure occurred while running a test operation: '{}'. (gone)"
    text = (
        group("passes", "Passed")
        + group("blocked", "Blocked", "TestBlocked: no device")
        + group("skipped", "Skipped", "TestSkipped: no fp16")
        + group("dies", "Failed", host.format("dies"))
        + "Summary of Errors Outside of Tests:\n    " + host.format("outside") + "\n"
        + "Summary of Non-passing Tests:\n    dies [Failed]\n    blocked [Blocked]\n    cut [Failed]\n\n"
        + "Summary: Total=6, Passed=1, Failed=3, Blocked=1, Not Run=0, Skipped=1\n"
        + "StartGroup: inproc\n"
    )  # fmt: skip
    assert dict(verdicts(text)) == {
        "passes": "pass",
        "blocked": "unsupported",
        "skipped": "skipped",
        "dies": "device-error",
        "outside": "device-error",
        "cut": "wrong",
        "inproc": "device-error",
    }
    assert len(verdicts(text)) == 7


def test_consistency_across_devices(tmp_path):
    (tmp_path / "amd").write_text(
        group("a", "Failed", ROW) + group("b", "Failed") + group("c", "Failed") + group("c", "Passed")
    )
    (tmp_path / "intel").write_text(group("b", "Passed") + group("a", "Failed") + group("c", "Failed"))
    done = shaderblame("logs", "amd", "intel", "--json", "out.json", cwd=tmp_path)
    report = json.loads((tmp_path / "out.json").read_text())
    assert done.returncode == 1 and "Consistent across all 2 logs (1):\n  a\n" in done.stdout
    assert [(f["test"], f["consistent"], *f["verdicts"].values()) for f in report["failures"]] == [
        ("a", True, "wrong", "wrong"),
        ("b", False, "wrong", "pass"),
        ("c", False, "flaky", "wrong"),
    ]
    assert len(report["results"]) == 7 and report["results"][0]["rows"][0]["offset"] == 7


def summary(total, passed=0, failed=0, blocked=0, unrun=0, skipped=0):
    counts = f"Passed={passed}, Failed={failed}, Blocked={blocked}, Not Run={unrun}, Skipped={skipped}"
    return f"Summary: Total={total}, {counts}\n"


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (group("a", "Passed") + group("b", "Skipped") + summary(2, 1, skipped=1), 0, "1 pass, 1 skipped"),
        (summary(5, 2, failed=3), 1, "3 failures that it does not name"),
        (group("a", "Blocked") + summary(1, blocked=1), 2, "no test that ran"),
        (group("a", "Passed") + group("b", "Blocked") + summary(2, 1, blocked=1), 2, "1 blocked test"),
        (group("a", "Passed") + group("b", "Passed"), 2, "cut short"),
        (group("a", "Passed") + group("b", "Passed") + summary(1, 1), 2, "cut short"),
        (summary(3, 1, unrun=2), 2, "2 tests that did not run"),
    ],
)
def test_only_a_whole_log_of_passes_is_green(tmp_path, text, status, words):
    (tmp_path / "log").write_text(text)
    done = shaderblame("logs", tmp_path / "log")
    assert done.returncode == status and words in done.stdout + done.stderr


def test_non_breaking_spaces_keep_the_count():
    text = group("a", "Failed", "Error: 3 / 8 (37.5%) of elements were found to be above tolerance.")
    (entry,) = LogReader(text.replace(" ", "\xa0").splitlines())
    assert (entry.mismatched, entry.elements) == (3, 8)


def test_a_file_that_is_no_log(tmp_path):
    (tmp_path / "photo").write_bytes(bytes(range(256)) * 100)
    done = shaderblame("logs", tmp_path / "photo")
    assert done.returncode == 2 and "is not a TAEF log" in done.stderr


def test_memory_holds_only_the_failures(tmp_path):
    with (tmp_path / "log").open("w") as log:
        log.writelines(group(f"OperatorTests::Long#{number}", "Passed") for number in range(30_000))
        log.write("x" * 10_000_000 + "\n" + group("bad", "Failed", ROW))
    tracemalloc.start()
    with tempfile.TemporaryFile() as spool:
        logs = Logs(spool)
        logs.add(tmp_path / "log")
        failures = logs.failures()
        written = sum(map(len, logs.json(failures)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(failures) == 1 and written > 3_000_000 and peak < 1_000_000
