"""Shader to binary: DXC, Clang, or a folder of prebuilt binaries."""

import re
import shutil
from pathlib import Path

from shaderblame.compilers.base import Compiler, Configurable
from shaderblame.compilers.staged import Staged
from shaderblame.isolation import Died, Limits, run_program
from shaderblame.model import UsageError
from shaderblame.toolchains import pinned, store

__all__ = ["PINNED", "Compiler", "Configurable", "Staged", "fetched_clangs", "find_compiler"]

PINNED = ("dxc", *pinned.CLANGS)


def find_compiler(name: str) -> Compiler:
    # Here, so that a process which only validates or runs binaries does not load them.
    from shaderblame.compilers.clang_builds import pinned_clang
    from shaderblame.compilers.dxc import pinned_dxc
    from shaderblame.compilers.prebuilt import prebuilt

    if name == "dxc":
        return pinned_dxc()
    if name in pinned.CLANGS:
        return pinned_clang(name)
    path = Path(name).expanduser()
    if path.is_dir():
        return prebuilt(name, path.absolute())
    if program := path if path.is_file() else shutil.which(name):
        return own_compiler(name, Path(program).absolute())
    raise UsageError(
        f"unknown compiler {name!r}. Give {', '.join(PINNED)}, the path of a clang or dxc, "
        "or a folder of prebuilt binaries."
    )


def fetched_clangs() -> list[Compiler]:
    """The pinned Clangs that can be asked with no download."""
    return [find_compiler(name) for name in pinned.CLANGS if store.is_fetched(pinned.folder_name(name))]


def own_compiler(name: str, path: Path) -> Compiler:
    from shaderblame.compilers.clang_builds import own_clang
    from shaderblame.compilers.dxc import own_dxc

    try:
        _, answer = run_program([path, "--version"], Limits())
    except (OSError, Died) as error:
        raise UsageError(f"cannot run the compiler {name}: {error}") from None
    if clang := re.search(r".*clang version (\d+).*", answer):
        return own_clang(name, path, clang[0], int(clang[1]))
    if dxc := re.search(r"(?i).*(dxcompiler|dxc).*", answer):
        return own_dxc(name, path, dxc[0].strip())
    raise UsageError(f"{name} is neither Clang nor DXC. Its --version says: {answer.strip()[:200]!r}")
