"""Decide whether a candidate still shows the failure, asking the cheapest questions first."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from numpy.typing import NDArray

from shaderblame.compilers.stack_dumps import crashing_pass, own_frames
from shaderblame.evidence import Build
from shaderblame.hlsl.source.syntax import Node
from shaderblame.model import Buffers, Fault, Shader, Test, Verdict
from shaderblame.model.compare import ignored_bytes
from shaderblame.model.tests import wrong_bytes
from shaderblame.oracle.acquittal import acquittal, partial_excuses
from shaderblame.oracle.difference import Difference, Oracle, differ
from shaderblame.oracle.literal import ROOM
from shaderblame.oracle.probes import Prober
from shaderblame.oracle.reasons import AT_EVERY_STEP
from shaderblame.oracle.reasons.undefined import indices
from shaderblame.oracle.witnesses import passes, witnesses
from shaderblame.reduce.candidate import Candidate
from shaderblame.reduce.doubts import doubts_in_run, doubts_in_source, new_values
from shaderblame.reduce.goal import Goal
from shaderblame.reduce.outputs import checks_for, elements

# A candidate often loops for ever, so it gets the least of these that is enough for the original.
STEP_LIMITS = (30_000, 250_000, 2_000_000, 16_000_000)
INNER_FRAMES, SHARED_FRAMES = 6, 3


@dataclass(frozen=True, slots=True)
class Evidence:
    """What was seen of a candidate that fails."""

    test: Test
    expected: Buffers
    actual: Buffers | None
    wrong_elements: list[int]
    doubts: frozenset[str]


class Rejected(Exception):
    """The candidate does not count. The message says why."""


def is_same_bad_access(original: Fault, other: Fault) -> bool:
    """Whether two crashes with no message are in the same code, though not at the same depth.

    Where a compiler follows a wild pointer, the frame in which it dies depends on the contents of its heap.
    """
    if not all("crash in " in fault.signature for fault in (original, other)):
        return False
    known, seen = ([f.name for f in own_frames(fault.detail) if f.name] for fault in (original, other))
    is_same_pass = crashing_pass(original.detail) == crashing_pass(other.detail)
    # From the frame that they share, the next few callers must be the same too.
    return is_same_pass and any(
        seen[depth : depth + SHARED_FRAMES] == known[start : start + SHARED_FRAMES]
        for depth in range(min(2, len(seen) - SHARED_FRAMES))
        for start in range(1, INNER_FRAMES)
    )


class Judge:
    """Judges candidates, and is the passes' `Observer`. Any thread may call any method."""

    def __init__(self, goal: Goal) -> None:
        self.goal, self.step_limit = goal, STEP_LIMITS[0]
        self.evidence: dict[object, Evidence] = {}
        self.rejected: dict[object, str] = {}
        self.confirmed: dict[object, bool] = {}
        self.attempted: set[Shader] = set()
        self.crash: Fault | None = None
        """How the original fails to compile."""
        self.accepts_wrong_value = False
        """Whether undefined behaviour may be reduced to the wrong value that leads to it."""

    @property
    def last_rejection(self) -> str:
        return next(reversed(self.rejected.values()), "it vanishes once it is formatted").partition("\n")[0]

    def limited(self, build: Build, room: int = 1) -> Build:
        is_limited = build.device.is_reference and (room == 1 or self.goal.verdict is not Verdict.TIMEOUT)
        return (
            build._replace(device=replace(build.device, step_limit=room * self.step_limit))
            if is_limited
            else build
        )

    @cached_property
    def oracle(self) -> Oracle:
        reference = self.goal.oracle.reference
        return replace(
            self.goal.oracle, reference=reference and replace(reference, step_limit=self.step_limit)
        )

    def admits(self, original: Candidate) -> bool:
        """Whether the first candidate fails. It may have doubts, to which later steps may not add."""
        # With only constant indices, a stray access is the bug itself, and a wrong value would be another.
        has_no_cause = "out-of-range" in self.goal.signature and not any(indices(original.program))
        self.accepts_wrong_value = self.goal.verdict is Verdict.UNDEFINED and not has_no_cause
        for self.step_limit in STEP_LIMITS:
            if self.ends(original):
                break
        return self.examine(original, None)

    def still_fails(self, candidate: Candidate, earlier: Candidate) -> bool:
        return self.examine(candidate, self.evidence[earlier.key])

    def test_of(self, current: Candidate) -> Test:
        return self.evidence[current.key].test

    def wrong_elements(self, current: Candidate) -> Sequence[int]:
        return self.evidence[current.key].wrong_elements

    def samples(self, current: Candidate, expressions: Sequence[Node]) -> list[NDArray]:
        oracle = self.goal.oracle
        assert oracle.dxc and oracle.reference
        roomy = replace(oracle.reference, step_limit=ROOM * self.step_limit)
        return Prober(oracle.runner, oracle.dxc).samples(current, expressions, roomy)

    def differences(self, current: Candidate) -> Mapping[str, NDArray] | None:
        with suppress(Fault):
            test, _ = self.with_checks(current)
            actual = self.oracle.outputs(test, self.limited(self.goal.accused, ROOM))
            return elements(current, wrong_bytes(test.checks, actual))
        return None

    def with_checks(self, current: Candidate) -> tuple[Test, Buffers]:
        """The candidate as a test that expects the trusted build's outputs, and those outputs."""
        if not self.goal.trusted:
            return current.test, current.buffers
        expected, undefined = self.oracle.defined_outputs(current.test, self.limited(self.goal.trusted))
        checks = checks_for(current, expected, undefined, self.goal.test.checks)
        return replace(current.test, checks=checks, from_baseline=True), expected

    def examine(self, current: Candidate, earlier: Evidence | None) -> bool:
        tolerated = earlier and earlier.doubts
        if current.key not in self.evidence and (current.key, tolerated) not in self.rejected:
            try:
                self.evidence[current.key] = self.gather(current, earlier)
            except (Fault, Rejected) as reason:
                self.rejected[current.key, tolerated] = str(reason)
        evidence = self.evidence.get(current.key)
        return evidence is not None and (earlier is None or evidence.doubts <= earlier.doubts)

    def gather(self, current: Candidate, earlier: Evidence | None) -> Evidence:
        goal, doubts = self.goal, set[str]()

        def doubt(*found: str) -> None:
            doubts.update(found)
            if earlier and (new := [doubt for doubt in found if doubt not in earlier.doubts]):
                raise Rejected(new[0])

        doubt(*doubts_in_source(current))
        if goal.trusted and not goal.trusted.device.is_reference and not self.ends(current):
            raise Rejected("it may never end")  # that would cost a real device a minute
        test, expected = self.with_checks(current)
        if ignored_bytes(test.checks, expected):
            doubt("an output that is undefined")
        self.attempted.add(current.dispatch.shader)
        if not (difference := self.failure(test, expected)):
            return Evidence(test, expected, None, [], frozenset(doubts))
        if earlier and earlier.expected == expected and earlier.actual and difference.actual:
            # The meaning is the same, so a value that is newly wrong is another bug's doing.
            before, now = (
                wrong_bytes(test.checks, outputs) for outputs in (earlier.actual, difference.actual)
            )
            if any((mask & ~before.get(name, False)).any() for name, mask in now.items()):
                raise Rejected("an element that was right is now wrong")
        if difference.verdict is Verdict.UNDEFINED:
            doubt("undefined behaviour in place of a wrong value")
        doubt(*new_values(current))
        doubt(*doubts_in_run(difference))
        if earlier and (excuse := acquittal(difference, AT_EVERY_STEP)):
            raise Rejected(excuse.reason)
        places = [
            int(place) for places in elements(current, difference.wrong).values() for place in places[:2]
        ]
        return Evidence(test, expected, difference.actual, places, frozenset(doubts))

    def ends(self, current: Candidate) -> bool:
        """Whether DXC's build finishes within the step limit."""
        oracle = self.goal.oracle
        assert oracle.dxc and oracle.reference
        try:
            oracle.outputs(current.test, self.limited(Build(oracle.dxc, oracle.reference)))
        except Fault as fault:
            return fault.verdict is not Verdict.TIMEOUT
        return True

    def failure(self, test: Test, expected: Buffers) -> Difference | None:
        """How the accused build fails, or None if it fails to compile. Any other failure is rejected."""
        goal, accused = self.goal, self.limited(self.goal.accused, ROOM)
        try:
            self.oracle.runner.binary_for(accused.device, accused.compiler, accused.form_of(test).shaders[0])
            difference = differ(self.oracle, test, accused, goal.trusted or accused, expected)
        except Fault as fault:
            if (fault.verdict, fault.signature) == (goal.verdict, goal.signature):
                self.crash = self.crash or fault
                return None
            if self.crash and is_same_bad_access(self.crash, fault):
                return None
            raise
        is_plainer = difference and self.accepts_wrong_value and difference.verdict is Verdict.WRONG
        if not difference or not (
            is_plainer or (difference.verdict, difference.signature) == (goal.verdict, goal.signature)
        ):
            raise Rejected("the accused build does not fail in the same way")
        return difference

    @cached_property
    def witnesses(self) -> list[Build]:
        goal = self.goal
        builds = witnesses(goal.oracle, (goal.trusted or goal.accused).device, goal.others)
        passed = self.passing(goal.test, [build for build in builds if build != goal.trusted])
        return [build for build in passed if passed[build]]

    def passing(self, test: Test, builds: Sequence[Build]) -> dict[Build, bool | None]:
        oracle = self.goal.oracle
        found = dict(oracle.runner.map(lambda build: passes(oracle, test, build), builds))
        return {build: found[build] for build in builds}

    @cached_property
    def excuses_of_original(self) -> frozenset[str]:
        goal = self.goal
        difference = differ(goal.oracle, goal.test, goal.accused, goal.trusted or goal.accused)
        return frozenset(partial_excuses(difference) if difference else ())

    def confirms(self, current: Candidate) -> bool:
        """Ask the costly conditions of a candidate that still fails."""
        if current.key not in self.confirmed:
            try:
                self.confirm(self.evidence[current.key])
                self.confirmed[current.key] = True
            except (Fault, Rejected) as reason:
                self.confirmed[current.key], self.rejected[current.key] = False, str(reason)
        return self.confirmed[current.key]

    def confirm(self, evidence: Evidence) -> None:
        goal, test = self.goal, evidence.test
        if difference := self.failure(test, evidence.expected):
            if reasons := list(partial_excuses(difference)):
                if excuse := acquittal(difference):
                    raise Rejected(excuse.reason)
                if new := [reason for reason in reasons if reason not in self.excuses_of_original]:
                    raise Rejected(new[0])
            for build, passed in self.passing(test, self.witnesses).items():
                if passed is False:
                    raise Rejected(f"{build} passes the test, but not this")
        if not goal.also(test):
            raise Rejected("it does not fail alone at the same stage")
