"""The parts of the IR that an issue quotes."""

import difflib
import re
from collections.abc import Mapping
from typing import NamedTuple

from shaderblame.ir.text.parser import LOCAL
from shaderblame.triage.locate.instructions import without_attachments
from shaderblame.triage.locate.stage_ir import AFTER, BEFORE

FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
# Resource wrappers and initialisers from Clang's headers are the same in every shader.
BOILERPLATE = re.compile(r"@_ZNK?4hlsl|@__cxx_global_var_init|@_GLOBAL__|@_init_")
MOST_LINES, MOST_CHANGED_LINES, CONTEXT = 80, 24, 2
REDUCED, REDUCED_AFTER = "reduced.ll", "reduced-after.ll"
QUOTED = ((BEFORE,), ("frontend.ll",))
"""The files to quote for a pass that fails, and for the front end. For any other stage, all are quoted."""


class Excerpt(NamedTuple):
    caption: str
    language: str
    text: str


def shader_functions(module: str, instruction: str) -> str:
    """The shader's own functions, and the one that holds the guilty instruction."""
    functions = [
        "\n".join(without_attachments(line) for line in function.split("\n") if line)
        for function in FUNCTION.findall(module)
    ]
    own = [function for function in functions if not BOILERPLATE.search(function.partition("\n")[0])]
    if instruction and not any(instruction in function for function in own):
        own = [function for function in functions if instruction in function][:1] + own
    return "\n\n".join(own) or module


def around(text: str, instruction: str, most: int = MOST_LINES) -> str:
    """A long text is cut down to the lines near the instruction, or else to its start."""
    lines = text.splitlines()
    place = next((number for number, line in enumerate(lines) if instruction and instruction in line), 0)
    start = max(0, min(place - most // 2, len(lines) - most))
    kept, left = lines[start : start + most], len(lines[start + most :])
    if start:
        kept.insert(0, f"; ... {start} lines")
    if left:
        kept.append(f"; ... {left} more lines")
    return "\n".join(kept)


def difference(before: str, after: str) -> str:
    """As a diff. A line whose values were only renumbered counts as unchanged."""

    def shapes(lines: list[str]) -> list[str]:
        return [re.sub(r"^\d+:", ":", LOCAL.sub("%", line)) for line in lines]

    old, new = before.splitlines(), after.splitlines()
    hunks = []
    for group in difflib.SequenceMatcher(None, shapes(old), shapes(new), False).get_grouped_opcodes(CONTEXT):
        lines: list[str] = []
        for tag, old_start, old_end, start, end in group:
            if tag != "equal":
                lines += (f"-{line}" for line in old[old_start:old_end])
            lines += (f"{' ' if tag == 'equal' else '+'}{line}" for line in new[start:end])
        hunks.append("\n".join(lines))
    return "\n   ...\n".join(hunks)


def pass_change(ir: Mapping[str, str], instruction: str) -> Excerpt | None:
    """What the guilty pass changed: in the shader's own IR if that is short, and else in the reduced IR."""
    changes = []
    for before, after in ((BEFORE, AFTER), (REDUCED, REDUCED_AFTER)):
        if before in ir and after in ir:
            text = difference(*(shader_functions(ir[name], instruction) for name in (before, after)))
            # A pass may change nothing but globals or metadata.
            if text := text or difference(ir[before], ir[after]):
                changes.append(Excerpt(f"{before} against {after}", "diff", text))
    best = min(changes, key=lambda each: max(each.text.count("\n"), MOST_CHANGED_LINES), default=None)
    return best and best._replace(text=around(best.text, instruction, 2 * MOST_CHANGED_LINES))


def excerpts(ir: Mapping[str, str], instruction: str = "") -> list[Excerpt]:
    """The IR of the guilty stage. For a pass that finishes, the first is a diff."""
    change = pass_change(ir, instruction)
    quoted = () if change else next((names for names in QUOTED if set(names) <= set(ir)), tuple(ir))
    found = [change] if change else []
    for name in dict.fromkeys((*quoted, REDUCED)):
        if name in ir:
            text = around(shader_functions(ir[name], instruction), instruction)
            found.append(Excerpt(name, "llvm" if name.endswith(".ll") else "", text))
    return found
