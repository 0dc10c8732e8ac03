"""RUN lines as lists of words. Nothing here is ever executed."""

import functools
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lit import ShCommands, ShUtil

from shaderblame.formats.offload.errors import Malformed, unsupported
from shaderblame.suites.offload.script import Directive


@dataclass(frozen=True, slots=True)
class Command:
    line: int
    program: str
    arguments: tuple[str, ...]
    negated: bool = False
    joins_stderr: bool = False


Pipe = tuple[Command, ...]


def read_pipes(run: Directive) -> list[Pipe]:
    if not run.text.strip():
        return []
    try:
        return list(pipes(parse(run.text.strip()), run.line))
    except (ValueError, IndexError, RecursionError) as error:
        raise Malformed(run.line, f"the RUN line cannot be read: {error}") from None


@functools.lru_cache(1024)
def parse(text: str) -> Any:
    if "'" in text or '"' in text or "\\" in text:
        shlex.split(text)  # lit's own lexer has no error for an open quote
    return ShUtil.ShParser(text).parse()


def pipes(parsed: Any, line: int) -> Iterator[Pipe]:
    if isinstance(parsed, ShCommands.Pipeline):
        yield tuple(command(stage, line) for stage in parsed.commands)
    elif parsed.op == "&&":
        yield from pipes(parsed.lhs, line)
        yield from pipes(parsed.rhs, line)
    else:
        raise unsupported(f"line {line} joins commands with {parsed.op}")


def command(parsed: Any, line: int) -> Command:
    if any(redirect != ((">&", 2), "1") for redirect in parsed.redirects):
        raise unsupported(f"line {line} redirects to or from a file")
    words = [getattr(word, "pattern", word) for word in parsed.args]
    negated = words[0] == "not" and len(words) > 1
    program, *arguments = words[negated:]
    return Command(line, program, tuple(arguments), negated, bool(parsed.redirects))
