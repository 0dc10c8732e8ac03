"""What the reasons share that change the source, and see what DXC's build then does."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shaderblame.hlsl.source.syntax import Node
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.ir.reading import Open, Reading
from shaderblame.model.tests import Masks
from shaderblame.oracle.difference import Difference, Excuse


class Rewrite(NamedTuple):
    start: int
    """Its place in the parsed source."""
    edits: Sequence[Edit]


def first_deciding(
    difference: Difference, rewrites: Sequence[Rewrite], decides: Callable[[list[Edit]], Masks]
) -> int:
    """The line of the first rewrite with which, and those before it, something is decided."""
    ordered, low, high = sorted(rewrites), 0, len(rewrites)
    while high - low > 1:
        middle = (low + high) // 2
        found = decides([edit for rewrite in ordered[:middle] for edit in rewrite.edits])
        low, high = (low, middle) if found else (middle, high)
    return difference.tokens.line_at(ordered[high - 1].start) if ordered else 0


def as_the_accused_reads_it(difference: Difference, reason: str, rewrites: Sequence[Rewrite]) -> list[Excuse]:
    """The rewrites spell out what the accused compiler takes the source to mean."""

    def decides(edits: list[Edit]) -> Masks:
        return difference.sides_with_accused(
            difference.outputs_of(difference.by_dxc(edits, difference.literal_flags))
        )

    decided = decides([edit for rewrite in rewrites for edit in rewrite.edits]) if rewrites else {}
    return [Excuse(reason, decided, lambda: first_deciding(difference, rewrites, decides))] if decided else []


def reached_from(difference: Difference, reason: str, nodes: Sequence[Node]) -> list[Excuse]:
    """The outputs that depend on those expressions."""
    subject, tokens = difference.front_end or difference.literal, difference.tokens
    marked = frozenset(line for node in nodes for line in tokens.lines_between(node.start, node.end))
    reading = Reading(frozenset({Open.MARKED}), marked_lines=marked)
    if not (nodes and subject):
        return []
    if not (seen := subject.inspect(reading)):
        return [Excuse(reason, None, tokens.line_at(nodes[0].start))]
    return [
        Excuse(reason, masks, tokens.source_line(cause.line))
        for cause, masks in subject.reach(reading, seen[0])
        if cause.kind == Open.MARKED
    ]
