"""What the terminal says at the end: each bug in two lines, and what to do next."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from shaderblame.files import DEFAULT_KNOWN_BUGS
from shaderblame.formats.results import TriageFile
from shaderblame.isolation import command_line
from shaderblame.model.findings import Finding
from shaderblame.wording import count

TESTS_SHOWN = 3
WIDEST = 140


def one_line(text: str) -> str:
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    return text if len(text) <= WIDEST else text[: WIDEST - 3] + "..."


def unblamed(run: TriageFile) -> Iterator[str]:
    by_reason = defaultdict(list)
    for each in run.unblamed:
        by_reason[each.reason].append(each)
    for reason, failures in sorted(by_reason.items(), key=lambda item: -len(item[1])):
        tests = list(dict.fromkeys(failure.test for failure in failures))
        yield f"Not blamed, {count(len(failures), 'failure')}: {reason}"
        yield f"    {', '.join(tests[:TESTS_SHOWN])}" + (", ..." if len(tests) > TESTS_SHOWN else "")
        if line := failures[0].line:
            yield f"    {one_line(str(line))}"


def facts(finding: Finding, suspect: str) -> Iterator[str]:
    if finding.compiler is None:
        yield "the compilers disagree"
    elif finding.compiler not in ("", suspect):
        yield f"in {finding.compiler}"
    yield f"stage {finding.stage}" if finding.stage else finding.kind
    yield count(len(finding.tests), "test")
    if finding.passes_on:
        yield f"only on {', '.join(finding.devices)}"
    if finding.id:
        yield f"id {finding.id}"


def summary(out: Path, run: TriageFile, known_bugs: Path | None = None) -> Iterator[str]:
    """The lines to print. `known_bugs` is the file of known bugs, if the run was given one."""
    yield from unblamed(run)
    new = [finding for finding in run.findings if not finding.known]
    known = len(run.findings) - len(new)
    yield ""
    yield count(len(run.findings), "finding") + (f": {len(new)} new, {known} known" if known else "")
    for number, finding in sorted(enumerate(run.findings, 1), key=lambda item: item[1].known):
        title = one_line(finding.title.removeprefix("[HLSL] "))
        yield f"{number:2}. {'(known) ' if finding.known else ''}{title}"
        yield f"    {', '.join(facts(finding, run.compilers[0].name))}: {finding.url or out / finding.issue}"
    yield ""
    yield f"Report: {out / 'index.html'}"
    if new:
        yield "Next: read each issue.md, and search for duplicates with its link before you file it."
    if any(not finding.reproducer for finding in new):
        yield "An unreduced shader is not in its issue, but beside it. Attach it only if it may be published."
    if id := next((finding.id for finding in new if finding.id), None):
        accept = [
            "shaderblame",
            "accept",
            id,
            "--from",
            str(out),
            "--known",
            str(known_bugs or DEFAULT_KNOWN_BUGS),
        ]
        yield f"To accept one as known: {command_line(accept)}"
