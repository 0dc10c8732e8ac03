"""`list`."""

from itertools import product
from typing import Unpack

from shaderblame.api.job import select
from shaderblame.api.options import Names, Selection
from shaderblame.compilers import PINNED
from shaderblame.compilers.vendors import VENDORS
from shaderblame.model import Target
from shaderblame.suites import shaders_of
from shaderblame.toolchains import installed, pinned, snapshot


def list_tests(suites: Names = None, **selection: Unpack[Selection]) -> list[str]:
    return [case.name for case in select(suites, selection)]


def list_shaders(suites: Names = None, **selection: Unpack[Selection]) -> list[str]:
    cases, builds = select(suites, selection), product(VENDORS, Target)
    shaders = (shader for vendor, target in builds for shader in shaders_of(cases, target, vendor.features))
    return list(dict.fromkeys(shader.name for shader in shaders))


def list_compilers() -> dict[str, str]:
    """Each name with a description."""
    compilers = {name: pinned_state(name) for name in PINNED}
    if snapshot.can_be_fetched():
        builds = snapshot.fetched()
        state = f"now {builds[-1]}" if builds else "fetched on first use"
        compilers[snapshot.NAME] = f"Debian's build of LLVM's trunk, with the DirectX back end; {state}"
        compilers |= dict.fromkeys(reversed(builds), "a fetched build of LLVM's trunk")
    own = (str(path) for name in ("clang", "clang-dxc", "dxc") for path in installed.programs(name))
    return compilers | dict.fromkeys(own, "installed")


def list_devices() -> dict[str, str]:
    """Each name with a description."""
    from shaderblame.devices import system_devices

    devices = {"reference": "DXIL and LLVM IR on the CPU, with checks"}
    if pinned.folder_name("lavapipe"):
        devices["lavapipe"] = pinned_state("lavapipe")
    return devices | system_devices()


def pinned_state(name: str) -> str:
    state = "fetched" if pinned.is_at_hand(name) else "fetched on first use"
    return f"pinned {pinned.folder_name(name)}, {state}"
