"""Swap shaders in the folder that a harness loads, and always put that folder back."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from shaderblame import cache
from shaderblame.files import write_atomically
from shaderblame.model import UsageError
from shaderblame.progress import say
from shaderblame.toolchains.store import cache_root

RECORD, ORIGINALS = "record.json", "originals"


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


def files_by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.name.startswith(".") and path.name != "shaderblame.json":
            found[path.stem].append(path)
    return found


def pair_up(good: Path, suspect: Path) -> dict[str, list[Swap]]:
    """By shader. One that the suspect compiler did not build stays good throughout."""
    goods, suspects = files_by_stem(good), files_by_stem(suspect)
    if not goods.keys() & suspects.keys():
        raise UsageError(f"{good} and {suspect} have no shader's name in common")
    if strays := suspects.keys() - goods.keys():
        say(f"{len(strays)} files of {suspect} have no good version, and are left out: {min(strays)}, ...")

    def swap(path: Path) -> Swap:
        name, rivals = path.relative_to(good), suspects.get(path.stem, [])
        renamed = len(rivals) == len(goods[path.stem]) == 1
        rival = suspect / name if suspect / name in rivals else rivals[0] if renamed else path
        return Swap(name.as_posix(), path, rival, (digest(path), digest(rival)))

    return {shader: list(map(swap, paths)) for shader, paths in goods.items()}


def check_apart(**folders: Path) -> None:
    for (a, inner), (b, outer) in permutations(folders.items(), 2):
        if inner.resolve() == outer.resolve() or (
            a == "install" and inner.resolve().is_relative_to(outer.resolve())
        ):
            raise UsageError(f"--{a} must not be, or lie in, the folder of --{b}. Give a copy.")


class Record(msgspec.Struct):
    ours: dict[str, tuple[str, str]]
    """Each file that may be replaced, and the digests of what we put there."""
    new_folders: list[str]


class Installation:
    """The originals wait in a folder beside the install folder, where the run after a kill finds them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.backup = self.folder.with_name(f".{self.folder.name}.shaderblame-backup")
        self.shaders: Mapping[str, list[Swap]] = {}
        self.installed: dict[str, str] = {}

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            lock = FileLock(cache_root() / "locks" / cache.key(self.folder)).acquire(timeout=0)
        except Timeout:
            raise UsageError(f"another `shaderblame blame` is using {self.folder}") from None
        with lock:
            if self.backup.exists():
                say(f"Restoring {self.folder}, which an earlier run could not.")
                self.restore(keep_changed=True)
            try:
                yield
            finally:
                self.restore(keep_changed=False)

    def take_over(self, shaders: Mapping[str, list[Swap]]) -> None:
        self.shaders = shaders
        swaps = [swap for files in shaders.values() for swap in files]
        for swap in swaps:
            if (path := self.folder / swap.name).is_symlink() or path.exists():
                (self.backup / ORIGINALS / swap.name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, self.backup / ORIGINALS / swap.name, follow_symlinks=False)
        parents = {
            parent
            for swap in swaps
            for parent in Path(swap.name).parents
            if not (self.folder / parent).exists()
        }
        record = Record({swap.name: swap.digests for swap in swaps}, sorted(map(str, parents), reverse=True))
        write_atomically(self.backup / RECORD, msgspec.json.encode(record))  # nothing has changed before this

    def install(self, suspects: frozenset[str]) -> None:
        for shader, swaps in self.shaders.items():
            for swap in swaps:
                if self.installed.get(swap.name) != (wanted := swap.digests[shader in suspects]):
                    # This leaves a link's target as it is, and is quicker than a rename over the file.
                    (self.folder / swap.name).unlink(missing_ok=True)
                    write_atomically(
                        self.folder / swap.name,
                        (swap.suspect if shader in suspects else swap.good).read_bytes(),
                    )
                    self.installed[swap.name] = wanted

    def restore(self, keep_changed: bool) -> None:
        """With `keep_changed`, a file that someone has put there since is newer than our copy."""
        if (self.backup / RECORD).exists():
            record = msgspec.json.decode((self.backup / RECORD).read_bytes(), type=Record)
            for name, ours in record.ours.items():
                path, original = self.folder / name, self.backup / ORIGINALS / name
                if keep_changed and path.is_file() and digest(path) not in ours:
                    continue
                if original.is_symlink() or original.exists():
                    staged = path.with_name(f".{path.name}.restored.partial")
                    staged.unlink(missing_ok=True)
                    shutil.copy2(original, staged, follow_symlinks=False)
                    staged.replace(path)
                else:
                    path.unlink(missing_ok=True)
            for partial in self.folder.rglob(".*.partial"):
                if (
                    partial.with_name(partial.name[1:].rsplit(".", 2)[0]).relative_to(self.folder).as_posix()
                    in record.ours
                ):
                    partial.unlink()
            for folder in record.new_folders:
                with suppress(OSError):
                    (self.folder / folder).rmdir()
            (self.backup / RECORD).unlink()
        shutil.rmtree(self.backup, ignore_errors=True)
