"""Which shaders directly cause a test's failure? A search over a predicate, which knows no compiler."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from shaderblame.search import minimal_set

Shaders = frozenset[str]
Fails = Callable[[Shaders], bool]
"""Run the test with these shaders from the suspect compiler, and all others from the baseline."""

NONE: Shaders = frozenset()


class NoBlame(StrEnum):
    """Why a failure blames nobody."""

    BASELINE_FAILS = "the baseline fails too"
    FLAKY = "the failure does not repeat"


@dataclass(frozen=True, slots=True)
class Attribution:
    causes: tuple[Shaders, ...] = ()
    """Minimal sets, each enough to fail the test. With one shader of each put back, it passes."""
    excuse: NoBlame | None = None


class Undecided(Exception):
    """Raised by a predicate whose test neither passed nor failed."""


class Contradiction(Exception):
    pass


class Experiments:
    """Remembers outcomes, and notices when one experiment gives two answers."""

    def __init__(self, run: Fails) -> None:
        self.run = run
        self.outcomes: dict[Shaders, list[bool]] = {}

    def fails(self, shaders: Iterable[str], times: int = 1) -> bool:
        chosen = frozenset(shaders)
        outcomes = self.outcomes.setdefault(chosen, [])
        while len(outcomes) < times:
            outcomes.append(self.run(chosen))
            if outcomes[-1] != outcomes[0]:
                raise Contradiction
        return outcomes[0]


def attribute(
    shaders: Sequence[str],
    run: Fails,
    known: Iterable[Shaders] = (),
    likely: Iterable[str] = (),
    repeats: int = 2,
) -> Attribution:
    """For a test that has just failed with all its shaders from the suspect.

    The search starts among `known` causes, then among the `likely` shaders, and relies on neither.
    Each claim rests on `repeats` runs, and a new culprit on four times as many. Use 1 where runs cannot vary.
    """
    everything, known, likely = frozenset(shaders), set(known), frozenset(likely)
    experiments = Experiments(run)
    experiments.outcomes[everything] = [True]
    fails = experiments.fails
    causes: list[Shaders] = []

    def unexplained() -> Shaders | None:
        """A set that still fails with one shader of every cause put back."""
        remainders = (everything - set(put_back) for put_back in itertools.product(*map(sorted, causes)))
        return next((remainder for remainder in remainders if fails(remainder, repeats)), None)

    try:
        fails(everything, repeats)
        if fails(NONE, repeats):
            return Attribution(excuse=NoBlame.BASELINE_FAILS)
        while remainder := unexplained():
            usual = NONE.union(*(cause for cause in known if cause <= remainder))
            pool = next(
                pool
                for pool in (usual & likely if likely else usual, likely & remainder, remainder)
                if fails(pool)
            )
            cause = frozenset(minimal_set([shader for shader in shaders if shader in pool], fails))
            times = repeats if cause in known or repeats == 1 else 4 * repeats
            for trial in (cause, *(cause - {shader} for shader in cause)):
                fails(trial, times)
            causes.append(cause)
    except Contradiction:
        return Attribution(excuse=NoBlame.FLAKY)
    return Attribution(tuple(causes))
