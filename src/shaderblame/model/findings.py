"""A finding, and all that its issue shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import msgspec

from shaderblame.model import Result, SourceLine, Test, Verdict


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
    id: str = ""
    """The same for one cause, whatever shader, seed, build or machine showed it."""
    kind: FindingKind
    title: str
    compiler: str = ""
    """The name of the one at fault, which may be the baseline."""
    shaders: list[str]
    tests: list[str]
    devices: list[str]
    passes_on: list[str]
    together: list[list[str]] = []
    """Shaders that fail a test only as a set."""
    stage: str | None = None
    line: SourceLine | None = None
    """Where the first value goes wrong, in the shader that the issue shows."""
    instruction: str = ""
    """That line's, in the IR of the guilty stage."""
    signature: str = ""
    evidence: list[str] = []
    """Why these failures are one finding."""
    compilers: dict[str, Verdict] = {}
    known: bool = False
    note: str = ""
    url: str = ""
    """Both are from the file of known bugs."""
    found_after: float | None = None
    """Seconds into a run of `fuzz`."""
    issue: str = ""
    reproducer: str | None = None
    regression_test: str | None = None


class Unblamed(msgspec.Struct, frozen=True):
    test: str
    device: str
    reason: str
    line: SourceLine | None = None


class RefusalKind(StrEnum):
    INTENDED = "intended difference"
    MISSING = "missing feature"
    BUG = "possible bug"


class Refusal(msgspec.Struct):
    """One cause for which the suspect does not compile shaders that the baseline does."""

    kind: RefusalKind
    cause: str
    advice: str
    tests: list[str]
    message: str
    line: SourceLine | None
    """Both are of its first place."""


class FuzzRecord(msgspec.Struct):
    seconds: float
    programs: int
    timeline: list[tuple[float, int]]
    """How many programs had run after so many seconds."""
    pairs_covered: int
    pairs_possible: int
    pairs_missed: list[tuple[str, str]] = []
    avoided: dict[str, list[list[str]]] = {}
    """By a finding's id, the sets of features that the generator stayed away from."""


@dataclass(frozen=True, slots=True)
class Reproducer:
    test: Test
    """One dispatch, with its inputs and expected values."""
    test_file: str
    result: Result
    """Of running `test_file` as written."""
    finished: bool

    @property
    def source(self) -> str:
        return self.test.dispatches[0].shader.source


@dataclass(frozen=True, slots=True)
class RegressionTest:
    folder: str
    """Where it belongs in llvm-project."""
    suffix: str
    text: str
    passes_with: str | None
    """The version of a fixed compiler. Without one, the test is a draft."""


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
    """By file name."""
    source: str = ""
    """The reproducer's. Where there is none, the culprit's."""
    result: Result | None = None
    """Of that shader's test."""
    compile_command: Sequence[str] = ()
    warnings: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of each of the finding's `compilers`."""
    ran_on_driver: bool = False
    regression_test: RegressionTest | None = None
