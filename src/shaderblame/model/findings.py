"""One bug, and a failure that is held against nobody."""

from enum import StrEnum

import msgspec

from shaderblame.model.shaders import SourceLine
from shaderblame.model.verdicts import Verdict


class FindingKind(StrEnum):
    MISCOMPILE = "miscompile"
    COMPILER_CRASH = "compiler-crash"
    INVALID = "invalid"
    DEVICE_ERROR = "device-error"
    TIMEOUT = "timeout"
    COMPILE_ERROR = "compile-error"
    DISAGREEMENT = "disagreement"
    """Two compilers give different values, and the evidence neither accuses one nor excuses them."""

    @classmethod
    def of(cls, verdict: Verdict) -> "FindingKind":
        return cls.MISCOMPILE if verdict in (Verdict.WRONG, Verdict.UNDEFINED) else cls(verdict)


class Finding(msgspec.Struct, kw_only=True):
    id: str = ""
    """The same for one cause, whatever shader, seed, build or machine showed it."""
    kind: FindingKind
    title: str
    compiler: str = ""
    """The name of the compiler at fault, which may be the baseline. None for a disagreement."""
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
