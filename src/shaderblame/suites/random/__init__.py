"""Random programs that are well defined, with the values that they must give."""

from shaderblame.model import UsageError
from shaderblame.suites.random.case import RandomCase

MOST_PROGRAMS = 1_000_000


def cases(seed: int, count: int) -> list[RandomCase]:
    if not 1 <= count <= MOST_PROGRAMS:
        raise UsageError(f"--count must be from 1 to {MOST_PROGRAMS:,}. For more, use `shaderblame fuzz`.")
    return [RandomCase(seed, number) for number in range(count)]
