"""Find the preprocessor directives that read files, in every spelling that a compiler accepts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

SPLICE = r"(?:(?:\\|\?\?/)[^\S\r\n]*+(?:\r\n|\n\r?|\r))"


def spliced(word: str) -> str:
    """A pattern for the word that allows a backslash and a line break between any two of its letters."""
    return f"{SPLICE}*+".join(map(re.escape, word))


BLOCK_COMMENT = rf"{spliced('/*')}[\s\S]*?(?:{spliced('*/')}|\Z)"
BLANKS = rf"(?:[^!-~\r\n]|\\[uU][0-9a-fA-F]{{4,8}}|{SPLICE}|(?>{BLOCK_COMMENT}))*+"
HASH = rf"(?:#|{spliced('%:')}|\?\?=)"
NAMES = "|".join(map(spliced, ("include_next", "include", "import", "embed", "__include_macros")))
READING = rf"{HASH}{BLANKS}(?P<name>{NAMES})(?!{SPLICE}*+[0-9A-Za-z_])"
LINE_COMMENT = rf"{spliced('//')}(?:{SPLICE}|.)*+"
REST = rf"(?:{SPLICE}|(?>{BLOCK_COMMENT})|(?!//).)*+"
SCAN = (
    rf"""(?m)^(?P<indent>{BLANKS}){READING}{BLANKS}(?:["<](?P<file>[^">\n]+)[">]|(?P<macro>{REST}))"""
    rf"|^{BLANKS}{HASH}{BLANKS}(?P<condition>if|el|endif)"
    rf"""|{BLOCK_COMMENT}|{LINE_COMMENT}|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])'|{SPLICE}"""
)


class Include(NamedTuple):
    start: int
    end: int
    file: str
    macro: str
    """If the directive names no file: the text that must expand to a file's name."""
    branches: tuple[int, ...]
    """The offset of each `#if` or `#else` that encloses it."""


def includes(source: str) -> Iterator[Include]:
    """Every `#include` outside comments, whichever way the conditionals go."""
    branches: list[int] = []
    for found in re.finditer(SCAN, source) if re.search(READING, source) else ():
        if condition := found["condition"]:
            if condition != "if":
                del branches[-1:]
            if condition != "endif":
                branches.append(found.start())
        elif re.sub(SPLICE, "", found["name"] or "") in ("include", "import"):
            start = found.end("indent") if found["indent"].strip(" \t") else found.start()
            file = re.sub(SPLICE, "", found["file"] or "")
            yield Include(start, found.end(), file, found["macro"] or "", tuple(branches))


def sealed(source: str) -> str:
    """The source with `#error` for each directive that would read a file. Suites inline the allowed files.

    Comments and strings are not spared, so that no compiler can find a directive that this has missed.
    """

    def refused(found: re.Match[str]) -> str:
        before = found[0][: found.start("name") - found.start()]
        return before + "error cannot find the included file" + "\\\n" * found["name"].count("\n")

    count = 1
    while count:  # what follows one # as a comment can hold another
        source, count = re.subn(READING, refused, source)
    return source
