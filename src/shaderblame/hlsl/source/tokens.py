"""HLSL as tokens. Sources are kept with one space between tokens, so equal programs are equal text."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
TOKEN = re.compile(
    rf"""{COMMENT}|(
        \#[^\n]* | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])' | \.?\d(?:[eE][+-]|\#INF|[\w.])* | \w+
        | <<=|>>=|\+\+|--|&&|\|\||::|<<|>>|[-+*/%&|^<>=!]= | \S
    )""",
    re.VERBOSE,
)
WORD = re.compile(r"[A-Za-z_]\w*")


class Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


def tokens(source: str) -> list[str]:
    return [token for token in TOKEN.findall(source) if token]


def spaced(source: str) -> str:
    return " ".join(f"\n{token}\n" if token[0] == "#" else token for token in tokens(source))


class TokenLines:
    """A source with each token on a line of its own, so that a compiler's line numbers name tokens."""

    def __init__(self, source: str) -> None:
        found = [match for match in TOKEN.finditer(source) if match[1]]
        self.text = "".join(f"{match[1]}\n" for match in found)
        breaks = [match.start() for match in re.finditer("\n", source)]
        self.lines = [0, *(1 + bisect_right(breaks, match.start()) for match in found)]
        sizes = (len(match[1]) + (3 if match[1][0] == "#" else 1) for match in found)
        self.starts = list(accumulate(sizes, initial=0))
        """Of each token in the `spaced` source."""

    def source_line(self, line: int) -> int:
        return self.lines[line] if line < len(self.lines) else 0

    def line_at(self, place: int) -> int:
        """In the source, of a place in the `spaced` one."""
        return self.source_line(bisect_right(self.starts, place))

    def lines_between(self, start: int, end: int) -> range:
        return range(bisect_right(self.starts, start), bisect_right(self.starts, end - 1) + 1)


def edited(source: str, edits: Iterable[Edit]) -> str:
    """Of two edits that overlap, the outer or earlier one wins. Insertions at one place keep their order."""
    parts: list[str] = []
    done = 0
    for start, end, text in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if start >= done:
            parts += source[done:start], text
            done = end
    return spaced(" ".join([*parts, source[done:]]))


def unused_name(source: str, stem: str) -> str:
    taken = set(WORD.findall(source))
    return next(name for n in range(len(taken) + 1) if (name := f"{stem}{n or ''}") not in taken)
