"""Find the programs that a user has installed or built."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

SUFFIX = ".exe" if os.name == "nt" else ""
SDK_FOLDERS = (
    ("VULKAN_SDK", "[Bb]in"),
    ("ProgramFiles(x86)", "Windows Kits/10/bin/10.*/x64"),
    ("ProgramFiles", "LLVM/bin"),
    ("ProgramFiles", "Microsoft Visual Studio/*/*/VC/Tools/Llvm/x64/bin"),
)
"""An environment variable, and a pattern below the folder that it names."""
CONFIGURATIONS = "Release", "RelWithDebInfo", "MinSizeRel", "Debug"
"""Visual Studio, Xcode and Ninja Multi-Config build into one folder for each of these."""


def version_of(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(path))]


def programs(name: str) -> Iterator[Path]:
    """The one on the PATH, then those of the SDKs, the newest version of each SDK first."""
    if found := shutil.which(name):
        yield Path(found).absolute()
    for variable, pattern in SDK_FOLDERS:
        if root := os.environ.get(variable):
            folders = sorted(Path(root).glob(pattern), key=version_of, reverse=True)
            yield from filter(None, (existing(folder / name) for folder in folders))


def find_program(name: str) -> Path | None:
    return next(programs(name), None)


def existing(path: Path) -> Path | None:
    """On Windows the user may leave `.exe` out."""
    return next((each for each in (Path(f"{path}{SUFFIX}"), path) if each.is_file()), None)


def built_program(path: Path) -> Path | None:
    """`build/bin/clang`, or else the most recently built of `build/Release/bin/clang` and its like."""
    if found := existing(path):
        return found
    others = (path.parent.parent / each / path.parent.name / path.name for each in CONFIGURATIONS)
    return max(filter(None, map(existing, others)), key=lambda each: each.stat().st_mtime, default=None)


def compiler_in(folder: Path) -> Path | None:
    """In a build folder or an installation. A build of DXC has a `clang` too, so `dxc` comes first."""
    programs = (built_program(folder / "bin" / name) for name in ("dxc", "clang", "clang-dxc"))
    return next(filter(None, programs), None)
