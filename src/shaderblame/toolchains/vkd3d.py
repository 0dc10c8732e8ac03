"""vkd3d, which offers Direct3D 12 on top of Vulkan. Only recent versions of it read DXIL."""

import os
from pathlib import Path

from shaderblame.toolchains import store

NAME, PACKAGE, LIBRARY = "vkd3d", "libvkd3d-utils1", "libvkd3d-utils.so.1"
LIBRARY_VARIABLE = "SHADERBLAME_VKD3D"
INSTEAD = f"set {LIBRARY_VARIABLE} to your own {LIBRARY}"


def library() -> tuple[str, tuple[str, ...]]:
    """The library, and the words that start a program which can load it.

    The fetched one is from Debian's suite sid, and needs that suite's C library and dynamic loader.
    """
    from shaderblame.toolchains import debian

    if named := os.environ.get(LIBRARY_VARIABLE):
        return named, ()

    def fill(folder: Path) -> None:
        debian.unpack(debian.open_archive(NAME, INSTEAD).with_libraries([PACKAGE]), folder)

    folder = store.provide(NAME, fill, INSTEAD)
    return str(folder / "lib" / LIBRARY), tuple(map(str, debian.launcher(folder)))
