"""Find a build of Clang, and learn its version, back ends and headers."""

import re
from pathlib import Path

from shaderblame import cache
from shaderblame.compilers.clang import Clang
from shaderblame.compilers.clang_driver import header_files
from shaderblame.compilers.identity import build_identity, shared_libraries
from shaderblame.isolation import Limits, run_program
from shaderblame.model import Target, UsageError
from shaderblame.toolchains import pinned


def pinned_clang(name: str) -> Clang:
    pin, (path, headers) = pinned.CLANGS[name], pinned.clang(name)
    version = f"clang {pin.version} (conda-forge; HLSL headers of {pin.headers_version})"
    major = int(pin.version.partition(".")[0])
    return Clang(name, version, cache.key(pin), path, major, frozenset({Target.SPIRV}), headers, True)


def own_clang(name: str, path: Path, version: str, major: int) -> Clang:
    def ask(*question: str) -> str:
        return run_program([path, "--driver-mode=gcc", *question], Limits())[1]

    targets = ask("--print-targets").split()
    headers = Path(ask("-print-resource-dir").strip()) / "include"
    if borrowed := not (headers / "hlsl.h").exists():
        if f"clang-{major}" not in pinned.CLANGS:
            raise UsageError(f"{name} has no hlsl.h in {headers}. Build it with -DCLANG_ENABLE_HLSL=ON.")
        headers = pinned.clang(f"clang-{major}")[1]
    # The path may be a script or a launcher. The driver's dry run names the real program.
    named = re.findall(r'^ *"([^"]+)" "-cc1"', ask("-###", "-E", "-x", "c", "-"), re.MULTILINE)
    programs = [path, *map(Path, named)]
    libraries = [library for program in programs for library in shared_libraries(program)]
    build = build_identity(version, [*programs, *libraries, *header_files(headers)])
    back_ends = frozenset(target for target in Target if target in targets)
    is_launcher = not (named and Path(named[0]).exists() and path.samefile(named[0]))
    return Clang(name, version, build, path, major, back_ends, headers, borrowed, is_launcher)
