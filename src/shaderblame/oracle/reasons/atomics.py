"""Atomic operations of different threads may happen in any order."""

from collections.abc import Iterator
from dataclasses import replace

from shaderblame.ir.reading import Open, Reading
from shaderblame.model import Buffers
from shaderblame.model.tests import Masks, common
from shaderblame.oracle.difference import Basis, Difference, Excuse
from shaderblame.oracle.reasons.headings import LEFT_OPEN
from shaderblame.oracle.reasons.rounding import slight_spread
from shaderblame.oracle.records import same_records

REASON = f"{LEFT_OPEN}: {Open.ATOMICS}"
REVERSED = Reading(reversed_order=True)


def order_of_atomics(difference: Difference) -> Iterator[Excuse]:
    literal, seen, actual = difference.literal, difference.as_written, difference.actual
    if not (literal and seen and any(kind is Open.ATOMICS for kind, _ in seen.raised)):
        return
    if ran_in_same_order(difference):
        return
    for cause, masks in literal.reach(replace(difference.strict, open=frozenset({Open.ATOMICS}))):
        line = difference.tokens.source_line(cause.line)
        if cause.kind != Open.ATOMICS:
            continue
        if not actual:
            yield Excuse(REASON, masks, line, Basis.UNDECIDED)
        elif reached := difference.wrong if masks is None else common(difference.wrong, masks):
            yield from (excuse._replace(line=line) for excuse in in_any_order(difference, actual, reached))


def ran_in_same_order(difference: Difference) -> bool:
    """The reference device is deterministic, so two builds mostly serve their threads in the same order."""
    subjects = difference.accused_subject, difference.trusted_subject
    if not difference.is_on_reference:
        return False
    ours, theirs = (subject.finished() if subject else None for subject in subjects)
    return bool(ours and theirs and ours.atomic_order == theirs.atomic_order)


def in_any_order(difference: Difference, actual: Buffers, reached: Masks) -> Iterator[Excuse]:
    test, expected, names, subject = (
        difference.test,
        difference.expected,
        list(reached),
        difference.trusted_subject,
    )
    spread = slight_spread(difference)
    same = same_records(test, spread, names, expected, actual)
    yield Excuse(REASON, {name: reached[name] for name in same})
    forwards, backwards = (subject.outputs(), subject.outputs(REVERSED)) if subject else (None, None)
    yield Excuse(REASON, common(reached, difference.sides_with_accused(backwards)))
    # Where another order only moves the trusted build's records, other records are a real difference.
    only_moved = set[str]()
    if forwards and backwards:
        moved = [name for name in names if forwards[name] != backwards[name]]
        only_moved = same_records(test, spread, moved, forwards, backwards)
    undecided = {name: mask for name, mask in reached.items() if name not in only_moved}
    yield Excuse(f"{Open.ATOMICS} may decide the difference", undecided, basis=Basis.UNDECIDED)
