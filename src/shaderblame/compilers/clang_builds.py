"""Find a build of Clang, and learn its version, back ends and headers."""

import re
from dataclasses import replace
from pathlib import Path

from shaderblame import cache
from shaderblame.compilers.clang import Clang
from shaderblame.compilers.clang_headers import are_complete, header_files, read_headers
from shaderblame.compilers.identity import BuildFiles, shared_libraries
from shaderblame.isolation import Limits, run_program
from shaderblame.model import Target
from shaderblame.toolchains import pinned, snapshot, store

VERSION = re.compile(r".*clang version (\d+).*")


def major_of(name: str) -> int:
    return int(name.removeprefix("clang-"))


def pinned_clang(name: str) -> Clang:
    pin, (path, headers) = pinned.CLANGS[name], pinned.clang(name)
    in_zig = store.this_platform() == store.WINDOWS
    origin = f"{pinned.WINDOWS_CLANG.version} (Zig's build" if in_zig else f"{pin.version} (conda-forge"
    return Clang(
        name,
        f"clang {origin}; HLSL headers of {pin.headers_version})",
        cache.key(pin, pinned.WINDOWS_CLANG) if in_zig else cache.key(pin),
        path,
        major_of(name),
        back_ends=frozenset({Target.SPIRV}),
        headers=headers,
        borrowed_headers=True,
        subcommand=("clang",) if in_zig else (),
    )


def snapshot_clang(name: str) -> Clang:
    folder = snapshot.folder_of(name)
    description = (folder / snapshot.DESCRIPTION).read_text(encoding="utf-8")
    version = VERSION.search(description)
    assert version
    build, major = cache.key(snapshot.NAME, description.partition("\n")[0]), int(version[1])
    headers = folder / f"lib/clang/{major}/include"
    clang = Clang(
        name, version[0], build, folder / "bin/clang", major, back_ends_in(description), headers, False
    )
    return with_headers(clang)


def own_clang(name: str, path: Path, version: str, major: int) -> Clang:
    def ask(*question: str) -> str:
        return run_program([path, "--driver-mode=gcc", *question], Limits())[1]

    headers = Path(ask("-print-resource-dir").strip()) / "include"
    # The path may be a script or a launcher. The driver's dry run names the real program.
    jobs = re.findall(r'^ *"([^"]+)" "-cc1"', ask("-###", "-E", "-x", "c", "-"), re.MULTILINE)
    programs = [path, *(Path(job.replace("\\\\", "\\")) for job in jobs)]
    libraries = [library for program in programs for library in shared_libraries(program)]
    files = BuildFiles(name, [*programs, *libraries, *header_files(headers)])
    is_launcher = not (jobs and programs[1].exists() and path.samefile(programs[1]))
    back_ends = back_ends_in(ask("--print-targets"))
    build = files.identity(version)
    return with_headers(
        Clang(name, version, build, path, major, back_ends, headers, False, is_launcher, files=files)
    )


def back_ends_in(listing: str) -> frozenset[Target]:
    return frozenset(target for target in Target if target in listing.split())


def with_headers(clang: Clang) -> Clang:
    """The same build, with the nearest pinned headers if its own are missing."""
    if are_complete(clang.headers):
        return clang
    lender = min(pinned.CLANGS, key=lambda name: abs(major_of(name) - clang.major))
    folder, version = pinned.clang_headers(lender), pinned.CLANGS[lender].headers_version
    borrowed = None
    # The headers of a release do not change between its patch versions, unlike those of trunk.
    if not re.search(rf"clang version {major_of(lender)}\.[1-9]", clang.version):
        from shaderblame.compilers.header_probes import with_borrowed_headers

        folder, borrowed = with_borrowed_headers(clang, folder, version)
    return replace(
        clang,
        version=f"{clang.version}, with the HLSL headers of {version}" if borrowed else clang.version,
        build=cache.key(clang.build, read_headers(folder)),
        headers=folder,
        borrowed_headers=True,
        borrowed=borrowed,
    )
