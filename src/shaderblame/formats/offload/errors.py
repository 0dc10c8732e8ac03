"""The three ways in which a test file can fail to become a dispatch."""

from shaderblame.model import Fault, Verdict


class Malformed(Exception):
    """The text breaks the format."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line, self.message = line, message


class Refused(Exception):
    """The pipeline reads well, but LLVM's offloader would not run it on this API."""


def unsupported(reason: str) -> Fault:
    return Fault(Verdict.UNSUPPORTED, reason)
