"""What a translated shader expects to be bound, as far as its module says."""

from dataclasses import replace
from typing import NamedTuple

from shaderblame.ir.kernel import Kernel
from shaderblame.ir.machine import graphics
from shaderblame.ir.machine.accesses import Lookup
from shaderblame.ir.signature import Signature
from shaderblame.model import Binding


class Needs(NamedTuple):
    resources: tuple[tuple[Binding, int | None], ...]
    """Each named resource that the code uses, with no buffers yet, and its length if that is bounded.

    The stride of a constant buffer is its size.
    """
    signature: Signature
    inputs: tuple[str, ...]
    """The semantics that the code reads. Some system values are not in the signature."""
    discards: bool


def needs_of(kernel: Kernel) -> Needs:
    actions = [op.function for op in kernel.ops()]
    resources = {
        x.name: (replace(x.view, variable=x.name, register=x.first, space=x.space), x.count)
        for x in actions
        if isinstance(x, Lookup) and x.name and x.view
    }
    inputs = {name for x in actions if isinstance(x, graphics.LoadInput) for name in x.semantics}
    return Needs(
        tuple(resources.values()), kernel.entry.signature, tuple(sorted(inputs)), graphics.discard in actions
    )
