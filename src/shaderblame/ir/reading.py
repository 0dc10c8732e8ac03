"""Ways to run a shader that show how much of its result the language leaves open."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

from shaderblame.ir.semantics.values import Indeterminacy
from shaderblame.model.tests import Masks


class Open(StrEnum):
    """What makes a result open, though our arithmetic gives it a value."""

    OVERFLOW = "signed overflow"
    DIVISION = "division by zero"
    CONVERSION = "a float that does not fit the integer type"
    DOMAIN = "an intrinsic outside its domain"
    NOT_FINITE = "an infinity or a NaN under fast math"
    DENORMAL = "a denormal, which may or may not be flushed"
    ROUNDING = "rounding"
    REMAINDER = "the remainder of a negative number on Vulkan"
    BEYOND = "an access beyond a buffer"
    ATOMICS = "the order of atomic operations"
    MARKED = "marked line"


class Branches(Enum):
    """The way that a branch takes if its condition is undefined."""

    AS_COMPUTED = auto()
    INVERTED = auto()
    TAKEN = auto()
    NOT_TAKEN = auto()


Event = tuple[Open, int]
"""With its line."""


@dataclass(frozen=True, slots=True)
class Reading:
    open: frozenset[Open] = frozenset()
    """Results of these kinds become undefined."""
    exempt: frozenset[Event] = frozenset()
    marked_lines: frozenset[int] = frozenset()
    """Whatever these compute is `MARKED`."""
    branches: Branches = Branches.AS_COMPUTED
    rounding: int = 0
    """Unless 0, a seed by which inexact results move. Its negation moves each the other way."""
    coarse: bool = False
    """Whether they move as far as a real device's may."""


@dataclass(slots=True)
class Inspection:
    """What came of a run that goes on past undefined behaviour wherever it can."""

    buffers: dict[str, bytes] = field(default_factory=dict)
    undefined: list[tuple[Indeterminacy, Masks]] = field(default_factory=list)
    ended_by: Indeterminacy | None = None
    """Undefined behaviour after which nothing is known."""
    branched_on: Indeterminacy | None = None
    relied_on: Indeterminacy | None = None
    """The first undefined value that served as a condition or an address."""
    stored_types: dict[str, Any] = field(default_factory=dict)
    """By buffer, NumPy's character code for the scalar last stored at each byte that starts one, else 0."""
    stored_lines: dict[str, Any] = field(default_factory=dict)
    checked: set[Event] = field(default_factory=set)
    raised: set[Event] = field(default_factory=set)
    overruns: bool = False
    """Whether it reaches beyond a buffer."""
    blocks_run: set[int] = field(default_factory=set)
    blocks: int = 0
    steps: float = 0
    """Of the longest batch."""
