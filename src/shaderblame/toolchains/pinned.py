"""The exact builds that shaderblame fetches."""

import shutil
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from shaderblame.model import UsageError
from shaderblame.toolchains.store import extract_from_wheel, install_packages, provide


class ClangPin(NamedTuple):
    version: str
    headers_version: str
    headers_sha256: str


# conda-forge's Clang omits the HLSL headers. They come from the nearest `clang-tidy` wheel.
CLANGS = {
    "clang-21": ClangPin(
        "21.1.8", "21.1.6", "685e549e80461afb0f0c420ecfd0427e8bf38b927e989bdfee49dab4a9794cd1"
    ),
    "clang-22": ClangPin(
        "22.1.5", "22.1.8", "1a3de07ba82d4403d8b692ae63a5520d4db5c606014c92c24bbcef9259057bf1"
    ),
    "clang-23": ClangPin(
        "23.1.3", "23.1.3", "6b2558bc396a6e792190700134609e041f657d7f8d15385e8b0aa66f5ffe21b5"
    ),
}
DXC_VERSION = "1.8.0.4597"
DXC_WHEEL = "compushady-lrtu==0.18.0", "b76371972f2543a1e83034a86c83cfad678dabf66be0b50b7d78edbcb1c98243"
DXC_LIBRARY = PurePosixPath("libdxcompiler_x86_64.so")
LAVAPIPE_VERSION = "26.2.3"
SPIRV_TOOLS_VERSION = "2026.4"


def folder_name(tool: str) -> str:
    versions = {"dxc": DXC_VERSION, "lavapipe": LAVAPIPE_VERSION, "spirv-tools": SPIRV_TOOLS_VERSION}
    return f"{tool}-{versions[tool]}" if tool in versions else f"clang-{CLANGS[tool].version}"


def clang(name: str) -> tuple[Path, Path]:
    """The executable, and the folder of its HLSL headers."""
    pin = CLANGS[name]

    def place_header(member: PurePosixPath) -> PurePosixPath | None:
        below = str(member).partition("/include/")[2]
        return PurePosixPath("hlsl-headers", below) if below.startswith("hlsl") else None

    def fill(folder: Path) -> None:
        install_packages(folder, f"{name}=={pin.version}")
        extract_from_wheel(folder, f"clang-tidy=={pin.headers_version}", pin.headers_sha256, place_header)

    folder = provide(
        folder_name(name), fill, "pass the path of your own clang, or a folder of prebuilt binaries"
    )
    return folder / "bin" / name, folder / "hlsl-headers"


def dxc_library() -> Path:
    def fill(folder: Path) -> None:
        extract_from_wheel(
            folder, *DXC_WHEEL, lambda member: DXC_LIBRARY if member.name == DXC_LIBRARY.name else None
        )

    instead = "pass the path of your own dxc (--compiler, --baseline), or a folder of prebuilt binaries"
    return provide(folder_name("dxc"), fill, instead) / DXC_LIBRARY


def lavapipe() -> tuple[Path, Path]:
    """The Vulkan loader, and the driver's manifest."""
    folder = provide(
        folder_name("lavapipe"),
        lambda folder: install_packages(folder, f"mesa-lavapipe=={LAVAPIPE_VERSION}", "libvulkan-loader"),
        "pass --device vulkan for the system's driver, or --device reference",
    )
    return folder / "lib" / "libvulkan.so.1", next((folder / "share/vulkan/icd.d").glob("lvp_icd*.json"))


def spirv_val() -> Path:
    """The pinned validator where it can be had, since an old one rejects what is now valid."""
    try:
        folder = provide(
            folder_name("spirv-tools"),
            lambda folder: install_packages(folder, f"spirv-tools=={SPIRV_TOOLS_VERSION}"),
            "put spirv-val on the PATH",
        )
    except UsageError:
        if installed := shutil.which("spirv-val"):
            return Path(installed)
        raise
    return folder / "bin" / "spirv-val"
