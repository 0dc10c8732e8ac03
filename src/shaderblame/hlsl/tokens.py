"""HLSL as tokens. Sources are kept with one space between tokens, so equal programs are equal text."""

import re
from collections.abc import Iterable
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
