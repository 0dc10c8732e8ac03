"""The state of the groups that are running, and the actions that involve no memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from shaderblame.ir.errors import UndefinedBehaviour
from shaderblame.ir.kernel import NOWHERE, Kernel, Scope, Variable
from shaderblame.ir.machine.memory import BUFFER, GROUPSHARED, Bytes, Memory, Nowhere, Region
from shaderblame.ir.machine.races import Access, Hazard, Ordering, RaceDetector
from shaderblame.ir.machine.resources import FIRST_HANDLE, Resources
from shaderblame.ir.machine.threads import Lanes, Threads
from shaderblame.ir.reading import Branches, Inspection, Open, Reading
from shaderblame.ir.semantics.values import Data, Indeterminacy, Tainted, Value, choose, confine, some, taint


@dataclass
class RunState:
    """One pass over a dispatch."""

    kernel: Kernel
    resources: Resources
    specialization: Mapping[int, bytes]
    foreseen: Mapping[str, list[Hazard]]
    reading: Reading
    inspection: Inspection
    is_inspected: bool
    hazards: dict[str, list[Hazard]] = field(default_factory=dict)
    time: int = 0
    """Counts the accesses to memory."""
    draws: int = 0


class Batch:
    def __init__(self, run: RunState, threads: Threads) -> None:
        self.run, self.threads = run, threads
        self.lanes = threads.everyone
        self.site = NOWHERE
        self.steps = 0.0
        self.orderings = dict.fromkeys((BUFFER, GROUPSHARED), Ordering(threads))
        self.regions: dict[int, Region] = {}
        self.groupshared: dict[str, RaceDetector] = {}

    def region(self, number: int) -> Region:
        if number not in self.regions:
            if number >= FIRST_HANDLE:
                self.regions[number] = self.run.resources.region(number)
            else:
                variable = self.run.kernel.variables.get(number)
                self.regions[number] = self.allocate(variable) if variable else Nowhere()
        return self.regions[number]

    def allocate(self, variable: Variable) -> Memory:
        threads, size = self.threads, variable.size
        copies, owners = {
            Scope.THREAD: (threads.count, threads.lane),
            Scope.GROUP: (threads.groups, threads.group),
            Scope.CONSTANT: (1, None),
        }[variable.scope]

        def repeated(contents: bytes) -> Bytes:
            return Bytes(size * copies, np.frombuffer(contents * copies, np.uint8))

        if variable.initial is None:
            data, undefined = Bytes(size * copies), Bytes(size * copies, 0xFF)
            memory = Memory(variable.name, variable.scope.value, size, data, undefined)
        else:
            memory = Memory(variable.name, variable.scope.value, size, repeated(variable.initial))
            memory.undefined = repeated(variable.undefined) if variable.undefined else None
        if owners is not None and copies > 1:
            memory.bases = owners * size
        if variable.scope is Scope.GROUP:
            key = f"{variable.name} from group {threads.first_group}"
            memory.races = self.groupshared[key] = RaceDetector(size * copies, self.run.foreseen.get(key, []))
        return memory

    def access(self, kind: str, lanes: Lanes, address: Data, size: int) -> Access:
        self.run.time += 1
        ordering = self.orderings[BUFFER if kind == BUFFER else GROUPSHARED]
        return Access(lanes.pick(address), size, lanes, ordering, self.run.time, self.site)

    def describe(self, lane: int) -> str:
        return f"`{self.site}` in {self.threads.describe(self.threads.identity[lane])}"

    def defined(self, value: Value, use: str) -> Data:
        """The data of a value that the active lanes are about to rely on."""
        if type(value) is not Tainted:
            return value
        if some(undefined := self.lanes.mask & (value.bits != 0)):
            where = self.describe(self.lanes.first(undefined))
            cause = value.cause.then(f"used as {use} by {where}")._replace(
                line=value.cause.line or self.site.line
            )
            if not self.run.is_inspected:
                raise UndefinedBehaviour(*cause)
            self.run.inspection.relied_on = self.run.inspection.relied_on or cause
        return value.data

    def condition(self, value: Value) -> Data:
        """Of a branch or a switch."""
        data, inspection = self.defined(value, "a branch's condition"), self.run.inspection
        if type(value) is not Tainted or not some(undefined := self.lanes.mask & (value.bits != 0)):
            return data
        inspection.branched_on = inspection.branched_on or value.cause._replace(
            line=value.cause.line or self.site.line
        )
        one = data.dtype.type(1)
        choices = {Branches.INVERTED: data ^ one, Branches.TAKEN: one, Branches.NOT_TAKEN: one ^ one}
        return np.where(undefined, choices.get(self.run.reading.branches, data), data)

    def opened(self, value: Value, lanes: Data, kind: Open) -> Value:
        """The value, undefined in those lanes if the reading leaves that kind of result open."""
        reading, inspection, event = self.run.reading, self.run.inspection, (kind, self.site.line)
        if kind not in reading.open or event in reading.exempt:
            return value
        inspection.checked.add(event)
        if not some(lanes := self.lanes.mask & lanes):
            return value
        inspection.raised.add(event)
        return taint(
            value, lanes, Indeterminacy(kind, self.describe(self.lanes.first(lanes)), self.site.line)
        )

    def directions(self) -> Data:
        """For each lane, the share of its error by which a result moves. Under seed 1 all move up."""
        seed = self.run.reading.rounding
        self.run.draws += 1
        if abs(seed) == 1:
            return np.full(self.threads.count, float(seed))
        draws = np.random.default_rng([abs(seed), self.run.draws]).uniform(-0.5, 0.5, self.threads.count)
        return np.sign(seed) * (draws + np.copysign(0.5, draws))

    def synchronise_waves(self) -> None:
        for kind, ordering in self.orderings.items():
            self.orderings[kind] = ordering.after_wave_operation(self.lanes, self.run.time)


@dataclass(frozen=True, slots=True)
class Barrier:
    waits: bool
    """For the whole group. Otherwise it is only a fence."""
    groupshared: bool
    buffers: bool

    def __call__(self, batch: Batch) -> None:
        lanes, time = batch.lanes, batch.run.time
        if self.waits and not lanes.everyone:
            _check_groups_are_whole(batch)
        for kind in [GROUPSHARED] * self.groupshared + [BUFFER] * self.buffers:
            ordering = batch.orderings[kind]
            if kind == BUFFER or not self.waits:
                ordering = ordering.after_fence(lanes, time)
            batch.orderings[kind] = ordering.after_barrier(lanes, time) if self.waits else ordering
        if self.waits and self.groupshared and lanes.everyone:
            for races in batch.groupshared.values():
                races.forget()


def _check_groups_are_whole(batch: Batch) -> None:
    threads, mask = batch.threads, batch.lanes.mask
    arrived = mask.reshape(threads.groups, -1).sum(axis=1)[threads.group]
    if some(absent := ~mask & (arrived > 0)):
        lane = absent.argmax()
        raise UndefinedBehaviour(
            "barrier in divergent control flow",
            f"{arrived[lane]} of {threads.per_group} threads reach `{batch.site}`, "
            f"but not {threads.describe(threads.identity[lane])}",
            batch.site.line,
        )


def unreachable(batch: Batch) -> None:
    raise UndefinedBehaviour(
        "unreachable code was reached", batch.describe(batch.lanes.first(np.True_)), batch.site.line
    )


def assign(batch: Batch, old: Value, new: Value) -> Value:
    return new if batch.lanes.everyone else choose(batch.lanes.mask, new, old)


def fetch(batch: Batch, value: Value) -> Value:
    return confine(value, batch.lanes.mask)
