"""DXC's other builds may side with the accused. A reduction must not end at such a shader."""

from collections.abc import Iterator

from shaderblame.evidence import Experiment
from shaderblame.oracle.difference import Difference, Excuse
from shaderblame.oracle.witnesses import on_other_target

REASON = "the baseline's builds disagree"


def trusts_dxc(difference: Difference) -> bool:
    """Whether the expected values are those of DXC's ordinary build, and another compiler is accused."""
    dxc, accused, trusted = difference.oracle.dxc, difference.accused, difference.trusted
    return bool(dxc) and trusted.compiler == dxc != accused.compiler and not trusted.flags


def unoptimised_build(difference: Difference) -> Iterator[Excuse]:
    if trusts_dxc(difference) and (seen := difference.as_written) and not seen.ended_by:
        yield Excuse(f"{REASON}: -Od gives another value", difference.sides_with_accused(seen.buffers))


def other_target(difference: Difference) -> Iterator[Excuse]:
    if trusts_dxc(difference) and (witness := on_other_target(difference.oracle, difference.trusted)):
        decided = difference.sides_with_accused(difference.cell(Experiment(witness)).outputs)
        yield Excuse(f"{REASON}: on {witness.device.name} it gives the suspect's value", decided)
