"""The files of a suite's folder, and names for what they hold."""

import hashlib
import os
import re
from collections import Counter
from pathlib import Path

from shaderblame.model import UsageError

NOT_SEARCHED = ("Inputs", ".git")


def is_report(folder: Path) -> bool:
    return (folder / "triage.json").is_file() and any(
        (folder / n).exists() for n in ("findings", ".shaderblame-files.json")
    )


def files_under(folder: Path) -> list[str]:
    """Sorted, and relative to it. Links are followed, and a folder is listed once, by its own name first."""
    names: list[str] = []
    seen, starts = set[str](), [folder]

    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot list {error.filename}: {error.strerror}")

    for start in starts:
        for parent, folders, files in os.walk(start, onerror=refuse):
            if (real := os.path.realpath(parent)) in seen or (
                start != folder and folder.resolve().is_relative_to(real)
            ):
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(
                name for name in folders if name not in NOT_SEARCHED and not is_report(Path(parent, name))
            )
            starts += (path for name in folders if (path := Path(parent, name)).is_symlink())
            paths = (Path(parent, name) for name in files)
            names += (
                path.relative_to(folder).as_posix() for path in paths if path.is_file() or not path.exists()
            )
    return sorted(names)


def printable(name: str) -> str:
    """A file name as valid text: bytes that are not UTF-8, as in a Latin-1 name, are written like `\\xe9`."""
    return os.fsencode(name).decode(errors="backslashreplace")


def shader_names(test_names: list[str]) -> list[str]:
    """Safe as file names, and distinct even where case is ignored."""
    stems = [re.sub(r"(?i)\.(test|yaml)$", "", name)[-200:] for name in test_names]
    stems = [re.sub(r"(?a)[^\w.+-]", "-", stem).strip(".-") or "shader" for stem in stems]
    uses = Counter(stem.casefold() for stem in stems)
    return [
        stem
        if uses[stem.casefold()] == 1
        else f"{stem}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
        for stem, name in zip(stems, test_names, strict=True)
    ]
