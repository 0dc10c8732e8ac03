"""Group suspects by cause. Every merge rests on evidence, and says what that was.

Shaders that the compiler cannot build group by signature. The others start in families: permutations of one
template that fail at one stage. Only representatives are reduced, and a reductions does the experiments.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from shaderblame.formats.markdown import code
from shaderblame.model.findings import FindingKind
from shaderblame.wording import join


class Member(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> FindingKind: ...
    @property
    def stage(self) -> str | None: ...
    @property
    def signature(self) -> str: ...
    @property
    def template(self) -> Hashable:
        """None where the signature alone says what the cause is."""

    @property
    def defines(self) -> frozenset[Hashable]: ...
    @property
    def size(self) -> tuple[int, ...]:
        """The smallest makes the best representative."""


class Reduced(Protocol):
    @property
    def construct(self) -> frozenset[str]:
        """Empty where the reduction did not finish."""

    @property
    def intrinsics(self) -> frozenset[str]: ...
    @property
    def cure(self) -> object:
        """A change that keeps the reduced shader's meaning and makes it pass, or None."""


M = TypeVar("M", bound=Member)
R = TypeVar("R", bound=Reduced)


class Reductions(Protocol[M, R]):
    def reduce(self, member: M) -> R | None: ...
    def cured(self, reduced: R, members: Sequence[M]) -> list[M]: ...


@dataclass(slots=True)
class Group(Generic[M, R]):
    representative: M
    reduced: R | None
    members: list[M]
    evidence: list[str] = field(default_factory=list)


def families(members: Sequence[M]) -> list[list[M]]:
    """The most serious first, as they have the first claim on the time for reduction."""
    found = defaultdict(list)
    for member in sorted(members, key=lambda member: (member.size, member.name)):
        found[member.kind, member.template, member.stage, member.signature].append(member)
    return sorted(found.values(), key=lambda family: (list(FindingKind).index(family[0].kind), -len(family)))


def distance(a: Member, b: Member) -> int:
    return len(a.defines ^ b.defines)


def group_by_cause(members: Sequence[M], reductions: Reductions[M, R]) -> list[Group[M, R]]:
    groups: list[Group[M, R]] = []
    pending = families(members)
    while pending:
        family, first = pending[0], pending[0][0]
        group = Group(first, reductions.reduce(first), family)
        if first.template is None:
            group.evidence += [
                f"{len(family)} shaders fail to build with the signature {code(first.signature)}."
            ] * (len(family) > 1)
            groups.append(group)
        elif cure_members(group, [member for family in pending for member in family], reductions):
            groups.append(group)
            pending = families([m for family in pending for m in family if m not in group.members])
            continue
        else:
            groups += split_family(group, reductions)
        del pending[0]
    return merge_equal_constructs(groups)


def cure_members(group: Group[M, R], candidates: Sequence[M], reductions: Reductions[M, R]) -> bool:
    """If one change cures the representative, the group becomes all that it cures."""
    first, reduced = group.representative, group.reduced
    if not (reduced and reduced.cure and reductions.cured(reduced, [first])):
        return False
    alike = [
        m for m in candidates if m is not first and m.kind is first.kind and m.stage in (first.stage, None)
    ]
    group.members = [first, *reductions.cured(reduced, alike)]
    group.evidence.append(
        f"One change, {reduced.cure}, cures the minimal shader and every failure listed here."
    )
    return True


def split_family(group: Group[M, R], reductions: Reductions[M, R]) -> list[Group[M, R]]:
    """With no cure to try on all, also reduce the permutation that differs most."""
    first, family = group.representative, group.members
    if len(family) == 1:
        return [group]
    shared = "These are permutations of one template" + (
        ", and fail at the same stage" if first.stage else ""
    )
    far = max(family[1:], key=lambda member: distance(first, member))
    own = group.reduced
    reduced = reductions.reduce(far) if own and own.construct and distance(first, far) else None
    if not (own and reduced and reduced.construct):
        group.evidence.append(f"{shared}. No further experiment shows that they have one cause.")
        return [group]
    both = f"{shared}. {code(first.name)} and {code(far.name)}, which differs most from it,"
    if reduced.construct == own.construct:
        group.evidence.append(f"{both} reduce to the same construct.")
        return [group]
    if reduced.intrinsics and reduced.intrinsics == own.intrinsics:
        names = join(map(code, sorted(own.intrinsics)))
        group.evidence.append(f"{both} reduce to shaders that need {names}, and no other intrinsic.")
        return [group]
    other = Group(
        far, reduced, [member for member in family if distance(member, far) < distance(member, first)]
    )
    group.members = [member for member in family if member not in other.members]
    for part in (group, other):
        if len(part.members) > 1:
            part.evidence.append(
                f"{shared}. Only {code(part.representative.name)} was reduced; "
                "the others are those most like it."
            )
    return [group, other]


def merge_equal_constructs(groups: Sequence[Group[M, R]]) -> list[Group[M, R]]:
    merged: dict[Hashable, Group[M, R]] = {}
    for group in groups:
        first, reduced = group.representative, group.reduced
        # One bug may crash its pass in several places. Any other signature tells bugs apart.
        signature = "" if first.kind is FindingKind.COMPILER_CRASH else first.signature
        comparable = reduced and reduced.construct and first.stage
        key = (first.kind, first.stage, signature, reduced.construct) if reduced and comparable else id(group)
        if (kept := merged.setdefault(key, group)) is not group:
            kept.members = kept.members + group.members
            names = f"{code(kept.representative.name)} and {code(first.name)}"
            kept.evidence += [
                *group.evidence,
                f"{names} fail at the same stage, and reduce to the same construct.",
            ]
    return list(merged.values())
