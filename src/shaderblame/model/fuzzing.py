"""The statistics of a run of `fuzz`."""

import msgspec


class FuzzRecord(msgspec.Struct):
    seconds: float
    programs: int
    timeline: list[tuple[float, int]]
    """How many programs had run after so many seconds."""
    pairs_covered: int
    pairs_possible: int
    pairs_missed: list[tuple[str, str]] = []
    avoided: dict[str, list[list[str]]] = {}
    """By a finding's id, the sets of features that the generator stayed away from."""
