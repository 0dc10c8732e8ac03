"""A cause: one bug, with its smallest example and the failures that have it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from shaderblame.hlsl.rewrites import Pattern
from shaderblame.model import Result
from shaderblame.model.details import Reproducer
from shaderblame.model.findings import Description, FindingKind
from shaderblame.runner import Trial
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.group.culprits import Culprit
from shaderblame.triage.group.cures import Cure
from shaderblame.triage.group.identity import includes
from shaderblame.triage.locate.location import Location
from shaderblame.wording import count


@dataclass(frozen=True, slots=True, eq=False)
class Cause:
    """It never changes, so any thread may read it. Grouping replaces it when a culprit joins."""

    setup: Setup
    """Its suspect is the compiler at fault."""
    first: Culprit
    """The culprit that was reduced."""
    shown: Failure
    """The failure that the issue shows: the reproducer's, or else the first culprit's."""
    location: Location
    descriptions: tuple[Description, ...]
    """Its own, and then those of the causes that were merged into it."""
    reproducer: Reproducer | None = None
    cures: tuple[Cure, ...] = ()
    experiments: tuple[str, ...] = ()
    """The sentences that state the experiments behind the cures."""
    id: str = ""
    aliases: tuple[str, ...] = ()
    is_known: bool = False
    """Whether its id comes from the file of known bugs."""
    members: tuple[Culprit, ...] = ()
    reasons: tuple[str, ...] = ()
    """For each member, the experiment that put it here. It is empty for the one that was reduced."""

    @property
    def description(self) -> Description:
        return self.descriptions[0]

    @property
    def of_baseline(self) -> bool:
        return self.shown.of_baseline

    @property
    def length(self) -> int:
        return sum(len(shader.source) for shader in self.shown.shaders)

    @property
    def patterns(self) -> list[Pattern]:
        return [cure.pattern for cure in self.cures]

    @property
    def evidence(self) -> list[str]:
        """One sentence for each experiment on the shown shader, and for each reason that others joined."""
        joined = {(reason, member.name) for member, reason in zip(self.members, self.reasons, strict=True)}
        shaders = Counter(reason for reason, _ in sorted(joined) if reason)
        return [
            *self.experiments,
            *(f"For {count(number, 'shader')}: {reason}." for reason, number in shaders.items()),
        ]

    def joined_by(self, members: Sequence[tuple[Culprit, str]]) -> "Cause":
        return replace(
            self,
            members=(*self.members, *(culprit for culprit, _ in members)),
            reasons=(*self.reasons, *(reason for _, reason in members)),
        )

    def known_as(self, known: "KnownCause") -> "Cause":
        id = self.id if self.is_known else known.id
        ids = dict.fromkeys(filter(None, [id, self.id, *self.aliases, known.id, *known.aliases]))
        descriptions = tuple(dict.fromkeys(self.descriptions + known.descriptions))
        return replace(self, descriptions=descriptions, id=id, aliases=tuple(ids)[1:], is_known=True)

    def merged_with(self, later: "Cause", reason: str) -> "Cause":
        """The better example stands for both, and gives the id unless a user has stored one.

        A miscompile is better than invalid output, and then one that needs less or is much shorter.
        """
        own, other = self.description, later.description
        is_wider = includes(other, own) and not includes(own, other)
        is_graver = later.first.kind is FindingKind.MISCOMPILE is not self.first.kind
        is_shorter = later.length < self.length / 2 and self.first.kind is not FindingKind.MISCOMPILE
        is_better = later.reproducer and (is_graver or is_wider or is_shorter or not self.reproducer)
        kept, lost = (later, self) if is_better else (self, later)
        id = next((each.id for each in (self, later) if each.is_known), kept.id)
        ids = dict.fromkeys([id, kept.id, *kept.aliases, lost.id, *lost.aliases])
        return replace(
            kept.joined_by([(c, why or reason) for c, why in zip(lost.members, lost.reasons, strict=True)]),
            descriptions=tuple(dict.fromkeys(kept.descriptions + lost.descriptions)),
            id=id,
            aliases=tuple(ids)[1:],
            is_known=self.is_known or later.is_known,
        )


class KnownCause(NamedTuple):
    """A known bug whose reproducer still fails. It is studied only once a failure may have it."""

    id: str
    aliases: tuple[str, ...]
    kind: FindingKind
    of_baseline: bool
    trial: Trial
    result: Result
    descriptions: tuple[Description, ...] = ()
    """Files that were written by older versions have none."""
    is_current: bool = False
    """Whether the first description was made with this build of the compiler."""
