"""Random programs that are well defined, with the values that they must give."""

from shaderblame.model import UsageError
from shaderblame.suites.random.case import RandomCase

MOST_PROGRAMS = 1_000_000
LONG_ONE_IN = 10


def cases(seed: int, count: int) -> list[RandomCase]:
    if not 1 <= count <= MOST_PROGRAMS:
        raise UsageError(f"--count must be from 1 to {MOST_PROGRAMS:,}. For more, use `shaderblame fuzz`.")
    return [
        RandomCase(seed, number, is_long=number % LONG_ONE_IN == LONG_ONE_IN - 1) for number in range(count)
    ]
