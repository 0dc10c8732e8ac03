"""Float results may be rounded, and operations rearranged, in many ways."""

from collections.abc import Iterator

from shaderblame.compilers import Staged
from shaderblame.evidence.experiments import for_direct3d
from shaderblame.ir.reading import Open, Reading
from shaderblame.model import Verdict
from shaderblame.model.tests import Masks, common, union, without
from shaderblame.oracle.difference import Difference, Excuse
from shaderblame.oracle.literal import Subject
from shaderblame.oracle.spread import roundings

REASON = "left open by the language: rounding"
PAIRS_A_ROUND, MOST_ROUNDS = 2, 8


def subjects(difference: Difference) -> Iterator[Subject | None]:
    """An operation that is exact in one build may have been folded or rearranged in another."""
    accused, trusted = difference.accused.compiler, difference.trusted.compiler
    yield difference.literal
    yield difference.front_end
    yield difference.subject(for_direct3d(difference.test), trusted)
    if isinstance(accused, Staged) and not difference.accused.device.is_reference:
        accused = accused.before_back_end(difference.target)
    yield difference.subject(difference.test, accused)


def rounding(difference: Difference) -> Iterator[Excuse]:
    actual, spread, coarse = difference.actual, difference.spread, difference.strict.coarse
    if not actual or difference.verdict is not Verdict.WRONG or not difference.parsed.has_floats:
        return
    centres = {}
    for subject in filter(None, subjects(difference)):
        seen = subject.inspect(Reading(), *roundings(1, 1, coarse))
        if seen and not seen[0].ended_by and any(variant.raised for variant in seen[1:]):
            centres[id(subject)] = subject, seen[0].buffers
            spread.add(seen[0].buffers, [variant.buffers for variant in seen[1:]])
    if not centres:
        return
    sound = [difference.expected, *([difference.as_written.buffers] if difference.as_written else [])]

    def explained() -> Masks:
        return common(difference.wrong, union(*(spread.agreeing(outputs, actual) for outputs in sound)))

    # Where each element has a step of its own to fall off, it takes more draws to see them all fall.
    left = -1
    for number in range(MOST_ROUNDS):
        before, left = left, sum(int(mask.sum()) for mask in without(difference.wrong, explained()).values())
        if left in (0, before):
            break
        for subject, centre in centres.values():
            variants = subject.inspect(*roundings(2 + number * PAIRS_A_ROUND, PAIRS_A_ROUND, coarse))
            spread.add(centre, [variant.buffers for variant in variants])
    if decided := explained():
        yield Excuse(REASON, decided, lambda: first_inexact(difference, decided))


def first_inexact(difference: Difference, decided: Masks) -> int:
    reading = Reading(frozenset({Open.ROUNDING}), coarse=difference.strict.coarse)
    for subject in filter(None, (difference.literal, difference.front_end)):
        for seen in subject.inspect(reading):
            for cause, masks in seen.undefined:
                if cause.kind == Open.ROUNDING and common(masks, decided):
                    return difference.tokens.source_line(cause.line)
    return 0
