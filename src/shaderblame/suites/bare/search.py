"""Find inputs on which the baseline's build is defined and reaches much of the shader."""

import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.formats.offload.errors import unsupported
from shaderblame.ir.reading import Inspection, Open, Reading
from shaderblame.model import Fault, FixedCase, Test, Verdict
from shaderblame.model.compare import ExpectedTensor
from shaderblame.model.tests import union, without
from shaderblame.oracle.expectations import expectations, stored_bytes
from shaderblame.runner import Runner, Trial
from shaderblame.suites.bare.cases import BareCase
from shaderblame.suites.bare.inputs import BOOLS, STYLES, Drawing
from shaderblame.suites.bare.interface import Interface, interface_of

FEWEST_DRAWS, MOST_DRAWS, PATIENCE = 2, 24, 6
"""The search ends when so many draws in a row have reached no new block."""
STEP_LIMITS = (40_000, 300_000, 2_000_000)
"""The next applies once `ATTEMPTS` draws have run into one, and none was usable."""
STEP_BUDGET, ATTEMPTS = 80_000, 3
TOO_LONG, NOTHING = "runs too long", "writes nothing"


class Draw(NamedTuple):
    test: Test
    inspection: Inspection
    compared: int
    """Bytes."""


@dataclass(slots=True)
class InputSearch:
    """The suspect runs on each draw that is kept. The first that it fails, or else the best, is the test."""

    runner: Runner
    case: BareCase
    compiler: Compiler
    baseline: Compiler
    device: DeviceSpec
    reference: DeviceSpec
    reading: Reading
    accuses: bool = True
    """If not, a draw that the suspect fails leaves the shader uncompared."""
    passed: list[Draw] = field(default_factory=list)
    reached: set[int] = field(default_factory=set)
    obstacles: Counter[str] = field(default_factory=Counter)
    steps: float = 0
    spare: set[str] = field(default_factory=set)
    """The buffers whose fourth channel may hold anything."""
    infinities: int = 0
    """How many draws met one, and were of no use."""

    def run(self) -> tuple[Test, float]:
        """With the share of blocks that the draws reached. Raises a `Fault`."""
        interface, idle = interface_of(self.case.shader), 0
        if self.reading.coarse:
            self.spare = {
                n for slot in interface.slots if slot.has_spare_channel for n in slot.binding.buffers
            }
        for number in range(MOST_DRAWS if interface.slots else 1):
            before = len(self.reached)
            if failed := self.attempt(self.drawn(interface, number)):
                if not self.accuses:
                    raise unsupported(f"the builds differ, but {Open.NOT_FINITE} may decide that")
                return failed.test, len(self.reached) / failed.inspection.blocks
            idle = 0 if len(self.reached) > before else idle + 1
            if self.is_done(number + 1, idle):
                break
            if not self.passed:
                patience = min(self.obstacles[TOO_LONG] // ATTEMPTS, len(STEP_LIMITS) - 1)
                self.reference = replace(self.reference, step_limit=STEP_LIMITS[patience])
        for draw in sorted(self.passed, key=merit, reverse=True):
            if checked := draw if draw.test.checks else self.checked(draw):
                return checked.test, len(self.reached) / draw.inspection.blocks
        if self.accuses and self.infinities:
            # Many shaders start a maximum at -inf. Builds that agree all the same have been compared.
            reading = replace(self.reading, open=self.reading.open - {Open.NOT_FINITE})
            return replace(
                self, reading=reading, accuses=False, passed=[], reached=set(), obstacles=Counter(), steps=0
            ).run()
        obstacle = self.obstacles.most_common(1)[0][0]
        raise unsupported(f"on the inputs that were drawn, the baseline's build {obstacle}")

    def drawn(self, interface: Interface, number: int) -> Test:
        """Each style in turn, and then changes to the best draw so far."""
        case, style = self.case, STYLES[number % len(STYLES)]
        random = np.random.default_rng([case.seed % (1 << 64), zlib.crc32(case.given.entry.encode()), number])
        parent = max(self.passed, key=merit).test if self.passed and number >= len(STYLES) else None
        bools = BOOLS[min(len(self.passed), len(BOOLS) - 1)]
        return Drawing(case.shader, interface, case.settings, style, bools, random).test(parent)

    def is_done(self, draws: int, idle: int) -> bool:
        if len(self.passed) >= FEWEST_DRAWS:
            return (
                len(self.reached) == self.passed[0].inspection.blocks
                or idle >= PATIENCE
                or self.steps > STEP_BUDGET
            )
        if self.passed:
            return self.steps > 3 * STEP_BUDGET or idle >= 2 * PATIENCE
        if (self.accuses and self.infinities >= ATTEMPTS) or self.obstacles[TOO_LONG] > 2 * ATTEMPTS:
            return True
        return draws >= len(STYLES) and self.steps > 2 * STEP_BUDGET and not self.obstacles[TOO_LONG]

    def attempt(self, test: Test) -> Draw | None:
        """The draw, with its checks, if the suspect fails it."""
        draw = self.inspected(test)
        if draw and len(self.passed) > FEWEST_DRAWS and draw.inspection.blocks_run <= self.reached:
            return None
        if draw and not self.gives_same_bytes(draw):
            draw = self.checked(draw)
        if not draw:
            return None
        self.reached |= draw.inspection.blocks_run
        if draw.test.checks:
            trial = Trial(FixedCase(self.case.name, draw.test), self.compiler, self.device)
            if self.runner.run(trial).verdict is not Verdict.PASS:
                return draw
        self.passed.append(draw)
        return None

    def inspected(self, test: Test) -> Draw | None:
        try:
            (found,) = self.runner.inspect(test, self.baseline, self.reference, [self.reading])
        except Fault as fault:
            if fault.verdict is not Verdict.TIMEOUT:
                raise unsupported(f"the baseline's build cannot be run: {fault}") from None
            self.obstacles[TOO_LONG] += 1
            return None
        self.steps += found.steps or (self.reference.step_limit or 0) / 4
        defined = without(stored_bytes(test, found), union(*(masks for _, masks in found.undefined)))
        if defined and not found.ended_by:
            return Draw(test, found, sum(int(mask.sum()) for mask in defined.values()))
        self.infinities += any(kind is Open.NOT_FINITE for kind, _ in found.raised)
        cause = found.ended_by or next((cause for cause, _ in found.undefined), None)
        self.obstacles[
            NOTHING if not cause else TOO_LONG if cause.kind == "step limit" else undefined(cause.kind)
        ] += 1
        return None

    def gives_same_bytes(self, draw: Draw) -> bool:
        """Then no tolerance is needed, and working one out costs several runs."""
        with suppress(Fault):
            if not draw.inspection.relied_on:
                outputs = self.runner.outputs(draw.test, self.compiler, self.device)
                return all(outputs[name] == data for name, data in draw.inspection.buffers.items())
        return False

    def checked(self, draw: Draw) -> Draw | None:
        try:
            expected = expectations(
                self.runner, draw.test, self.baseline, self.device, self.reference, self.reading
            )
        except Fault as fault:
            self.obstacles[f"cannot be run on {self.device.name}: {fault}"] += 1
            return None
        if expected.compared <= 0:
            self.obstacles[undefined(expected.causes[0].kind) if expected.causes else NOTHING] += 1
            return None
        checks = tuple(without_fourth_channel(c) if c.buffer in self.spare else c for c in expected.checks)
        return Draw(replace(draw.test, checks=checks, from_baseline=True), draw.inspection, expected.compared)


def without_fourth_channel(tensor: ExpectedTensor) -> ExpectedTensor:
    fourth = np.arange(tensor.values.size) % 4 == 3
    return replace(tensor, ignored=fourth if tensor.ignored is None else fourth | tensor.ignored)


def merit(draw: Draw) -> tuple[int, int]:
    return len(draw.inspection.blocks_run), draw.compared


def undefined(kind: str) -> str:
    return f"has no defined result: {kind}"
