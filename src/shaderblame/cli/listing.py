"""`list`. Piped, it prints one name a line; a terminal also gets descriptions."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress

from shaderblame.model import Target, UsageError
from shaderblame.suites import load_cases, shaders_of


def show(rows: Iterable[tuple[str, str]]) -> None:
    for name, description in rows:
        print(f"{name:24} {description}" if sys.stdout.isatty() else name)


def suite(suites: Sequence[str], globs: Sequence[str], seed: int, shaders: bool) -> None:
    cases = load_cases(suites, globs, seed)
    if shaders:
        names = [shader.name for target in Target for shader in shaders_of(cases, target, frozenset({"DXC"}))]
        names += [
            shader.name for target in Target for shader in shaders_of(cases, target, frozenset({"Clang"}))
        ]
    else:
        names = [case.name for case in cases]
    print(*dict.fromkeys(names), sep="\n")


def pinned_state(name: str) -> str:
    from shaderblame.toolchains import pinned, store

    folder = pinned.folder_name(name)
    return f"pinned {folder}, {'fetched' if store.is_fetched(folder) else 'fetched on first use'}"


def compilers() -> None:
    from shaderblame.compilers import PINNED

    show((name, pinned_state(name)) for name in PINNED)
    show((path, "on the PATH") for name in ("clang", "clang-dxc", "dxc") if (path := shutil.which(name)))


def devices() -> None:
    from shaderblame.devices import vulkan
    from shaderblame.isolation import Died, Limits, Workers

    show([("reference", "DXIL and LLVM IR on the CPU, with checks"), ("lavapipe", pinned_state("lavapipe"))])
    with closing(Workers()) as workers, suppress(UsageError, Died):
        show(
            (f"vulkan:{name}", "the system's") for name in workers.call(Limits(), vulkan.system_device_names)
        )
