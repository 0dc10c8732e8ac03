"""Read a `compile_commands.json`. Its commands are read, and never run."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from shaderblame.files import open_text
from shaderblame.model import UsageError
from shaderblame.suites.options import (
    PROFILE,
    CommandLine,
    checked_profile,
    parsed_defines,
    read_command_line,
    split_words,
)

LARGEST_DATABASE = 256 << 20
SHADER_OPTION = re.compile(rf"(?:[-/]T)?{PROFILE.pattern}")


class Record(msgspec.Struct):
    file: str
    directory: str = "."
    command: str = ""
    arguments: list[str] = []


class Compile(NamedTuple):
    path: Path
    command: CommandLine
    """Its include folders are absolute."""


class Database(NamedTuple):
    compiles: list[Compile]
    malformed: dict[int, str]
    """By the entry's number, what is wrong with it."""
    others: int
    """How many entries compile something other than a shader."""


def read_database(path: Path, shader_suffixes: tuple[str, ...]) -> Database:
    with open_text(path) as file:
        text = file.read(LARGEST_DATABASE + 1)
    if len(text) > LARGEST_DATABASE:
        raise UsageError(f"{path} is larger than {LARGEST_DATABASE >> 20} MiB")
    try:
        entries = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a list of compile commands: {error}") from None
    compiles, malformed = [], {}
    for number, entry in enumerate(entries, 1):
        try:
            record = msgspec.json.decode(entry, type=Record)
            if found := read_record(record, path.parent.resolve(), shader_suffixes):
                compiles.append(found)
        except (msgspec.DecodeError, UsageError) as error:
            malformed[number] = str(error)
    return Database(compiles, malformed, len(entries) - len(compiles) - len(malformed))


def read_record(record: Record, folder: Path, shader_suffixes: tuple[str, ...]) -> Compile | None:
    """None for a compile of C++ or another language."""
    if not (words := record.arguments or split_words(record.command)):
        raise UsageError("it has neither `command` nor `arguments`")
    if not record.file.lower().endswith(shader_suffixes) and not any(map(SHADER_OPTION.fullmatch, words)):
        return None

    def located(name: str) -> Path:
        return Path(os.path.normpath(folder / record.directory.replace("\\", "/") / name.replace("\\", "/")))

    command = read_command_line(words[1:])
    command.profile = checked_profile(command.profile)
    parsed_defines(command.defines)
    command.include_folders = [str(located(name)) for name in command.include_folders]
    return Compile(located(record.file), command)
