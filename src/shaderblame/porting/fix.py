"""A fix for one error, and the ways to give the suspect other code than DXC."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from shaderblame.oracle.refusals import Rule
from shaderblame.porting.code import Code
from shaderblame.porting.workspace import Edit

CLANG_ONLY = "#ifdef __hlsl_clang // Clang"
NOT_FOR_CLANG = "#ifndef __hlsl_clang // Clang"
"""Each goes on with the reason, which also tells our conditions from the user's own."""


class Fix(NamedTuple):
    edits: list[Edit]
    block: tuple[Path, str] | None = None
    """Definitions for the top of a file."""
    word: str = ""
    """If set, it is in the way of every shader that has this word, and not only of those with these lines."""
    rule: Rule | None = None
    """The cause, where the error's message does not tell it."""


Maker = Callable[[Code, int, str], Fix | None]
"""It gets the token and the message of an error."""


def together(parts: Iterable[list[Edit] | None]) -> list[Edit] | None:
    """None if there is no part, or one cannot be made."""
    edits: list[Edit] = []
    for part in parts:
        if part is None:
            return None
        edits += (edit for edit in part if edit not in edits)  # a macro may use its argument twice
    return edits or None


def file_of(code: Code, token: int) -> Path | None:
    place = code.in_file(code.tokens[token].place)
    return place.path if place else None


def for_clang(code: Code, token: int, reason: str, text: str) -> Fix | None:
    """Definitions that only Clang sees, so that DXC's binary stays as it is."""
    path = file_of(code, token)
    return Fix([], (path, f"{CLANG_ONLY} {reason}\n{text}\n#endif\n"), code.words[token]) if path else None


def once(name: str, text: str) -> str:
    """Several files of one shader may get the same function."""
    return f"#ifndef {name.upper()}\n#define {name.upper()}\n{text}\n#endif"


def hidden(code: Code, first: int, last: int, reason: str) -> list[Edit] | None:
    return code.between_lines(first, last, f"{NOT_FOR_CLANG} {reason}", "#endif")


def as_clang_reads(source: str) -> str:
    """The patched source, such that DXC too takes the branches that were written for Clang."""
    return source.replace(CLANG_ONLY, "#if 1 // Clang").replace(NOT_FOR_CLANG, "#if 0 // Clang")
