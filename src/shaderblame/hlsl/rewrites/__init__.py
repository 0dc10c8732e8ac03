"""Rewrites that change a shader and keep its meaning. `docs/rewrites.md` lists them.

A compiler that gives other outputs after a rewrite contradicts itself, so an unsound rewrite makes a false
accusation. Each rewrite therefore declines wherever it is not sure: where a type is unknown or depends on the
compiler, where an order of evaluation could change, and where threads could meet differently. None of them
knows of any bug.
"""

from collections.abc import Iterable, Iterator
from itertools import count

from shaderblame.hlsl.rewrites import (
    aggregates,
    arrays,
    bit_fields,
    branches,
    calls,
    components,
    declarations,
    jumps,
    loops,
    operators,
    outputs,
    resources,
    storage,
)
from shaderblame.hlsl.rewrites.misreading import misread_code
from shaderblame.hlsl.rewrites.sites import ANY_INTRINSIC, REGISTERED, Pattern, Rewrite, Site
from shaderblame.hlsl.rewrites.text import NEW_NAME
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.tokens import WORD, Edit, edited

__all__ = [
    "ANY_INTRINSIC",
    "REWRITES",
    "Pattern",
    "Rewrite",
    "Site",
    "apply",
    "apply_all",
    "edits_of",
    "sites",
    "specificity",
]

MODULES = declarations, bit_fields, operators, outputs, aggregates, components, resources, arrays, storage
ORDER = [module.__name__ for module in (*MODULES, branches, jumps, loops, calls)]
REWRITES = {
    each.name: each
    for each in sorted(
        REGISTERED.values(), key=lambda each: (not each.narrow, ORDER.index(each.find.__module__))
    )
}
"""By name. Those that say most about a bug that they cure come first.

The first narrow cure names a finding, so ids depend on this order, and on the order within each module.
"""
MOST_ROUNDS = 16
MOST_GROWTH = 8
"""`apply_all` starts no further round once the source is this many times as long, or this many characters."""
MOST_CHARACTERS = 100_000


def specificity(pattern: Pattern) -> tuple[object, ...]:
    """A sort key that puts first the pattern which says most about a bug that it cures."""
    return not pattern.is_call, list(REWRITES).index(pattern.rewrite), -len(pattern.traits), pattern


def sites(program: Program, *names: str) -> Iterator[Site]:
    """The sites of the named rewrites, or of all. There are none in functions that rewrites have added."""
    unsafe = [symbol.declaration for symbol in program.functions() if symbol.name.startswith(NEW_NAME)]
    unsafe += misread_code(program)
    for name in names or REWRITES:
        for site in REWRITES[name].find(program) if Pattern(name).may_fit(program.source) else ():
            if not any(node in part for node in site.touches or [site.node] for part in unsafe):
                yield site._replace(rewrite=name)


def edits_of(program: Program, chosen: Iterable[Site]) -> list[Edit]:
    """The edits of `program.source` for those sites. A site that overlaps an earlier one is left out."""
    taken = set(WORD.findall(program.source))
    stems = {word.removeprefix(NEW_NAME).partition("_")[0] for word in taken if word.startswith(NEW_NAME)}
    names = (f"{NEW_NAME}{number}" for number in count(1) if str(number) not in stems)
    touched = bytearray(len(program.source))
    edits: list[Edit] = []
    for site in chosen:
        nodes = site.touches or [site.node]
        if not any(touched.find(1, node.start, node.end) >= 0 for node in nodes):
            for node in nodes:
                touched[node.start : node.end] = b"\1" * len(node)
            name = next(names)
            edits += (edit._replace(text=edit.text.replace("@", name)) for edit in site.edits())
    return edits


def apply(program: Program, chosen: Iterable[Site]) -> Program:
    """The program rewritten at those sites. A site that overlaps an earlier one is left out."""
    return Program(edited(program.source, edits_of(program, chosen)), program.flags)


def apply_all(program: Program, pattern: Pattern | str, exactly: bool = False) -> Program | None:
    """The program rewritten at every site that fits, or None if none does.

    With `exactly`, a site must have the pattern's traits and no others. Nested sites take a round each,
    innermost first. A rewrite that does not remove its construct gets one round.
    """
    wanted = Pattern.parse(pattern) if isinstance(pattern, str) else pattern
    original, longest = program, max(MOST_GROWTH * len(program.source), MOST_CHARACTERS)
    for _ in range(MOST_ROUNDS if REWRITES[wanted.rewrite].removes else 1):
        found = [
            s for s in sites(program, wanted.rewrite) if (s.pattern == wanted if exactly else wanted.fits(s))
        ]
        if not found or len(program.source) > longest:
            break
        program = apply(program, sorted(found, key=lambda site: len(site.node)))
    return None if program is original else program
