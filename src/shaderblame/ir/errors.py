"""The ways in which reading or running a shader can end early."""

CONFUSION = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError)
"""What Python raises where the IR has a shape that the translator does not expect."""
NO_BODY = "call of a function that has no body"
"""The only kind of undefined behaviour that does not depend on the inputs."""


class IRError(Exception):
    """`kind` is the same for errors of one class. `detail` names the instruction, threads and address."""

    def __init__(self, kind: str, detail: str = "", line: int = 0) -> None:
        super().__init__(kind, detail, line)
        self.kind, self.detail, self.line = kind, detail, line

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else self.kind


class MalformedIR(IRError):
    """The input is certainly not a shader."""


class Unsupported(IRError):
    """The input may be valid, but it needs something that is not implemented or is beyond a limit."""


class UndefinedBehaviour(IRError):
    """The shader did something whose outcome Direct3D does not define."""


class StepLimit(IRError):
    """The shader did not finish."""
