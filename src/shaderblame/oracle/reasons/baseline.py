"""The baseline is a witness, not the truth: its other builds may side with the accused."""

from collections.abc import Iterator
from contextlib import suppress

from shaderblame.model import Fault
from shaderblame.oracle.difference import Difference, Excuse
from shaderblame.oracle.witnesses import on_other_target

REASON = "the baseline's builds disagree"


def is_own(difference: Difference) -> bool:
    """A compiler's other builds may well share its bug."""
    accused, dxc = difference.accused.compiler, difference.oracle.dxc
    return accused.identity == (dxc and dxc.identity) or (
        "DXC" in accused.features and not difference.test.from_baseline
    )


def unoptimised_build(difference: Difference) -> Iterator[Excuse]:
    if is_own(difference) or not (seen := difference.as_written) or seen.ended_by:
        return
    decided = difference.sides_with_accused(seen.buffers)
    if difference.test.from_baseline and difference.trusted.device.is_reference:
        decided = difference.as_far_off(seen.buffers)
    if decided:
        yield Excuse(f"{REASON}: -Od gives another value", decided)


def other_target(difference: Difference) -> Iterator[Excuse]:
    if is_own(difference):
        return
    with suppress(Fault):
        if witness := on_other_target(difference.oracle, difference.trusted.device):
            decided = difference.sides_with_accused(difference.oracle.outputs(difference.test, witness))
            reason = f"{REASON}: on {witness.device.name} it gives the suspect's value"
            yield Excuse(reason, decided)
