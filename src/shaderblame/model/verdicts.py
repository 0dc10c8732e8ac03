"""How a test or a command can end."""

from enum import IntEnum, StrEnum

MALFORMED = "malformed test"
"""The signature of a test file that cannot be read. It is `unsupported`, yet it fails the job."""
NOT_COMPARED = "not compared: "
"""How the detail starts where a bare shader is `unsupported`."""


class Verdict(StrEnum):
    PASS = "pass"
    WRONG = "wrong"
    UNDEFINED = "undefined"
    COMPILE_ERROR = "compile-error"
    COMPILER_CRASH = "compiler-crash"
    INVALID = "invalid"
    DEVICE_ERROR = "device-error"
    TIMEOUT = "timeout"
    FLAKY = "flaky"
    INCONCLUSIVE = "inconclusive"
    """The builds differ, and the inputs that were tried cannot tell whether they may."""
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"

    @property
    def failed(self) -> bool:
        return self not in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.SKIPPED)

    @property
    def accuses(self) -> bool:
        """Whether it is a failure that a finding can be made of."""
        return self.failed and self not in (Verdict.FLAKY, Verdict.INCONCLUSIVE)


class Status(IntEnum):
    """A command's exit status."""

    NOTHING_FOUND = 0
    FOUND = 1
    NOT_DONE = 2
    INTERRUPTED = 130


class UsageError(Exception):
    """The command cannot do its job. The message names the cause, and is all that the user sees."""


class Fault(Exception):
    """A step ended one test early. Faults with one cause have equal signatures."""

    shader = ""
    """The shader that was being compiled or run, once the runner knows it."""

    def __init__(self, verdict: Verdict, detail: str, signature: str = "") -> None:
        super().__init__(verdict, detail, signature)
        self.verdict, self.detail, self.signature = verdict, detail, signature

    def __str__(self) -> str:
        return self.detail
