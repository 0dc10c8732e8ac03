"""Records which ways each decision went where that made a difference to an output.

A decision is a `select`, or any operation that gives a bool. After a block has run, its values are followed
backwards from its stores, its branch and whatever it hands to other blocks. An operand has no effect in a
lane where a `select` does not choose it, or where the other operand of an `and`, an `or` or a product masks
it. A value that does not decide a branch must also belong to a thread that stores something.
"""

import operator
from collections import Counter
from collections.abc import Iterator

import numpy as np

from shaderblame.ir.kernel import Block, Kernel, Op, Register
from shaderblame.ir.machine.open_results import Watch
from shaderblame.ir.machine.state import Lockstep
from shaderblame.ir.semantics.values import SELECT, Data, Operation, Value, data_of, some

ATTEMPTS = 8
"""How often an outcome is followed, so that a long loop does not pay for it on every iteration."""
NOTED_LANES = 32

Outcome = tuple[Register, bool]


def shared_registers(kernel: Kernel) -> set[Register]:
    """The registers whose values leave the block that computes them, other than by its branch."""
    shared = set()
    for block in kernel.blocks():
        own = {op.output for op in block.ops}
        shared |= {register for register in block.uses() if register not in own}
        shared |= {register for edge in block.edges for register in edge.arguments}
        shared |= {op.output for op in block.ops if op.output in op.inputs}
    return shared


class BlockOutcomes:
    """The outcomes of one block in one batch."""

    def __init__(self, block: Block, shared: set[Register], registers: list[Value], batch: Lockstep) -> None:
        self.block, self.shared = block, shared
        self.conditions: dict[Register, Register] = {}
        """By each decision's result, the register that holds its bool."""
        self.ops: list[Op] = []
        """The decisions and all that depends on them, last first."""
        dependent: set[Register] = set()
        for op in block.ops:
            if op.function is SELECT:
                self.conditions[op.output] = op.inputs[0]
            elif isinstance(op.function, Operation) and data_of(registers[op.output]).dtype == bool:
                self.conditions[op.output] = op.output
                _note_operands(op, registers, batch)
            if op.output in self.conditions or not dependent.isdisjoint(op.inputs):
                dependent.add(op.output)
                self.ops.append(op)
        self.ops.reverse()
        self.steering = {block.selector}
        for op in self.ops:
            self.steering.update(op.inputs if op.output in self.steering else ())
        self.wanted = Counter(
            {(result, way): ATTEMPTS for result in self.conditions for way in (False, True)}
        )
        self.lanes: dict[Outcome, Data] = {}
        """For each outcome, the lanes in which it has had an effect."""

    def visit(self, registers: list[Value], mask: Data) -> None:
        def going(result: Register, way: bool) -> Data:
            condition = data_of(registers[self.conditions[result]])
            return condition if way else ~condition

        occurring = [
            outcome for outcome in self.wanted if some(ways := going(*outcome)) and some(mask & ways)
        ]
        if not occurring:
            return
        effective = dict(self.effective_lanes(registers, mask))
        for outcome in occurring:
            lanes = effective.get(outcome[0], np.False_) & going(*outcome)
            self.lanes[outcome] = self.lanes.get(outcome, np.False_) | lanes
            self.wanted[outcome] -= ATTEMPTS if outcome[0] in self.steering and some(lanes) else 1
        self.wanted = +self.wanted

    def effective_lanes(self, registers: list[Value], mask: Data) -> Iterator[tuple[Register, Data]]:
        """Each decision, with the lanes in which another outcome would have changed something."""
        effects: dict[Register | None, Data] = {self.block.selector: mask}
        for op in self.ops:
            is_kept = op.essential or op.writes is not None or op.output in self.shared
            if (lanes := mask if is_kept else effects.get(op.output)) is None:
                continue
            passing = _passing_lanes(op, registers, lanes)
            for register, passed in zip(op.inputs, passing, strict=False):
                effects[register] = effects[register] | passed if register in effects else passed
            if op.output in self.conditions:
                yield op.output, passing[0] if op.function is SELECT else lanes

    def report(self, batch: Lockstep) -> None:
        inspection = batch.run.inspection
        inspection.decisions.update(self.conditions)
        for outcome, lanes in self.lanes.items():
            if some(lanes if outcome[0] in self.steering else lanes & batch.has_stored):
                inspection.outcomes.add(outcome)


def _note_operands(op: Op, registers: list[Value], batch: Lockstep) -> None:
    if len(op.inputs) == 2 and data_of(registers[op.inputs[0]]).dtype != bool:
        a, b = (batch.lanes.pick(data_of(registers[register]))[:NOTED_LANES] for register in op.inputs)
        pairs = zip(op.inputs, ((a, b), (b, a)), strict=True)
        constants = batch.run.kernel.registers
        batch.run.inspection.operands[op.output] = [pair for own, pair in pairs if constants[own] is None]


def _passing_lanes(op: Op, registers: list[Value], lanes: Data) -> list[Data]:
    """For each operand, those of the lanes in which it has an effect on the result."""
    if not isinstance(op.function, Operation):
        return [lanes] * (1 if isinstance(op.function, Watch) else len(op.inputs))
    operands = [data_of(registers[register]) for register in op.inputs]
    if op.function is SELECT:
        condition, if_true, if_false = operands
        return [lanes & (if_true != if_false), lanes & condition, lanes & ~condition]
    if op.function.function in (operator.and_, operator.mul):
        return [lanes & (other != 0) for other in reversed(operands)]
    if op.function.function is operator.or_:
        return [lanes & (~other != 0) for other in reversed(operands)]
    return [lanes] * len(operands)
