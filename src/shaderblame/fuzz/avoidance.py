"""What the programs for one device stay away from."""

import threading
from collections import defaultdict, deque

from shaderblame.suites.random.builder import is_avoided
from shaderblame.suites.random.case import AvoidedSets

RECENT_PASSES = 2000
RARE = 0.015
PASSES_WORTH_A_SECOND = 25
"""Of shrinking."""


class Avoidance:
    def __init__(self) -> None:
        self.sets: AvoidedSets = frozenset()
        self.passes: deque[frozenset[str]] = deque(maxlen=RECENT_PASSES)
        self.by_cause: dict[str, deque[frozenset[str]]] = defaultdict(lambda: deque(maxlen=8))
        self.lock = threading.Lock()
        self.seconds: dict[frozenset[str], float] = defaultdict(float)

    def covers(self, uses: frozenset[str]) -> bool:
        return is_avoided(uses, self.sets)

    def add(self, needed: frozenset[str]) -> None:
        with self.lock:
            if not self.covers(needed):
                self.sets = frozenset([needed, *(other for other in self.sets if not other > needed)])

    def learn(self, needed: frozenset[str], seconds: float) -> bool:
        """From the features of a shrunk failure, and its cost. False if they mostly pass, and stay in use."""
        self.seconds[needed] += seconds
        if self.passes_with(needed) > PASSES_WORTH_A_SECOND * self.seconds[needed]:
            return False
        self.add(needed)
        return True

    def generalise(self, needed: frozenset[str], cause: str) -> frozenset[str]:
        """What two failures of one cause have in common is avoided, if hardly a program passes with it."""
        shared = [needed & earlier for earlier in self.by_cause[cause]]
        rare = [both for both in shared if self.passes_with(both) < RARE * len(self.passes) - 1]
        general = min(rare, key=lambda both: (len(both), sorted(both)), default=needed)
        if rare:
            self.add(general)
        self.by_cause[cause].append(general)
        return general

    def passes_with(self, features: frozenset[str]) -> int:
        return sum(map(features.issubset, tuple(self.passes)))
