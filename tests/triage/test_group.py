from dataclasses import dataclass

from hypothesis import given
from hypothesis import strategies as st
from shaderblame.triage.group import group_by_cause

from shaderblame.model.findings import FindingKind


@dataclass(frozen=True)
class Member:
    name: str
    template: str | None
    bug: str
    stage: str | None = "frontend"
    defines: frozenset = frozenset()
    signature: str = ""
    kind: FindingKind = FindingKind.MISCOMPILE
    size: tuple = ()


@dataclass
class Reduced:
    construct: frozenset
    cure: str | None

    @property
    def intrinsics(self):
        return frozenset(filter(str.isupper, self.construct))


class Reductions:
    def __init__(self, curable="", reducible=True):
        self.curable, self.reducible, self.reductions = curable, reducible, 0

    def reduce(self, member):
        self.reductions += 1
        return (
            Reduced(frozenset(member.bug), member.bug if member.bug in self.curable else None)
            if self.reducible
            else None
        )

    def cured(self, reduced, members):
        return [member for member in members if member.bug == reduced.cure]


def grouped(members, reductions):
    return sorted(
        sorted(member.name for member in group.members) for group in group_by_cause(members, reductions)
    )


@given(st.lists(st.tuples(st.sampled_from("ABC"), st.sampled_from("xyz")), min_size=1, max_size=20))
def test_with_cures_groups_are_exactly_the_bugs_at_one_reduction_each(kinds):
    members = [Member(f"s{i}", template, bug) for i, (template, bug) in enumerate(kinds)]
    bugs, reductions = {member.bug for member in members}, Reductions("xyz")
    assert grouped(members, reductions) == sorted(
        sorted(m.name for m in members if m.bug == bug) for bug in bugs
    )
    assert reductions.reductions == len(bugs)


def test_templates_merge_only_on_the_same_stage_and_construct():
    members = [
        Member("a", "A", "x"),
        Member("b", "B", "x"),
        Member("c", "C", "y"),
        Member("d", "D", "x", "gvn"),
    ]
    members += [Member("e", "E", "x", None), Member("f", "F", "x", None)]
    assert grouped(members, Reductions()) == [["a", "b"], ["c"], ["d"], ["e"], ["f"]]
    assert len(grouped(members, Reductions(reducible=False))) == 6


def test_permutations_that_reduce_differently_are_kept_apart():
    defines = {"a": "pq", "b": "pqr", "c": "stu", "d": "st"}
    members = [
        Member(name, "A", "x" if name < "c" else "y", defines=frozenset(own)) for name, own in defines.items()
    ]
    assert grouped(members, Reductions()) == [["a", "b"], ["c", "d"]]


def test_failed_builds_group_by_signature_and_crashes_also_by_construct():
    def failing(kind):
        return [
            Member(name, None, bug, signature=mark, kind=kind)
            for name, bug, mark in ("ax1", "by1", "cx2", "dz3")
        ]

    assert grouped(failing(FindingKind.INVALID), Reductions()) == [["a", "b"], ["c"], ["d"]]
    assert grouped(failing(FindingKind.COMPILER_CRASH), Reductions()) == [["a", "b", "c"], ["d"]]


def test_an_unfinished_reduction_neither_splits_nor_confirms_a_family():
    for bugs in (("", ""), ("x", ""), ("", "x")):
        members = [
            Member(name, "A", bug, defines=frozenset(name)) for name, bug in zip("ab", bugs, strict=True)
        ]
        (group,) = group_by_cause(members, Reductions())
        assert "No further experiment" in group.evidence[0]


def test_a_shared_intrinsic_keeps_a_family_whole_and_joins_no_others():
    members = [
        Member(name, template, bug, defines=frozenset(name))
        for name, template, bug in (("a", "A", "Fx"), ("b", "A", "Fy"), ("c", "B", "Fz"))
    ]
    assert grouped(members, Reductions()) == [["a", "b"], ["c"]]
