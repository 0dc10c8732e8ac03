"""How a run differs from what was known."""

import re
from dataclasses import dataclass, field

from shaderblame.formats.known_bugs import KnownBug
from shaderblame.model import Result, Verdict
from shaderblame.model.findings import Finding
from shaderblame.model.since import has_new_wrong_elements

ACTUAL_VALUE = re.compile(r"Index: (\d+) .*(?:DML|Actual): (\S+)")
UNSTEADY = {Verdict.FLAKY, Verdict.WRONG, Verdict.DEVICE_ERROR}


def worsening(before: Result, now: Result, same_inputs: bool, same_tool: bool) -> str:
    """Why the earlier result does not excuse this one. Empty if it does."""
    verdicts = {before.verdict, now.verdict}
    if Verdict.FLAKY in verdicts and verdicts <= UNSTEADY:
        return ""
    if before.verdict is not now.verdict:
        return f"was {before.verdict}"
    if same_tool and before.signature != now.signature:
        return "for another reason than before"
    if same_inputs and has_new_wrong_elements(before, now):
        return "in elements that were right"
    return ""


def same_values(before: Result, now: Result) -> bool:
    """Whether the elements that both logs list have the same actual values."""
    old, new = (
        {(m.buffer, index): value for m in result.mismatches for index, value in ACTUAL_VALUE.findall(m.log)}
        for result in (before, now)
    )
    return all(old.get(element, value) == value for element, value in new.items())


@dataclass
class Changes:
    compared: bool = False
    """Whether `--known` was given."""
    new: dict[Result, str] = field(default_factory=dict)
    """The results that fail the job, each with what sets it apart from the known state."""
    new_findings: list[Finding] = field(default_factory=list)
    lost: dict[tuple[str, str], str] = field(default_factory=dict)
    """By test and device, what became of those that ran before, and now do not."""
    fixed: list[Result] = field(default_factory=list)
    """The earlier results of tests that now pass."""
    fixed_bugs: list[KnownBug] = field(default_factory=list)
    unseen_bugs: list[KnownBug] = field(default_factory=list)
    """No test showed them, and no reproducer could tell."""
    unmatched_bugs: list[KnownBug] = field(default_factory=list)
    """Their stored ids match no finding, and they have no reproducer to match by."""
    not_compared: int = 0

    @property
    def failed(self) -> bool:
        return bool(self.new or self.new_findings or self.lost)

    def lists(self) -> dict[str, list[str]]:
        """The changes for people to read, under their headings. Those that fail the job come last."""

        def bugs(bugs: list[KnownBug]) -> list[str]:
            return [" ".join(filter(None, (bug.id, bug.title or bug.note, bug.url))) for bug in bugs]

        lists = {
            "Fixed": [f"{r.test} on {r.device}: was {r.verdict}" for r in self.fixed],
            "Fixed bugs": bugs(self.fixed_bugs),
            "Known bugs that this run could not check": bugs(self.unseen_bugs),
            "Known ids that match nothing": bugs(self.unmatched_bugs),
            "No longer run": [f"{test} on {device}: {fate}" for (test, device), fate in self.lost.items()],
            "New failures": [
                f"{r.test} on {r.device}: {r.verdict}" + (f" ({remark})" if remark else "")
                for r, remark in self.new.items()
            ],
        }
        return {heading: lines for heading, lines in lists.items() if lines and self.compared}
