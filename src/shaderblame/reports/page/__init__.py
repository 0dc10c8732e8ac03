"""`index.html`: one file, which holds its data as JSON and makes only the rows on show."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

import msgspec

from shaderblame.formats.results import TriageFile
from shaderblame.formats.taef_writer import explanation
from shaderblame.model import Result, Verdict
from shaderblame.model.findings import FindingDetails
from shaderblame.reports.ir_excerpts import excerpts

LOG_BYTES = 4 << 20
"""Past this much, failures keep their picture, and their text is in triage.json only."""
VERDICTS = list(Verdict)


def tensors(result: Result) -> list[tuple]:
    return [
        (m.buffer, m.sizes, m.mismatched, m.elements, m.error_map) for m in result.mismatches if m.error_map
    ]


def matrix(run: TriageFile) -> dict[str, Any]:
    columns = {key: i for i, key in enumerate(dict.fromkeys((r.compiler, r.device) for r in run.results))}
    rows: dict[str, list] = {}
    texts: dict[str, int] = {"": 0}
    room = LOG_BYTES
    for result in run.results:
        cell: Any = VERDICTS.index(result.verdict)
        if result.verdict is not Verdict.PASS:
            text = "\n".join(explanation(result))
            if text not in texts and room > 0:
                texts[text], room = len(texts), room - len(text)
            cell = cell, texts.get(text, 0), tensors(result)
        rows.setdefault(result.test, [None] * len(columns))[columns[result.compiler, result.device]] = cell
    return {"verdicts": VERDICTS, "columns": list(columns), "rows": list(rows.items()), "texts": list(texts)}


def card(details: FindingDetails, issue: str) -> dict[str, Any]:
    reproducer = details.reproducer
    return {
        "finding": details.finding,
        "issue": issue,
        "stageEvidence": details.stage_evidence,
        "source": reproducer and reproducer.source,
        "values": "\n".join(explanation(reproducer.result)) if reproducer else details.sample_log,
        "command": details.sample_command,
        "ir": excerpts(details.ir),
    }


def page(run: TriageFile, all_details: Sequence[FindingDetails], issues: Sequence[str]) -> str:
    def asset(name: str) -> str:
        return (files(__name__) / name).read_text(encoding="utf-8")

    data = {"tool": run.tool, "suite": run.suite, "compilers": run.compilers, "devices": run.devices}
    data |= {"cards": list(map(card, all_details, issues)), "unblamed": run.unblamed, **matrix(run)}
    script = asset("page.js")
    return Template(asset("page.html")).substitute(
        style=asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
    )
