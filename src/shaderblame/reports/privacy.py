"""Issues and the page are made to be published, so they hold no absolute path."""

import os
import re
from pathlib import Path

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
NOT_CODE = re.compile(r'//.*|#.*|/\*(?s:.*?)\*/|"[^"\n]*"')


def end_of_path(text: str, start: int, end: int) -> int:
    """A folder's name may hold spaces and the like where that folder exists, or is one of Windows."""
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
    """The path from the current folder, for what lies in the user's project. Otherwise the last name."""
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


def public(text: str) -> str:
    pieces, done = [], 0
    while found := START.search(text, done):
        start = found.start("root")
        end = end_of_path(text, start, found.end())
        pieces += [text[done : found.start()], stand_in(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def public_code(source: str) -> str:
    """Outside comments, directives and strings, a slash divides."""
    return NOT_CODE.sub(lambda found: public(found[0]), source)
