"""FileCheck. The `filecheck` package reads the lines; its matching differs from LLVM's, so that is here."""

import io
import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from filecheck.compiler import compile_uops
from filecheck.error import CheckError, ParseError
from filecheck.ops import CheckOp, CountOp, NumSubst
from filecheck.options import Options
from filecheck.parser import Parser, pattern_for_opts

from shaderblame.formats.offload.arguments import Parser as ArgumentParser
from shaderblame.formats.offload.errors import Malformed, unsupported

BLANKS = re.compile(r"[ \t]+")
LINES_SHOWN = 12
LINES_BETWEEN = {"SAME": 0, "NEXT": 1, "EMPTY": 1}
EMPTY_LINE = re.compile(r"(?<=\n)(?=\n|\Z)")


@lru_cache
def parse_settings(arguments: tuple[str, ...]) -> Namespace:
    """Reject an option that is not supported, by raising `UsageError`."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)

    def add(name: str, **how: Any) -> None:
        parser.add_argument(f"--{name}", f"-{name}", **how)

    for name in ("check-prefix", "check-prefixes"):
        add(name, dest="prefixes", action="extend", type=lambda text: filter(None, text.split(",")))
    for name in (
        "match-full-lines",
        "strict-whitespace",
        "ignore-case",
        "allow-empty",
        "allow-unused-prefixes",
    ):
        add(name, action="store_true")
    for name in ("dump-input", "dump-input-context", "dump-input-filter"):
        add(name)
    add("implicit-check-not", action="append", default=[])
    parser.add_argument(
        "-D", dest="variables", action="append", default=[], type=lambda d: d.partition("=")[::2]
    )
    return parser.parse_args(arguments)


@dataclass(frozen=True, slots=True)
class Patterns:
    text: str
    arguments: tuple[str, ...] = ()
    """FileCheck's options."""

    @property
    def settings(self) -> Namespace:
        return parse_settings(self.arguments)

    @property
    def prefixes(self) -> list[str]:
        return self.settings.prefixes or ["CHECK"]

    def canonical(self, text: str) -> str:
        return text if self.settings.strict_whitespace else BLANKS.sub(" ", text)

    def options(self, positive: bool = True) -> Options:
        return Options(
            "",
            check_prefixes=self.prefixes,
            match_full_lines=self.settings.match_full_lines and positive,
            strict_whitespace=self.settings.strict_whitespace,
        )

    def directives(self) -> list[CheckOp]:
        """The CHECK lines, in order. Raises `Malformed`."""
        self.implicit_directives()
        return self.parsed(self.text)

    def implicit_directives(self) -> list[CheckOp]:
        return self.parsed(
            "".join(f"{self.prefixes[0]}-NOT:{text}\n" for text in self.settings.implicit_check_not)
        )

    def parsed(self, text: str) -> list[CheckOp]:
        options = self.options()
        parser = Parser(options, io.StringIO(self.canonical(text)), *pattern_for_opts(options))
        try:
            directives = list(parser)
        except ParseError as error:
            raise Malformed(error.line_no, error.message) from None
        except ValueError as error:
            raise unsupported(f"FileCheck line {parser.line_no}: {error}") from None
        variables = dict(self.settings.variables)
        for directive in directives:
            if any(isinstance(part, NumSubst) for part in directive.uops):
                raise unsupported(f"FileCheck line {directive.source_line} has a numeric expression")
            try:
                variables |= dict.fromkeys(compile_uops(directive, variables, options)[1], "")
            except CheckError as error:
                raise Malformed(directive.source_line, error.message) from None
        return directives

    def complaint(self, output: str) -> str | None:
        if not (output or self.settings.allow_empty):
            return "FileCheck's input is empty."
        output = self.canonical(output)
        try:
            Scan(output, self, self.implicit_directives(), dict(self.settings.variables)).match(
                self.directives()
            )
        except Miss as miss:
            directive, problem, at = miss.args
            line = f"{directive.check_name}: {directive.arg}"
            shown = output[output.rfind("\n", 0, at) + 1 :].split("\n", LINES_SHOWN)[:LINES_SHOWN]
            return "\n".join(
                [f"Line {directive.source_line}, `{line}`: {problem}. The output from there:", *shown]
            )
        return None


class Miss(Exception):
    """The directive, what went wrong, and the place in the output."""


@dataclass(slots=True)
class Scan:
    output: str
    patterns: Patterns
    always_forbidden: list[CheckOp]
    variables: dict[str, str | int]

    def search(self, directive: CheckOp, start: int, end: int) -> re.Match[str] | None:
        options = self.patterns.options(positive=directive.name != "NOT")
        pattern, captures = compile_uops(replace(directive, name="CHECK"), self.variables, options)
        if self.patterns.settings.ignore_case:
            pattern = re.compile(pattern.pattern, pattern.flags | re.IGNORECASE)
        found = (EMPTY_LINE if directive.name == "EMPTY" else pattern).search(
            self.output, start + (directive.name == "EMPTY"), end
        )
        if found:
            self.variables |= {name: convert(found[group]) for name, (group, convert) in captures.items()}
        return found

    def find(self, directive: CheckOp, start: int, end: int) -> tuple[int, int]:
        if not (found := self.search(directive, start, end)):
            raise Miss(directive, "not found", start)
        lines = LINES_BETWEEN.get(directive.name)
        if lines is not None and self.output.count("\n", start, found.start()) != lines:
            raise Miss(directive, f"not on the {'next' if lines else 'same'} line", start)
        return found.span()

    def find_unordered(self, directives: list[CheckOp], start: int, end: int) -> tuple[int, int]:
        taken: list[tuple[int, int]] = []
        for directive in directives:
            first, last = self.find(directive, start, end)
            while overlap := next((span for span in taken if span[0] < last and first < span[1]), None):
                first, last = self.find(directive, overlap[1], end)
            taken.append((first, last))
        return min(taken)[0], max(last for _, last in taken)

    def match(self, directives: list[CheckOp]) -> None:
        """Each label is found first, and bounds the lines before it."""
        start, block = 0, []
        for directive in directives:
            block.append(directive)
            if directive.name == "LABEL":
                end = self.find(directive, start, len(self.output))[1]
                self.match_block(block, start, end)
                start, block = end, []
        self.match_block(block, start, len(self.output))

    def match_block(self, directives: list[CheckOp], start: int, end: int) -> None:
        forbidden: list[CheckOp] = []
        for step in steps(directives):
            if step[0].name == "NOT":
                forbidden += step
                continue
            first, last = self.find_unordered(step, start, end)
            self.forbid(forbidden, start, first)
            start, forbidden = last, []
        self.forbid(forbidden, start, end)

    def forbid(self, directives: list[CheckOp], start: int, end: int) -> None:
        for directive in (*directives, *self.always_forbidden):
            if found := self.search(directive, start, end):
                raise Miss(directive, "found", found.start())


def steps(directives: list[CheckOp]) -> Iterator[list[CheckOp]]:
    """A run of CHECK-DAG lines is one step, and a CHECK-COUNT line is many."""
    for name, run in groupby(directives, lambda directive: directive.name):
        if name == "DAG":
            yield list(run)
        else:
            for directive in run:
                yield from (
                    [directive] for _ in range(directive.count if isinstance(directive, CountOp) else 1)
                )
