"""Every test's results, packed small: what repeats is stored once, and referred to by its place."""

from collections.abc import Hashable
from functools import cache
from typing import Any

import msgspec

from shaderblame.formats.results import TriageFile
from shaderblame.formats.taef_writer import explanation
from shaderblame.model import Mismatch, Result, Verdict
from shaderblame.reports.privacy import public

DETAIL_BYTES = 6 << 20
"""Past this much, a failure keeps its map of errors, and the rest is in triage.json only."""
LONGEST_LOG = 20_000
VERDICTS = list(Verdict)


def place(table: dict[Any, int], item: Hashable) -> int:
    return table.setdefault(item, len(table))


def least(*shares: float | None) -> float | None:
    return min((share for share in shares if share is not None), default=None)


def output(mismatch: Mismatch, whole: bool = True) -> dict[str, Any]:
    m = mismatch
    fields = {"name": public(m.buffer), "sizes": m.sizes, "wrong": m.mismatched, "total": m.elements}
    values = {
        "first": m.first,
        "expected": m.expected,
        "actual": m.actual,
        "marked": m.wrong,
        "pictures": m.pictures,
    }
    return fields | {"map": m.error_map} | (values if whole else {})


def detail(result: Result, whole: bool) -> bytes:
    log = (
        public("\n".join(explanation(result))[:LONGEST_LOG]) if whole else "The full text is in triage.json."
    )
    outputs = [output(mismatch, whole) for mismatch in result.mismatches if mismatch.elements]
    why = public(result.detail.partition("\n")[0][:300]) if not result.verdict.failed else ""
    return msgspec.json.encode({"log": log, "outputs": outputs, "why": why})


def matrix(run: TriageFile, row_of: dict[str, int], names: dict[str, str]) -> dict[str, Any]:
    """A row is [test, shaders, cells, [coverage, compared]].

    A cell is null, or [verdict, detail, whether XFAIL].
    """
    columns = {key: i for i, key in enumerate(dict.fromkeys((r.compiler, r.device) for r in run.results))}
    name = cache(lambda text: names.get(text) or public(text))
    rows: list[list[Any]] = [[name(test), [], [None] * len(columns), [None, None]] for test in row_of]
    shaders: dict[str, int] = {}
    details: dict[bytes, int] = {b"null": 0}
    room = DETAIL_BYTES
    for result in run.results:
        encoded = b"null" if result.verdict is Verdict.PASS else detail(result, whole=room > 0)
        room -= 0 if encoded in details else len(encoded)
        row = rows[row_of[result.test]]
        row[1] = sorted({*row[1], *(place(shaders, name(shader)) for shader in result.shaders)})
        cell = VERDICTS.index(result.verdict), place(details, encoded), int(result.expected_failure)
        row[2][columns[result.compiler, result.device]] = cell
        row[3] = list(map(least, row[3], (result.coverage, result.compared)))
    return {
        "verdicts": VERDICTS,
        "columns": [(name(c), name(device), c == run.compilers[0].name) for c, device in columns],
        "rows": rows,
        "shaders": list(shaders),
        "details": list(map(msgspec.Raw, details)),
    }
