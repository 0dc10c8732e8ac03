"""A shader's own `// RUN:` lines, as DXC's and Clang's tests have them. They are read, and never run."""

import re
from contextlib import suppress

from shaderblame.model import UsageError
from shaderblame.suites.bare.stages import NAMED_STAGES
from shaderblame.suites.options import CommandLine, checked_profile, read_command_line, split_words

RUN = re.compile(r"(?m)^[ \t]*//[ \t]*RUN:(.*)")
COMPILER = re.compile(r"%?(?:.*[/\\])?(?:dxc\w*|fxc|clang(?:[-_]dxc|_cc1|-\d+)?)(?:\.exe)?")
TRIPLE = re.compile(r"\S*-(?:shadermodel(\d)\.(\d+)|vulkan[\d.]*)-([a-z]+)")
OF_CLANG = {"-hlsl-entry": "-E", "-fnative-half-type": "-enable-16bit-types"}
"""Options of Clang's front end, in DXC's spelling."""


def commands_in(source: str) -> list[CommandLine]:
    """The distinct compiles that should succeed. A line that cannot be read is left out."""
    commands: list[CommandLine] = []
    for text in re.split(r"\n|\||&&", re.sub(r"\\\s*\n", " ", "\n".join(RUN.findall(source)))):
        with suppress(UsageError):
            program, *words = split_words(text) or [""]
            if COMPILER.fullmatch(program) and "-verify" not in words:
                command = read_command_line(OF_CLANG.get(word, word) for word in words)
                command.profile = checked_profile(command.profile) or profile_of_triple(command.others)
                command.include_folders = [re.sub("%[Sp]", ".", name) for name in command.include_folders]
                command.others.clear()
                if command not in commands:
                    commands.append(command)
    return commands


def profile_of_triple(words: list[str]) -> str:
    """A Vulkan triple gives only the stage."""
    for found in filter(None, map(TRIPLE.fullmatch, words)):
        if stage := NAMED_STAGES.get(found[3]):
            return f"{stage}_{found[1]}_{found[2]}" if found[1] else str(stage)
    return ""
