"""The output folder of `triage` and `blame`, and the summary that points to it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shaderblame.formats.results import TriageFile, to_json
from shaderblame.model.findings import FindingDetails
from shaderblame.reports.folder import publish
from shaderblame.reports.issue import issue
from shaderblame.reports.page import page
from shaderblame.wording import count

TESTS_SHOWN = 3


def write_bundle(out: Path, run: TriageFile, all_details: Sequence[FindingDetails]) -> None:
    files: dict[str, str | bytes] = {}
    issues = []
    for number, details in enumerate(all_details, 1):
        finding = details.finding
        folder = f"findings/{number:02d}-{finding.kind}"
        finding.issue = f"{folder}/issue.md"
        if details.reproducer:
            finding.reproducer = f"{folder}/reproducer.test"
            files |= {
                finding.reproducer: details.reproducer.test_file,
                f"{folder}/shader.hlsl": details.reproducer.source,
            }
        issues.append(issue(details, run))
        files |= {finding.issue: issues[-1]} | {f"{folder}/{name}": text for name, text in details.ir.items()}
    publish(out, files | {"index.html": page(run, all_details, issues), "triage.json": to_json(run)})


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
