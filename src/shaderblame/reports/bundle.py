"""The output folder of `triage`, `fuzz` and `blame`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from shaderblame.formats.results import TriageFile, to_json
from shaderblame.model.details import FindingDetails
from shaderblame.reports.changes import Changes
from shaderblame.reports.folder import publish
from shaderblame.reports.issue import issue
from shaderblame.reports.page import page
from shaderblame.reports.presentation import Presentation, present, public_names
from shaderblame.reports.privacy import public, published


def name_files(details: FindingDetails, folder: str) -> None:
    finding, regression = details.finding, details.regression_test
    finding.issue = f"{folder}/issue.md"
    finding.reproducer = f"{folder}/reproducer.test" if details.reproducer else None
    finding.regression_test = f"{folder}/regression{regression.suffix}" if regression else None


def finding_files(shown: Presentation) -> dict[str, str]:
    """The files of a finding's folder, by name."""
    files = {"issue.md": issue(shown), "reproducer.test": shown.test_file}
    files["shader.hlsl"] = shown.source and shown.source + "\n"
    if regression := shown.regression_test:
        files[f"regression{regression.suffix}"] = regression.text
    files |= {name: public(text) for name, text in shown.details.ir.items()}
    return {name: text for name, text in files.items() if text}


def write_bundle(
    out: Path,
    run: TriageFile,
    all_details: Sequence[FindingDetails],
    changes: Changes | None = None,
    extra: Mapping[str, str | bytes] | None = None,
) -> None:
    """The `extra` files are written as they are."""
    files: dict[str, str | bytes] = dict(extra or {})
    findings = []
    for number, details in enumerate(all_details, 1):
        name_files(details, folder := f"findings/{number:02d}-{details.finding.kind}")
        own = finding_files(shown := present(details, run))
        files |= {f"{folder}/{name}": text for name, text in own.items()}
        findings.append((shown, own))
    publish(
        out,
        files
        | {
            "index.html": page(run, findings, changes or Changes()),
            "triage.json": to_json(published(run, public_names(run))),
        },
    )
