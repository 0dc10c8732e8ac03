"""Choose parts of a sequence."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def halvings(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """All the items, then each half, each quarter, and so on down to each item alone."""
    size = len(items)
    while size:
        yield from (items[start : start + size] for start in range(0, len(items), size))
        size = (size + 1) // 2 if size > 1 else 0


def minimal_set(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """Some of the items for which the predicate holds, and none of which can be left out.

    The predicate must hold for all the items together. It gets its items in their original order, and no set
    twice. Earlier items are preferred, and each member of the result costs one binary search.

    >>> minimal_set("abcdef", lambda chosen: "b" in chosen and "e" in chosen)
    ['b', 'e']
    """
    answers = {frozenset(range(len(items))): True}

    def holds_at(*places: int) -> bool:
        if (chosen := frozenset(places)) not in answers:
            answers[chosen] = holds([items[place] for place in sorted(chosen)])
        return answers[chosen]

    needed: list[int] = []
    end = len(items)
    while not holds_at(*needed):
        end = bisect_left(range(end - 1), True, key=lambda last: holds_at(*needed, *range(last + 1)))
        needed.append(end)
    # If the predicate is not monotonic, the binary searches may have kept an item that is not needed.
    while (spare := next((p for p in needed if holds_at(*set(needed) - {p})), None)) is not None:
        needed.remove(spare)
    return [items[place] for place in sorted(needed)]
