"""A finding, and all that its issue shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import msgspec

from shaderblame.model import Result, Verdict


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


@dataclass(frozen=True, slots=True)
class Reproducer:
    source: str
    test_file: str
    result: Result
    """Of running `test_file` as written."""
    compile_command: Sequence[str]
    finished: bool


@dataclass(frozen=True, slots=True)
class FindingDetails:
    finding: Finding
    examples: Mapping[str, str]
    """One failed test for each shader."""
    sample_command: str
    sample_log: str
    stage_evidence: str = ""
    reproducer: Reproducer | None = None
    ir: Mapping[str, str] = field(default_factory=dict)
