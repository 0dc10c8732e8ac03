"""The title of a finding."""

import os
import re
from collections.abc import Sequence

from shaderblame.formats.markdown import code
from shaderblame.model.findings import FindingKind
from shaderblame.wording import count, join

FAMILIES_IN_TITLE = 3
HEADLINES = {
    FindingKind.MISCOMPILE: "Miscompilation of",
    FindingKind.COMPILER_CRASH: "A compiler crash on",
    FindingKind.INVALID: "Invalid output for",
    FindingKind.DEVICE_ERROR: "A device error in",
    FindingKind.TIMEOUT: "A hang on",
    FindingKind.COMPILE_ERROR: "A compile error in",
}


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
