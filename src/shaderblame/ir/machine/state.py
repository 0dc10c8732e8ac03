"""Which lanes are running, and what a run has observed so far. Nothing here knows about memory."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from shaderblame.ir.errors import UndefinedBehaviour
from shaderblame.ir.kernel import NOWHERE, Kernel
from shaderblame.ir.machine.races import Access, Hazard, Ordering
from shaderblame.ir.machine.threads import BATCH_LANES, Lanes, Threads
from shaderblame.ir.reading import Branches, Inspection, Open, Reading
from shaderblame.ir.semantics.values import Data, Indeterminacy, Tainted, Value, some, taint

BUFFER, GROUPSHARED = "buffer", "groupshared"
"""The two classes of memory that threads share."""
TABLE_STARTS, TABLE_STRIDE = 1 << 14, 10_127


@functools.lru_cache(16)
def _direction_table(seed: int) -> Data:
    """Numbers with a magnitude from 0.5 to 1. Each rounded result takes its own slice of them."""
    draws = np.random.default_rng(abs(seed)).uniform(-0.5, 0.5, TABLE_STARTS + BATCH_LANES)
    directions = draws + np.copysign(0.5, draws) if abs(seed) > 1 else np.ones_like(draws)
    return (np.sign(seed) * directions).astype(np.float32)


@dataclass
class RunState:
    """One execution of a dispatch. A dispatch with a data race is executed twice."""

    kernel: Kernel
    specialization: Mapping[int, bytes]
    foreseen: Mapping[str, list[Hazard]]
    """The racing writes that the first execution found, by memory."""
    reading: Reading
    inspection: Inspection
    is_inspected: bool
    hazards: dict[str, list[Hazard]] = field(default_factory=dict)
    time: int = 0
    """The number of memory accesses so far."""
    draws: int = 0
    """The number of random rounding errors so far."""


class Lockstep:
    """The threads of some groups, which execute each instruction together under a mask."""

    def __init__(self, run: RunState, threads: Threads) -> None:
        self.run, self.threads = run, threads
        self.lanes = threads.everyone
        """The lanes that execute the current block."""
        self.helpers: Data | None = None
        """A mask of a pixel shader's helper lanes, which include the discarded pixels."""
        self.site = NOWHERE
        self.steps = 0.0
        self.orderings = dict.fromkeys((BUFFER, GROUPSHARED), Ordering(threads))
        self.has_stored: Data = np.False_
        """In an inspection, a mask of the lanes that have written to memory that others can see."""

    def without_helpers(self, lanes: Lanes) -> Lanes:
        return lanes if self.helpers is None else lanes.where(~self.helpers)

    @property
    def live(self) -> Lanes:
        """The active lanes that may write to buffers and take part in wave operations."""
        return self.without_helpers(self.lanes)

    def undefined_in_helpers(self, value: Value, operation: str) -> Value:
        if self.helpers is None:
            return value
        cause = Indeterminacy(f"{operation} in a helper lane", f"`{self.site}`", self.site.line)
        return taint(value, self.lanes.mask & self.helpers, cause)

    def access(self, kind: str, lanes: Lanes, address: Data, size: int) -> Access:
        self.run.time += 1
        ordering = self.orderings[BUFFER if kind == BUFFER else GROUPSHARED]
        return Access(lanes.pick(address), size, lanes, ordering, self.run.time, self.site)

    def describe(self, lane: int) -> str:
        return f"`{self.site}` in {self.threads.describe(self.threads.identity[lane])}"

    def defined(self, value: Value, use: str) -> Data:
        """The data of a value that the live lanes are about to rely on, and that must be defined."""
        if type(value) is not Tainted:
            return value
        if some(undefined := self.live.mask & (value.bits != 0)):
            where = self.describe(self.lanes.first(undefined))
            cause = value.cause.then(f"used as {use} by {where}")._replace(
                line=value.cause.line or self.site.line
            )
            if not self.run.is_inspected:
                raise UndefinedBehaviour(*cause)
            self.run.inspection.relied_on = self.run.inspection.relied_on or cause
        return value.data

    def condition(self, value: Value) -> Data:
        """The selector of a branch or a switch. Where it is undefined, the reading chooses the way."""
        if type(value) is not Tainted:
            return value
        data, inspection = self.defined(value, "a branch's condition"), self.run.inspection
        if not some(undefined := self.live.mask & (value.bits != 0)):
            return data
        inspection.branched_on = inspection.branched_on or value.cause._replace(
            line=value.cause.line or self.site.line
        )
        one = data.dtype.type(1)
        choices = {Branches.INVERTED: data ^ one, Branches.TAKEN: one, Branches.NOT_TAKEN: one ^ one}
        return np.where(undefined, choices.get(self.run.reading.branches, data), data)

    def opened(self, value: Value, lanes: Data, kind: Open) -> Value:
        """The value, made undefined in those lanes if the reading treats that kind of result as open."""
        reading, inspection, event = self.run.reading, self.run.inspection, (kind, self.site.line)
        if kind not in reading.open or event in reading.exempt:
            return value
        inspection.checked.add(event)
        if not some(lanes) or not some(lanes := self.lanes.mask & lanes):
            return value
        inspection.raised.add(event)
        return taint(
            value, lanes, Indeterminacy(kind, self.describe(self.lanes.first(lanes)), self.site.line)
        )

    def directions(self) -> Data:
        """For each lane, the signed share of its error bound by which a result moves. Seed 1 moves all up."""
        self.run.draws += 1
        start = self.run.draws * TABLE_STRIDE % TABLE_STARTS
        return _direction_table(self.run.reading.rounding)[start : start + self.threads.count]

    def synchronise_waves(self) -> None:
        for kind, ordering in self.orderings.items():
            self.orderings[kind] = ordering.after_wave_operation(self.lanes, self.run.time)
