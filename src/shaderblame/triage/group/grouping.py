"""Give every culprit a cause. Each culprit that joins a cause does so by an experiment, which is recorded.

A culprit is first compared with the causes at hand, by its symptom or by trying their cures. Only if none
explains it is it reduced. Its description then decides whether it is a new cause.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import msgspec

from shaderblame.formats.markdown import code
from shaderblame.model.findings import Description, FindingKind
from shaderblame.oracle.acquittal import Acquittal
from shaderblame.progress import track
from shaderblame.triage.failures import Failure
from shaderblame.triage.group import identity
from shaderblame.triage.group.background import Background
from shaderblame.triage.group.causes import Cause
from shaderblame.triage.group.culprits import Culprit
from shaderblame.triage.group.messages import message_of, missing_feature
from shaderblame.triage.group.registry import Candidate, Registry
from shaderblame.triage.group.study import NOT_REPEATED, Explanation, Laboratory

MOST_BUGS_IN_A_SHADER = 6
PERMUTATION = "it is a permutation of the same source, with the same stage"


class Explained(NamedTuple):
    members: list[tuple[Culprit, str]]
    """The culprits that have the cause, each with the reason."""
    unexplained: list[Culprit]
    left: list[Failure]
    """What still fails in the members once the cause is rewritten away."""


class Grouping:
    """Any thread may call any method."""

    def __init__(
        self,
        lab: Laboratory,
        on_cause: Callable[[Cause], None],
        on_acquittal: Callable[[Failure, Acquittal], None],
    ) -> None:
        self.lab, self.on_cause, self.on_acquittal = lab, on_cause, on_acquittal
        self.registry = Registry(lab)

    def add(self, culprits: Iterable[Culprit]) -> None:
        """A reduction leaves cores idle, so other threads take a second stage and write findings up."""
        stages = defaultdict(list)
        for culprit in sorted(culprits, key=lambda culprit: culprit.urgency):
            stages[culprit.clearest.of_baseline, culprit.kind, culprit.symptom.stage].append(culprit)
        with Background(self.lab.setup.runner, self.lab.reducer.stop) as background:

            def announce() -> None:
                for cause in self.registry.unannounced():
                    background.later(partial(self.on_cause, cause))

            background.share([partial(self.group, some, announce) for some in stages.values()])

    def group(self, culprits: Sequence[Culprit], announce: Callable[[], None]) -> None:
        if self.lab.reducer.stop.is_set():  # an interrupted call may have placed some already
            placed = {id(f) for cause in self.registry.causes() for m in cause.members for f in m.failures}
            left = (tuple(f for f in culprit.failures if id(f) not in placed) for culprit in culprits)
            culprits = [replace(c, failures=own) for c, own in zip(culprits, left, strict=True) if own]
        for _ in range(MOST_BUGS_IN_A_SHADER):
            if not (culprits := self.lab.culprits_among(self.assign(culprits, announce))):
                break

    def assign(self, culprits: Sequence[Culprit], announce: Callable[[], None]) -> list[Failure]:
        """Give each culprit a cause or an excuse. Returns the failures that are left after the cures."""
        tried: set[Hashable] = set()
        excused: dict[Culprit, Acquittal] = {}
        pending, left = self.join_causes(culprits, tried)
        while pending:
            announce()
            first, *pending = sorted(pending, key=lambda culprit: culprit.urgency)
            if excuse := self.lab.excuse(first.clearest):
                excused[replace(first, failures=first.failures[:1])] = excuse
                pending += other_failures(first)
            elif doubt := self.lab.doubt(cause := self.lab.study(first)):
                family = [first, *(each for each in pending if each.template == first.template)]
                excused |= {replace(c, failures=(each,)): doubt for c in family for each in c.failures}
                pending = [each for each in pending if each.template != first.template]
            else:
                explanation = self.lab.explanation_of_first(cause)
                left += [explanation.left] if explanation and explanation.left else []
                if explanation and identity.is_named_by_cures(cause.description):
                    self.registry.settle(cause.joined_by([(replace(first, failures=first.failures[:1]), "")]))
                    pending += other_failures(first)  # the cures are tried on these, as on any others
                else:
                    id = self.registry.settle(cause.joined_by([(first, "")]))
                    pending, more = self.join_causes(pending, tried)
                    pending, left = self.join_permutations(id, cause, pending), left + more
            pending, more = self.join_causes(pending, tried)
            left += more
        # A failure that cannot stand for a cause may still be cured like a clearer one.
        doubtful = [culprit for culprit, excuse in excused.items() if excuse is not NOT_REPEATED]
        unexplained, more = self.join_causes(doubtful, set(), by_message=False)
        for culprit, excuse in excused.items():
            if excuse is NOT_REPEATED or culprit in unexplained:
                self.on_acquittal(culprit.clearest, excuse)
        announce()
        return left + more

    def join_causes(
        self, culprits: Sequence[Culprit], tried: set[Hashable], by_message: bool = True
    ) -> tuple[list[Culprit], list[Failure]]:
        """Compare with each cause not tried yet. Returns the other culprits, and what cures have left."""
        unexplained, left = list(culprits), []
        for candidate in self.registry.candidates():
            if (key := candidate[1:]) in tried or (candidate.description.message and not by_message):
                continue
            tried.add(key)
            members, unexplained, more = self.explained(candidate, unexplained)
            self.registry.join(candidate.id, members)
            left += more
        return unexplained, left

    def explained(self, candidate: Candidate, culprits: Sequence[Culprit]) -> Explained:
        """Which of the culprits have the candidate's cause. None is reduced."""
        cause, found, to_try = candidate.description, Explained([], [], []), []
        place = candidate.of_baseline, cause.kind, identity.place_of(cause)
        for culprit in culprits:
            symptom = culprit.symptom
            if (culprit.clearest.of_baseline, symptom.kind, identity.place_of(symptom)) != place:
                found.unexplained.append(culprit)
            elif identity.is_named_by_cures(cause) and not identity.is_named_by_message(symptom):
                to_try.append(culprit)
            elif identity.has_same_message(cause, symptom):
                found.members.append((culprit, message_reason(culprit)))
            elif self.has_known_changes(cause, symptom):
                words = ", ".join(map(code, cause.changes))
                found.members.append((culprit, f"the pass gets the same instructions wrong ({words})"))
                if others := tuple(each for each in symptom.changes if each not in cause.changes):
                    rest = msgspec.structs.replace(symptom, changes=others)
                    found.unexplained.append(replace(culprit, symptom=rest))
            else:
                found.unexplained.append(culprit)
        for culprit, explanations in self.tried_on(candidate, to_try):
            by_reason = defaultdict(list)
            for failure, explanation in zip(culprit.failures, explanations, strict=True):
                by_reason[explanation and explanation.reason].append(failure)
                found.left.extend([explanation.left] if explanation and explanation.left else [])
            for reason, failures in by_reason.items():
                part = culprit if len(by_reason) == 1 else replace(culprit, failures=tuple(failures))
                if reason:
                    found.members.append((part, reason))
                else:
                    found.unexplained.append(part)
        return found

    def has_known_changes(self, cause: Description, symptom: Description) -> bool:
        """Whether the pass makes the cause's changes, and no other that could be a new bug.

        Where the build fails with a message, those changes may have nothing to do with it.
        """
        if symptom.message or not cause.changes or not set(cause.changes) <= set(symptom.changes):
            return False
        causes = (candidate.description for candidate in self.registry.candidates())
        return set(symptom.changes) <= {
            word for each in causes if each.stage == cause.stage for word in each.changes
        }

    def tried_on(
        self, candidate: Candidate, culprits: Sequence[Culprit]
    ) -> list[tuple[Culprit, list[Explanation | None]]]:
        """Once one permutation of a source has the cause, one cure of one test is enough for each other."""
        cause, proven = candidate.description, self.registry.templates(candidate.id) if culprits else set()

        def explanations(culprit: Culprit) -> list[Explanation | None]:
            if culprit.template in proven:
                first = self.lab.explanation(cause, culprit.clearest, culprit.location, is_permutation=True)
                if first and not first.left:
                    return [first] * len(culprit.failures)
            found = [
                self.lab.explanation(cause, each, culprit.location, culprit.template in proven)
                for each in culprit.failures
            ]
            if any(found):
                proven.add(culprit.template)
            return found

        if len(culprits) <= 1:
            return [(culprit, explanations(culprit)) for culprit in culprits]
        done = dict(track("Trying a cure", self.lab.setup.runner.map(explanations, culprits), len(culprits)))
        return [(culprit, done[culprit]) for culprit in culprits]

    def join_permutations(self, id: str, cause: Cause, pending: Sequence[Culprit]) -> list[Culprit]:
        """Where no other experiment can tell, the permutation that differs most speaks for the others.

        Returns the culprits that are still pending.
        """
        first = cause.first
        family = [culprit for culprit in pending if culprit.template == first.template]
        others = [culprit for culprit in pending if culprit.template != first.template]
        far = max(family, key=first.distance, default=first)
        reason = f"{PERMUTATION}. No further experiment shows that it has the same cause"
        if cause.reproducer and first.distance(far) and (other := self.second_example(far)):
            family.remove(far)
            far_id = self.registry.settle(other.joined_by([(far, "")]))
            if self.registry.current_id(far_id) == self.registry.current_id(id):
                reason = f"{PERMUTATION}. The permutation that differs most reduces to the same cause"
            else:
                reason = f"{PERMUTATION}. Of two that reduce to different causes, it is nearer to this one"
                nearer = [each for each in family if far.distance(each) < first.distance(each)]
                family = [each for each in family if each not in nearer]
                self.registry.join(far_id, [(culprit, reason) for culprit in nearer])
        self.registry.join(id, [(culprit, reason) for culprit in family])
        return others

    def second_example(self, culprit: Culprit) -> Cause | None:
        cause = None if self.lab.excuse(culprit.clearest) else self.lab.study(culprit)
        return cause if cause and cause.reproducer and not self.lab.doubt(cause) else None

    def may_recognise(self, failure: Failure) -> bool:
        """False if no cause at hand could explain it, which saves the search for its stage."""
        message, causes = message_of(failure), (each.description for each in self.registry.candidates())
        return any(
            cause.cures
            or cause.changes
            or cause.kind is FindingKind.INVALID
            or message == cause.message != ""
            for cause in causes
            if cause.kind in (failure.kind, FindingKind.INVALID) or failure.kind is FindingKind.INVALID
        )

    def recognise(self, culprit: Culprit) -> list[str]:
        """The ids of the causes at hand that explain all of a culprit, or none. Nothing is recorded."""
        ids, culprits = [], [culprit]
        for candidate in self.registry.candidates():
            members, unexplained, left = self.explained(candidate, culprits)
            if members:
                ids.append(candidate.id)
                if not (culprits := unexplained + self.lab.located(left)):
                    return ids
        return []


def other_failures(culprit: Culprit) -> list[Culprit]:
    """The culprit without its clearest failure, if it has any other."""
    return [replace(culprit, failures=culprit.failures[1:])] if len(culprit.failures) > 1 else []


def message_reason(culprit: Culprit) -> str:
    if missing := missing_feature(culprit.clearest):
        return f"the compiler lacks {code(missing)}"
    if culprit.symptom.form:
        return f"the back end leaves the same form of IR ({culprit.symptom.form})"
    return f"the message is {code(culprit.symptom.message)}"
