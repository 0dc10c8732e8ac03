"""Expand macros and conditionals as a compiler does."""

import re
from dataclasses import replace
from pathlib import Path

from shaderblame.compilers.base import SOURCE, Compiler
from shaderblame.compilers.dxc import dxc_options
from shaderblame.compilers.signatures import compile_failure
from shaderblame.compilers.staged import Staged
from shaderblame.compilers.validation import DXC_WORKERS
from shaderblame.isolation import Died, Limits
from shaderblame.model import Fault, Shader, Target, Verdict
from shaderblame.toolchains import dxcompiler

MARKER = re.compile(r'\s*#\s*(?:line)?\s*(\d+)(?:\s+"([^"]*)")?')
OWN_MARKER = re.compile(r"(?m)^[ \t]*#[ \t]*line\b.*")
COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//.*|/\*[\s\S]*?\*/')
PREDEFINED_MACRO = re.compile(r"\b__[A-Za-z]")


def preprocess(shader: Shader, target: Target, compiler: Compiler | None = None) -> Shader:
    """The same shader with no macros, comments or defines. Every line keeps its number. Raises a `Fault`.

    DXC's preprocessor is the quickest. It is used unless the source may test which compiler reads it.
    """
    shader = replace(shader, source=OWN_MARKER.sub("", shader.source))
    try:
        if isinstance(compiler, Staged) and PREDEFINED_MACRO.search(shader.source):
            text = compiler.expand(shader, target, Limits())
        elif shader.defines or re.search(
            r"#|\\\n|\b__|(?m:^[-/]D)", "\n".join([shader.source, *shader.flags])
        ):
            options = ["-P", "-Fi", "preprocessed", *dxc_options(shader, target), SOURCE]
            text = DXC_WORKERS.call(Limits(), expand, dxcompiler.reader_path(), shader.source, options)
        else:
            text = COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), shader.source)
    except Died as death:
        raise Fault(Verdict.UNSUPPORTED, f"the preprocessor {death}") from None
    flags = re.sub(r"(?m)^[-/][DI]\n?.+$", "", "\n".join(shader.flags)).split("\n")
    return replace(shader, source=renumbered(text), defines=(), flags=tuple(filter(None, flags)))


def renumbered(text: str) -> str:
    """The text with each line at the number that the line markers give it."""
    lines: dict[int, list[str]] = {}
    number = 1
    for line in text.split("\n"):
        if marker := MARKER.match(line):
            number = int(marker[1])
        else:
            if line.strip():
                lines.setdefault(number, []).append(line.rstrip())
            number += 1
    # A pragma needs a line of its own, even if that moves the lines after it.
    joined = {
        n: ("\n" if any("#" in part for part in parts) else " ").join(parts) for n, parts in lines.items()
    }
    return "".join(joined.get(number, "") + "\n" for number in range(1, max(lines, default=0) + 1))


def expand(library: Path, source: str, options: list[str]) -> str:
    output = dxcompiler.load(library).compile(source, options)
    if output.status:
        raise compile_failure(output.status, output.messages)
    return output.data.rstrip(b"\0").decode(errors="replace")
