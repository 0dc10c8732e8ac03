"""The output folder of `triage` and `blame`, and the summary that points to it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shaderblame.reports.findings import Dossier, TriageFile, count
from shaderblame.reports.folder import publish
from shaderblame.reports.issue import issue
from shaderblame.reports.page import page
from shaderblame.reports.results import to_json

TESTS_SHOWN = 3


def write_bundle(out: Path, run: TriageFile, dossiers: Sequence[Dossier]) -> None:
    files: dict[str, str | bytes] = {}
    issues = []
    for number, dossier in enumerate(dossiers, 1):
        finding = dossier.finding
        folder = f"findings/{number:02d}-{finding.kind}"
        finding.issue = f"{folder}/issue.md"
        if dossier.reproducer:
            finding.reproducer = f"{folder}/reproducer.test"
            files |= {
                finding.reproducer: dossier.reproducer.test_file,
                f"{folder}/shader.hlsl": dossier.reproducer.source,
            }
        issues.append(issue(dossier, run))
        files |= {finding.issue: issues[-1]} | {f"{folder}/{name}": text for name, text in dossier.ir.items()}
    publish(out, files | {"index.html": page(run, dossiers, issues), "triage.json": to_json(run)})


def print_summary(out: Path, run: TriageFile) -> None:
    for reason, number in Counter(unblamed.reason for unblamed in run.unblamed).most_common():
        tests = [unblamed.test for unblamed in run.unblamed if unblamed.reason == reason]
        shown = ", ".join(tests[:TESTS_SHOWN]) + (", ..." if tests[TESTS_SHOWN:] else "")
        print(f"Not blamed, {count(number, 'failure')}: {reason}\n   {shown}")
    print(f"\n{count(len(run.findings), 'finding')}")
    for number, finding in enumerate(run.findings, 1):
        facts = [count(len(finding.shaders), "shader"), f"stage {finding.stage or 'unknown'}"]
        facts += ["known"] * finding.known + [finding.signature[:100]] * bool(finding.signature)
        print(f"{number:2}. {finding.title}\n    {'; '.join(facts)}\n    {out / finding.issue}")
    print(f"\nReport: {out / 'index.html'}")
