"""Rewrites that keep a shader's meaning, but do without one construct of the language.

None knows of any bug. If doing without a construct cures a reproducer, the bug needs that construct, and a
second failure that the same rewrite cures very probably has the same cause. To add one, write a function that
yields a `Site` for each place where it applies, and list it here.
"""

from collections.abc import Callable, Iterable, Iterator

from shaderblame.hlsl.rewrites import aggregates, components, declarations, statements
from shaderblame.hlsl.rewrites.sites import HELPER, Pattern, Site
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.tokens import Edit, edited

__all__ = ["NARROW", "OF_LAYOUTS", "Pattern", "Site", "is_among", "sites", "specificity", "without"]

Workaround = Callable[[Program], Iterable[Site]]
OF_LAYOUTS: tuple[Workaround, ...] = (
    declarations.padding,
    declarations.stored_bools,
    declarations.inheritance,
    declarations.bit_fields,
)
"""These can change what a buffer's bytes mean."""
NARROW: tuple[Workaround, ...] = (
    *OF_LAYOUTS,
    statements.deductions,
    statements.shift_counts,
    components.swizzle_subscripts,
    statements.promotions,
    statements.increments,
    statements.output_arguments,
    statements.output_parameters,
    statements.results,
    aggregates.constant_initialisers,
    aggregates.flat_casts,
    components.conversions,
    components.part_writes,
    components.operations,
    declarations.stored_matrices,
)
WORKAROUNDS: tuple[Workaround, ...] = (
    *NARROW,
    aggregates.initialiser_lists,
    statements.compound_assignments,
    components.constructors,
    components.part_reads,
    aggregates.copies,
    declarations.orientations,
)
"""The later ones cure bugs in many constructs but their own, and so say less about a bug."""
DEEPEST_NESTING = 8


def specificity(pattern: Pattern) -> tuple[object, ...]:
    """Sorts first the pattern that says most about a bug: an intrinsic, a layout, a comparison."""
    order = [find.__name__ for find in WORKAROUNDS].index(pattern.workaround)
    is_special = "row_major" in pattern.traits or pattern.operation == "comparison"
    return not pattern.is_call, not is_special, order, -len(pattern.traits), pattern


def is_among(pattern: Pattern, workarounds: Iterable[Workaround]) -> bool:
    return any(find.__name__ == pattern.workaround for find in workarounds)


def sites(program: Program, workaround: str | None = None) -> Iterator[Site]:
    """Outside the functions that earlier rewrites have added."""
    helpers = [symbol.declaration for symbol in program.functions() if symbol.name.startswith(HELPER)]
    for find in WORKAROUNDS:
        if workaround in (None, find.__name__):
            found = (site._replace(workaround=find.__name__) for site in find(program))
            yield from (site for site in found if not any(site.node in helper for helper in helpers))


def without(program: Program, pattern: Pattern, exactly: bool = False) -> Program | None:
    """With every construct that fits the pattern rewritten, or only those that have no further traits.

    None if there is none.
    """

    def fits(site: Site) -> bool:
        return site.pattern == pattern if exactly else pattern.fits(site)

    original = program
    for _ in range(DEEPEST_NESTING):
        chosen: list[Site] = []
        for site in sorted(filter(fits, sites(program, pattern.workaround)), key=lambda s: len(s.node)):
            if not any(other.node in site.node or site.node in other.node for other in chosen):
                chosen.append(site)
        if not chosen:
            break
        edits: list[Edit] = []
        for number, site in enumerate(chosen):
            name = f"{HELPER}{len(program.source)}_{number}"
            edits += (edit._replace(text=edit.text.replace("@", name)) for edit in site.edits())
        program = Program(edited(program.source, edits))
    return None if program is original else program
