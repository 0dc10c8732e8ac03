"""The memory of the groups that are running, barriers, and the actions on a thread's variables."""

from dataclasses import dataclass

import numpy as np

from shaderblame.ir.errors import UndefinedBehaviour
from shaderblame.ir.kernel import Scope, Variable
from shaderblame.ir.machine.memory import Bytes, Memory, Nowhere, Region
from shaderblame.ir.machine.races import RaceDetector
from shaderblame.ir.machine.resources import FIRST_HANDLE, Resources
from shaderblame.ir.machine.state import BUFFER, GROUPSHARED, Lockstep, RunState
from shaderblame.ir.machine.threads import Threads
from shaderblame.ir.semantics.values import Value, choose, confine, some


class Batch(Lockstep):
    """Threads in lockstep, with the dispatch's resources and their own variables."""

    def __init__(self, run: RunState, resources: Resources, threads: Threads) -> None:
        super().__init__(run, threads)
        self.resources = resources
        self.regions: dict[int, Region] = {}
        self.groupshared: dict[str, RaceDetector] = {}

    def region(self, number: int) -> Region:
        if number not in self.regions:
            if number >= FIRST_HANDLE:
                self.regions[number] = self.resources.region(number)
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
