"""The parts of an IR module that a person needs."""

import difflib
import re
from collections.abc import Mapping

FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
# Resource wrappers and initialisers from Clang's headers are the same in every shader.
BOILERPLATE = re.compile(r"@_ZNK?4hlsl|@__cxx_global_var_init|@_GLOBAL__|@_init_")
NOISE = re.compile(r", !(?:tbaa|alias\.scope|noalias)[.\w]* !\d+| #\d+$", re.MULTILINE)
MOST_LINES = 80


def shader_functions(module: str) -> str:
    functions = (f for f in FUNCTION.findall(module) if not BOILERPLATE.search(f.partition("\n")[0]))
    return NOISE.sub("", "\n\n".join(functions))


def shorten(text: str) -> str:
    lines = text.splitlines()
    return "\n".join(
        lines[:MOST_LINES] + ([f"; ... {len(lines) - MOST_LINES} more lines"] if lines[MOST_LINES:] else [])
    )


def excerpts(ir: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """(caption, language, text). Across one pass that is a diff."""
    bodies = {name: shader_functions(module) for name, module in ir.items()}
    if set(bodies) == {"before.ll", "after.ll"}:
        before, after = bodies["before.ll"].splitlines(), bodies["after.ll"].splitlines()
        diff = difflib.unified_diff(before, after, "before.ll", "after.ll", n=8, lineterm="")
        return [("before.ll against after.ll", "diff", shorten("\n".join(diff)))]
    return [(name, "llvm", shorten(body)) for name, body in bodies.items()]
