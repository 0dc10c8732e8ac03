"""What identifies a cause. These are pure functions of descriptions, and docs/triage.md documents them.

Users store ids, so a change to `defining_facts` or `id_of` needs an upgrade step.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from shaderblame.hlsl.rewrites import ANY_INTRINSIC, REWRITES, Pattern
from shaderblame.model.findings import Description, FindingKind
from shaderblame.triage.locate.location import FRONT_END
from shaderblame.triage.locate.stage import BITCODE_WRITER

ID_LENGTH = 10
BARE_CRASH = re.compile(r"(?:^|: )(?:crash in |was ended by )")
"""Where a compiler follows a wild pointer, the function in which it dies varies."""
WAVE_OPERATION = re.compile("Wave|Quad")
WRONG_CODE = (FindingKind.MISCOMPILE, FindingKind.INVALID)
"""One bug can give both, depending on whether a validator notices it."""


class Facts(NamedTuple):
    """Two causes in one place that have the same facts are one."""

    heading: str
    words: tuple[str, ...]
    address: str = ""
    """It tells crashes apart within one build, and so is no part of an id."""


REASONS = {
    "changes": "reduced separately, the pass gets the same instructions wrong in it",
    "message": "the message is the same",
    "form": "reduced separately, it needs the same form of IR, which the back end fails to rewrite",
    "cure": "reduced separately, it has the same most specific cure",
    "cures": "reduced separately, it is cured by the same rewrites",
    "crash": "reduced separately, it crashes the front end too, and has the same most specific cure",
    "reproducer": "reduced separately, it needs the same language features",
    "source": "the source is the same, apart from the values of macros",
}


def place_of(cause: Description) -> tuple[str, ...]:
    """A disagreement accuses no compiler, so it never shares a finding with a failure that does."""
    return "" if cause.kind is FindingKind.DISAGREEMENT else cause.vendor, cause.stage


def patterns(cause: Description) -> list[Pattern]:
    """The cures. A stored description may name a rewrite that this version lacks, and then has none."""
    parsed = [Pattern.parse(cure) for cure in cause.cures]
    return parsed if all(pattern.rewrite in REWRITES for pattern in parsed) else []


def has_narrow_cure(cause: Description) -> bool:
    return any(REWRITES[pattern.rewrite].narrow for pattern in patterns(cause))


def is_named_by_message(cause: Description) -> bool:
    """A complaint about the front end's IR or about bitcode depends on the code around the fault."""
    is_incidental = cause.kind is FindingKind.INVALID and cause.stage in (FRONT_END, BITCODE_WRITER)
    return bool(cause.message) and not is_incidental


def is_named_by_cures(cause: Description) -> bool:
    """A front end translates one construct at a time, but any rewrite may keep a later pass from firing."""
    is_direct = has_narrow_cure(cause) or (cause.stage == FRONT_END and bool(cause.cures))
    return is_direct and not (is_named_by_message(cause) or cause.changes or cause.form)


def needed_calls(cause: Description) -> tuple[str, ...]:
    """The intrinsics that a shader must call to have this cause, beyond those that its cures name."""
    return () if cause.stage == FRONT_END else cause.calls


def message_facts(cause: Description) -> Facts:
    if cause.form:
        return Facts("form", (cause.form,))
    calls = () if is_named_by_message(cause) else cause.calls
    return Facts("message", (cause.message, cause.operation, *calls), cause.crash_address)


def has_same_message(a: Description, b: Description) -> bool:
    """Whether the second has the first's form or message, and any change that explains invalid output."""
    has_changes = a.kind is not FindingKind.INVALID or set(a.changes) <= set(b.changes)
    is_same = bool(a.form) or (bool(a.message) and a.message == b.message)
    return is_same and message_facts(a) == message_facts(b) and has_changes


def defining_facts(cause: Description) -> Facts:
    """The strongest evidence that there is. The weaker kinds vary more between shaders with one bug."""
    if cause.changes:
        return Facts("changes", cause.changes)
    if is_named_by_cures(cause):
        cures = cause.cures[:1] if has_narrow_cure(cause) else cause.cures
        return Facts("cure", (cause.kind, *cures, *needed_calls(cause)))
    if cause.message or cause.form:
        return message_facts(cause)
    if cause.calls and all(map(WAVE_OPERATION.match, cause.calls)) and {"loop", "break"} <= {*cause.features}:
        # A fault of one operation would need no loop, and a loop's exit is alike for all of them.
        return Facts("reproducer", (cause.kind, "a wave operation at a loop's exit"))
    if cause.calls or cause.features:
        return Facts("reproducer", (cause.kind, *(cause.calls or cause.features)))
    return Facts("source", (cause.kind, cause.source))


def all_facts(cause: Description) -> Iterator[Facts]:
    """The defining facts, and others that are as good a reason to merge but would make a less stable id."""
    yield defining_facts(cause)
    if is_named_by_message(cause):
        yield message_facts(cause)
    if has_narrow_cure(cause) and cause.stage == FRONT_END:
        yield Facts(
            "cures", ("wrong code" if cause.kind in WRONG_CODE else "no code", *cause.cures, *cause.calls)
        )
    is_bare = cause.kind is FindingKind.COMPILER_CRASH and (
        not cause.message or BARE_CRASH.search(cause.message)
    )
    if is_bare and has_narrow_cure(cause) and cause.stage == FRONT_END:
        yield Facts("crash", cause.cures[:1])
    if cause.features and (cause.message or is_bare):
        yield Facts("reproducer", ("a crash" if is_bare else cause.message, *cause.features))


def id_of(cause: Description, *further: str) -> str:
    """The further facts tell apart two findings of one run that would otherwise have one id."""
    facts = defining_facts(cause)
    text = "\n".join([*place_of(cause), facts.heading, *facts.words, *further])
    return hashlib.sha256(text.encode()).hexdigest()[:ID_LENGTH]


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
        (a.kind, place_of(a)) == (b.kind, place_of(b))
        and is_named_by_cures(a)
        and is_named_by_cures(b)
        and set(needed_calls(a)) <= set(b.calls)
        and all(any(covers(pattern, other) for other in others) for pattern in own)
    )


def reason_to_merge(a: Description, b: Description) -> str | None:
    """A sentence that says why the two are one cause, or None if they are not."""
    if place_of(a) != place_of(b):
        return None
    if a.kind is FindingKind.INVALID and a.changes and b.changes and a.changes != b.changes:
        return None
    if shared := next((facts for facts in all_facts(a) if facts in all_facts(b)), None):
        return REASONS[shared.heading]
    fewer, more = sorted((set(a.changes), set(b.changes)), key=len)
    if fewer and fewer <= more and a.cures and a.cures == b.cures:
        return "reduced separately, it has the same cures, and the pass gets an instruction wrong in both"
    own, others = sorted((set(a.cures), set(b.cures)), key=len)
    if a.message and a.message == b.message and a.stage == FRONT_END and own and own <= others:
        return "reduced separately, it has the same message and a cure in common"
    return REASONS["cures"] if includes(a, b) or includes(b, a) else None
