"""Find the options with which DXC builds a shader, where the user gave none."""

import re
from dataclasses import replace

from shaderblame.model import Fault, Shader, Verdict
from shaderblame.model.shaders import Stage
from shaderblame.suites.bare.conditions import defines_for, without_comments
from shaderblame.suites.bare.interface import built

MINOR_VERSIONS = (0, 2, 3, 4, 5, 6, 7, 8)
FIRST_MINOR = {Stage.LIBRARY: 3, Stage.MESH: 5, Stage.AMPLIFICATION: 5}
OLD_LANGUAGE = ("-HV", "2018")
MOST_GUESSES = 6
UNDECLARED = re.compile(r":(\d+):\d+: error: (?:use of undeclared identifier|unknown type name) '(\w+)'")


def failure(shader: Shader) -> Fault | None:
    try:
        flaw = built(shader).flaw
    except Fault as fault:
        return fault
    return Fault(Verdict.INVALID, *flaw) if flaw else None


def profiles_for(shader: Shader) -> list[str]:
    """The lowest comes first. A profile with no version, such as `ps`, gives only the stage."""
    if "_" in shader.profile:
        return [shader.profile]
    first = max(FIRST_MINOR.get(shader.stage, 0), 2 if "-enable-16bit-types" in shader.flags else 0)
    return [f"{shader.profile}_6_{minor}" for minor in MINOR_VERSIONS if minor >= first]


def completed(shader: Shader) -> Shader:
    """With the lowest profile that builds it, and with `-HV 2018` or further defines if it needs them.

    Where nothing helps, it gets the highest profile, so that DXC's error is about the shader itself.
    """
    profiles = profiles_for(shader)
    lowest, highest = (replace(shader, profile=profiles[at]) for at in (0, -1))
    if not failure(lowest):
        return lowest
    if not (working := buildable(highest)):
        return highest
    each = (replace(working, profile=profile) for profile in profiles)
    return next((candidate for candidate in each if not failure(candidate)), working)


def buildable(shader: Shader) -> Shader | None:
    for _ in range(MOST_GUESSES):
        if not (fault := failure(shader)):
            return shader
        if fault.verdict is not Verdict.COMPILE_ERROR:
            return None
        older = replace(shader, flags=(*shader.flags, *OLD_LANGUAGE))
        if not any(flag.startswith("-HV") for flag in shader.flags) and not failure(older):
            return older
        if not (defines := declaring_defines(shader, fault.detail)):
            return None
        shader = replace(shader, defines=(*shader.defines, *defines.items()))
    return None


def declaring_defines(shader: Shader, messages: str) -> dict[str, str]:
    """The defines that switch on the first mention of a name that DXC does not know."""
    code, given = without_comments(shader.source), dict(shader.defines)
    for line, name in UNDECLARED.findall(messages):
        first = re.search(rf"\b{name}\b", code)
        declared = code.count("\n", 0, first.start() if first else None) + 1
        defines = {k: v for k, v in defines_for(code, declared).items() if k not in given}
        if declared < int(line) and defines:
            return defines
    return {}
