"""A test file as lit and split-file see it: directives and parts."""

import platform
import posixpath
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from lit.BooleanExpression import BooleanExpression

from shaderblame.formats.offload.errors import Malformed
from shaderblame.model import Features

DIRECTIVE = re.compile(r"(RUN|REQUIRES|UNSUPPORTED|XFAIL|DEFINE|REDEFINE):(.*)|END\.\s*$")
DIRECTIVE_WORDS = "RUN:", "REQUIRES:", "UNSUPPORTED:", "XFAIL:", "DEFINE:", "END."
MARKER = re.compile(r"^(?://|.)--- (.*)\n?", re.MULTILINE)
# Innermost first: neither branch holds another %if.
BRANCH = r"%\{((?:(?!%if |%\}).)*)%\}"
CONDITIONAL = re.compile(rf"%if ((?:(?!%\{{).)*){BRANCH}(?:\s*%else\s*{BRANCH}|(?!\s*%else))")
DEFINITION = re.compile(r"\s*(%\{[A-Za-z_][\w:-]*\})\s*=\s*(.*)")
LONGEST_DIRECTIVE = 8192
HOST = {platform.system()} | ({"host-arm64"} if platform.machine().lower() in ("arm64", "aarch64") else set())


class Directive(NamedTuple):
    line: int
    keyword: str
    text: str


class Part(NamedTuple):
    first_line: int
    text: str
    file: str
    """The name of the test file."""


def read_directives(text: str) -> list[Directive]:
    directives: list[Directive] = []
    unfinished: dict[str, Directive] = {}
    for number, line in enumerate(text.split("\n"), 1):
        # A line of data may be megabytes long, and the pattern is slow to find nothing.
        if not (any(word in line for word in DIRECTIVE_WORDS) and (match := DIRECTIVE.search(line))):
            continue
        if not (keyword := match[1]):
            break
        start = unfinished.pop(keyword, Directive(number, keyword, ""))
        directive = start._replace(text=start.text.removesuffix("\\") + match[2].rstrip())
        if len(directive.text) > LONGEST_DIRECTIVE:
            raise Malformed(number, f"the {keyword} line is longer than {LONGEST_DIRECTIVE} characters")
        if directive.text.endswith("\\"):
            unfinished[keyword] = directive
        else:
            directives.append(directive)
    for directive in unfinished.values():
        raise Malformed(directive.line, f"the last {directive.keyword} line ends with a backslash")
    return directives


def read_parts(text: str, file: str) -> dict[str, Part]:
    before, *pieces = MARKER.split(text)
    parts, line = {}, before.count("\n") + 1
    for title, body in zip(pieces[::2], pieces[1::2], strict=True):
        name = posixpath.normpath(title.strip().replace("\\", "/"))
        if name.split("/")[0] in ("", ".", "..") or ":" in name:
            raise Malformed(
                line, f"the part {title.strip()[:80]!r} does not name a file in the test's folder"
            )
        if name in parts:
            raise Malformed(line, f"there are two parts named {name}")
        parts[name] = Part(line + 1, body, file)
        line += 1 + body.count("\n")
    return parts


def substituted(text: str, definitions: dict[str, str], line: int) -> str:
    """As in lit, the latest definition comes first, so that it may use the earlier ones."""
    for name, value in reversed(definitions.items()):
        if len(text := text.replace(name, value)) > LONGEST_DIRECTIVE:
            raise Malformed(line, f"the RUN line grows longer than {LONGEST_DIRECTIVE} characters")
    return text


@dataclass(frozen=True, slots=True)
class Script:
    text: str
    features: Features
    directives: tuple[Directive, ...]

    @classmethod
    def read(cls, text: str, features: Features, inherited: tuple[Directive, ...] = ()) -> Self:
        return cls(text, features | HOST, (*inherited, *read_directives(text)))

    def holds(self, expression: str, line: int) -> bool:
        try:
            return BooleanExpression.evaluate(expression.strip(), self.features)
        except (ValueError, RecursionError, re.error):
            raise Malformed(line, f"{expression.strip()[:80]!r} is not a boolean expression") from None

    def conditions(self, keyword: str) -> dict[str, bool]:
        return {
            expression: (keyword, expression) == ("XFAIL", "*") or self.holds(expression, directive.line)
            for directive in self.directives
            if directive.keyword == keyword
            for expression in map(str.strip, directive.text.split(","))
            if expression
        }

    def reason_to_skip(self) -> str | None:
        reasons = [f"REQUIRES: {text}" for text, holds in self.conditions("REQUIRES").items() if not holds]
        reasons += [f"UNSUPPORTED: {text}" for text, holds in self.conditions("UNSUPPORTED").items() if holds]
        return next(iter(reasons), None)

    def expects_failure(self) -> bool:
        return any(self.conditions("XFAIL").values())

    def run_lines(self) -> list[Directive]:
        """With each substitution that the file defines made, and each `%if` decided."""
        runs: list[Directive] = []
        definitions: dict[str, str] = {}
        for line, keyword, text in self.directives:
            if keyword == "RUN":
                runs.append(
                    Directive(line, keyword, self.decided(substituted(text, definitions, line), line))
                )
            elif keyword.endswith("DEFINE"):
                if not (definition := DEFINITION.fullmatch(text)):
                    raise Malformed(line, f"write {keyword}: %{{name}} = TEXT")
                definitions[definition[1]] = definition[2]
        if not runs:
            raise Malformed(1, "there is no RUN line")
        return runs

    def decided(self, text: str, line: int) -> str:
        while match := CONDITIONAL.search(text):
            chosen = match[2] if self.holds(match[1], line) else match[3] or ""
            text = text[: match.start()] + chosen + text[match.end() :]
        if "%if " in text:
            raise Malformed(line, "write %if CONDITION %{ TEXT %}")
        return text
