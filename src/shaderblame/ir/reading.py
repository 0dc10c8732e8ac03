"""Settings for an instrumented run of a shader, and what such a run reports.

A `Reading` picks one of the behaviours that the language allows, or marks where it allows several.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum, auto
from typing import Any

from shaderblame.ir.semantics.values import Indeterminacy
from shaderblame.model.tests import Masks


class Open(StrEnum):
    """Why the language allows several values for a result, though the device computes just one."""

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


class Way(IntEnum):
    """A way that a decision can go."""

    FALSE, TRUE = 0, 1
    EQUAL = 2
    """The operands of an ordering comparison are equal."""
    NEGATIVE = 3
    """An operand of a signed operation is negative."""


Outcome = tuple[int, Way]
"""The register that receives a decision's result, and the way that it went."""
Event = tuple[Open, int]
"""An open result and the source line on which it arose."""


@dataclass(frozen=True, slots=True)
class Reading:
    open: frozenset[Open] = frozenset()
    """Results of these kinds become undefined."""
    exempt: frozenset[Event] = frozenset()
    """The exceptions to `open`, by source line."""
    marked_lines: frozenset[int] = frozenset()
    """Whatever these source lines compute is open, as `MARKED`."""
    branches: Branches = Branches.AS_COMPUTED
    rounding: int = 0
    """Unless it is 0, a seed for moving inexact results. Its negation moves each one the other way."""
    coarse: bool = False
    """Whether they move as far as a real device's may."""
    snaps: bool = False
    """Whether an operand within rounding distance of a step, as of `floor` or a comparison, is put on it."""
    reversed_order: bool = False
    """Whether atomic operations and counters serve the last thread of the last group first."""
    keeps_denormals: bool = False
    """Whether 32-bit denormals keep their values, where Direct3D's default is to flush them."""
    notes_loads: bool = False
    """Whether to fill in `Inspection.loaded_types`."""
    notes_outcomes: bool = False
    """Whether to fill in `Inspection.possible` and `Inspection.outcomes`."""


@dataclass(slots=True)
class Inspection:
    """The report of an instrumented run, which goes on past undefined behaviour wherever it can."""

    buffers: dict[str, bytes] = field(default_factory=dict)
    undefined: list[tuple[Indeterminacy, Masks]] = field(default_factory=list)
    ended_by: Indeterminacy | None = None
    """The undefined behaviour or the step limit that stopped the run."""
    branched_on: Indeterminacy | None = None
    relied_on: Indeterminacy | None = None
    """The first undefined value that served as a condition or an address."""
    stored_types: dict[str, Any] = field(default_factory=dict)
    """By buffer, NumPy's character code for the scalar last stored at each byte that starts one, else 0."""
    loaded_types: dict[str, Any] = field(default_factory=dict)
    """The same for the scalars that were loaded. DXC loads every word of a raw buffer as an integer."""
    stored_lines: dict[str, Any] = field(default_factory=dict)
    checked: set[Event] = field(default_factory=set)
    """The open results that could have arisen in the code that ran."""
    raised: set[Event] = field(default_factory=set)
    """Those that did."""
    atomic_order: int = 0
    """A checksum of the threads that made each atomic operation, in order."""
    overruns: bool = False
    """Whether the shader read or wrote beyond the end of a buffer."""
    blocks_run: set[int] = field(default_factory=set)
    blocks: int = 0
    possible: dict[Outcome, list[tuple[Any, Any]]] = field(default_factory=dict)
    """The outcomes of the code that ran. Each has arrays of an operand's values, and of values to aim for."""
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    """Those that occurred and affected an output, each with the number of threads in which it did."""
    steps: float = 0
    """The steps that the longest batch took."""
