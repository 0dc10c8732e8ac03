"""Compute shaders with no test: one file, or a folder of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shaderblame.model import MALFORMED, Case, UsageError
from shaderblame.model.verdicts import NOT_COMPARED
from shaderblame.progress import say
from shaderblame.suites.bare.cases import BareCase, Unusable
from shaderblame.suites.bare.entries import (
    Entry,
    NoEntry,
    checked_flags,
    checked_profile,
    entries_of,
    parsed_defines,
)
from shaderblame.suites.folders import files_under, shader_names
from shaderblame.suites.includes import on_disk
from shaderblame.suites.options import SuiteOptions
from shaderblame.wording import count, join

SHADER_SUFFIXES = (".hlsl", ".compute", ".comp", ".fx", ".usf")
HEADER_SUFFIXES = (".hlsli", ".fxh", ".ush", ".cginc", ".hlslinc")


def cases_of(entries: Sequence[Entry], seed: int) -> list[Case]:
    names = shader_names([entry.name for entry in entries])
    return [
        Unusable(entry.name, NOT_COMPARED + entry.problem)
        if entry.problem
        else BareCase(entry.name, replace(entry.shader, name=name), entry.settings, seed)
        for entry, name in zip(entries, names, strict=True)
    ]


def check(options: SuiteOptions) -> None:
    checked_flags(*options.flags), checked_profile(options.profile), parsed_defines(options.defines)
    for folder in options.include_folders:
        if not folder.is_dir():
            raise UsageError(f"-I {folder} is not a folder")


def load_file(path: Path, options: SuiteOptions) -> list[Case]:
    check(options)
    find = on_disk(path.parent, *options.include_folders)
    if not (file := find(path.parent, path.name)):
        raise UsageError(f"{path} is not a regular file")
    entries = list(entries_of(file._replace(label=path.name), path.name, find, options))
    if all(entry.problem for entry in entries):
        raise UsageError(
            entries[0].problem + ". Give its folder with -I." * ("not found" in entries[0].problem)
        )
    return cases_of(entries, options.seed)


def load_folder(folder: Path, tests: Sequence[str], options: SuiteOptions) -> list[Case]:
    """A source beside one of those test files is taken for a part of it."""
    files, with_tests = list(map(Path, files_under(folder))), {Path(name).parent for name in tests}
    shaders = [path for path in files if path.suffix.lower() in SHADER_SUFFIXES]
    sources = [path.as_posix() for path in shaders if path.parent not in with_tests]
    headers = sum(path.suffix.lower() in HEADER_SUFFIXES for path in files)
    if beside := len(shaders) - len(sources):
        say(f"{folder}: skipped {count(beside, 'shader file')} beside .test files. Name one to test it.")
    if not sources:
        return []
    check(options)
    options = replace(options, include_folders=(*options.include_folders, folder))
    find = on_disk(folder, *options.include_folders)
    entries: dict[str, list[Entry]] = {}
    unusable: list[Case] = []
    for name in sources:
        found = entries[name] = []
        try:
            if not (file := find(folder, name)):
                raise UsageError(f"{name} is a broken link")
            for entry in entries_of(file._replace(label=name), name, find, options):
                found.append(entry)  # those before a NoEntry count
        except NoEntry:
            pass
        except (UsageError, OSError) as error:
            del entries[name]
            unusable.append(Unusable(name, f"malformed: {getattr(error, 'strerror', error)}", MALFORMED))
    every = [entry for found in entries.values() for entry in found]
    if missing := [name for name in options.entries if all(entry.shader.entry != name for entry in every)]:
        raise UsageError(f"no shader in {folder} has the entry point {missing[0]}")
    others = sum(not found for found in entries.values())
    which = "of these entry points" if options.entries else "compute entry point"
    skipped = [count(headers, "header")] * bool(headers) + [
        f"{count(others, 'file')} with no{'ne' * bool(options.entries)} {which}"
    ] * bool(others)
    if skipped and every:
        say(f"{folder}: {count(len(every), 'entry point')}. Skipped {join(skipped)}.")
    return [*cases_of(every, options.seed), *unusable]
