"""An output folder in which we replace only what the same kind of command wrote, and lose no finding."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from enum import Enum, auto
from pathlib import Path, PurePosixPath

import msgspec

from shaderblame.compilers.prebuilt import MANIFEST, SUFFIXES
from shaderblame.files import write_atomically, write_output
from shaderblame.progress import say

LEDGER = ".shaderblame-files.json"
EARLIER, FOLLOW_UP = "earlier", "follow-up"
Ledger = dict[str, list[str]]
"""Each file that we wrote, with the digests that it may have."""


class Output(Enum):
    REPORT = auto()
    BINARIES = auto()
    EXPORTED_TESTS = auto()

    @classmethod
    def of(cls, name: str) -> "Output":
        if "/" in name:
            return cls.REPORT
        if name == MANIFEST or name.endswith(tuple(SUFFIXES.values())):
            return cls.BINARIES
        return cls.EXPORTED_TESTS if name.endswith(".test") else cls.REPORT


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_ledger(folder: Path) -> Ledger:
    try:
        ledger = msgspec.json.decode((folder / LEDGER).read_bytes(), type=Ledger)
    except (OSError, msgspec.DecodeError):
        return {}
    inside = folder.resolve()
    return {
        name: digests for name, digests in ledger.items() if (folder / name).resolve().is_relative_to(inside)
    }


def write_ledger(folder: Path, ledger: Ledger) -> None:
    write_atomically(folder / LEDGER, msgspec.json.encode(ledger))


def unedited(folder: Path, ledger: Ledger) -> dict[str, str]:
    """The files that are still as we wrote them, with their digests."""
    now = {name: digest((folder / name).read_bytes()) for name in ledger if (folder / name).is_file()}
    return {name: found for name, found in now.items() if found in ledger[name]}


def folder_for_report(folder: Path, inputs: Iterable[Path]) -> Path:
    """A report that holds an input stays as it is, and the new one goes below it."""
    inside = [path.resolve() for path in inputs if path.resolve().is_relative_to(folder.resolve())]
    findings = [(folder / name).resolve() for name in read_ledger(folder) if "/" in name]
    if any(file.is_relative_to(path) for file in findings for path in inside):
        say(f"The report in {folder} holds the input, so the new one goes to {folder / FOLLOW_UP}.")
        return folder_for_report(folder / FOLLOW_UP, inside)
    return folder


def keep_earlier_report(folder: Path, report: Mapping[str, str], coming: Iterable[str]) -> None:
    """Copy the report that is about to be replaced, unless its findings' files survive elsewhere."""
    lost = {found for name, found in report.items() if "/" in name}.difference(coming)
    for kept in (folder / EARLIER).glob("*/") if lost else ():
        lost.difference_update(unedited(kept, read_ledger(kept)).values())
    if lost:
        written = datetime.fromtimestamp(max((folder / name).stat().st_mtime for name in report))
        stamp = f"{written:%Y-%m-%d-%H%M%S}"
        names = itertools.chain([stamp], (f"{stamp}-{number}" for number in itertools.count(2)))
        copy = next(path for name in names if not (path := folder / EARLIER / name).exists())
        for name in report:
            write_atomically(copy / name, (folder / name).read_bytes())
        write_ledger(copy, {name: [found] for name, found in report.items()})
        say(f"The earlier report is kept in {copy}.")


def set_aside(path: Path) -> None:
    spare = next(p for n in itertools.count(1) if not (p := path.with_stem(f"{path.stem}.kept-{n}")).exists())
    path.rename(spare)
    say(f"{path} was not ours to replace. It is now {spare.name}.")


def remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    for parent in PurePosixPath(name).parents[:-1]:
        with suppress(OSError):  # it still holds something
            (folder / parent).rmdir()


def publish(folder: Path, files: Mapping[str, bytes | str], replace_all: bool = True) -> None:
    """With `replace_all`, earlier files of the same kind of output go, unless someone has edited them."""
    contents = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
    old, new = read_ledger(folder), {name: [digest(content)] for name, content in contents.items()}
    outputs = set(map(Output.of, new)) if replace_all else set()
    replaced = {name: digests for name, digests in old.items() if name in new or Output.of(name) in outputs}
    ours = unedited(folder, replaced)
    keep_earlier_report(folder, ours, itertools.chain(*new.values()))
    # Both are recorded first, so that a kill midway leaves no file of ours unclaimed.
    write_ledger(folder, {name: old.get(name, []) + new.get(name, []) for name in old | new})
    present = unedited(folder, new)
    for name, content in contents.items():
        if (folder / name).exists() and name not in ours and name not in present:
            set_aside(folder / name)
        write_output(folder / name, content)
    for name in ours.keys() - new.keys():
        remove(folder, name)
    write_ledger(folder, {name: old[name] for name in old.keys() - replaced.keys()} | new)
