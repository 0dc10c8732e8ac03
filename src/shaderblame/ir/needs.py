"""What a translated shader expects to be bound, as far as its module says."""

from dataclasses import replace
from typing import NamedTuple

from shaderblame.ir.kernel import Kernel
from shaderblame.ir.machine import graphics
from shaderblame.ir.machine.accesses import Lookup
from shaderblame.ir.semantics.values import data_of
from shaderblame.ir.signature import Signature
from shaderblame.model import Binding


class UsedResource(NamedTuple):
    view: Binding
    """It has no buffers yet. The stride of a constant buffer is its size."""
    length: int | None
    """The declared length of an array, 1 for a single resource, or None if it is unbounded."""
    last_constant_index: int
    has_varying_index: bool


class Needs(NamedTuple):
    resources: tuple[UsedResource, ...]
    """Those that have a name."""
    signature: Signature
    inputs: tuple[str, ...]
    """The semantics that the code reads. Some system values are not in the signature."""
    discards: bool


def needs_of(kernel: Kernel) -> Needs:
    actions = [op.function for op in kernel.ops()]
    resources: dict[str, UsedResource] = {}
    for op in kernel.ops():
        if isinstance(lookup := op.function, Lookup) and lookup.name and lookup.view:
            view = replace(lookup.view, variable=lookup.name, register=lookup.first, space=lookup.space)
            used = resources.get(lookup.name, UsedResource(view, lookup.count, 0, False))
            if (index := kernel.registers[op.inputs[0]]) is None:
                resources[lookup.name] = used._replace(has_varying_index=True)
            else:
                last = max(used.last_constant_index, int(data_of(index)))
                resources[lookup.name] = used._replace(last_constant_index=last)
    inputs = {name for x in actions if isinstance(x, graphics.LoadInput) for name in x.semantics}
    return Needs(
        tuple(resources.values()), kernel.entry.signature, tuple(sorted(inputs)), graphics.discard in actions
    )
