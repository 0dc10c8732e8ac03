"""Which pairs of features have been together in a program that ran."""

from collections.abc import Mapping
from itertools import combinations

from shaderblame.suites.random.weights import FEATURES

BITS = {feature: 1 << place for place, feature in enumerate(FEATURES)}
PAIRS = len(FEATURES) * (len(FEATURES) - 1) // 2
Coverage = dict[str, int]
"""For each feature, a bit mask of the features that have been in a program with it."""


def cover(coverage: Coverage, uses: frozenset[str]) -> None:
    present = uses & BITS.keys()
    together = sum(BITS[feature] for feature in present)
    for feature in present:
        coverage[feature] = coverage.get(feature, 0) | together


def missed(coverage: Mapping[str, int]) -> list[tuple[str, str]]:
    return [
        (one, other) for one, other in combinations(FEATURES, 2) if not coverage.get(one, 0) & BITS[other]
    ]
