"""Group culprits by cause. Every merge rests on an experiment, and says which."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from shaderblame.formats.markdown import code
from shaderblame.model import Verdict
from shaderblame.model.findings import FindingKind
from shaderblame.model.porting import RefusalKind
from shaderblame.oracle.acquittal import Acquittal
from shaderblame.oracle.refusals import classify
from shaderblame.progress import track
from shaderblame.triage.blame.judging import acquittal_of, fails_afresh
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.group.ahead import Studies
from shaderblame.triage.group.causes import Cause, study
from shaderblame.triage.group.culprits import Culprit, distance, locate_culprits
from shaderblame.triage.reproducers import Reducer
from shaderblame.wording import join

MOST_BUGS_IN_A_SHADER = 6
NOT_AFRESH = Acquittal("the failure does not repeat with a new build by the plain command")
Outcomes = list[tuple[Failure, list[Failure] | None]]
"""Each failure, with what `Cause.left_of` says of it."""


def urgency(culprit: Culprit) -> tuple[object, ...]:
    """The most serious have the first claim on the time for reduction."""
    return list(FindingKind).index(culprit.kind), culprit.size, culprit.name


@dataclass(slots=True)
class Grouping:
    setup: Setup
    reducer: Reducer
    on_cause: Callable[[Cause], None]
    on_acquittal: Callable[[Failure, Acquittal], None]
    causes: list[Cause] = field(default_factory=list)
    pending: list[Culprit] = field(default_factory=list)
    announced: set[Cause] = field(default_factory=set)
    bugs_in: Counter[object] = field(default_factory=Counter)

    studies: Studies = field(init=False)

    def __post_init__(self) -> None:
        self.studies = Studies(self.setup, self.reducer)

    def add(self, culprits: Sequence[Culprit]) -> None:
        try:
            self.work_through(culprits)
            self.studies.end(at_once=False)
        except BaseException:
            self.studies.end(at_once=True)
            raise

    def work_through(self, culprits: Sequence[Culprit]) -> None:
        self.pending += self.unexplained(culprits, self.causes)
        excused: dict[Culprit, Acquittal] = {}
        while self.pending:
            self.announce()
            # One that is being studied waits, unless nothing else is left to do.
            first = min(
                self.pending, key=lambda culprit: (self.studies.is_waiting(culprit), urgency(culprit))
            )
            self.pending.remove(first)
            if apart := [c for c in self.pending if c.kind is first.kind and c.symptom != first.symptom]:
                self.studies.begin(min(apart, key=urgency))
            failure, setup = first.clearest, self.setup.against(first.clearest)
            # A test that its suite vouches for has not been judged yet.
            excuse = acquittal_of(setup, failure) if failure.well_defined else None
            if excuse := excuse or (None if fails_afresh(setup, failure) else NOT_AFRESH):
                excused[replace(first, failures=[failure])] = excuse
                self.pending += [replace(first, failures=first.failures[1:])] * bool(first.failures[1:])
            else:
                self.open(first)
        # One that cannot stand for a cause may still have the cause that a clearer one has shown.
        doubtful = [culprit for culprit, excuse in excused.items() if excuse is not NOT_AFRESH]
        left = self.unexplained(doubtful, self.causes)
        for culprit, excuse in excused.items():
            has_family = (
                c for c in self.causes if not c.cures and any(m.family == culprit.family for m in c.members)
            )
            if culprit in left and (cause := next(has_family, None)):
                self.join(cause, culprit)
            elif culprit in left or excuse is NOT_AFRESH:
                self.on_acquittal(culprit.clearest, excuse)
        self.announce()

    def open(self, first: Culprit) -> None:
        cause = self.studies.of(first)
        left = cause.left_of_first(first.clearest)
        home = self.settle(cause)
        if cause.cures and left is not None:
            self.join(home, replace(first, failures=first.failures[:1]), cure_evidence(cause))
            others = [replace(first, failures=first.failures[1:])] * bool(first.failures[1:])
            self.pending = self.unexplained([*self.pending, *others], [home])
            self.pending += self.unexplained(self.looked_at_again(left), self.causes)
        else:
            self.join(home, first)
            self.pending = self.unexplained(self.pending, [home])
            self.join_family(home, cause)

    def settle(self, cause: Cause) -> Cause:
        """The cause as it is kept: an earlier one, if the two are one."""
        for earlier in self.causes:
            is_included = earlier.includes(cause)
            is_wider = (not is_included and cause.includes(earlier)) or (
                is_included and set(cause.patterns) < set(earlier.patterns) and bool(cause.cures)
            )
            if is_wider or is_included:
                names = f"{code(earlier.first.name)} and {code(cause.first.name)}"
                earlier.evidence.append(f"{names} fail at the same stage, and reduce to the same construct.")
                if is_wider:
                    self.widen(earlier, cause)
                if is_wider or (cause.reproducer and not earlier.reproducer):
                    earlier.shown, earlier.location, earlier.reproducer = (
                        cause.shown,
                        cause.location,
                        cause.reproducer,
                    )
                return earlier
        taken = {earlier.id for earlier in self.causes}
        cause.id = next((id for id in cause.ids() if id not in taken), f"{cause.ids()[0]}-{len(taken)}")
        self.causes.append(cause)
        return cause

    def widen(self, home: Cause, wider: Cause) -> None:
        """Later causes that it was kept apart from may now be a part of it."""
        home.evidence = [each for each in home.evidence if each != cure_evidence(home)]
        home.cures, home.construct = wider.cures, wider.construct
        for later in self.causes[self.causes.index(home) + 1 :]:
            if wider.cures and wider.includes(later):
                home.members += later.members
                self.causes.remove(later)

    def join(self, cause: Cause, culprit: Culprit, evidence: str = "") -> None:
        cause.members.append(culprit)
        cause.evidence += [evidence] * bool(evidence and evidence not in cause.evidence)

    def announce(self) -> None:
        """A known bug is one only once a test has it."""
        for cause in self.causes:
            if cause.members and cause not in self.announced:
                self.announced.add(cause)
                self.studies.meanwhile(partial(self.on_cause, cause))

    def unexplained(self, culprits: Sequence[Culprit], causes: Sequence[Cause]) -> list[Culprit]:
        """The others join their causes. What is left of one with a second bug is looked at again."""
        culprits, left = list(culprits), list[Failure]()
        for cause in causes:
            alike = [culprit for culprit in culprits if culprit.symptom == cause.first.symptom]
            for culprit, outcomes in self.cured(cause, alike) if cause.cures else ():
                if helped := [failure for failure, rest in outcomes if rest is not None]:
                    self.join(cause, replace(culprit, failures=helped), cure_evidence(cause))
                    left += (failure for _, rest in outcomes for failure in rest or ())
                    if not (others := [failure for failure, rest in outcomes if rest is None]):
                        culprits.remove(culprit)
                    culprit.failures = others
        for cause in (cause for cause in causes if cause.first.says_where):
            families = {member.family for member in (cause.first, *cause.members * (not cause.cures))}
            for culprit in [culprit for culprit in culprits if culprit.family in families]:
                self.join(cause, culprit, signature_evidence(culprit))
                culprits.remove(culprit)
        return culprits + (self.unexplained(self.looked_at_again(left), self.causes) if left else [])

    def cured(self, cause: Cause, culprits: Sequence[Culprit]) -> Iterator[tuple[Culprit, Outcomes]]:
        """Once all the cures have helped one permutation of a template, the first is enough for the rest."""
        proven = {member.family for member in cause.members}

        def outcomes(culprit: Culprit) -> Outcomes:
            most = 1 if culprit.family in proven else None
            found = [(each, cause.left_of(each, culprit.location, most)) for each in culprit.failures]
            proven.update(culprit.family for _, rest in found if rest is not None)
            return found

        tried = self.setup.runner.map(outcomes, culprits)
        found = dict(track("Trying the cure", tried, len(culprits)) if culprits[1:] else tried)
        return ((culprit, found[culprit]) for culprit in culprits)

    def looked_at_again(self, failures: Sequence[Failure] | None) -> list[Culprit]:
        """What a workaround leaves must satisfy the oracle too. Its test already has a finding."""
        kept = []
        for failure in failures or ():
            self.bugs_in[place := (failure.case.name, failure.device.name, failure.names)] += 1
            if self.bugs_in[place] < MOST_BUGS_IN_A_SHADER and not acquittal_of(
                self.setup.against(failure), failure
            ):
                kept.append(failure)
        return locate_culprits(self.setup, kept)

    def join_family(self, home: Cause, cause: Cause) -> None:
        """With no cure to try on them, the permutation that differs most speaks for the others."""
        first = cause.first
        if not (family := [culprit for culprit in self.pending if culprit.family == first.family]):
            return
        shared = "These are permutations of one template" + ", and fail at the same stage" * bool(first.stage)
        far = max(family, key=lambda culprit: distance(first, culprit))
        signatures = {culprit.clearest.result.signature for culprit in (first, *family)}
        is_evident = first.location.runs and len(signatures) == 1 and all(signatures)
        other = (
            study(cause.setup, far, self.reducer)
            if cause.construct and distance(first, far) and not is_evident
            else None
        )
        if is_evident:
            evidence = f"{shared}, in the same way: {signatures.pop()}."
        elif not (other and other.construct):
            evidence = f"{shared}. No further experiment shows that they have one cause."
        elif home.includes(other) or other.includes(home) or cause.construct == other.construct:
            evidence = f"{shared}. {code(first.name)} and {code(far.name)}, which differs most from it,"
            evidence += " reduce to the same construct."
        else:
            evidence = f"{shared}. Only {code(first.name)} was reduced; the others are those most like it."
            nearer_far = [culprit for culprit in family if distance(culprit, far) < distance(culprit, first)]
            family, kept = [culprit for culprit in family if culprit not in nearer_far], self.settle(other)
            for culprit in nearer_far:
                self.join(
                    kept, culprit, evidence.replace(code(first.name), code(far.name)) * bool(nearer_far[1:])
                )
                self.pending.remove(culprit)
        for culprit in family:
            self.join(home, culprit, evidence)
            self.pending.remove(culprit)


def signature_evidence(culprit: Culprit) -> str:
    result = culprit.clearest.result
    kind, cause, _ = classify(result.detail, result.signature)
    if result.verdict is Verdict.COMPILE_ERROR and kind is RefusalKind.MISSING:
        return f"Missing: {code(cause)}."
    return f"All fail with the signature {code(culprit.signature)}."


def cure_evidence(cause: Cause) -> str:
    changes = join([cure.pattern.change for cure in cause.cures])
    return f"The smallest shader passes, and every failure listed here is cured or lessened, by {changes}."
