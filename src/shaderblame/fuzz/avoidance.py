"""What the programs for one device stay away from."""

from collections import defaultdict, deque

from shaderblame.suites.random.builder import is_avoided
from shaderblame.suites.random.case import AvoidedSets

RECENT_PASSES = 2000
PASSES_WORTH_A_SECOND = 25
"""Of shrinking."""


class Avoidance:
    def __init__(self) -> None:
        self.sets: AvoidedSets = frozenset()
        self.passes: deque[frozenset[str]] = deque(maxlen=RECENT_PASSES)
        self.seconds: dict[frozenset[str], float] = defaultdict(float)

    def covers(self, uses: frozenset[str]) -> bool:
        return is_avoided(uses, self.sets)

    def add(self, needed: frozenset[str]) -> None:
        if not self.covers(needed):
            self.sets = frozenset([needed, *(other for other in self.sets if not other > needed)])

    def learn(self, needed: frozenset[str], seconds: float) -> bool:
        """From the features of a shrunk failure, and its cost. False if they mostly pass, and stay in use."""
        self.seconds[needed] += seconds
        if sum(map(needed.issubset, self.passes)) > PASSES_WORTH_A_SECOND * self.seconds[needed]:
            return False
        self.add(needed)
        return True
