"""Ask the suspect's front end for a shader's tokens, and for all its errors."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self, runtime_checkable

from shaderblame.compilers.base import SOURCE, environment
from shaderblame.compilers.clang_headers import Borrowed
from shaderblame.compilers.preprocessor import OWN_MARKER
from shaderblame.hlsl.source.directives import sealed
from shaderblame.isolation import Died, Limits, run_program
from shaderblame.model import Fault, Shader, Target, Verdict

LONGEST_OUTPUT = 256 << 20
PLACE = r"shader\.hlsl:(\d+):(\d+)"
TOKEN = re.compile(
    rf"(?m)^(?!annot|eof)\w+ +'(.*?)'\s+(?=\[|Loc=)[\s\S]*?Loc=<{PLACE}( <Spelling=(?:{PLACE})?)?"
)
DIAGNOSTIC = re.compile(r"(?m)^(?:(.*?):(\d+):\d+: |[\w.+-]+: )?(error|fatal error|note): (.*)")
ALL_ERRORS = ("-Xclang", "-ferror-limit", "-Xclang", "0", "-Xclang", "-fno-caret-diagnostics")
NO_GUESSES = ("-Xclang", "-fno-spell-checking")
"""After a guess at what a name should have been, Clang reports errors in code that nobody wrote."""


@runtime_checkable
class Driver(Protocol):
    """A compiler with the command line and the diagnostics of Clang."""

    @property
    def borrowed(self) -> Borrowed | None: ...

    def before_back_end(self, target: Target) -> Self: ...

    def without_optimiser(self) -> Self: ...

    def invocation(self, shader: Shader, target: Target, *options: str) -> list[str]: ...


class Token(NamedTuple):
    """A token after preprocessing. Places are a line and a column of the source, both counted from 1."""

    text: str
    place: tuple[int, int]
    """For one that comes from a macro, that of the outermost macro's name."""
    spelling: tuple[int, int] | None
    """Where its text is written. None if a macro pasted it together, or it is from the command line."""
    from_macro: bool


class Error(NamedTuple):
    token: int | None
    """Its index. An error about an option, for example, has none."""
    message: str
    detail: str
    """As the compiler printed it, with its notes."""


def token_lines(words: Sequence[str]) -> str:
    """With each token on its own line, a line number in any compiler's output names a token."""
    return "".join(f"{word}\n" for word in words)


@dataclass(frozen=True, slots=True)
class FrontEnd:
    driver: Driver
    target: Target
    limits: Limits

    def output(self, command: Sequence[str], source: str) -> str:
        # Clang counts columns in bytes. Only comments and strings can hold other characters than ASCII.
        text = sealed(OWN_MARKER.sub("", source)).encode("ascii", "replace")
        with tempfile.TemporaryDirectory(prefix="shaderblame-", ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            (folder / SOURCE).write_bytes(text)
            try:
                return run_program(command, self.limits, folder, environment(folder), LONGEST_OUTPUT)[1]
            except Died as death:
                return death.output

    def tokens(self, shader: Shader) -> list[Token]:
        command = self.driver.before_back_end(self.target).invocation(shader, self.target, "-hlsl-no-stdinc")
        command[command.index("-emit-llvm")] = "-dump-tokens"
        tokens: list[Token] = []
        for text, line, column, from_macro, *spelt in TOKEN.findall(self.output(command, shader.source)):
            text = text.encode().decode("unicode_escape") if text.startswith('\\"') else text  # from Clang 23
            place = int(line), int(column)
            spelling = (int(spelt[0]), int(spelt[1])) if spelt[0] else None if from_macro else place
            if tokens and (text == "#" or tokens[-1].text.endswith("#")):  # the parts of 1.#INF
                tokens[-1] = tokens[-1]._replace(text=tokens[-1].text + text)
            else:
                tokens.append(Token(text, place, spelling, bool(from_macro)))
        return tokens

    def errors(self, shader: Shader, words: Sequence[str]) -> list[Error]:
        """Those of these tokens, with the shader's options."""
        driver = self.driver.before_back_end(self.target).without_optimiser()
        command = driver.invocation(replace(shader, defines=()), self.target, *ALL_ERRORS, *NO_GUESSES)
        errors: list[Error] = []
        for found in DIAGNOSTIC.finditer(self.output(command, token_lines(words))):
            file, line, level, message = found.groups()
            token = min(int(line), len(words)) - 1 if file == SOURCE and words else None
            if level != "note":
                errors.append(Error(token, message, found[0]))
            elif errors:  # an error in a template of the headers has its place in a note
                last = errors[-1]
                token = token if last.token is None else last.token
                errors[-1] = Error(token, last.message, f"{last.detail}\n{found[0]}"[:2000])
        return [error for error in errors if not error.message.startswith("error in backend")]

    def is_due_to_headers(self, error: Error, shader: Shader) -> bool:
        """Whether the compiler's headers are borrowed, and its own might not give this error."""
        borrowed = self.driver.borrowed
        return bool(borrowed and borrowed.excuse(Fault(Verdict.COMPILE_ERROR, error.detail), shader))
