"""An output folder in which we replace and remove only what we wrote ourselves."""

import hashlib
import itertools
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from shaderblame.files import write_atomically
from shaderblame.progress import say

LEDGER = ".shaderblame-files.json"
Ledger = dict[str, list[str]]
"""Each file that we wrote, with the digests that it may have."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_ledger(folder: Path) -> Ledger:
    try:
        ledger = msgspec.json.decode((folder / LEDGER).read_bytes(), type=Ledger)
    except (OSError, msgspec.DecodeError):
        return {}
    return {
        name: digests
        for name, digests in ledger.items()
        if (folder / name).resolve().is_relative_to(folder.resolve())
    }


def set_aside(path: Path) -> None:
    spare = next(p for n in itertools.count(1) if not (p := path.with_stem(f"{path.stem}.kept-{n}")).exists())
    path.rename(spare)
    say(f"{path} was not ours to replace. It is now {spare.name}.")


def publish(folder: Path, files: Mapping[str, bytes | str], replace_all: bool = True) -> None:
    """Write the files. With `replace_all`, those of earlier runs go, unless someone has edited them."""
    contents = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
    old, new = read_ledger(folder), {name: [digest(content)] for name, content in contents.items()}
    # Both are recorded first, so that a kill midway leaves no file of ours unclaimed.
    write_atomically(
        folder / LEDGER, msgspec.json.encode({n: old.get(n, []) + new.get(n, []) for n in old | new})
    )

    def ours(name: str) -> bool:
        return (folder / name).is_file() and digest((folder / name).read_bytes()) in old.get(
            name, []
        ) + new.get(name, [])

    for name, content in contents.items():
        if (folder / name).exists() and not ours(name):
            set_aside(folder / name)
        write_atomically(folder / name, content)
    if replace_all:
        for name in filter(ours, old.keys() - new.keys()):
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # it still holds something
                    (folder / parent).rmdir()
    write_atomically(folder / LEDGER, msgspec.json.encode(new if replace_all else old | new))
