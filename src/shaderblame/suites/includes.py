"""Make a shader self-contained, so that its text alone identifies it and can travel."""

import functools
import hashlib
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from shaderblame.files import open_text
from shaderblame.hlsl.source.directives import Include, includes
from shaderblame.model import Fault, Shader, Target, UsageError
from shaderblame.model.shaders import Origin
from shaderblame.suites.folders import printable

PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
GUARD = re.compile(
    r"(?>\s|//.*|/\*[\s\S]*?\*/)*+#\s*if(?:ndef\s+|\s*!\s*defined[\s(]+)(\w+).*\s+#\s*define\s+\1\b"
)
HAS_INCLUDE = re.compile(r'__has_include\s*\(\s*["<]([^">\n]+)[">]\s*\)')
LARGEST_SOURCE = 8 << 20
DEEPEST, MOST_COMPUTED = 100, 64
QUESTION = "SHADERBLAME_INCLUDES"
ANSWER = re.compile(rf'{QUESTION} (\d+) *(?:["<]([^">\n]+)[">])?')
ON_DXC, ON_VULKAN = "defined(__hlsl_dx_compiler)", "defined(__spirv__)"
AS_CLANG = {
    "__hlsl_dx_compiler": "",
    "__DXC_VERSION_MAJOR": "",
    "__HLSL_VERSION": "2028",
    "__clang_major__": "23",
}
SIDES = {
    f"{ON_DXC} && !{ON_VULKAN}": {},
    f"{ON_DXC} && {ON_VULKAN}": {"__spirv__": "1"},
    f"!{ON_DXC} && !{ON_VULKAN}": AS_CLANG,
    f"!{ON_DXC} && {ON_VULKAN}": AS_CLANG | {"__spirv__": "1"},
}
"""By the condition that picks a compiler and a target, the macros that show DXC's preprocessor that side."""


class File(NamedTuple):
    path: Path
    text: str
    label: str
    """Its name in reports."""
    first_line: int = 1


class Finder(Protocol):
    def __call__(self, folder: Path, name: str) -> File | None: ...


def on_disk(*roots: Path) -> Finder:
    roots = tuple(root.resolve() for root in roots)

    @functools.cache  # many shaders share their headers
    def find(folder: Path, name: str) -> File | None:
        if not (path := in_any_case(folder / name)):
            return None
        with open_text(path) as file:
            text = file.read(LARGEST_SOURCE + 1)
        return File(path, text, label_of(path, roots))

    return find


def label_of(path: Path, roots: Sequence[Path]) -> str:
    """It starts at the first root that holds the file, so that it tells nothing of this machine."""
    labels = (path.relative_to(root).as_posix() for root in roots if path.is_relative_to(root))
    return printable(next(labels, path.name))


def in_any_case(path: Path) -> Path | None:
    """The file that Windows would open."""
    with suppress(OSError, ValueError, RuntimeError):  # the last is for a link to itself
        if not path.is_file():
            path, *parts = map(Path, path.resolve().parts)
            for part in parts:
                alike = (other for other in path.iterdir() if other.name.casefold() == part.name.casefold())
                path = path / part if (path / part).exists() else min(alike)
        return path.resolve() if path.is_file() else None
    return None


@functools.lru_cache(1024)
def includes_in(text: str) -> tuple[Include, ...]:
    return tuple(includes(text))


Site = tuple[tuple[Path, int], ...]
"""A directive: its file and offset, after those of each directive that led there."""


class Piece(NamedTuple):
    text: str
    file: File
    line: int


@dataclass(slots=True)
class Expansion:
    """One pass over a file and all that it includes."""

    folders: Sequence[Path]
    find: Finder
    answers: Mapping[Site, Mapping[str, str]]
    """For computed includes, the file's name on each side."""
    asking: bool
    skip_repeats: bool
    questions: list[Site] = field(default_factory=list)
    inlined: dict[Path, list[Site]] = field(default_factory=dict)
    """By file, the branches of `#if` around each of its copies."""
    size: int = 0

    def located(self, name: str, chain: Sequence[Path]) -> File | None:
        folders = (chain[-1].parent, *self.folders, *(path.parent for path in reversed(chain[:-1])))
        return next(filter(None, (self.find(folder, name.replace("\\", "/")) for folder in folders)), None)

    def pieces(self, file: File, site: Site = (), branches: Site = ()) -> Iterator[Piece]:
        self.size += len(file.text)
        if self.size > LARGEST_SOURCE or len(site) > DEEPEST:
            name = site[0][0].name if site else file.label
            raise UsageError(
                f"{name} and its included files exceed {LARGEST_SOURCE >> 20} MiB or {DEEPEST} levels"
            )
        chain = [*(path for path, _ in site), file.path]
        text = HAS_INCLUDE.sub(lambda found: str(int(bool(self.located(found[1], chain)))), file.text)
        done, line = 0, file.first_line
        for include in includes_in(text):
            yield Piece(text[done : include.start], file, line)
            line += text.count("\n", done, include.start)
            directive = Piece(text[include.start : include.end], file, line)
            own = [(file.path, start) for start in include.branches[bool(GUARD.match(text)) :]]
            yield from self.included(
                include, directive, (*site, (file.path, include.start)), (*branches, *own)
            )
            done, line = include.end, line + directive.text.count("\n")
        yield Piece(text[done:], file, line)

    def included(self, include: Include, directive: Piece, site: Site, branches: Site) -> Iterator[Piece]:
        if include.file:
            yield from self.contents(include.file, directive, site, branches)
        elif len(names := set(self.answers.get(site, {}).values())) == 1:
            yield from self.contents(names.pop(), directive, site, branches)
        elif names:
            for number, (side, name) in enumerate(self.answers[site].items()):
                yield directive._replace(text=f"\n#if {side}\n")
                on_side = (directive.file.path, -1 - number)
                yield from self.contents(name, directive, (*site, on_side), (*branches, *site, on_side))
                yield directive._replace(text="\n#endif\n")
        else:
            self.questions.append(site)
            question = f"{QUESTION} {len(self.questions) - 1} {include.macro}"
            yield directive._replace(text=question) if self.asking else directive

    def contents(self, name: str, directive: Piece, site: Site, branches: Site) -> Iterator[Piece]:
        chain = [path for path, _ in site]
        if not (file := self.located(name, chain)):
            text = directive.text if name in directive.text else f'#include "{name}"'
            yield directive._replace(text="" if self.asking else text)
            return
        if file.path in chain:  # a file that includes itself has a guard, which makes the inner copy empty
            return
        once, copies = PRAGMA_ONCE.search(file.text), self.inlined.setdefault(file.path, [])
        if self.skip_repeats and (once or GUARD.match(file.text)):
            if any(branches[: len(earlier)] == earlier for earlier in copies):
                return
            copies.append(branches)
        if once:
            guard = f"INCLUDED_{hashlib.sha256(file.text.encode()).hexdigest()[:12]}"
            yield directive._replace(text=f"#ifndef {guard}\n#define {guard}\n")
            file = file._replace(text=PRAGMA_ONCE.sub("", file.text))
        yield from self.pieces(file, site, branches)
        yield directive._replace(text="\n#endif\n" if once else "\n")


def with_includes(
    shader: Shader, file: File, folders: Sequence[Path], find: Finder, skip_repeats: bool = False
) -> Shader:
    """The shader with that file as its source. What is not found stays, and is an error where it is reached.

    The search is beside the including file, in `folders`, then beside the files that led to it.
    `skip_repeats` leaves out the copies of a guarded header that an earlier copy must have made empty.
    """
    answers: dict[Site, Mapping[str, str]] = {}

    def expanded(asking: bool) -> tuple[Shader, list[Site]]:
        expansion = Expansion(folders, find, answers, asking, skip_repeats)
        pieces = list(expansion.pieces(file))
        source = sys.intern("".join(piece.text for piece in pieces))  # many tests share one
        return replace(shader, source=source, origins=origins_of(pieces)), expansion.questions

    for _ in range(MOST_COMPUTED):
        whole, questions = expanded(asking=False)
        # Only the first that is reached can be answered: its file may define the macros of the next.
        if not questions or not (answer := first_reached(expanded(asking=True)[0])):
            return whole
        answers[questions[answer[0]]] = answer[1]
    raise UsageError(f"{file.label} has more than {MOST_COMPUTED} includes that macros name")


def has_computed_includes(file: File, folders: Sequence[Path], find: Finder) -> bool:
    expansion = Expansion(folders, find, {}, False, False)
    return any(expansion.questions for _ in expansion.pieces(file))


def first_reached(asking: Shader) -> tuple[int, dict[str, str]] | None:
    """Its number, and the file that it names on each side that reaches it."""
    from shaderblame.compilers.preprocessor import preprocess

    reached: dict[int, dict[str, str]] = {}
    body = re.sub(r"(?m)^[ \t]*#[ \t]*error\b", "//", asking.source)
    for side, macros in SIDES.items():
        prelude = "".join(f"#undef {n}\n" + f"#define {n} {v}\n" * bool(v) for n, v in macros.items())
        try:
            text = preprocess(replace(asking, source=prelude + body), Target.DXIL).source
        except Fault:
            continue
        for number, name in ANSWER.findall(text):
            if name:
                reached.setdefault(int(number), {})[side] = name
    return min(reached.items(), default=None)


def origins_of(pieces: Sequence[Piece]) -> tuple[Origin, ...]:
    origins, start = [], 1
    for text, file, line in pieces:
        if text.strip():
            origins.append(Origin(start, file.label, line))
        start += text.count("\n")
    return tuple(origins)
