"""What the programs for one device stay away from."""

from collections import Counter, deque

from shaderblame.suites.random.case import AvoidedSets
from shaderblame.suites.random.generator import is_avoided

RECENT_PASSES = 2000
PASSES_WORTH_A_FAILURE = 25
"""Shrinking a failure costs about as much as running so many programs."""


class Avoidance:
    def __init__(self) -> None:
        self.sets: AvoidedSets = frozenset()
        self.passes: deque[frozenset[str]] = deque(maxlen=RECENT_PASSES)
        self.failures: Counter[frozenset[str]] = Counter()

    def covers(self, uses: frozenset[str]) -> bool:
        return is_avoided(uses, self.sets)

    def add(self, needed: frozenset[str]) -> None:
        if not self.covers(needed):
            self.sets = frozenset([needed, *(other for other in self.sets if not other > needed)])

    def learn(self, needed: frozenset[str]) -> bool:
        """From the features of a shrunk failure. False if they mostly pass, and so stay in use."""
        self.failures[needed] += 1
        if sum(map(needed.issubset, self.passes)) > PASSES_WORTH_A_FAILURE * self.failures[needed]:
            return False
        self.add(needed)
        return True
