"""Shaders with no test: one file, a folder of them, or those of a `compile_commands.json`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from shaderblame.model import MALFORMED, Case, UsageError
from shaderblame.model.verdicts import NOT_COMPARED
from shaderblame.progress import say, track
from shaderblame.suites.bare.cases import BareCase, Unusable
from shaderblame.suites.bare.database import read_database
from shaderblame.suites.bare.entries import (
    HEADER_SUFFIXES,
    LIBRARY_NAME,
    SHADER_SUFFIXES,
    Entry,
    NoEntry,
    entries_of,
)
from shaderblame.suites.folders import files_under, printable, shader_names
from shaderblame.suites.includes import Finder, in_any_case, on_disk
from shaderblame.suites.options import CommandLine, SuiteOptions, checked_profile, parsed_defines, read_flags
from shaderblame.wording import count, join


def cases_of(entries: Sequence[Entry], seed: int) -> list[Case]:
    names = shader_names([entry.name for entry in entries])
    return [
        Unusable(entry.name, NOT_COMPARED + entry.problem)
        if entry.problem
        else BareCase(entry.name, replace(entry.shader, name=name), entry.settings, seed, entry.location)
        for entry, name in zip(entries, names, strict=True)
    ]


def command_line_of(options: SuiteOptions) -> CommandLine:
    """Checked, and with absolute include folders."""
    given = read_flags(*options.flags)
    given.profile = checked_profile(options.profile or given.profile)
    given.entries += options.entries
    given.defines += options.defines
    parsed_defines(given.defines)
    folders = [*options.include_folders, *map(Path, given.include_folders)]
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"-I {folder} is not a folder")
    given.include_folders = [str(folder.absolute()) for folder in folders]
    return given


def load_file(path: Path, options: SuiteOptions) -> list[Case]:
    given, name = command_line_of(options), printable(path.name)
    find = on_disk(path.parent, *map(Path, given.include_folders))
    if not (file := find(path.parent, path.name)):
        raise UsageError(f"{path} is not a regular file")
    entries = entries_of(file._replace(label=name), name, path.parent, find, given)
    if all(entry.problem for entry in entries):
        advice = ". Give its folder with -I." if "not found" in entries[0].problem else ""
        raise UsageError(entries[0].problem + advice)
    check_entries_exist(given, entries, name)
    return cases_of(entries, options.seed)


def check_entries_exist(given: CommandLine, entries: Sequence[Entry], where: object) -> None:
    for name in [] if given.profile.startswith("lib") else given.entries:
        if not any(entry.shader.entry == name or name == LIBRARY_NAME for entry in entries):
            raise UsageError(f"{where} has no entry point {name}")


def could_name(glob: str, file: str, text: str | None = None) -> bool:
    """Whether `--name` could choose a test or a shader of this file. This is far cheaper than knowing.

    With the file's text, the words of the glob must also occur in that or in the file's name.
    """

    def plain(name: str) -> str:  # as in the name of a shader
        return re.sub(r"(?a)[^\w.+-]", "-", name).lstrip(".-")

    if glob.startswith(file):
        return glob[len(file) :][:1] in ":-*?["
    if ":" in glob:
        return fnmatchcase(file, glob.partition(":")[0])
    start, stem = plain(re.split(r"[*?[]", glob)[0]), plain(f"{file}:")
    if not (start.startswith(stem) or stem.startswith(start)):
        return False
    if text is None or "##" in text:  # a macro could make up any name
        return True
    words = re.findall(r"[A-Za-z_]\w*", re.sub(r"\[.*|-[0-9a-f]{8}$", " ", glob))
    return all(word in file or word in LIBRARY_NAME or word in text for word in words)


@dataclass(slots=True)
class Collection:
    """Many files, of which each can cost only its own verdict."""

    root: Path
    find: Finder
    given: CommandLine
    globs: Sequence[str]
    entries: list[Entry] = field(default_factory=list)
    unusable: list[Case] = field(default_factory=list)
    without_entry: int = 0

    def read(self, files: dict[str, list[CommandLine]]) -> None:
        """By its name under the root, each file's commands."""
        chosen = [name for name in files if self.could_be_chosen(printable(name))]
        for name in track("Finding entry points", chosen, len(chosen)):
            self.add(name, files[name])

    def could_be_chosen(self, name: str, text: str | None = None) -> bool:
        return not self.globs or any(could_name(glob, name, text) for glob in self.globs)

    def add(self, relative: str, commands: Sequence[CommandLine]) -> None:
        name = printable(relative)
        try:
            if not (file := self.find(self.root, relative)):
                raise UsageError("it is missing, or a broken link")
            file = file._replace(label=name)
            self.entries += entries_of(
                file,
                name,
                self.root,
                self.find,
                self.given,
                commands,
                lambda text: self.could_be_chosen(name, text),
            )
        except NoEntry as error:
            if commands and not (self.given.entries or self.given.profile):
                self.malformed(name, str(error))
            else:
                self.without_entry += 1
        except (UsageError, OSError) as error:
            self.malformed(name, str(getattr(error, "strerror", error)))

    def malformed(self, name: str, reason: str) -> None:
        reason = (
            reason if reason.startswith(Path(name).name) or reason.startswith(name) else f"{name}: {reason}"
        )
        self.unusable.append(Unusable(name, f"malformed: {reason}", MALFORMED))

    def cases(self, suite: Path, seed: int, skipped: dict[str, int]) -> list[Case]:
        """Also says what was found, and how many of each other thing were skipped."""
        if not self.globs:
            check_entries_exist(self.given, self.entries, suite)
        others = [count(number, noun) for noun, number in skipped.items() if number]
        if self.without_entry:
            which = "that was asked for" if self.given.entries or self.given.profile else ""
            others.append(f"{count(self.without_entry, 'file')} with no entry point {which}".strip())
        if self.entries and not self.globs:
            stages = Counter(entry.shader.stage.name.lower() for entry in self.entries)
            found = join(f"{number} {stage}" for stage, number in stages.most_common())
            ending = f" Skipped {join(others)}." if others else ""
            say(f"{printable(str(suite))}: {count(len(self.entries), 'entry point')} ({found}).{ending}")
        return [*cases_of(self.entries, seed), *self.unusable]


def load_folder(
    folder: Path, tests: Sequence[str], options: SuiteOptions, globs: Sequence[str]
) -> list[Case]:
    """A source beside one of those test files is taken for a part of it.

    Files that none of the globs can choose may be left out.
    """
    files, with_tests = list(map(Path, files_under(folder))), {Path(name).parent for name in tests}
    shaders = [path for path in files if path.suffix.lower() in SHADER_SUFFIXES]
    sources = [path.as_posix() for path in shaders if path.parent not in with_tests]
    if beside := len(shaders) - len(sources):
        say(f"{folder}: skipped {count(beside, 'shader file')} beside .test files. Name one to test it.")
    if not sources:
        return []
    given = command_line_of(options)
    find = on_disk(folder, *map(Path, given.include_folders))
    given.include_folders.append(str(folder.absolute()))
    collection = Collection(folder, find, given, globs)
    collection.read({name: [] for name in sources})
    headers = sum(path.suffix.lower() in HEADER_SUFFIXES for path in files)
    return collection.cases(folder, options.seed, {"header": headers})


def load_database(path: Path, options: SuiteOptions, globs: Sequence[str]) -> list[Case]:
    """Tests are named from the folder that holds both the database and the shaders."""
    database, given = read_database(path, SHADER_SUFFIXES), command_line_of(options)
    root = path.parent.resolve()
    for one in database.compiles:
        if in_any_case(one.path):
            root = next((folder for folder in (root, *root.parents) if one.path.is_relative_to(folder)), root)
    files: dict[str, list[CommandLine]] = {}
    collection = Collection(root, on_disk(root, *map(Path, given.include_folders)), given, globs)
    for file, command in database.compiles:
        name = (file.relative_to(root) if file.is_relative_to(root) else file).as_posix()
        files.setdefault(name, []).append(command)
    for number, reason in database.malformed.items():
        collection.malformed(f"{path.name}:{number}", reason)
    collection.read(files)
    if unknown := sorted({word for _, command in database.compiles for word in command.unknown_options}):
        say(f"{path}: these options are not passed on to the compilers: {' '.join(unknown)}")
    if not files and not database.malformed:
        raise UsageError(f"{path} holds no command that compiles a shader")
    return collection.cases(path, options.seed, {"other compile command": database.others})
