"""Bring results that an earlier release stored up to the current format."""

from dataclasses import replace
from itertools import pairwise

from shaderblame.model import Mismatch, Result


def from_format_1(result: Result) -> Result:
    """Format 1 has two slicings of `error_map`. The earlier one is in mismatches that lack `expected`."""
    mismatches = tuple(each if each.expected else with_even_slices(each) for each in result.mismatches)
    return replace(result, mismatches=mismatches)


def with_even_slices(mismatch: Mismatch) -> Mismatch:
    """The earlier slicing put all the longer slices first, and the current one spreads them evenly.

    It is not known which elements of an old slice were wrong, so each new slice takes the highest digit of
    the old slices that it overlaps.
    """
    elements, slices = mismatch.elements, len(mismatch.error_map)
    if not 0 < slices < elements:
        return mismatch
    length, longer = divmod(elements, slices)

    def old_slice(element: int) -> int:
        return max(element // (length + 1), (element - longer) // length)

    edges = [number * elements // slices for number in range(slices + 1)]
    digits = (
        max(mismatch.error_map[old_slice(start) : old_slice(end - 1) + 1]) for start, end in pairwise(edges)
    )
    return replace(mismatch, error_map="".join(digits))
