"""A finding, and all that its issue shows."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import msgspec

from shaderblame.model import Result, Verdict
from shaderblame.reports.markdown import code
from shaderblame.reports.results import ResultFile

FAMILIES_IN_TITLE = 3


class FindingKind(StrEnum):
    MISCOMPILE = "miscompile"
    COMPILER_CRASH = "compiler-crash"
    INVALID = "invalid"
    DEVICE_ERROR = "device-error"
    TIMEOUT = "timeout"
    COMPILE_ERROR = "compile-error"

    @classmethod
    def of(cls, verdict: Verdict) -> "FindingKind":
        return cls.MISCOMPILE if verdict in (Verdict.WRONG, Verdict.UNDEFINED) else cls(verdict)


HEADLINES = {
    FindingKind.MISCOMPILE: "Miscompilation of",
    FindingKind.COMPILER_CRASH: "A compiler crash on",
    FindingKind.INVALID: "Invalid output for",
    FindingKind.DEVICE_ERROR: "A device error in",
    FindingKind.TIMEOUT: "A hang on",
    FindingKind.COMPILE_ERROR: "A compile error in",
}


class Finding(msgspec.Struct, kw_only=True):
    kind: FindingKind
    title: str
    shaders: list[str]
    tests: list[str]
    devices: list[str]
    passes_on: list[str]
    together: list[list[str]] = []
    """Shaders that fail a test only as a set."""
    stage: str | None = None
    signature: str = ""
    evidence: list[str] = []
    """Why these failures are one finding."""
    compilers: dict[str, Verdict] = {}
    known: bool = False
    issue: str = ""
    reproducer: str | None = None


class Unblamed(msgspec.Struct, frozen=True):
    test: str
    device: str
    reason: str


class TriageFile(ResultFile, kw_only=True):
    findings: list[Finding]
    unblamed: list[Unblamed]


@dataclass(frozen=True, slots=True)
class Reproducer:
    source: str
    test_file: str
    result: Result
    """Of running `test_file` as written."""
    compile_command: Sequence[str]
    finished: bool


@dataclass(frozen=True, slots=True)
class Dossier:
    finding: Finding
    examples: Mapping[str, str]
    """One failed test for each shader."""
    sample_command: str
    sample_log: str
    stage_evidence: str = ""
    reproducer: Reproducer | None = None
    ir: Mapping[str, str] = field(default_factory=dict)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def join(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def family_pattern(names: Sequence[str]) -> str:
    """The names' common start, cut where a word ends: `CumulativeOperation.*`."""
    if len(names) == 1:
        return names[0]
    start = os.path.commonprefix(names)  # noqa: RUF071
    while (
        start and any(re.match("[a-z0-9]", name[len(start) :]) for name in names) and not start.endswith("_")
    ):
        start = start[:-1]
    return start.rstrip("_.") + ".*"


def title(kind: FindingKind, families: Sequence[Sequence[str]], tests: Sequence[str]) -> str:
    patterns = list(dict.fromkeys(code(family_pattern(names)) for names in families))
    nameless = code(".*") in patterns
    shaders = {name for names in families for name in names}
    if len(shaders) == 1:
        subject = f"the {patterns[0]} shader"
    elif nameless or len(patterns) > FAMILIES_IN_TITLE:
        subject = f"{len(shaders)} shaders"
    else:
        subject = f"{join(patterns)} shaders"
    noun = "operator test failure" if all("::" in test for test in tests) else "test failure"
    return f"[HLSL] {HEADLINES[kind]} {subject} directly causes {count(len(tests), noun)}"
