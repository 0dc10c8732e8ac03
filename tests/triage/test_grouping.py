"""The rules of grouping, on made-up bugs. No compiler runs."""

import random
import threading
from dataclasses import dataclass, replace
from types import SimpleNamespace

import msgspec
import pytest

from shaderblame.compilers.signatures import generalise
from shaderblame.model import Result, Shader, Target, Verdict
from shaderblame.model.findings import Description, FindingKind
from shaderblame.oracle.acquittal import Acquittal
from shaderblame.triage.failures import Failure
from shaderblame.triage.group import identity
from shaderblame.triage.group.causes import Cause, KnownCause
from shaderblame.triage.group.culprits import Culprit
from shaderblame.triage.group.forms import addressing_form, form_among
from shaderblame.triage.group.grouping import Grouping
from shaderblame.triage.group.messages import by_families, complaint_message, signature_of, without_types
from shaderblame.triage.group.study import Explanation, Laboratory
from shaderblame.triage.locate.instructions import Instruction
from shaderblame.triage.locate.location import Location

COMPARISON = "scalarise-operation(comparison, vector)"
CONVERSION = "scalarise-conversion(conversion, vector)"
PRODUCT = "scalarise-operation(a product, matrix)"
BROAD = "inline-call"


def bug(*cures, stage="frontend", kind=FindingKind.MISCOMPILE, **facts):
    return Description("Clang", kind, stage, cures=cures, **facts)


def crash(message, *cures, **facts):
    return bug(*cures, kind=FindingKind.COMPILER_CRASH, message=message, **facts)


@dataclass(frozen=True)
class MadeUp:
    """A test that has these bugs. Only the first shows, until a rewrite takes it away."""

    name: str
    bugs: tuple[Description, ...]


def culprit(name, *bugs, source=None, defines=()):
    first = bugs[0]
    changes = tuple(word for each in bugs for word in each.changes)
    verdict = Verdict.WRONG if first.kind is FindingKind.MISCOMPILE else Verdict(first.kind)
    failure = Failure(
        MadeUp(name, bugs),
        SimpleNamespace(name="reference", is_reference=True),
        Target.DXIL,
        (Shader(name, source or name, defines=defines),),
        Result(name, "clang", "reference", verdict, signature=first.message),
        builds=verdict is Verdict.WRONG,
    )
    symptom = Description("Clang", first.kind, first.stage, first.message, first.operation, changes=changes)
    return Culprit((failure,), Location(first.stage, ""), symptom)


class Simulation:
    """Stands in for the `Laboratory`."""

    def __init__(self, excused=()):
        runner = SimpleNamespace(jobs=1, map=lambda work, items: [(item, work(item)) for item in items])
        self.setup, self.reducer = (
            SimpleNamespace(runner=runner),
            SimpleNamespace(stop=threading.Event(), seconds=1),
        )
        self.excused, self.reduced, self.replayed = excused, [], []

    def excuse(self, failure):
        return Acquittal("rounding") if failure.case.name in self.excused else None

    def doubt(self, cause):
        return None

    def located(self, failures):
        return [culprit(each.case.name, *each.case.bugs) for each in failures]

    culprits_among = located

    def cause_of(self, first):
        return Cause(self.setup, first, first.clearest, first.location, first.clearest.case.bugs[:1], True)

    def study(self, first):
        self.reduced.append(first.name)
        return self.cause_of(first)

    def study_known(self, known):
        self.replayed.append(known.id)
        return self.cause_of(culprit(known.id, known.trial)).known_as(known)

    def explanation_of_first(self, cause):
        found = self.explanation(cause.description, cause.first.clearest, cause.location)
        return found and found._replace(reason="")

    def explanation(self, cause, failure, location, is_permutation=False):
        own, *others = failure.case.bugs
        has_needs = set(identity.needed_calls(cause)) <= set(own.calls)
        has_needs &= identity.has_narrow_cure(cause) or set(cause.features) <= set(own.features)
        if not (cause.cures and has_needs and set(cause.cures) <= set(own.cures)):
            return None
        left = replace(failure, case=MadeUp(failure.case.name, tuple(others))) if others else None
        return Explanation("its cures help", left)


def grouped(*culprits, known=(), lab=None):
    """The causes, after the culprits were added one at a time or, if in a list, together."""
    grouping = Grouping(lab or Simulation(), lambda cause: None, lambda failure, excuse: None)
    for each in known:
        grouping.registry.learn(each)
    for each in culprits:
        grouping.add(each if isinstance(each, list) else [each])
    return grouping.registry.causes()


def names(causes):
    return sorted("".join(sorted(member.name for member in cause.members)) for cause in causes)


def known_bug(id, today, *stored):
    """In place of a reproducer, it holds what a study of one would find."""
    return KnownCause(id, (), today.kind, False, today, None, stored)


def test_a_failure_that_a_cure_explains_is_not_reduced():
    lab = Simulation()
    causes = grouped([culprit(name, bug(COMPARISON)) for name in "abc"], lab=lab)
    assert (names(causes), lab.reduced) == (["abc"], ["a"])
    assert causes[0].evidence == ["For 2 shaders: its cures help."]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (bug(COMPARISON), bug(PRODUCT)),
        (bug(COMPARISON), bug(COMPARISON, stage="instcombine")),
        (bug(COMPARISON), bug(COMPARISON, kind=FindingKind.COMPILE_ERROR, message="no")),
        (bug(CONVERSION, stage="gvn", calls=("abs",)), bug(CONVERSION, stage="gvn", calls=("max",))),
        (bug(BROAD, features=("inout",)), bug(COMPARISON, features=("comparison vector",))),
        (
            bug(BROAD, stage="instcombine", changes=("moved call dx.ddx.fine",), calls=("ddx_fine",)),
            bug(BROAD, stage="instcombine", changes=("moved call dx.resource.sample",), calls=("Sample",)),
        ),
        (
            bug(stage="gvn", features=("/ scalar",), changes=("udiv",)),
            bug(stage="gvn", features=("/ scalar",), changes=("sdiv",)),
        ),
        (bug(stage="gvn", features=("if", "loop")), bug(stage="gvn", features=("if", "loop", "array"))),
        (
            bug(BROAD, stage="mem", changes=("values written by memset",), features=("array",)),
            bug(BROAD, stage="mem", changes=("range written by memset",), features=("array",)),
        ),
        (crash("one", COMPARISON, stage="backend"), crash("another", COMPARISON, stage="backend")),
        (bug(source="one"), bug(source="other")),
        (bug(calls=("WaveActiveMin",), features=("if",)), bug(calls=("WaveActiveSum",), features=("if",))),
        (crash("one assertion"), crash("another assertion")),
        (crash("one assertion", COMPARISON), crash("another assertion", COMPARISON, CONVERSION)),
    ],
)
def test_different_evidence_gives_different_findings_and_ids(one, other):
    for first, second in ((one, other), (other, one)):
        causes = grouped(culprit("a", first), culprit("b", second))
        assert [cause.id for cause in causes] == [identity.id_of(first), identity.id_of(second)]
        assert names(causes) == ["a", "b"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (bug(COMPARISON, features=("if",)), bug(COMPARISON, CONVERSION, features=("loop",), calls=("dot",))),
        (
            bug(BROAD, stage="jump-threading", changes=("moved call dx.barrier",), features=("if",)),
            bug(stage="jump-threading", changes=("moved call dx.barrier",), features=("loop",)),
        ),
        (crash("an assertion", COMPARISON), crash("an assertion")),
        (
            bug(calls=("WaveIsFirstLane",), features=("break", "if", "loop")),
            bug(calls=("WaveActiveSum",), features=("+ scalar", "break", "loop")),
        ),
    ],
)
def test_incidental_constructs_change_neither_the_finding_nor_the_id(one, other):
    assert identity.id_of(one) == identity.id_of(other)
    assert names(grouped(culprit("a", one), culprit("b", other))) == ["ab"]


def in_pass(*changes, cures=(), **facts):
    return bug(*cures, stage="dxil-legalize", changes=changes, **facts)


def test_a_failure_whose_changes_are_all_known_is_not_reduced():
    lab, one, other = Simulation(), in_pass("trunc"), in_pass("address in struct")
    causes = grouped(
        culprit("a", one), culprit("b", other), culprit("c", one), culprit("d", one, other), lab=lab
    )
    assert (names(causes), lab.reduced) == (["acd", "bd"], ["a", "b"])


def test_a_known_change_beside_an_unknown_one_is_not_recognised():
    grouping, known = (
        Grouping(Simulation(), lambda cause: None, lambda failure, excuse: None),
        in_pass("trunc"),
    )
    grouping.registry.learn(known_bug("known", known, known))
    assert grouping.recognise(culprit("a", known)) == ["known"]
    assert grouping.recognise(culprit("b", known, in_pass("address in struct"))) == []


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_wrong_values_and_invalid_output_from_one_change_are_one_miscompile(order):
    bugs = {
        "a": in_pass("address in struct"),
        "b": in_pass("address in struct", kind=FindingKind.INVALID, message="no"),
    }
    (cause,) = grouped(*(culprit(name, bugs[name]) for name in order))
    assert (cause.first.name, cause.id, cause.aliases) == ("a", identity.id_of(bugs["b"]), ())


def test_invalid_output_and_a_miscompile_share_a_finding_only_if_all_their_cures_are_the_same():
    same, more = (
        bug(*cures, kind=FindingKind.INVALID, message="no") for cures in ([PRODUCT], [PRODUCT, COMPARISON])
    )
    assert identity.reason_to_merge(bug(PRODUCT), same) and not identity.reason_to_merge(bug(PRODUCT), more)


def test_invalid_output_is_known_by_its_use_of_a_pointer_whatever_the_message():
    def id_of(message, instruction):
        form = form_among([Instruction(instruction)])
        return identity.id_of(bug(stage="backend", kind=FindingKind.INVALID, message=message, form=form))

    assert id_of("Bad cast", "store i64 0, ptr %1") == id_of("Invalid record", "%2 = load i64, ptr @a")
    uses = (
        "%2 = phi ptr [ %0, %3 ], [ %1, %4 ]",
        "%2 = load i64, ptr @a",
        "%2 = atomicrmw add ptr getelementptr inbounds nuw (i8, ptr @a, i32 4), i32 1 monotonic",
        "%2 = load i32, ptr @a",
        "%2 = load i8, ptr @a",
        "%2 = udiv i8 %0, 10",
        "%2 = load i96, ptr @a",
        "%2 = add i2 %0, 1",
        "%2 = load <64 x i1>, ptr @a",
    )
    assert len({id_of("Invalid record", each) for each in uses}) == len(uses)


def test_two_changes_that_give_one_complaint_stay_apart():
    one, other = (in_pass(word, kind=FindingKind.INVALID, message="no") for word in ("one", "other"))
    assert names(grouped(culprit("a", one), culprit("b", other))) == ["a", "b"]


def test_a_variant_that_was_merged_into_a_known_bug_is_known_by_its_alias():
    one, other = crash("one", COMPARISON), crash("other")
    known = known_bug("known", one, one)._replace(aliases=(identity.id_of(other),))
    assert [cause.id for cause in grouped(culprit("a", other), known=[known])] == ["known"]


def test_the_first_interrupt_loses_no_failure_and_the_second_ends_the_run():
    class Interrupted(Simulation):
        def study(self, first):
            if first.name in self.interrupts:
                self.interrupts.remove(first.name)
                raise KeyboardInterrupt
            return super().study(first)

    lab, culprits = Interrupted(), [culprit(name, crash(name)) for name in "abc"]
    lab.interrupts = ["b"]
    causes = grouped(culprits, lab=lab)
    assert names(causes) == ["a", "b", "c"] and lab.reducer.stop.is_set()
    lab = Interrupted()
    lab.interrupts = ["b", "c"]
    with pytest.raises(KeyboardInterrupt):
        grouped(culprits, lab=lab)


def test_crashes_with_only_a_stack_dump_merge_if_they_need_the_same_features():
    def merges(one, other, features=("template",)):
        return bool(
            identity.reason_to_merge(crash(one, features=("template",)), crash(other, features=features))
        )

    assert merges("crash in f", "crash in g") and merges("crash in f", "")
    assert not merges("crash in f", "crash in g", ("loop",)) and not merges(
        "crash in f", "Assertion x failed"
    )


def test_crashes_of_the_front_end_with_only_a_stack_dump_merge_on_their_most_specific_cure():
    one = crash("crash in f", COMPARISON, CONVERSION)
    assert identity.reason_to_merge(one, crash("crash in g", COMPARISON, PRODUCT))
    assert not identity.reason_to_merge(one, crash("crash in g", PRODUCT, COMPARISON))
    assert not identity.reason_to_merge(one, crash("Assertion x failed", COMPARISON, PRODUCT))


def test_a_further_change_makes_no_new_cause_if_the_cures_are_the_same():
    one = in_pass("switch", cures=(BROAD,))
    assert identity.reason_to_merge(one, in_pass("phi", "switch", cures=(BROAD,)))
    assert not identity.reason_to_merge(one, in_pass("phi", cures=(BROAD,)))
    assert not identity.reason_to_merge(in_pass("switch"), in_pass("phi", "switch"))


def test_the_recipe_for_an_id_is_the_documented_one():
    # printf 'Clang\nfrontend\ncure\nmiscompile\nscalarise-operation(comparison, vector)' | sha256sum
    assert identity.id_of(bug(COMPARISON, CONVERSION)) == "131fe94ad1"


def test_one_crash_under_two_messages_is_one_finding_and_both_are_then_recognised():
    lab, one, other = Simulation(), crash("one", COMPARISON), crash("other", COMPARISON)
    (cause,) = grouped(*map(culprit, "abcd", [one, other, other, one]), lab=lab)
    assert lab.reduced == ["a", "b"]
    assert (cause.id, cause.aliases) == (identity.id_of(one), (identity.id_of(other),))


def test_a_wider_cause_takes_in_earlier_ones_whose_ids_still_match():
    narrow = [bug(f"scalarise-operation({name}, matrix)") for name in ("mad", "all")]
    wide = bug("scalarise-operation(an intrinsic, matrix)")
    (cause,) = grouped(*map(culprit, "abc", [*narrow, wide]))
    assert (cause.id, cause.first.name) == (identity.id_of(wide), "c")
    assert set(cause.aliases) == set(map(identity.id_of, narrow))


def test_a_failure_that_two_causes_explain_does_not_join_them():
    bugs = bug(COMPARISON, PRODUCT), bug(CONVERSION, PRODUCT), bug(COMPARISON, CONVERSION, PRODUCT)
    assert len(grouped(*map(culprit, "abc", bugs))) == 2


def test_one_cure_that_is_not_the_most_specific_merges_nothing():
    assert not identity.reason_to_merge(bug(CONVERSION), bug(COMPARISON, CONVERSION))


def test_every_bug_in_one_long_program_is_found():
    bugs = bug(COMPARISON), bug(PRODUCT), bug(CONVERSION, stage="dxil-legalize")
    assert [cause.description for cause in grouped(culprit("a", *bugs))] == list(bugs)


def permutations(*bugs):
    """Each differs from the first in one more macro."""
    return [
        culprit(name, each, source="template", defines=tuple((f"M{i}", "1") for i in range(number)))
        for number, (name, each) in enumerate(zip("abcdef", bugs, strict=False))
    ]


def test_with_no_cure_the_most_different_permutation_speaks_for_the_others():
    lab, one, other = Simulation(), bug(calls=("abs",)), bug(calls=("max",))
    assert (names(grouped(permutations(one, one, one, one), lab=lab)), lab.reduced) == (["abcd"], ["a", "d"])
    assert names(grouped(permutations(one, one, other, other))) == ["ab", "cd"]


def test_an_excused_failure_stands_for_no_cause_but_may_have_one():
    assert not grouped(culprit("a", bug(COMPARISON)), lab=Simulation(excused="a"))
    both = [culprit(name, bug(COMPARISON)) for name in "ab"]
    (cause,) = grouped(both, lab=Simulation(excused="a"))
    assert (cause.first.name, names([cause])) == ("b", ["ab"])


def test_permutations_of_a_failure_that_is_not_the_compilers_are_reduced_once():
    lab = Simulation()
    lab.doubt = lambda cause: Acquittal("borrowed headers")
    assert not grouped(permutations(*[bug(calls=("lerp",))] * 3), lab=lab) and lab.reduced == ["a"]


def test_a_cause_that_a_thread_is_reading_does_not_change():
    announced = []
    grouping = Grouping(Simulation(), announced.append, lambda failure, excuse: None)
    for name in "ab":
        grouping.add([culprit(name, bug(COMPARISON))])
    assert (names(announced), names(grouping.registry.causes())) == (["a"], ["ab"])


def test_a_known_bug_is_recognised_with_no_reduction_and_no_look_at_the_others():
    lab, bugs = Simulation(), [crash(f"assertion {number}") for number in range(50)] + [bug(COMPARISON)]
    known = [known_bug(f"id{number}", each, each) for number, each in enumerate(bugs)]
    causes = grouped(culprit("a", bugs[7]), culprit("b", bugs[50]), known=known, lab=lab)
    assert [cause.id for cause in causes] == lab.replayed == ["id7", "id50"] and not lab.reduced


@pytest.mark.parametrize("stored", [(), (bug(COMPARISON, stage="instcombine"),)])
def test_a_stored_id_matches_by_its_reproducer_where_its_description_is_missing_or_outdated(stored):
    (cause,) = grouped(culprit("a", bug(COMPARISON)), known=[known_bug("old", bug(COMPARISON), *stored)])
    assert (cause.id, cause.aliases) == ("old", (identity.id_of(bug(COMPARISON)),))


def test_a_known_bug_hides_no_other_in_the_same_program():
    grouping = Grouping(Simulation(), lambda cause: None, lambda failure, excuse: None)
    grouping.registry.learn(known_bug("known", bug(COMPARISON), bug(COMPARISON)))
    assert grouping.recognise(culprit("a", bug(COMPARISON))) == ["known"]
    assert grouping.recognise(culprit("b", bug(COMPARISON), bug(PRODUCT))) == []
    assert not grouping.registry.causes()


@pytest.mark.parametrize("seed", range(20))
def test_the_order_and_the_threads_do_not_change_findings_or_ids(seed):
    draw = random.Random(seed)
    bugs = [bug(COMPARISON), bug(PRODUCT), bug(CONVERSION, stage="gvn"), bug(calls=("abs",)), crash("one")]
    having = {name: draw.choice(bugs) for name in "abcdefghijkl"}
    noisy = [
        culprit(name, msgspec.structs.replace(own, features=(name,) * bool(own.cures or own.calls)))
        for name, own in draw.sample(sorted(having.items()), len(having))
    ]
    lab = Simulation()
    lab.setup.runner.jobs = draw.choice([1, 2])
    causes = grouped(noisy[: (cut := draw.randrange(12))], noisy[cut:], lab=lab)
    assert {member.name: cause.id for cause in causes for member in cause.members} == {
        name: identity.id_of(own) for name, own in having.items()
    }


def test_a_message_is_the_same_for_every_overload_of_an_intrinsic():
    names = "llvm.dx.size.tdx.Texture_v4i32_1_0t", "llvm.dx.size.tdx.Texture_i32_0_1t", "llvm.dx.size.v2i32"
    assert {generalise(f"Cannot lower {name} here") for name in names} == {"Cannot lower llvm.dx.size here"}
    assert generalise("llvm.ctlz.i32") != generalise("llvm.cttz.i32")


def test_intrinsics_that_are_lowered_together_have_one_message():
    def message(name):
        return signature_of(culprit("a", crash(f"Unsupported intrinsic llvm.{name}")).clearest)

    assert message("vector.reduce.and") == message("vector.reduce.umax")
    assert message("scmp") == message("ucmp") and message("ctlz") == message("cttz")
    assert len(set(map(message, ("ucmp", "ctlz", "ctpop", "uadd.sat", "vector.reduce.and")))) == 5
    assert by_families("cannot select G_UADDSAT") == by_families("cannot select G_SSUBSAT")
    assert by_families("G_CTLZ_ZERO_POISON") == by_families("G_CTTZ") != by_families("G_CTPOP")


def test_atomic_instructions_have_one_message():
    kinds = "atomicrmw add", "atomicrmw umax", "cmpxchg"
    assert len({by_families(f"unsupported {kind}: its alignment is too small") for kind in kinds}) == 1


def test_a_form_is_one_finding_whichever_pass_meets_it_and_a_known_message_needs_no_reduction():
    class ByForm(Simulation):
        def study(self, first):
            cause = super().study(first)
            form = msgspec.structs.replace(cause.description, stage="backend", form="i8 arithmetic")
            return replace(cause, descriptions=(form, cause.description))

    lab, one, other = ByForm(), crash("one", stage="legalize"), crash("other", stage="scalarizer")
    (cause,) = grouped(*map(culprit, "abc", [one, other, one]), lab=lab)
    assert (len(cause.members), sorted(lab.reduced)) == (3, ["a", "b"])


@pytest.mark.parametrize(
    ("body", "form"),
    [
        ("%p = select i1 %c, ptr %a, ptr %b", "choice of pointers"),
        ("%v = load i64, ptr %a", "access as another type"),
        (
            "%p = getelementptr i32, ptr %a, i32 %i\n%q = getelementptr i8, ptr %p, i32 4",
            "offset from an element",
        ),
        ("%p = getelementptr i32, ptr %a, i32 %i\n%v = load i32, ptr %p", ""),
    ],
)
def test_the_form_of_an_address_is_read_from_the_module(body, form):
    assert addressing_form(f"define void @f() {{\n%a = alloca [4 x i32]\n{body}\nret void\n}}") == form


def test_invalid_ir_of_the_front_end_merges_on_its_message_and_a_common_cure():
    def invalid(message, *cures):
        return bug(*cures, kind=FindingKind.INVALID, message=message)

    assert identity.reason_to_merge(invalid("zext", CONVERSION), invalid("zext", PRODUCT, CONVERSION))
    assert not identity.reason_to_merge(invalid("zext", CONVERSION), invalid("zext", PRODUCT))
    assert not identity.reason_to_merge(invalid("zext", CONVERSION), invalid("add", PRODUCT, CONVERSION))


def test_a_message_is_the_same_whatever_is_initialised():
    things = "a variable", "return object", "a member subobject"
    assert len({without_types(f"cannot initialize {each} of type 'int2'", "") for each in things}) == 1


def test_a_value_of_the_wrong_type_has_one_message_whatever_uses_it():
    uses = (
        "`add` of `i32` and `<2 x i32>`",
        "`add` of `<4 x i32>` and `i32`",
        "`icmp` of `<2 x i32>` and `i32`",
    )
    assert len(set(map(complaint_message, uses))) == 1
    assert complaint_message("`add` of `i8` and `i32`") != complaint_message(uses[0])


@pytest.mark.parametrize(("stage", "is_doubted"), [("backend", True), ("dxil-legalize", False)])
def test_wrong_values_from_an_invalid_binary_are_a_miscompile_only_if_a_pass_makes_them(stage, is_doubted):
    shown = SimpleNamespace(builds=True, device=SimpleNamespace(lenient=True))
    cause = SimpleNamespace(setup=SimpleNamespace(suspect=None), shown=shown, location=Location(stage, ""))
    assert bool(Laboratory(None, None).doubt(cause)) is is_doubted
