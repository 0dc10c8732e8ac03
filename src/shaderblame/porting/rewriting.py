"""The last resort: try the library's rewrites at an error's place, and keep one that cures it."""

import functools
import re
from bisect import bisect_left
from itertools import accumulate, islice

from shaderblame.hlsl import rewrites
from shaderblame.hlsl.rewrites.text import NEW_NAME
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.tokens import Edit as ProgramEdit
from shaderblame.hlsl.source.tokens import tokens
from shaderblame.porting.code import Code
from shaderblame.porting.fix import Fix, Maker
from shaderblame.porting.workspace import Edit

LOCAL_REWRITES = (
    *("subscript-to-load", "load-to-subscript", "split-raw-access", "atomic-with-result"),
    *("read-by-element", "write-whole-value", "resolve-swizzle-subscript", "promote-bool"),
    *("expand-compound-assignment", "expand-increment", "expand-intrinsic", "copy-output-argument"),
    *("scalarise-operation", "scalarise-conversion", "scalarise-cast", "scalarise-constructor"),
    *("assign-initialiser", "name-template-argument"),
)
"""Those that change one expression or statement, so that the patch stays small."""
MOST_TRIES = 3


def tidied(text: str) -> str:
    """Rewrites put a space between all tokens."""
    return re.sub(r"(?<=[(\[.]) | (?=[)\].,;\[])|(?<=\w) (?=\()", "", text.strip())


@functools.lru_cache(32)
def with_sites(source: str, flags: tuple[str, ...]) -> tuple[Program, list[rewrites.Site]]:
    """A function often has many errors, and a header's function has them in many shaders."""
    program = Program.of(source, flags)
    return program, list(rewrites.sites(program, *LOCAL_REWRITES)) if program.source == source else []


def rewritten(code: Code, token: int, message: str) -> Fix | None:
    """The trials are on the function that holds the error and on what it needs, not on the whole shader."""
    if not (item := code.items.at(token)) or not item.is_function or item not in code.used_items:
        return None
    indices = code.items.indices_of(code.items.needed_by([item]))
    words = [code.words[index] for index in indices]
    program, sites = with_sites(" ".join(words), code.shader.flags)
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    place, kept = starts[indices.index(token)], set(indices)
    errors = sum(error.token in kept for error in code.errors)

    def in_files(edit: ProgramEdit) -> list[Edit] | None:
        first, after = bisect_left(starts, edit.start), bisect_left(starts, edit.end)
        text = tidied(re.sub(rf"\b{NEW_NAME}(?=\d)", f"port_{token}_", edit.text))
        if first < after:
            return code.substitute(indices[first], indices[after - 1], text)
        start = code.outer(indices[first]) if first < len(indices) else None
        return [Edit(*start, start.offset, text + ("\n" if text.endswith("}") else ""))] if start else None

    around = (site for site in sites if site.node.start <= place < site.node.end)
    for site in islice(sorted(around, key=lambda site: len(site.node)), MOST_TRIES):
        left = code.front_end.errors(code.shader, tokens(rewrites.apply(program, [site]).source))
        if sum(error.token is not None for error in left) < errors:
            return Fix.of(*map(in_files, rewrites.edits_of(program, [site])))
    return None


FIXES: tuple[Maker, ...] = (rewritten,)
