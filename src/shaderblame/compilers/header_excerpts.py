"""Give each shader only the part of Clang's default header that it can refer to.

Parsing `hlsl.h` takes longer than compiling most shaders, and nearly all of it declares intrinsics that a
given shader never names. Leaving those out changes neither the code nor the errors. A precompiled header is
slower, and changes both: Clang declares its built-in types again after it has loaded one.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

TOKEN = re.compile(r'(?:[^#"{};]++|"(?:\\.|[^"\\])*+")*+(?P<delimiter>#.*|[{};])')
"""Text up to the next directive, brace or semicolon."""
LINE_MARKER = re.compile(r'# (\d+) (".*")')
MACRO = re.compile(r"#(?:define|undef) (\w+)")
NAMESPACE = re.compile(r"\s*(?:inline\s+)?namespace\b[\w:\s]*\{")
WORD = re.compile(r"\w+")
PREDEFINED = '"<built-in>"', '"<command line>"'


class Piece(NamedTuple):
    name: str
    """The function, type or macro that it declares. It is empty for a piece that every shader gets."""
    text: str
    marker: str = ""
    """Says where the text comes from, and that this is a system header. A macro has none."""


def declared_name(head: str) -> str:
    """From the text before a declaration's body or semicolon. Empty unless it is a function or a typedef."""
    words = head.split()
    if words[:1] == ["typedef"]:
        return words[-1] if words[-1].isidentifier() else ""
    before, _, parameters = head.rstrip().removesuffix("= delete").rstrip().rpartition("(")
    *_, type, name = "", "", *before.split()
    is_function = parameters.count(")") == 1 and parameters.endswith(")") and re.search(r"[\w>]$", type)
    return name if is_function and name.isidentifier() and type != "operator" else ""


def pieces_of(preprocessed: str) -> Iterator[Piece]:
    """The macros, and the declarations that are directly inside namespaces, in the output of `-E -dD`."""
    file, line = "", 0
    text, head, marker, depth = "", "", "", 0
    for token in TOKEN.finditer(preprocessed):
        delimiter, marker = token["delimiter"], marker or f"# {line} {file} 3\n"
        text += token[0]
        line += token[0].count("\n")
        stands_alone = delimiter[0] == "#" and text.lstrip() == delimiter
        if place := LINE_MARKER.match(delimiter):
            file, line = place[2], int(place[1]) - 1
            if not stands_alone:
                continue
        elif stands_alone and (macro := MACRO.match(delimiter)):
            if file not in PREDEFINED:
                yield Piece(macro[1], delimiter)
        elif stands_alone or (not depth and (delimiter == "}" or NAMESPACE.fullmatch(text))):
            yield Piece("", text, marker)
        else:
            head = head or (text[:-1] if delimiter in "{;" else "")
            depth += (delimiter == "{") - (delimiter == "}")
            if depth or not (delimiter == ";" or (delimiter == "}" and head.rstrip().endswith(")"))):
                continue
            yield Piece(declared_name(head), text, marker)
        text, head, marker = "", "", ""


def can_be_pasted(name: str, words: set[str]) -> bool:
    """Whether `##` could make the name out of these words."""
    ends = [0]
    for start in ends:
        found = (end for end in range(start + 1, len(name) + 1) if name[start:end] in words)
        ends += [end for end in found if end not in ends]
    return len(name) in ends


class Header:
    def __init__(self, preprocessed: str) -> None:
        pieces = list(pieces_of(preprocessed))
        self.macros = "".join(f"{piece.text}\n" for piece in pieces if not piece.marker)
        self.declarations = [
            Piece(name, "".join(f"{piece.marker}{piece.text}\n" for piece in run))
            for name, run in groupby(
                (piece for piece in pieces if piece.marker), key=lambda piece: piece.name
            )
        ]
        words: defaultdict[str, set[str]] = defaultdict(set)
        for name, run in groupby(pieces, key=lambda piece: piece.name):
            words[name].update(WORD.findall(" ".join(piece.text for piece in run)))
        self.mentions = {name: mentioned.intersection(words) for name, mentioned in words.items()}
        """For each name, the other names in its declarations."""

    def names_in(self, source: str) -> frozenset[str]:
        words = set(WORD.findall(source.replace("\\\n", "")))
        if "##" not in source:
            return frozenset(words.intersection(self.mentions))
        return frozenset(name for name in self.mentions if can_be_pasted(name, words))

    def excerpt_for(self, source: str) -> str:
        needed, unvisited = set(), {"", *self.names_in(source)}
        while unvisited:
            needed.add(name := unvisited.pop())
            unvisited |= self.mentions.get(name, set()) - needed
        # The declarations are already expanded, so the macros come after them.
        return "".join([piece.text for piece in self.declarations if piece.name in needed]) + self.macros


@functools.lru_cache(8)
def header_from(preprocessed: str) -> Header:
    """Many sets of options give the same text."""
    return Header(preprocessed)
