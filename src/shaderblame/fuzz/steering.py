"""Steer long programs towards the passes that seldom change their IR."""

from collections import defaultdict, deque
from itertools import pairwise
from random import Random

from shaderblame.compilers.staged import Staged
from shaderblame.isolation import Limits
from shaderblame.model import Shader, Target
from shaderblame.suites.random.long.policy import Policy

SHARE_STEERED = 0.5
POLICIES_KEPT = 4


def changing_passes(compiler: Staged, shader: Shader, target: Target, limits: Limits) -> set[str]:
    """Those of the optimiser and the back end that change the IR of this shader."""
    steps = compiler.back_end_steps(shader, target, limits)
    in_back_end = {after.run.name for before, after in pairwise(steps) if before.module != after.module}
    return in_back_end | compiler.changing_passes(shader, target, limits)


class Steering:
    def __init__(self, counts: dict[str, int]) -> None:
        self.counts = counts
        """By pass, how many of the sampled programs it has changed."""
        self.policies: dict[str, deque[Policy]] = defaultdict(lambda: deque(maxlen=POLICIES_KEPT))
        """By pass, the constructs of the latest of those programs."""

    def record(self, constructs: Policy, passes: set[str]) -> None:
        for name in passes:
            self.counts[name] = self.counts.get(name, 0) + 1
            self.policies[name].append(constructs)

    def favoured(self, random: Random) -> Policy:
        """The constructs of a program that some pass changed, most likely a pass that seldom changes any."""
        names = sorted(self.policies)
        if not names or random.random() > SHARE_STEERED:
            return frozenset()
        (name,) = random.choices(names, [self.counts[name] ** -2 for name in names])
        return random.choice(self.policies[name])
