"""Pair each shader of the trusted compiler with the suspect's build of it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from shaderblame.model import UsageError
from shaderblame.progress import say


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True, slots=True)
class Swap:
    """One file of a shader."""

    name: str
    """Its path in the install folder."""
    good: Path
    suspect: Path
    digests: tuple[str, str]


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """It follows links to folders."""
    for path in folder.iterdir():
        if not path.is_dir():
            yield path
        elif path.resolve() not in (here := above | {folder.resolve()}):
            yield from files_under(path, here)


def files_by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(files_under(folder)):
        if path.is_file() and not path.name.startswith(".") and path.name != "shaderblame.json":
            found[path.stem].append(path)
    return found


def pair_up(good: Path, suspect: Path) -> dict[str, list[Swap]]:
    """The swaps of each shader. One that the suspect did not build keeps its good build throughout."""
    goods, suspects = files_by_stem(good), files_by_stem(suspect)
    if not goods.keys() & suspects.keys():
        raise UsageError(f"{good} and {suspect} have no shader's name in common")
    if strays := suspects.keys() - goods.keys():
        say(f"{len(strays)} files of {suspect} have no good version, and are left out: {min(strays)}, ...")

    suspect_suffixes = {path.suffix for paths in suspects.values() for path in paths}

    def swap(path: Path) -> Swap:
        name, rivals = path.relative_to(good), suspects.get(path.stem, [])
        renamed = len(rivals) == len(goods[path.stem]) == 1 and (
            rivals[0].suffix == path.suffix or path.suffix not in suspect_suffixes
        )
        rival = suspect / name if suspect / name in rivals else rivals[0] if renamed else path
        return Swap(name.as_posix(), path, rival, (digest(path), digest(rival)))

    return {shader: list(map(swap, paths)) for shader, paths in goods.items()}


def unbuilt(shaders: Mapping[str, list[Swap]]) -> list[str]:
    """The files that the suspect's folder lacks, of the kinds that it has."""
    swaps = [swap for files in shaders.values() for swap in files]
    kinds = {swap.good.suffix for swap in swaps if swap.suspect != swap.good}
    return [swap.name for swap in swaps if swap.suspect == swap.good and swap.good.suffix in kinds]


def check_apart(**folders: Path) -> None:
    for (a, inner), (b, outer) in permutations(folders.items(), 2):
        if inner.resolve() == outer.resolve() or (
            a == "install" and inner.resolve().is_relative_to(outer.resolve())
        ):
            raise UsageError(f"--{a} must not be, or lie in, the folder of --{b}. Give a copy.")
