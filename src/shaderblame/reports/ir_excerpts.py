"""The parts of an IR module that a person needs."""

import difflib
import re
from collections.abc import Mapping
from typing import NamedTuple

FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
# Resource wrappers and initialisers from Clang's headers are the same in every shader.
BOILERPLATE = re.compile(r"@_ZNK?4hlsl|@__cxx_global_var_init|@_GLOBAL__|@_init_")
NOISE = re.compile(r", !(?:dbg|tbaa|alias\.scope|noalias)[.\w]* !\d+| #\d+$", re.MULTILINE)
MOST_LINES = 80
QUOTED = (("before.ll", "after.ll"), ("frontend.ll",))
"""The guilty stage's files, for a pass and for the front end. For a back end, all are."""
DIFF = "before.ll against after.ll"
REDUCED = "reduced.ll"


class Excerpt(NamedTuple):
    caption: str
    language: str
    text: str


def shader_functions(module: str, instruction: str) -> str:
    """With the function of the guilty instruction, wherever that comes from."""
    functions = FUNCTION.findall(NOISE.sub("", module))
    own = [function for function in functions if not BOILERPLATE.search(function.partition("\n")[0])]
    if instruction and not any(instruction in function for function in own):
        own = [function for function in functions if instruction in function][:1] + own
    return "\n\n".join(own)


def around(text: str, instruction: str) -> str:
    """A long text is cut down to the lines near the instruction, or else to its start."""
    lines = text.splitlines()
    place = next((number for number, line in enumerate(lines) if instruction and instruction in line), 0)
    start = max(0, min(place - MOST_LINES // 2, len(lines) - MOST_LINES))
    after = len(lines[start + MOST_LINES :])
    before = [f"; ... {start} lines"] * bool(start)
    return "\n".join(before + lines[start : start + MOST_LINES] + [f"; ... {after} more lines"] * bool(after))


def excerpts(ir: Mapping[str, str], instruction: str = "") -> list[Excerpt]:
    """Of the guilty stage only. Across one pass that is a diff."""
    instruction = NOISE.sub("", instruction).strip()
    quoted = next((names for names in QUOTED if set(names) <= set(ir)), tuple(ir))
    ir = {name: ir[name] for name in (*quoted, REDUCED) if name in ir}
    bodies = {name: shader_functions(module, instruction) or module for name, module in ir.items()}
    if {"before.ll", "after.ll"} <= set(bodies):
        before, after = bodies["before.ll"].splitlines(), bodies["after.ll"].splitlines()
        diff = "\n".join(difflib.unified_diff(before, after, "before.ll", "after.ll", n=8, lineterm=""))
        if diff:
            del bodies["before.ll"], bodies["after.ll"]
            bodies = {DIFF: diff} | bodies
    return [
        Excerpt(name, "diff" if name == DIFF else "llvm" * name.endswith(".ll"), around(body, instruction))
        for name, body in bodies.items()
    ]
