"""Expand macros and conditionals with DXC's preprocessor."""

import re
from dataclasses import replace
from pathlib import Path

from shaderblame.compilers.base import shader_options
from shaderblame.compilers.signatures import compile_failure
from shaderblame.compilers.validation import DXC_WORKERS
from shaderblame.isolation import Died, Limits
from shaderblame.model import Fault, Shader, Target, Verdict
from shaderblame.toolchains import dxcompiler


def preprocess(shader: Shader, target: Target) -> Shader:
    """The same shader with no macros, comments or defines. Raises a `Fault`."""
    options = ["-P", "-Fi", "preprocessed", *shader_options(shader, target)]
    try:
        text = DXC_WORKERS.call(Limits(), expand, dxcompiler.reader_path(), shader.source, options)
    except Died as death:
        raise Fault(Verdict.UNSUPPORTED, f"the preprocessor {death}") from None
    lines = [
        line.rstrip() for line in text.splitlines() if line.strip() and not re.match(r"\s*#\s*line\b", line)
    ]
    flags = re.sub(r"(?m)^[-/][DI]\n?.+$", "", "\n".join(shader.flags)).split("\n")
    return replace(shader, source="\n".join(lines) + "\n", defines=(), flags=tuple(filter(None, flags)))


def expand(library: Path, source: str, options: list[str]) -> str:
    output = dxcompiler.load(library).compile(source, options)
    if output.status:
        raise compile_failure(output.status, output.messages)
    return output.data.rstrip(b"\0").decode(errors="replace")
