"""What identifies a cause. These are pure functions of descriptions, and docs/triage.md documents them.

Users store ids, so a change to `defining_facts` or `id_of` needs an upgrade step.
"""

import hashlib
import re

from shaderblame.compilers.signatures import VERIFIER
from shaderblame.hlsl.rewrites import ANY_INTRINSIC, REWRITES, Pattern
from shaderblame.model.findings import Description, FindingKind
from shaderblame.triage.locate.location import FRONT_END
from shaderblame.triage.locate.stage import BITCODE_WRITER

ID_LENGTH = 10
CHANGED_CALL = re.compile(r"^[^+]*call (?!\S*(?i:load|store|handle|thread|lifetime|convergence))(\S+)")
"""A call that a pass removes, changes or moves, other than those that almost every shader has."""
DATA = {
    "typed resource": re.compile(r"(?:Buffer|Texture\w+) of"),
    "raw buffer": re.compile(r"\w*ByteAddressBuffer"),
    "constant buffer": re.compile(r"cbuffer|ConstantBuffer"),
    "struct": re.compile(r"member"),
    "array": re.compile(r"array"),
}
"""Kinds of data, by the features that show them. A pass has separate code for each, and separate bugs."""
BROKEN_BUILDS = {FindingKind.COMPILER_CRASH, FindingKind.INVALID, FindingKind.TIMEOUT}
"""One fault can end in any of these, depending on which code trips over it."""
SAME_FACTS = {
    "message": "the message is the same",
    "operation": "reduced separately, the same kind of instruction is invalid, with the same kinds of data",
    "cure": "reduced separately, it has the same most specific cure",
    "cures": "reduced separately, it is cured by the same rewrites",
    "changed calls": "reduced separately, the pass changes the same calls in it",
    "changes": "reduced separately, the pass makes the same changes in it, to the same kinds of data",
    "calls": "reduced separately, it needs the same intrinsics",
    "features": "reduced separately, it needs the same language features",
    "source": "the source is the same, apart from the values of macros",
}


def patterns(cause: Description) -> list[Pattern]:
    """The cures. A stored description may name a rewrite that this version lacks, and then has none."""
    parsed = [Pattern.parse(cure) for cure in cause.cures]
    return parsed if all(pattern.rewrite in REWRITES for pattern in parsed) else []


def is_named_by_message(cause: Description) -> bool:
    """A complaint about invalid IR or bitcode depends on the code around the fault, so cures say more."""
    is_noticed_late = cause.kind is FindingKind.INVALID and cause.stage in (FRONT_END, BITCODE_WRITER)
    return bool(cause.message) and not (is_noticed_late or cause.message.startswith(VERIFIER))


def narrow_rewrites(cause: Description) -> set[str]:
    return {pattern.rewrite for pattern in patterns(cause) if REWRITES[pattern.rewrite].narrow}


def has_narrow_cure(cause: Description) -> bool:
    return bool(narrow_rewrites(cause))


def is_named_by_cures(cause: Description) -> bool:
    """A front end translates one construct at a time, but any rewrite may keep a later pass from firing.

    So where it is known what a pass changed, that says more than the cures do.
    """
    is_direct = has_narrow_cure(cause) or (cause.stage == FRONT_END and bool(cause.cures))
    return is_direct and not (is_named_by_message(cause) or cause.changes)


def needed_calls(cause: Description) -> tuple[str, ...]:
    """The intrinsics that a shader must call to have this cause, beyond those that its cures name."""
    return () if cause.stage == FRONT_END and cause.cures else cause.calls


def needed_features(cause: Description) -> tuple[str, ...]:
    """The features that a shader must have to have this cause. A narrow cure says enough by itself."""
    return () if has_narrow_cure(cause) and not cause.changes else cause.features


def is_named_by_operation(cause: Description) -> bool:
    """One bad instruction breaks various rules of a validator. But a call has many ways to be wrong."""
    return bool(cause.operation) and not cause.operation.startswith("call")


def message_facts(cause: Description) -> tuple[str, ...]:
    if is_named_by_operation(cause):
        return "operation", cause.operation
    return "message", cause.message, cause.operation


def kinds_of_data(cause: Description) -> list[str]:
    """A struct's members are incidental, so an array counts only where there is no struct."""
    kinds = [kind for kind, feature in DATA.items() if any(map(feature.match, cause.features))]
    return [kind for kind in kinds if kind != "array" or "struct" not in kinds]


def defining_facts(cause: Description) -> tuple[str, ...]:
    """The strongest evidence that there is. The weaker kinds vary more between shaders with one bug."""
    if is_named_by_message(cause):
        return *message_facts(cause), *(kinds_of_data(cause) if is_named_by_operation(cause) else ())
    if is_named_by_cures(cause) and has_narrow_cure(cause):
        return "cure", cause.cures[0], *needed_calls(cause)
    if is_named_by_cures(cause):
        return "cures", *cause.cures
    if cause.message:
        return message_facts(cause)
    calls = sorted({found[1] for change in cause.changes if (found := CHANGED_CALL.search(change))})
    if calls and (cause.calls or are_moves(cause.changes)):
        return "changed calls", *calls
    if cause.calls:
        return "calls", *cause.calls
    if cause.changes:
        # The arithmetic that a pass adds depends on which operands are constants.
        changes = [each for each in cause.changes if not each.startswith("+") or each.startswith("+call")]
        # A call that the compiler has made up, such as `memset`, stands for much code that can go wrong.
        return "changes", *(changes or cause.changes), *(cause.features if calls else kinds_of_data(cause))
    if cause.features:
        return "features", *cause.features
    return "source", cause.source


def id_of(cause: Description, *further: str) -> str:
    """The further facts tell apart two findings of one run that would otherwise have one id."""
    text = "\n".join([cause.vendor, cause.kind, cause.stage, *defining_facts(cause), *further])
    return hashlib.sha256(text.encode()).hexdigest()[:ID_LENGTH]


def is_alike(a: FindingKind, b: FindingKind) -> bool:
    return a is b or {a, b} <= BROKEN_BUILDS


def is_same_place(a: Description, b: Description) -> bool:
    """Whether the same stage of the same vendor's compiler fails, in ways that one bug could explain."""
    return is_alike(a.kind, b.kind) and (a.vendor, a.stage) == (b.vendor, b.stage)


def has_same_message(a: Description, b: Description) -> bool:
    facts = [(each.kind, message_facts(each), each.crash_address) for each in (a, b)]
    return is_same_place(a, b) and facts[0] == facts[1]


def are_moves(changes: tuple[str, ...]) -> bool:
    """Whether a pass only moves calls. That stands out in a long shader too, unlike other changes."""
    return bool(changes) and all(each.startswith("moved call ") for each in changes)


def needs_experiment(cause: Description, symptom: Description, guessing: bool) -> bool:
    """Whether an experiment on a failure with that symptom, unreduced, can show that it has the cause.

    Two bugs in one pass often have the same cures, so after the front end those allow only a guess.
    """
    is_decisive = is_named_by_cures(cause) or are_moves(cause.changes)
    is_suggestive = bool(cause.cures) and not cause.message
    return (is_decisive or (guessing and is_suggestive)) and not is_named_by_message(symptom)


def is_shown_by_message(cause: Description, symptom: Description, guessing: bool) -> bool:
    """Several bugs can leave one kind of invalid instruction, so that allows only a guess."""
    return (
        bool(cause.message)
        and has_same_message(cause, symptom)
        and (guessing or not is_named_by_operation(cause))
    )


def covers(wide: Pattern, narrow: Pattern) -> bool:
    """Whether the first rewrites every site that the second does."""
    has_operation = wide.operation == narrow.operation or (wide.operation == ANY_INTRINSIC and narrow.is_call)
    is_same_kind = (wide.rewrite, wide.shape) == (narrow.rewrite, narrow.shape)
    return is_same_kind and has_operation and set(wide.traits) <= set(narrow.traits)


def includes(a: Description, b: Description) -> bool:
    """Whether every rewrite that cures the first's reproducer also cures the second's.

    One cure alone is weak evidence, so it must also be the second's most specific one.
    """
    own, others = patterns(a), patterns(b)[: 1 if len(a.cures) == 1 else None]
    return (
        is_same_place(a, b)
        and is_named_by_cures(a)
        and is_named_by_cures(b)
        and set(needed_calls(a)) <= set(b.calls)
        and all(any(covers(pattern, other) for other in others) for pattern in own)
    )


def contradict(a: Description, b: Description) -> bool:
    """Whether two bugs in a pass each need a construct that the other does not, whatever the pass changes."""
    own, others = narrow_rewrites(a), narrow_rewrites(b)
    return defining_facts(a)[0] == "changes" and bool(own and others) and own.isdisjoint(others)


def reason_to_merge(a: Description, b: Description) -> str | None:
    """A sentence that says why the two are one cause, or None if they are not."""
    if not is_same_place(a, b):
        return None
    facts = defining_facts(a)
    if facts == defining_facts(b) and a.crash_address == b.crash_address:
        return SAME_FACTS[facts[0]]
    if facts == defining_facts(b) and a.features and a.features == b.features:
        return SAME_FACTS["features"]
    has_same_cures = has_narrow_cure(a) and (a.cures, a.calls) == (b.cures, b.calls)
    if includes(a, b) or includes(b, a) or (has_same_cures and (a.message or b.message)):
        return SAME_FACTS["cures"]
    return None
