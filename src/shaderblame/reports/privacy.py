"""Take absolute paths and private names out of what is made to be published."""

import os
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec

from shaderblame.model import SourceLine
from shaderblame.toolchains.store import cache_root, toolchain_root

START = re.compile(
    r"""(?:(?<![^\s"'`(\[{<=,;:@|>!])|(?<=\s-[A-Za-z])|(?<=^-[A-Za-z]))
        (?:file://(?:/(?=[A-Za-z]:))?)?
        (?P<root>[A-Za-z]:[\\/]+|\\{2,4}(?:\?\\+[A-Za-z]:\\+|(?=[\w.$-]{2,}\\+\w))|/)(?=[\w.$~@+-])""",
    re.VERBOSE,
)
NAME = r"""[^\s\\/"'`()\[\]{}<>,;:|*?]+"""
PLAIN_FOLDER = re.compile(NAME + r"[\\/]+")
ANY_FOLDER = re.compile(r"[^\n\\/]{1,255}[\\/]+")
WINDOWS_FOLDER = re.compile(rf"{NAME}(?: \(?{NAME}\)?){{1,3}}\\+")
LAST_NAME = re.compile(f"(?:{NAME})?")
HOME = re.compile(r"(?:[A-Za-z]:)?/(?:home|Users)/[^/]+/?")
NOT_CODE = re.compile(r'//.*|#(?![ \t]*(?:define|if|elif)\b).*|/\*(?s:.*?)\*/|"[^"\n]*"')
QUOTED_SOURCE = re.compile(r"(?m)^( *\d+ \| .*|.*(?=\n[ \t~]*\^[ ~]*$))")
"""A line of source in a message of Clang, which numbers it, or of DXC, which only puts a caret below it."""
DEFINITION = re.compile(r"^(-D[^=]*=)(?![/\"']|[A-Za-z]:)(.*)", re.DOTALL)
NAME_IN_CODE = re.compile(r"`[^`]*`|'[^']*'|\w+(?=\[)")


def end_of_path(text: str, start: int, end: int) -> int:
    """A folder's name may hold spaces and brackets if that folder exists, or if the path is a Windows one."""
    while True:
        unusual = ANY_FOLDER.match(text, end)
        step = (
            PLAIN_FOLDER.match(text, end)
            or (unusual if unusual and os.path.isdir(text[start : unusual.end()]) else None)  # noqa: PTH112
            or (WINDOWS_FOLDER.match(text, end) if text[end - 1] == "\\" else None)
        )
        if not step:
            break
        end = step.end()
    if text.startswith(home := str(Path.home()), start) and start + len(home) > end:
        end = start + len(home)
    last = LAST_NAME.match(text, end)
    return last.end() if last else end


def stand_in(written: str) -> str:
    """A path in the user's project becomes relative to the current folder. Any other keeps its last name."""
    plain = re.sub(r"[\\/]+", "/", written)
    path, here, home = Path(plain), Path.cwd(), Path.home()
    if path == home != Path("/") or HOME.fullmatch(plain):
        return "~"
    first, *others = plain.strip("/").split("/")
    if written[0] == "/" and not (others and (others[1:] or path.suffix or os.path.isdir(f"/{first}"))):  # noqa: PTH112
        return written  # an option of TAEF, or a division
    hidden = any(path.is_relative_to(root.absolute()) for root in (cache_root(), toolchain_root()))
    if path.is_relative_to(here) and not (
        hidden or here in home.parents or path.is_relative_to(home / ".cache")
    ):
        return path.relative_to(here).as_posix()
    return path.name


def without_paths(text: str) -> str:
    pieces, done = [], 0
    while found := START.search(text, done):
        start = found.start("root")
        end = end_of_path(text, start, found.end())
        pieces += [text[done : found.start()], stand_in(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def public(text: str) -> str:
    """The text with a stand-in for each absolute path. Source that it quotes keeps its divisions."""
    if "/" not in text and "\\" not in text:
        return text
    if definition := DEFINITION.match(text):
        return definition[1] + public_code(definition[2])
    pieces = enumerate(QUOTED_SOURCE.split(text))
    return "".join(public_code(piece) if number % 2 else without_paths(piece) for number, piece in pieces)


def public_code(source: str) -> str:
    """In HLSL a path can stand only in a comment, a string or a directive such as `#include`."""
    return NOT_CODE.sub(lambda found: without_paths(found[0]), source)


def published(value: Any, names: Mapping[str, str] | None = None) -> Any:
    """The same plain data with no path in any string. A string that is a key of `names` becomes its value."""
    each = partial(published, names=names)
    if type(value) is str:
        return names[value] if names and value in names else public(value)
    if isinstance(value, SourceLine):
        return replace(value, file=public(value.file), text=public_code(value.text))
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(each, value))
    if isinstance(value, dict):
        return {each(key): each(item) for key, item in value.items()}
    if isinstance(value, msgspec.Struct):
        return type(value)(**each(msgspec.structs.asdict(value)))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{field.name: each(getattr(value, field.name)) for field in fields(value)})
    return value


def distinct_names(names: Iterable[str]) -> dict[str, str]:
    """A public name for each. Those of `/a/clang` and `/b/clang` are `clang` and `clang (2)`."""
    chosen: dict[str, str] = {}
    for name in sorted(dict.fromkeys(names), key=lambda name: public(name) != name):
        offers = chain([public(name)], (f"{public(name)} ({number})" for number in count(2)))
        chosen[name] = next(offer for offer in offers if offer not in chosen.values())
    return chosen


def concealed(text: str, names: Container[str]) -> str:
    """With `_` for those names where they stand as code, and for every mangled name."""

    def blank(word: re.Match[str]) -> str:
        is_article = word[0] == "a" and re.match(
            r" [a-z]{2}", word.string[word.end() :]
        )  # in a quoted message
        return "_" if word[0] in names and not is_article else word[0]

    text = re.sub(r"\b_Z\w+", "_", text)
    return NAME_IN_CODE.sub(lambda quoted: re.sub(r"\w+", blank, quoted[0]), text)
