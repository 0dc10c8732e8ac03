"""Binary search over steps, some of which cannot be judged."""

from collections.abc import Callable, Sequence

PATIENCE = 6


def boundary(
    count: int, is_bad: Callable[[int], bool | None], guesses: Sequence[int] = (), patience: int = PATIENCE
) -> tuple[int, int]:
    """Find a good step and a later bad one, given that step 0 is good and step `count` is bad.

    They are neighbours, unless no step between them can be judged, or more than `patience` could not.
    """
    good, bad = 0, count
    skipped: set[int] = set()
    while len(skipped) <= patience and (left := [i for i in range(good + 1, bad) if i not in skipped]):
        step = next((guess for guess in guesses if guess in left), left[len(left) // 2])
        match is_bad(step):
            case None:
                skipped.add(step)
            case True:
                bad = step
            case False:
                good = step
    return good, bad
