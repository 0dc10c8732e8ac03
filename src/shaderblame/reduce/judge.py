"""Decide whether a candidate still shows the failure, asking the cheapest questions first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shaderblame.compilers import find_compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.model import Buffers, Fault, Shader, Target, Test, Verdict
from shaderblame.reduce import audit
from shaderblame.reduce.doubts import Doubt, Weight, doubts_in_source
from shaderblame.reduce.draft import Change, Draft
from shaderblame.reduce.failure import Failure
from shaderblame.reduce.outputs import Expected, Masks, elements
from shaderblame.reduce.probes import REPORT, Prober, for_direct3d
from shaderblame.reduce.syntax import MISREAD, Node
from shaderblame.runner import Lab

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

    def __init__(self, lab: Lab, failure: Failure) -> None:
        self.lab, self.failure = lab, failure
        self.on_reference = failure.device.deterministic
        self.unlimited = failure.device if self.on_reference else find_device("reference")
        self.wave_size = next(iter(self.unlimited.arguments), USUAL_WAVE_SIZE)
        self.step_limit = STEP_LIMITS[0]
        self.prober = Prober(
            lab, failure.baseline if "DXC" in failure.baseline.features else find_compiler("dxc")
        )
        self.evidence: dict[object, Evidence] = {}
        self.rejected: dict[object, str] = {}
        self.attempted: set[Shader] = set()

    def reference(self, room: int = 1, wave_size: int | None = None) -> DeviceSpec:
        return replace(self.unlimited, arguments=(wave_size or self.wave_size, room * self.step_limit))

    def admits(self, original: Draft) -> bool:
        """Whether it fails. It may have doubts, which later steps can only remove."""
        for self.step_limit in STEP_LIMITS:
            try:
                self.reference_outputs(original)
            except Fault as fault:
                if fault.verdict is Verdict.TIMEOUT:
                    continue
            break
        return self.examine(original, None)

    def still_fails(self, candidate: Draft, earlier: Draft) -> bool:
        return self.examine(candidate, self.evidence[earlier.key].doubts)

    def grave_doubts(self, draft: Draft) -> list[str]:
        """A compiler that fails to compile has no excuse, whatever the shader would do."""
        if self.failure.verdict in NOT_BUILT:
            return []
        on_vulkan = self.lab.info(self.failure.device).target is Target.SPIRV
        grave = (Weight.ALWAYS, Weight.ON_VULKAN) if on_vulkan else (Weight.ALWAYS,)
        return sorted(doubt.what for doubt in self.evidence[draft.key].doubts if doubt.weight in grave)

    def test_of(self, draft: Draft) -> Test:
        return replace(draft.test, checks=self.evidence[draft.key].expected.tensors)

    def wrong_elements(self, draft: Draft) -> Sequence[int]:
        return self.evidence[draft.key].wrong_elements

    def samples(self, draft: Draft, expressions: Sequence[Node]) -> list[NDArray]:
        return self.prober.samples(draft, expressions, self.reference(ROOM_FOR_PROBES))

    def differences(self, draft: Draft) -> Mapping[str, NDArray] | None:
        try:
            outputs = self.lab.outputs(draft.test, self.failure.baseline, self.failure.device)
            expected = Expected.of(draft, outputs, self.failure.test.checks)
            return elements(draft, expected.differing(self.suspect_outputs(draft)))
        except Fault:
            return None

    def reference_outputs(self, draft: Draft) -> Buffers:
        return self.lab.outputs(for_direct3d(draft.test), self.failure.baseline, self.reference())

    def suspect_outputs(self, draft: Draft) -> Buffers:
        failure = self.failure
        limited = self.on_reference and failure.verdict is not Verdict.TIMEOUT
        self.attempted.add(draft.dispatch.shader)
        device = self.reference(ROOM_FOR_PROBES) if limited else failure.device
        return self.lab.outputs(draft.test, failure.compiler, device)

    def examine(self, draft: Draft, tolerated: frozenset[Doubt] | None) -> bool:
        if draft.key not in self.evidence and (draft.key, tolerated) not in self.rejected:
            try:
                self.evidence[draft.key] = self.gather(draft, tolerated)
            except (Fault, Rejected, *MISREAD) as reason:
                self.rejected[draft.key, tolerated] = str(reason)
        evidence = self.evidence.get(draft.key)
        return evidence is not None and (tolerated is None or evidence.doubts <= tolerated)

    def gather(self, draft: Draft, tolerated: frozenset[Doubt] | None) -> Evidence:
        failure, doubts = self.failure, set[Doubt]()

        def doubt(*found: Doubt) -> None:
            doubts.update(found)
            if tolerated is not None and (new := [doubt for doubt in found if doubt not in tolerated]):
                raise Rejected(new[0].what)

        doubt(*doubts_in_source(draft))
        try:
            on_reference = self.reference_outputs(draft)
        except Fault as fault:
            if self.on_reference or fault.verdict not in (Verdict.UNSUPPORTED, *NOT_BUILT):
                raise
            doubt(NO_REFERENCE)
            on_reference = None
        self.lab.compile(failure.baseline, draft.dispatch.shader, self.lab.info(failure.device).target)
        if on_reference is not None and self.on_reference:
            outputs = on_reference
        else:
            outputs = self.lab.outputs(draft.test, failure.baseline, failure.device)
        expected = Expected.of(draft, outputs, failure.test.checks)
        if on_reference is not None and expected.mask(on_reference).any():
            doubt(Doubt("the devices disagree on the baseline's build"))
        wrong = self.misbehaviour(draft, expected)
        if on_reference is not None:
            doubt(*self.audit(draft, expected, wrong))
        if failure.verdict not in NOT_BUILT and self.passes_when_initialised(draft, expected):
            # Wrong output is audited for junk already. An undefined step that changes no output is not.
            weight = Weight.NEVER if failure.verdict is Verdict.WRONG else Weight.ALWAYS
            doubt(Doubt("it passes once every variable is initialised", weight))
        places = [int(place) for places in elements(draft, wrong).values() for place in places[:2]]
        return Evidence(expected, places, frozenset(doubts))

    def misbehaviour(self, draft: Draft, expected: Expected) -> Masks:
        """The wrong elements of each output, or nothing for a fault. Rejects any other outcome."""
        failure = self.failure
        try:
            outputs = self.suspect_outputs(draft)
        except Fault as fault:
            if (fault.verdict, fault.signature) == (failure.verdict, failure.signature):
                return {}
            raise
        wrong = expected.differing(outputs)
        if failure.verdict is not Verdict.WRONG or not any(mask.any() for mask in wrong.values()):
            raise Rejected("the suspect's build does not fail in the same way")
        return wrong

    def passes_when_initialised(self, draft: Draft, expected: Expected) -> bool:
        """Clang may exploit a read of an uninitialised variable that DXC folds away."""
        if not (edits := list(audit.initialisers(draft.program, str(audit.JUNK_VALUE)))):
            return False
        try:
            return not expected.mask(self.suspect_outputs(draft.changed(Change(edits)))).any()
        except Fault:
            return False

    def audit(self, draft: Draft, expected: Expected, wrong: Masks) -> list[Doubt]:
        plan = audit.Audit(draft)
        edits, doubts, moved = plan.edits(), [], []
        # Vulkan leaves the wave size to the device, so the result must not depend on it.
        any_wave = not self.on_reference and not re.search(r"(?i)\[ WaveSize", draft.program.source)
        for settings, wave_size in zip(
            audit.SETTINGS, (None, OTHER_WAVE_SIZE if any_wave else None), strict=True
        ):
            device = self.reference(ROOM_FOR_PROBES, wave_size)
            try:
                outputs = self.prober.run(draft, audit.PRELUDE, edits, settings, device, audit.FLAGS)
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
