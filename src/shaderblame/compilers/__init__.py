"""Shader to binary: DXC, Clang, or a folder of prebuilt binaries."""

import re
from collections.abc import Iterable
from pathlib import Path

from shaderblame.compilers.base import Borrowing, Compiler, Configurable
from shaderblame.compilers.staged import Staged
from shaderblame.isolation import Died, Limits, run_program
from shaderblame.model import UsageError
from shaderblame.toolchains import installed, pinned, snapshot

__all__ = [
    "PINNED",
    "Borrowing",
    "Compiler",
    "Configurable",
    "Staged",
    "fetched_clangs",
    "find_compiler",
    "is_known_name",
    "offer_dxc_libraries",
]

PINNED = tuple(name for name in ("dxc", *pinned.CLANGS) if pinned.folder_name(name))
"""The names of the pinned compilers that exist for this platform."""


def is_known_name(name: str) -> bool:
    """Whether it names a build that shaderblame fetches, and not a path."""
    return name in ("dxc", *pinned.CLANGS) or bool(snapshot.NAMES.fullmatch(name))


def find_compiler(name: str) -> Compiler:
    # These are imported here, so that a process which only validates or runs binaries does not load them.
    from shaderblame.compilers.clang_builds import pinned_clang, snapshot_clang
    from shaderblame.compilers.dxc import pinned_dxc
    from shaderblame.compilers.prebuilt import prebuilt

    if name == "dxc":
        return pinned_dxc()
    if is_known_name(name):
        return pinned_clang(name) if name in pinned.CLANGS else snapshot_clang(name)
    if program := program_named(name):
        return own_compiler(name, program)
    if (path := Path(name).expanduser().absolute()).is_dir():
        return prebuilt(name, path)
    names = ", ".join([*PINNED, *([snapshot.NAME] if snapshot.can_be_fetched() else []), ""])
    raise UsageError(
        f"unknown compiler '{name}'. Give {names}the path of a clang or dxc or of its build folder, "
        "or a folder of prebuilt binaries."
    )


def program_named(name: str) -> Path | None:
    path = Path(name).expanduser().absolute()
    if path.is_dir():
        return installed.compiler_in(path)
    return installed.built_program(path) or installed.find_program(name)


def offer_dxc_libraries(names: Iterable[str]) -> None:
    """Loading a suite may need DXC's library, which can then be the one beside a `dxc` among these."""
    for name in names:
        if not is_known_name(name) and (program := program_named(name)):
            from shaderblame.toolchains import dxcompiler

            dxcompiler.offer_library_of(program)


def fetched_clangs() -> list[Compiler]:
    """The pinned Clangs that can be asked with no download."""
    return [find_compiler(name) for name in pinned.CLANGS if pinned.is_at_hand(name)]


def own_compiler(name: str, path: Path) -> Compiler:
    from shaderblame.compilers.clang_builds import VERSION, own_clang
    from shaderblame.compilers.dxc import own_dxc

    try:
        _, answer = run_program([path, "--version"], Limits())
    except (OSError, Died) as error:
        raise UsageError(f"cannot run the compiler {name}: {error}") from None
    if clang := VERSION.search(answer):
        return own_clang(name, path, clang[0], int(clang[1]))
    if dxc := re.search(r"(?i).*(dxcompiler|dxc).*", answer):
        return own_dxc(name, path, dxc[0].strip())
    raise UsageError(f"{name} is neither Clang nor DXC. Its --version says: {answer.strip()[:200]!r}")
