"""The experiments that grouping asks for: reduce a culprit, describe its cause, and try its cures."""

import hashlib
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from shaderblame import cache
from shaderblame.compilers import Borrowing
from shaderblame.evidence import Build
from shaderblame.hlsl.rewrites import REWRITES
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.tokens import spaced
from shaderblame.model import Fault, Result
from shaderblame.model.findings import Description, FindingKind
from shaderblame.oracle.acquittal import Acquittal
from shaderblame.own_bugs import contained
from shaderblame.reduce.constructs import called_intrinsics, construct
from shaderblame.reduce.doubts import UNASSIGNED_OUTPUT, has_unassigned_output
from shaderblame.runner import Trial
from shaderblame.triage.blame.accusing import accuse
from shaderblame.triage.blame.judging import acquittal_of, fails_afresh, judged
from shaderblame.triage.failures import Configured, Failure, Setup
from shaderblame.triage.group import identity
from shaderblame.triage.group.causes import Cause, KnownCause
from shaderblame.triage.group.culprits import Culprit, locate_culprits
from shaderblame.triage.group.cures import Cure, Effect, Rewriting
from shaderblame.triage.group.messages import address_of, message_of, missing_feature
from shaderblame.triage.group.symptoms import by_form, changes_of, is_unlocated, symptom_of
from shaderblame.triage.locate.complaints import ABOUT_UNDEFINED
from shaderblame.triage.locate.instructions import Instruction
from shaderblame.triage.locate.location import BACK_END, FRONT_END, Location
from shaderblame.triage.locate.stage import BITCODE_WRITER, locate
from shaderblame.triage.reproducers import Reduced, Reducer, written_out

PLUMBING = re.compile(r"\w+Barrier\w*|Load\d?|Store\d?|as(?:u?int|float)")
"""Any shader may need these intrinsics to show a value, so they say nothing about a bug."""
INCIDENTAL_FEATURES = {"member scalar", "initializer list", "?: scalar"}
"""Any reproducer may need these to fill a struct, to set a variable or to store a `bool`."""
ONLY_WHEN_INVALID = "the IR after every pass is right, and an invalid binary has no defined meaning"
ON_REPRODUCER = "These experiments were made on the reduced shader."
LEAST_SECONDS_AGAIN = 10
FEW_STATEMENTS = 12
"""A shader with at most so many, declarations included, has next to no incidental IR."""
NOT_REPEATED = Acquittal("the failure does not repeat with a new build by the plain command")


class Explanation(NamedTuple):
    """Why a failure has a cause."""

    reason: str
    left: Failure | None = None
    """What still fails once that cause is rewritten away."""


def features_of(source: str) -> set[str]:
    return {feature.removeprefix("RW") for feature in construct(source)} - INCIDENTAL_FEATURES


def is_short_crash(failure: Failure) -> bool:
    """A crash on corrupt memory comes and goes as the shader shrinks, so its reduction may never finish."""
    statements = sum(shader.source.count(";") for shader in failure.shaders)
    return statements <= FEW_STATEMENTS and bool(identity.BARE_CRASH.search(failure.result.signature))


def described(setup: Setup, first: Culprit, reduced: Reduced | None, with_cures: bool = True) -> Cause:
    shown, reproducer = reduced or (first.clearest, None)
    # Pass numbers belong to one shader, so the reproducer needs a location of its own.
    # It may also show the stage where the whole shader did not.
    is_crash = first.location.in_back_end and first.kind is FindingKind.COMPILER_CRASH
    needs_own = first.location.runs or (reproducer and (is_crash or not first.location.stage))
    location = locate(setup, shown, first.location) if needs_own else first.location
    # Where no instruction is named, innocent code in a long shader may look like the cause.
    is_vague = location.stage == BITCODE_WRITER or is_unlocated(shown, location)
    is_clearer = is_vague or not first.location.stage or (is_crash and location.stage != first.location.stage)
    symptom = symptom_of(setup, shown, location) if is_clearer else first.symptom
    sources = "\n".join(spaced(shader.source) for shader in shown.shaders)
    facts: dict[str, object] = {"source": hashlib.sha256(sources.encode()).hexdigest()[:16]}
    if reproducer:
        facts["changes"] = changes_of(setup, shown, location)
        facts["features"] = tuple(sorted(features_of(sources)))
        facts["calls"] = tuple(sorted(n for n in called_intrinsics(sources) if not PLUMBING.fullmatch(n)))
    elif symptom.message:
        facts["changes"] = ()  # they may have nothing to do with it
    is_minimal = bool(reproducer and reproducer.finished)
    cures, experiments = list[Cure](), list[str]()
    can_rewrite = setup.suspect.from_source and len(shown.shaders) == 1 and not missing_feature(shown)
    if with_cures and can_rewrite and (is_minimal or not identity.is_named_by_message(symptom)):
        only_narrow = not is_minimal or (bool(symptom.message) and location.stage != FRONT_END)
        cures, experiments = Rewriting(setup, shown, location).cures(only_narrow)
    facts["cures"] = tuple(str(cure.pattern) for cure in cures)
    own = msgspec.structs.replace(symptom, **facts)
    # Only reduction shows the form, so the pass and the message still serve to recognise a failure.
    shows_form = (
        is_minimal or is_short_crash(shown) or (reproducer and Instruction(location.instruction).odd_type)
    )
    descriptions = tuple(filter(None, [by_form(setup, shown, location, own) if shows_form else None, own]))
    return Cause(setup, first, shown, location, descriptions, reproducer, tuple(cures), tuple(experiments))


@dataclass(frozen=True, slots=True)
class Laboratory:
    """Any thread may call any method."""

    setup: Setup
    reducer: Reducer

    def excuse(self, failure: Failure) -> Acquittal | None:
        """Why this failure cannot stand for a cause. A test that its suite vouches for is judged here."""
        setup = self.setup.against(failure)
        excuse = acquittal_of(setup, failure) if failure.well_defined else None
        return excuse or (None if fails_afresh(setup, failure) else NOT_REPEATED)

    def doubt(self, cause: Cause) -> Acquittal | None:
        """Why it may be no bug: it needs borrowed headers, an invalid binary, or an undefined argument."""
        compiler, shown = cause.setup.suspect, cause.shown
        is_about_undefined = not shown.builds and ABOUT_UNDEFINED.search(shown.result.signature)
        if (
            is_about_undefined
            and cause.reproducer
            and has_unassigned_output(Program.of(cause.reproducer.source))
        ):
            return Acquittal(f"the shader's own fault: {UNASSIGNED_OUTPUT}")
        if shown.builds and shown.device.lenient and cause.location.stage == BACK_END:
            return Acquittal(ONLY_WHEN_INVALID)
        if not (isinstance(compiler, Borrowing) and cause.location.stage == FRONT_END and shown.builds):
            return None
        if cause.cures and not cause.reproducer:  # most of what a whole shader calls is incidental
            return None
        names = compiler.borrowed_intrinsics(shown.shaders[0], shown.target, self.setup.runner.limits)
        return Acquittal(f"it depends on borrowed headers: {', '.join(names)}") if names else None

    def culprits_among(self, left: Sequence[Failure]) -> list[Culprit]:
        """What still fails after a rewrite is a further failure only if the oracle agrees."""
        further = []
        for each in left:
            ruled = judged(self.setup.against(each), each)
            # A rewrite can run into a bug of the baseline, which the user's shader does not have.
            if isinstance(ruled, Failure) and ruled.of_baseline == each.of_baseline:
                further += [ruled] if each.is_disagreement or not ruled.is_disagreement else []
        return self.located(further)

    def located(self, failures: Sequence[Failure]) -> list[Culprit]:
        return locate_culprits(self.setup, failures)

    def study(self, first: Culprit) -> Cause:
        cause = self.reduced(first)
        return self.decided(cause) if first.clearest.is_disagreement else cause

    def decided(self, cause: Cause) -> Cause:
        """In a long shader, a second bug can spoil every experiment. So the reproducer is judged too."""
        setup, first = cause.setup, cause.first
        if not cause.reproducer or first.clearest.passes_without_driver:
            return cause
        # Not the test as it was read back, whose expected values would pass for a witness.
        small = replace(first.clearest.with_test(cause.reproducer.test), result=cause.shown.result)
        ruled = judged(setup, small)
        if isinstance(ruled, Acquittal) or ruled.is_disagreement or ruled.case is not small.case:
            return cause
        testimony = (*ruled.testimony, ON_REPRODUCER)
        (accused,) = self.located([first.clearest.ruled(testimony)])
        return described(setup, accused, Reduced(cause.shown.ruled(testimony), cause.reproducer))

    def reduced(self, first: Culprit) -> Cause:
        """A reduction can slip to another bug, whose cures do nothing to the original. Then it is redone."""
        setup, failure, location = self.setup.against(first.clearest), first.clearest, first.location
        started, has_time = time.monotonic(), bool(self.reducer.seconds)
        cause = described(setup, first, self.reducer.reduce(setup, failure, location), has_time)
        is_named_by_cures = identity.is_named_by_cures(cause.description)
        if (
            not cause.reproducer
            or identity.is_named_by_message(cause.description)
            or (location.is_pass and not is_named_by_cures)
            or self.explanation_of_first(cause)
        ):
            return cause
        original = described(setup, first, None).patterns
        if not (original or is_named_by_cures):
            return cause

        def keeps_the_bug(candidate: Failure) -> bool:
            rewriting = Rewriting(setup, candidate, location)
            if original:
                return bool(rewriting.cured_by(original[0], exactly=False))
            return not any(rewriting.cured_by(pattern, exactly=False) for pattern in cause.patterns)

        seconds = LEAST_SECONDS_AGAIN + 2 * (time.monotonic() - started)
        again = described(setup, first, self.reducer.reduce(setup, failure, location, keeps_the_bug, seconds))
        return again if original or self.explanation_of_first(again) else cause

    def explanation_of_first(self, cause: Cause) -> Explanation | None:
        """For the failure that was reduced, any effect of any cure shows that it has the reproducer's bug."""
        if identity.is_named_by_message(cause.description):
            return None
        least = Effect.CHANGES if identity.is_named_by_cures(cause.description) else Effect.LESSENS
        rewriting, best = Rewriting(cause.setup, cause.first.clearest, cause.first.location), None
        for pattern in cause.patterns:
            effect, left = rewriting.outcome(pattern)
            if effect is Effect.CURES:
                return Explanation("")
            if effect >= least:
                best = best or Explanation("", left)
        return best

    def explanation(
        self, cause: Description, failure: Failure, location: Location, is_permutation: bool = False
    ) -> Explanation | None:
        """None unless the shader has what the cause needs, and each of the cause's cures helps it.

        For a permutation of a source that is known to have the cause, one cure is enough.
        """
        rewriting = Rewriting(self.setup.against(failure), failure, location)
        tried, outcomes = identity.patterns(cause)[: 1 if is_permutation else None], []
        if not (tried and rewriting.setup.suspect.from_source and has_needs(rewriting, cause)):
            return None
        if not all(rewriting.rewrite(pattern) for pattern in tried):
            return None
        for pattern in tried:
            outcomes.append(rewriting.outcome(pattern))
            if outcomes[-1][0] < Effect.LESSENS:
                return None
        # One cure alone is weak evidence, as a bug in a construct around it would have that cure too.
        if len(cause.cures) == 1 and not is_permutation and rewriting.has_more_specific_cure(tried[0]):
            return None
        changes = ", and also after ".join(pattern.change for pattern in tried)
        if all(effect is Effect.CURES for effect, _ in outcomes):
            return Explanation(f"the test passes after {changes}")
        is_cured = any(effect is Effect.CURES for effect, _ in outcomes)
        reason = f"some or all of the failure goes away after {changes}"
        return Explanation(reason, None if is_cured else outcomes[0][1])

    def failure_of(self, trial: Trial, result: Result, of_baseline: bool = False) -> Failure:
        """A test's failure, taken to be the fault of the trial's compiler without asking the oracle."""
        runner, device = self.setup.runner, trial.device
        case = Configured(trial.case, runner.features(trial.compiler, device))
        shaders, trusted = case.plan(case.features).shaders, Build(self.setup.baseline, device)
        target, builds = runner.info(device).target, bool(result.form)
        return Failure(
            case, device, target, shaders, result, builds, None if of_baseline else trusted, of_baseline
        )

    def known_failure(self, known: KnownCause) -> Failure:
        failure = self.failure_of(known.trial, known.result, known.of_baseline)
        return replace(failure, is_disagreement=known.kind is FindingKind.DISAGREEMENT)

    def cache_key(self, known: KnownCause) -> str:
        trial = known.trial
        return cache.key(
            "description", trial.compiler.identity, trial.device, trial.case.digest, known.kind, *REWRITES
        )

    def recalled(self, known: KnownCause) -> KnownCause:
        """With what an earlier run learnt about it with this compiler, and the message that it gives now."""
        if stored := cache.load(self.cache_key(known)):
            current = msgspec.json.decode(stored, type=Description)
            return known._replace(descriptions=(current, *known.descriptions), is_current=True)
        failure = self.known_failure(known)
        now = {"message": message_of(failure), "crash_address": address_of(failure)}
        updated = (
            msgspec.structs.replace(each, **now)
            if each.kind is failure.kind is not FindingKind.INVALID
            else each
            for each in known.descriptions
        )
        return known._replace(descriptions=tuple(updated))

    def study_known(self, known: KnownCause) -> Cause:
        """Its reproducer needs no reduction."""
        failure, reduced = self.known_failure(known), None
        setup = self.setup.against(failure)
        # The oracle finds the build that gives the expected values, which may not be the other compiler's.
        accused = accuse(setup, known.trial, known.result).failures
        if own := next((each for each in accused if each.kind is known.kind and not each.of_baseline), None):
            failure = replace(own, of_baseline=known.of_baseline)
        (first,) = self.located([failure])
        with suppress(Fault):
            reduced = written_out(setup, first.clearest, first.clearest.test, finished=True)
        cause = described(setup, first, reduced)
        cache.save(self.cache_key(known), msgspec.json.encode(cause.description))
        return replace(cause, id=identity.id_of(cause.description)).known_as(known)


def has_needs(rewriting: Rewriting, cause: Description) -> bool:
    """A narrow cure says enough by itself. With others, a shader must have the reproducer's features."""
    calls, features = (
        set(identity.needed_calls(cause)),
        set() if identity.has_narrow_cure(cause) else set(cause.features),
    )
    for shader in rewriting.failure.shaders:
        with suppress(Fault), contained("the search for a shader's features"):
            if calls or features:
                source = rewriting.program(shader).source
                calls -= set(called_intrinsics(source)) if calls else set()
                features -= features_of(source) if features else set()
    return not (calls or features)
