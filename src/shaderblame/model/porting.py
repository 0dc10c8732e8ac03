"""What keeps a user's shaders from compiling with the suspect."""

from enum import StrEnum

import msgspec

from shaderblame.model.shaders import SourceLine
from shaderblame.model.verdicts import NOT_COMPARED

ONLY_COMPILED = NOT_COMPARED + "only compiled"
"""How the detail starts where the suspect builds a shader of a stage that no device runs."""
PATCHED = "+patch"
"""It ends the name of the test of a shader with `port.patch` applied."""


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
