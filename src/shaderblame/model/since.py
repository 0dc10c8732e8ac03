"""How the results of the suspect differ from those of an older build."""

from enum import StrEnum

import msgspec

from shaderblame.model.results import Mismatch, Result
from shaderblame.model.verdicts import Verdict

NOT_BUILT = Verdict.COMPILE_ERROR, Verdict.COMPILER_CRASH, Verdict.INVALID


class ChangeKind(StrEnum):
    REGRESSION = "regression"
    FIXED = "fixed"
    NEWLY_BUILT = "newly-built"
    """The older build gave no valid binary, and the suspect's binary fails the test."""
    OTHER = "other"


HEADINGS = {
    ChangeKind.FIXED: "Fixed since {}",
    ChangeKind.NEWLY_BUILT: "Not built by {}, and failing now",
    ChangeKind.OTHER: "Otherwise changed since {}",
    ChangeKind.REGRESSION: "Regressions since {}",
}


class Change(msgspec.Struct):
    test: str
    device: str
    kind: ChangeKind
    before: Verdict
    now: Verdict
    bisect: str = ""
    """The command that finds the commit of a regression."""

    def __str__(self) -> str:
        now = f"{self.now} in elements that were right" if self.before is self.now else self.now
        return f"{self.test} on {self.device}: was {self.before}, is {now}"


class SinceRecord(msgspec.Struct):
    compiler: str
    version: str
    build: str
    changes: list[Change] = []
    same_binaries: int = 0
    """How many results were taken over from the older build, because it gives the same binaries."""

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.kind is ChangeKind.REGRESSION]

    def lists(self) -> dict[str, list[str]]:
        """The changes for people to read, under their headings."""
        lists = {
            heading.format(self.compiler): [str(change) for change in self.changes if change.kind is kind]
            for kind, heading in HEADINGS.items()
        }
        return {heading: lines for heading, lines in lists.items() if lines}


def spreads(before: Mismatch | None, now: Mismatch) -> bool:
    """Whether elements are wrong that were right."""
    if not before or before.elements != now.elements or now.mismatched > before.mismatched:
        return True
    return any(old == "0" != new for old, new in zip(before.error_map, now.error_map, strict=False))


def has_new_wrong_elements(before: Result, now: Result) -> bool:
    """Whether the second run of a test, on the same inputs, is wrong where the first was right."""
    earlier = {mismatch.buffer: mismatch for mismatch in before.mismatches}
    return bool(earlier) and any(spreads(earlier.get(m.buffer), m) for m in now.mismatches)


def kind_of_change(before: Result, now: Result) -> ChangeKind | None:
    """A regression is anything that the older build gets right and the suspect does not.

    That is a whole test, some elements of its outputs, or the compilation of its shaders.
    """
    if before.verdict is now.verdict:
        return ChangeKind.REGRESSION if has_new_wrong_elements(before, now) else None
    if now.verdict is Verdict.PASS:
        return ChangeKind.FIXED if before.verdict.failed else ChangeKind.OTHER
    if not now.verdict.failed:
        return ChangeKind.OTHER
    if before.verdict is Verdict.PASS or (before.form and now.verdict in NOT_BUILT):
        return ChangeKind.REGRESSION
    return ChangeKind.NEWLY_BUILT if before.verdict in NOT_BUILT and now.form else ChangeKind.OTHER


def change_between(before: Result, now: Result) -> Change | None:
    kind = kind_of_change(before, now)
    return Change(now.test, now.device, kind, before.verdict, now.verdict) if kind else None
