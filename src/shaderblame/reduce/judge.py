"""Decide whether a candidate still shows the failure, asking the cheapest questions first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shaderblame.compilers import find_compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.hlsl.syntax import MISREAD, Node
from shaderblame.model import Buffers, Fault, Shader, Target, Test, Verdict
from shaderblame.oracle import audit
from shaderblame.oracle.doubts import Doubt, Weight, doubts_in_source
from shaderblame.oracle.outputs import Expected, Masks, elements
from shaderblame.oracle.probes import REPORT, Prober, for_direct3d
from shaderblame.reduce.candidate import Candidate, Change
from shaderblame.reduce.goal import Goal
from shaderblame.runner import Runner

NOT_BUILT = (Verdict.COMPILER_CRASH, Verdict.INVALID, Verdict.COMPILE_ERROR)
# A candidate often loops for ever, so it gets the least of these that is enough for the original.
STEP_LIMITS = (30_000, 250_000, 2_000_000, 16_000_000)
ROOM_FOR_PROBES = 8
USUAL_WAVE_SIZE, OTHER_WAVE_SIZE = 32, 4
NO_REFERENCE = Doubt("the reference device cannot run it")
UNSTABLE = Doubt("rounding, a literal's type or an uninitialised variable decides the result")
PARTLY_UNSTABLE = Doubt(
    "rounding, a literal's type or an uninitialised variable decides an output", Weight.NEVER
)


@dataclass(frozen=True, slots=True)
class Evidence:
    expected: Expected
    wrong_elements: list[int]
    doubts: frozenset[Doubt]


class Rejected(Exception):
    """With the reason."""


class Judge:
    """Also the passes' `Observer`. Any thread may call any method."""

    def __init__(self, runner: Runner, goal: Goal) -> None:
        self.runner, self.goal = runner, goal
        self.on_reference = goal.device.is_reference
        self.unlimited = goal.device if self.on_reference else find_device("reference")
        self.wave_size = next(iter(self.unlimited.arguments), USUAL_WAVE_SIZE)
        self.step_limit = STEP_LIMITS[0]
        self.prober = Prober(
            runner, goal.baseline if "DXC" in goal.baseline.features else find_compiler("dxc")
        )
        self.evidence: dict[object, Evidence] = {}
        self.rejected: dict[object, str] = {}
        self.attempted: set[Shader] = set()

    def reference(self, room: int = 1, wave_size: int | None = None) -> DeviceSpec:
        return replace(self.unlimited, arguments=(wave_size or self.wave_size, room * self.step_limit))

    def admits(self, original: Candidate) -> bool:
        """Whether it fails. It may have doubts, which later steps can only remove."""
        for self.step_limit in STEP_LIMITS:
            try:
                self.reference_outputs(original)
            except Fault as fault:
                if fault.verdict is Verdict.TIMEOUT:
                    continue
            break
        return self.examine(original, None)

    def still_fails(self, candidate: Candidate, earlier: Candidate) -> bool:
        return self.examine(candidate, self.evidence[earlier.key].doubts)

    def grave_doubts(self, current: Candidate) -> list[str]:
        """A compiler that fails to compile has no excuse, whatever the shader would do."""
        if self.goal.verdict in NOT_BUILT:
            return []
        on_vulkan = self.runner.info(self.goal.device).target is Target.SPIRV
        grave = (Weight.ALWAYS, Weight.ON_VULKAN) if on_vulkan else (Weight.ALWAYS,)
        return sorted(doubt.what for doubt in self.evidence[current.key].doubts if doubt.weight in grave)

    def test_of(self, current: Candidate) -> Test:
        return replace(current.test, checks=self.evidence[current.key].expected.tensors)

    def wrong_elements(self, current: Candidate) -> Sequence[int]:
        return self.evidence[current.key].wrong_elements

    def samples(self, current: Candidate, expressions: Sequence[Node]) -> list[NDArray]:
        return self.prober.samples(current, expressions, self.reference(ROOM_FOR_PROBES))

    def differences(self, current: Candidate) -> Mapping[str, NDArray] | None:
        try:
            outputs = self.runner.outputs(current.test, self.goal.baseline, self.goal.device)
            expected = Expected.of(current, outputs, self.goal.test.checks)
            return elements(current, expected.differing(self.suspect_outputs(current)))
        except Fault:
            return None

    def reference_outputs(self, current: Candidate) -> Buffers:
        return self.runner.outputs(for_direct3d(current.test), self.goal.baseline, self.reference())

    def suspect_outputs(self, current: Candidate) -> Buffers:
        goal = self.goal
        limited = self.on_reference and goal.verdict is not Verdict.TIMEOUT
        self.attempted.add(current.dispatch.shader)
        device = self.reference(ROOM_FOR_PROBES) if limited else goal.device
        return self.runner.outputs(current.test, goal.compiler, device)

    def examine(self, current: Candidate, tolerated: frozenset[Doubt] | None) -> bool:
        if current.key not in self.evidence and (current.key, tolerated) not in self.rejected:
            try:
                self.evidence[current.key] = self.gather(current, tolerated)
            except (Fault, Rejected, *MISREAD) as reason:
                self.rejected[current.key, tolerated] = str(reason)
        evidence = self.evidence.get(current.key)
        return evidence is not None and (tolerated is None or evidence.doubts <= tolerated)

    def gather(self, current: Candidate, tolerated: frozenset[Doubt] | None) -> Evidence:
        goal, doubts = self.goal, set[Doubt]()

        def doubt(*found: Doubt) -> None:
            doubts.update(found)
            if tolerated is not None and (new := [doubt for doubt in found if doubt not in tolerated]):
                raise Rejected(new[0].what)

        doubt(*doubts_in_source(current))
        try:
            on_reference = self.reference_outputs(current)
        except Fault as fault:
            if self.on_reference or fault.verdict not in (Verdict.UNSUPPORTED, *NOT_BUILT):
                raise
            doubt(NO_REFERENCE)
            on_reference = None
        self.runner.compile(goal.baseline, current.dispatch.shader, self.runner.info(goal.device).target)
        if on_reference is not None and self.on_reference:
            outputs = on_reference
        else:
            outputs = self.runner.outputs(current.test, goal.baseline, goal.device)
        expected = Expected.of(current, outputs, goal.test.checks)
        if on_reference is not None and expected.mask(on_reference).any():
            doubt(Doubt("the devices disagree on the baseline's build"))
        wrong = self.misbehaviour(current, expected)
        if on_reference is not None:
            doubt(*self.audit(current, expected, wrong))
        if goal.verdict not in NOT_BUILT and self.passes_when_initialised(current, expected):
            # Wrong output is audited for junk already. An undefined step that changes no output is not.
            weight = Weight.NEVER if goal.verdict is Verdict.WRONG else Weight.ALWAYS
            doubt(Doubt("it passes once every variable is initialised", weight))
        places = [int(place) for places in elements(current, wrong).values() for place in places[:2]]
        return Evidence(expected, places, frozenset(doubts))

    def misbehaviour(self, current: Candidate, expected: Expected) -> Masks:
        """The wrong elements of each output, or nothing for a fault. Rejects any other outcome."""
        goal = self.goal
        try:
            outputs = self.suspect_outputs(current)
        except Fault as fault:
            if (fault.verdict, fault.signature) == (goal.verdict, goal.signature):
                return {}
            raise
        wrong = expected.differing(outputs)
        if goal.verdict is not Verdict.WRONG or not any(mask.any() for mask in wrong.values()):
            raise Rejected("the suspect's build does not fail in the same way")
        return wrong

    def passes_when_initialised(self, current: Candidate, expected: Expected) -> bool:
        """Clang may exploit a read of an uninitialised variable that DXC folds away."""
        if not (edits := list(audit.initialisers(current.program, str(audit.JUNK_VALUE)))):
            return False
        try:
            return not expected.mask(self.suspect_outputs(current.changed(Change(edits)))).any()
        except Fault:
            return False

    def audit(self, current: Candidate, expected: Expected, wrong: Masks) -> list[Doubt]:
        plan = audit.Audit(current)
        edits, doubts, moved = plan.edits(), [], []
        # Vulkan leaves the wave size to the device, so the result must not depend on it.
        any_wave = not self.on_reference and not re.search(r"(?i)\[ WaveSize", current.program.source)
        for settings, wave_size in zip(
            audit.SETTINGS, (None, OTHER_WAVE_SIZE if any_wave else None), strict=True
        ):
            device = self.reference(ROOM_FOR_PROBES, wave_size)
            try:
                outputs = self.prober.run(current, audit.PRELUDE, edits, settings, device, audit.FLAGS)
            except Fault:
                return [Doubt("it cannot be audited"), *plan.checked, UNSTABLE, PARTLY_UNSTABLE]
            doubts += plan.found(outputs[REPORT])
            moved.append(expected.mask(outputs))
        unstable = np.any(moved, axis=0)
        if unstable.any():
            doubts.append(PARTLY_UNSTABLE)
        if unstable[np.concatenate(list(wrong.values()))].all() if wrong else unstable.any():
            doubts.append(UNSTABLE)
        return doubts
