"""Read TAEF logs as a stream, however they were saved: with timestamps, inside Markdown, or cut short."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from math import isfinite
from pathlib import Path

import msgspec

from shaderblame.files import open_text
from shaderblame.model import Verdict

Number = int | float | str
"""JSON has no infinity and no NaN, so those are the strings `inf`, `-inf` and `nan`."""

LONGEST_LINE = 1 << 16
MESSAGES_KEPT = 20
VALUE = r"(\S+) \((0x[0-9A-Fa-f]+)\)\.?"
ROW = re.compile(
    rf"Index: (\d+) @(\d+) \[([\d, ]*)\]\.\s+(?:Ref|Expected): {VALUE}\s+(?:DML|Actual): {VALUE}"
    r"\s+Abs: (\S+)\.\s+Rel: (\S+)%\.\s+Ulp: (\d+)"
)
COUNTS = re.compile(r"(\d+) / (\d+) \(\S+\) of elements")
MAXIMUM = re.compile(
    r"Max (absolute|relative|ULP) delta: (\S+?)%?\.\s+Allowed [\w ]*tolerance: (\S+?)(?:%?\.$| ULPs)"
)
TENSOR_FACT = re.compile(
    r"Output Tensor #(\d+)|Output \S+:$|Tensor Sizes: (\d+(?:,\d+)*)|Tensor Data Type: (\w+)"
)
LINE = re.compile(r"(StartGroup|EndGroup|Error|TestBlocked|TestSkipped|Summary)(?::| of) *(.*)")
OUTCOME = re.compile(r"(.*?) *\[(Passed|Failed|Blocked|Skipped|Not ?Run)\]")
HOST_FAILURE = re.compile(
    r"TAEF: \[HRESULT:? (0x\w+)\] A failure occurred while running a test operation: '(.+?)'\."
)
TOTALS = re.compile(r"(\w[\w ]*)=(\d+)")
DECORATION = re.compile(r"\x1b\[[\d;]*[A-Za-z]|\0")
UNUSUAL_SPACE = re.compile(r"[^\S\r\n]")
TIMED_OUT = "0x800705b4"
VERDICTS = {"Passed": Verdict.PASS, "Failed": Verdict.WRONG, "Blocked": Verdict.UNSUPPORTED}


class Row(msgspec.Struct):
    tensor: int
    index: int
    offset: int
    coordinates: list[int]
    expected: Number
    expected_hex: str
    actual: Number
    actual_hex: str
    absolute: Number
    relative_percent: Number
    ulp: int


class Tensor(msgspec.Struct):
    number: int = 0
    sizes: list[int] = []
    data_type: str = ""
    maxima: dict[str, Number] = {}
    tolerances: dict[str, Number] = {}


class Entry(msgspec.Struct):
    """One run of one test, with its figures as the log gives them."""

    test: str
    verdict: Verdict = Verdict.WRONG
    log: str = ""
    complete: bool = True
    mismatched: int | None = None
    elements: int | None = None
    rows: list[Row] = []
    tensors: list[Tensor] = []
    messages: list[str] = []


def number(text: str) -> Number:
    if "nan" in text.lower():
        return "nan"
    with suppress(ValueError):
        return int(text)
    value = float(text)
    return value if isfinite(value) else str(value)


def add_message(entry: Entry, text: str) -> None:
    def tensor() -> Tensor:
        entry.tensors = entry.tensors or [Tensor()]
        return entry.tensors[-1]

    if row := ROW.match(text):
        index, offset, coordinates, expected, expected_hex, actual, actual_hex, absolute, relative, ulp = (
            row.groups()
        )
        place = int(index), int(offset), [int(c) for c in re.findall(r"\d+", coordinates)]
        values = number(expected), expected_hex, number(actual), actual_hex
        deltas = number(absolute), number(relative), int(ulp)
        entry.rows.append(Row(tensor().number, *(place + values + deltas)))
    elif counts := COUNTS.match(text):
        entry.mismatched = (entry.mismatched or 0) + int(counts[1])
        entry.elements = (entry.elements or 0) + int(counts[2])
    elif maximum := MAXIMUM.match(text):
        measure = maximum[1].lower()
        tensor().maxima[measure], tensor().tolerances[measure] = number(maximum[2]), number(maximum[3])
    elif not (fact := TENSOR_FACT.match(text)):
        if len(entry.messages) < MESSAGES_KEPT:
            entry.messages.append(text)
    elif text.startswith("Output"):
        entry.tensors.append(Tensor(int(fact[1] or len(entry.tensors))))
    elif fact[2]:
        tensor().sizes = [int(size) for size in fact[2].split(",")]
    else:
        tensor().data_type = fact[3]


def close(entry: Entry, outcome: str | None) -> Entry:
    """With no outcome, the log was cut short or the test took its process down."""
    entry.complete = outcome is not None
    host = next(filter(None, map(HOST_FAILURE.search, entry.messages)), None)
    if outcome not in ("Failed", None):
        entry.verdict = VERDICTS.get(outcome or "", Verdict.SKIPPED)
    elif host and not entry.tensors:
        entry.verdict = Verdict.TIMEOUT if host[1].lower() == TIMED_OUT else Verdict.DEVICE_ERROR
    elif not (outcome or entry.tensors or entry.messages):
        entry.verdict = Verdict.DEVICE_ERROR
    return entry


class LogReader:
    """Iterate for the entries. Afterwards, `totals` is the sum of the log's Summary lines."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = lines
        self.totals: dict[str, int] = {}
        self.open: Entry | None = None
        self.listing = False
        self.unsummed = 0
        """How many groups no Summary line has counted. At the end, any means that the log was cut short."""
        self.groups = 0
        self.reported: set[str] = set()
        """The last word of each non-passing test's name in this run, which its summary names again."""

    def __iter__(self) -> Iterator[Entry]:
        for line in self.lines:
            if "\x1b" in line or "\0" in line:
                line = DECORATION.sub("", line)
            if not line.isascii():
                line = UNUSUAL_SPACE.sub(" ", line)
            if found := LINE.search(line):
                yield from self.read(found[1], found[2].rstrip())
            elif self.listing and (listed := OUTCOME.match(line)) and listed[1].strip():
                yield from self.mention(Entry(listed[1].split()[-1]), listed[2])
        yield from self.end(None)
        self.unsummed += self.groups

    def read(self, keyword: str, text: str) -> Iterator[Entry]:
        if keyword == "StartGroup":
            yield from self.end(None)
            self.open, self.listing = Entry(text) if text else None, False
        elif keyword == "EndGroup":
            self.groups += 1
            if outcome := OUTCOME.match(text):
                if self.open and self.open.test != outcome[1]:
                    yield from self.end(None)
                self.open = self.open or Entry(outcome[1])
                yield from self.end(outcome[2])
        elif keyword == "Summary":
            yield from self.summary(text)
        elif self.open:
            with suppress(ValueError):  # a garbled number costs its line
                add_message(self.open, text)
        elif host := HOST_FAILURE.search(text):
            yield from self.mention(Entry(host[2], messages=[text]), "Failed")

    def summary(self, text: str) -> Iterator[Entry]:
        if text.startswith(("Total=", "Non-passing Tests", "Errors Outside")):
            yield from self.end(None)
            self.listing = text.startswith("Non-passing")
        if text.startswith("Total="):
            totals = {name: int(n) for name, n in TOTALS.findall(text)}
            self.totals |= {name: self.totals.get(name, 0) + n for name, n in totals.items()}
            self.unsummed += max(0, self.groups - totals.get("Total", 0))
            self.groups = 0
            self.reported.clear()

    def end(self, outcome: str | None) -> Iterator[Entry]:
        entry, self.open = self.open, None
        if entry and entry.test:
            if outcome not in ("Passed", "Skipped"):
                self.reported.add(entry.test.split()[-1])
            yield close(entry, outcome)

    def mention(self, entry: Entry, outcome: str) -> Iterator[Entry]:
        """A failure that is named outside its group counts only if the group is missing."""
        if (
            outcome in ("Failed", "Blocked")
            and entry.test.strip()
            and entry.test.split()[-1] not in self.reported
        ):
            self.open = entry
            yield from self.end(outcome)


def file_lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        yield from iter(partial(file.readline, LONGEST_LINE), "")
