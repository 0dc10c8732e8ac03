"""One bug: its smallest example, what it needs of a shader, and the failures that have it."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from shaderblame import cache
from shaderblame.compilers import Staged
from shaderblame.hlsl.rewrites import NARROW, Pattern, is_among
from shaderblame.model import Fault, Verdict
from shaderblame.model.details import Reproducer
from shaderblame.model.findings import FindingKind
from shaderblame.reduce.constructs import called_intrinsics, construct
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.group.culprits import Culprit
from shaderblame.triage.group.cures import (
    Cure,
    cures_of,
    generalised,
    is_changed,
    is_cured,
    is_helped,
    rewritten,
    worked_round,
)
from shaderblame.triage.locate.location import FRONT_END, Location, guilty_build
from shaderblame.triage.locate.stage import locate
from shaderblame.triage.reproducers import Reduced, Reducer, written_out

ID_LENGTH = 10
PLUMBING = re.compile(r"\w+Barrier\w*|Load\d?|Store\d?|as(?:u?int|float)")
LEAST_SECONDS_AGAIN = 10
NOTHING_ELSE = "nothing but scalars"


@dataclass(eq=False, slots=True)
class Cause:
    setup: Setup
    """Its suspect is the compiler at fault."""
    first: Culprit
    shown: Failure
    """The reproducer's, or else the first culprit's."""
    location: Location
    reproducer: Reproducer | None = None
    cures: list[Cure] = field(default_factory=list)
    """The constructs without any one of which the shown shader passes."""
    construct: frozenset[str] = frozenset()
    """All that is left of the shader. Empty unless its reduction came to an end."""
    members: list[Culprit] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    id: str = ""

    @property
    def patterns(self) -> list[Pattern]:
        return [cure.pattern for cure in self.cures]

    @property
    def intrinsics(self) -> frozenset[str]:
        """But for those that any shader may need to show a value."""
        called = called_intrinsics(self.shown.shaders[0].source) if self.construct else ()
        return frozenset(name for name in called if not PLUMBING.fullmatch(name))

    def ids(self) -> list[str]:
        """By preference. The first is the same whatever shader, seed, build or machine showed the bug."""
        first, vendor = self.first, sorted(self.setup.suspect.features)
        families = sorted(shader.source for shader in first.shaders)
        is_undefined_by_a_pass = (
            bool(first.location.runs) and first.clearest.result.verdict is Verdict.UNDEFINED
        )
        needs = (
            [repr(tuple(pattern)) for pattern in self.patterns[:1]]
            or [first.clearest.result.signature] * is_undefined_by_a_pass
            or sorted(self.intrinsics or self.construct)
            or families
        )
        is_cured_late = first.is_noticed_late and bool(self.cures)
        signature, is_told = ("", False) if is_cured_late else (first.signature, first.says_where)
        lasting = vendor, first.kind, first.plain_stage, signature, not is_told and needs
        further = self.patterns, sorted(self.construct), first.name, first.clearest.case.name
        return [cache.key(repr((lasting, further[:n])))[:ID_LENGTH] for n in range(len(further) + 1)]

    def left_of(self, failure: Failure, location: Location, most: int | None = None) -> list[Failure] | None:
        """What still fails once this bug is worked round. None unless each of its first cures helps."""
        outcomes = []
        for pattern in self.patterns[:most]:
            reworked = worked_round(self.setup, failure, pattern)
            if not (reworked and is_helped(self.setup, failure, location, reworked)):
                return None
            outcomes.append(reworked)
        return still_failing(outcomes) if outcomes else None

    def left_of_first(self, failure: Failure) -> list[Failure] | None:
        """The same for the failure that it was reduced from, where any effect of any cure is proof enough."""
        setup, location = self.setup, self.first.location
        tried = filter(None, (worked_round(setup, failure, pattern) for pattern in self.patterns))
        helped = [r for r in tried if is_helped(setup, failure, location, r) or is_changed(setup, failure, r)]
        return still_failing(helped) if helped else None

    def is_undefined_like(self, other: "Cause") -> bool:
        """Where workarounds only meet further bugs: the same constructs and undefined behaviour."""
        setup, shown = self.setup, other.shown
        if not (build := guilty_build(setup, shown, self.location)) or not setup.reference:
            return False
        own, theirs = (setup.retry(each, build, setup.reference) for each in (self.shown, shown))
        if own.verdict is not Verdict.UNDEFINED or own.signature != theirs.signature:
            return False
        shader = shown.shaders[0]
        return all(rewritten(shader, shown.target, setup.suspect, p) != shader for p in self.patterns)

    def includes(self, other: "Cause") -> bool:
        """Whether the other's smallest example needs all that this bug needs."""
        if self.first.symptom != other.first.symptom:
            return False
        if not (self.first.clearest.builds or self.cures):
            is_alike = self.first.signature == other.first.signature
            return is_alike and bool(self.construct) and self.construct == other.construct
        if self.cures and other.construct and not other.cures and self.is_undefined_like(other):
            return True
        if self.cures and self.patterns[:1] == other.patterns[:1] and is_among(self.patterns[0], NARROW):
            return True
        if self.cures:
            return all(
                is_cured(self.setup, other.shown, other.location, pattern) for pattern in self.patterns
            )
        if other.cures or not (self.construct and other.construct) or NOTHING_ELSE in self.construct:
            return False
        if not self.location.stage:
            return self.construct == other.construct and not isinstance(self.setup.suspect, Staged)
        # A pass has few bugs, and the front end many.
        is_part = (
            len(self.construct) > 1 and self.construct <= other.construct and self.location.stage != FRONT_END
        )
        same_calls = bool(self.intrinsics) and self.intrinsics == other.intrinsics
        return self.construct == other.construct or is_part or same_calls


def still_failing(outcomes: list[Failure]) -> list[Failure]:
    return [] if any(each.result.verdict is Verdict.PASS for each in outcomes) else outcomes[:1]


def described(setup: Setup, first: Culprit, reduced: Reduced | None, experiments: bool) -> Cause:
    shown, reproducer = reduced or (first.clearest, None)
    # Pass numbers belong to one shader, so the reproducer is located for itself.
    location = locate(setup, shown, first.location) if first.location.runs else first.location
    cause = Cause(setup, first, shown, location, reproducer)
    if reproducer and reproducer.finished:
        cause.construct = construct(reproducer.source) or frozenset({NOTHING_ELSE})
    is_untold = not first.says_where and (first.kind is FindingKind.MISCOMPILE or not first.clearest.builds)
    needs_cures = is_untold or first.is_noticed_late
    if experiments and needs_cures and setup.suspect.from_source and not shown.shaders[1:]:
        found = cures_of(setup, shown, location)
        cures = (
            generalised(setup, shown, c, [other.pattern for other in found if other is not c]) for c in found
        )
        cause.cures = list({cure.pattern: cure for cure in cures}.values())
    return cause


def study(setup: Setup, first: Culprit, reducer: Reducer) -> Cause:
    """A reduction can slip to another bug, which then has other cures than the original. It is done again."""
    failure, location, started = first.clearest, first.location, time.monotonic()
    experiments = bool(reducer.seconds)
    cause = described(setup, first, reducer.reduce(setup, failure, location), experiments)
    is_pinned = location.runs and not cause.cures  # a pass has few bugs
    if not cause.reproducer or is_pinned or cause.left_of_first(failure) is not None:
        return cause
    unreduced = described(setup, first, None, experiments)
    if not (unreduced.cures or cause.cures):
        return cause

    def keeps_the_bug(candidate: Failure) -> bool:
        if unreduced.cures:
            return is_cured(setup, candidate, location, unreduced.patterns[0])
        return not any(is_cured(setup, candidate, location, pattern) for pattern in cause.patterns)

    seconds = LEAST_SECONDS_AGAIN + 2 * (time.monotonic() - started)
    again = described(setup, first, reducer.reduce(setup, failure, location, keeps_the_bug, seconds), True)
    return again if unreduced.cures or again.left_of_first(failure) is not None else cause


def known(setup: Setup, first: Culprit, id: str) -> Cause:
    """From the reproducer of a known bug, which needs no reduction."""
    reduced = None
    with suppress(Fault):
        reduced = written_out(setup, first.clearest, first.clearest.test, finished=True)
    cause = described(setup, first, reduced, experiments=True)
    return replace(cause, id=id, construct=construct(first.shaders[0].source))
