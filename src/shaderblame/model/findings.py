"""A finding, the description of its cause, and a failure for which no compiler is blamed."""

from enum import StrEnum

import msgspec

from shaderblame.model.shaders import SourceLine
from shaderblame.model.verdicts import Verdict


class FindingKind(StrEnum):
    MISCOMPILE = "miscompile"
    DISAGREEMENT = "disagreement"
    """Two compilers give different values, and the evidence neither accuses one nor excuses them."""
    COMPILER_CRASH = "compiler-crash"
    INVALID = "invalid"
    DEVICE_ERROR = "device-error"
    TIMEOUT = "timeout"
    COMPILE_ERROR = "compile-error"

    @classmethod
    def of(cls, verdict: Verdict) -> "FindingKind":
        return cls.MISCOMPILE if verdict in (Verdict.WRONG, Verdict.UNDEFINED) else cls(verdict)


class Description(msgspec.Struct, frozen=True, omit_defaults=True):
    """What experiments have shown about one cause. `triage.group.identity` makes the id from it."""

    vendor: str
    kind: FindingKind
    stage: str = ""
    message: str = ""
    """What the compiler or validator says, without names and numbers. Empty for a bare signal or a hang."""
    operation: str = ""
    """For invalid output, the kind of instruction that the validator rejects."""
    form: str = ""
    """The form of IR that the back end fails to rewrite, such as "i8 arithmetic" or "choice of pointers"."""
    cures: tuple[str, ...] = ()
    """The rewrites of which each alone makes the reproducer pass, the most specific first."""
    calls: tuple[str, ...] = ()
    """The intrinsics that the reproducer calls, excluding loads, stores, barriers and bit casts."""
    features: tuple[str, ...] = ()
    """The language features in the reproducer."""
    changes: tuple[str, ...] = ()
    """What the guilty pass gets wrong, such as "trunc" or "address in struct"."""
    source: str = ""
    """A digest of the shader, which identifies the cause only if nothing else is known."""
    crash_address: str = ""
    """For a crash in an unnamed function, the low 12 bits of its address. It holds for one build only."""


class Finding(msgspec.Struct, kw_only=True):
    id: str = ""
    """The same for one cause, whatever shader, seed, build or machine showed it."""
    aliases: list[str] = []
    """Further ids that stand for this finding, such as those of causes that were merged into it."""
    kind: FindingKind
    title: str
    compiler: str | None = ""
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
    """The instruction for that line, in the IR of the guilty stage."""
    signature: str = ""
    cause: Description | None = None
    testimony: list[str] = []
    """The experiments that show why this compiler is blamed, or why neither is."""
    evidence: list[str] = []
    """The experiments that show what the bug needs, and why these failures are one finding."""
    compilers: dict[str, Verdict] = {}
    known: bool = False
    note: str = ""
    url: str = ""
    """The note and the URL come from the file of known bugs."""
    found_after: float | None = None
    """Seconds into a run of `fuzz`."""
    issue: str = ""
    reproducer: str | None = None
    regression_test: str | None = None

    @property
    def ids(self) -> list[str]:
        return [self.id, *self.aliases]


class Unblamed(msgspec.Struct, frozen=True):
    test: str
    device: str
    reason: str
    line: SourceLine | None = None
