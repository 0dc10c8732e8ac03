"""Join and split command lines as this system's shells do."""

import re
import shlex
import sys
from collections.abc import Sequence

NEEDS_QUOTES_ON_WINDOWS = re.compile(r"""^$|[\s"'&|<>^(){};,`$]|^[@#]|^-[^-].*[.:]""")
"""What `cmd.exe` or PowerShell would interpret. PowerShell splits `-fspv-target-env=vulkan1.3` at the dot."""
EXPANDED_BY_POWERSHELL = re.compile(r'[$`"\u2018-\u201e]')
"""What it interprets even between double quotes. It takes typographic quotes for plain ones."""
SINGLE_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|(?<!\S)'((?:[^']|'')*)'(?!\S)""")
"""A whole word in single quotes, and the text in which they do not count."""


def windows_word(word: str) -> str:
    if not NEEDS_QUOTES_ON_WINDOWS.search(word):
        return word
    # A backslash escapes only a quote, or another backslash before a quote.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', r"\"") + '"'


def pasted_word(word: str) -> str:
    """No form of such a word suits both of Windows' shells, and PowerShell would run a `$(...)` in it."""
    if EXPANDED_BY_POWERSHELL.search(word):
        return "'" + re.sub(r"['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    return windows_word(word)


def command_line(words: Sequence[str]) -> str:
    """For people to paste into a shell."""
    return " ".join(map(pasted_word, words)) if sys.platform == "win32" else shlex.join(words)


def split_command_line(line: str) -> list[str]:
    """On Windows a backslash is part of a path, and so is an apostrophe within a word.

    Single quotes still group a word there, since PowerShell 5 drops the double quotes in an argument.
    """
    if sys.platform == "win32":
        from shaderblame.isolation import windows

        def requoted(found: re.Match[str]) -> str:
            return found[0] if found[1] is None else windows_word(found[1].replace("''", "'"))

        return windows.split_command_line(SINGLE_QUOTED.sub(requoted, line))
    return shlex.split(line)
