"""Shrink the contents of buffers."""

from collections.abc import Iterator

import numpy as np

from shaderblame.model import Kind
from shaderblame.reduce.draft import Change, Draft
from shaderblame.reduce.layout import ROW
from shaderblame.reduce.passes.statements import halvings
from shaderblame.reduce.resources import element_bytes

FEW_SCALARS = 16


def drop_bindings(draft: Draft) -> Iterator[Change]:
    """A binding goes with its declaration. These are the ones whose declarations are not known."""
    bindings = draft.dispatch.bindings
    for chosen in halvings([binding for binding in bindings if binding not in draft.bound]):
        yield Change(bindings=tuple(binding for binding in bindings if binding not in chosen))


def compact_buffers(draft: Draft) -> Iterator[Change]:
    """Where all indices are constants, the elements that they name move to the front."""
    program = draft.program
    for binding, resource in draft.bound.items():
        uses = program.symbols.uses[resource.symbol] if resource.symbol and not resource.type.lengths else []
        indices = [index for use in uses for index in use.parent["indices"].children]
        numbers = [number for index in indices if (number := program.constant(index)) is not None]
        if uses and len(numbers) == len(indices) == len(uses):
            kept, size, data = sorted(set(numbers)), element_bytes(binding), draft.buffers[binding.buffers[0]]
            edits = [index.becomes(str(kept.index(n))) for index, n in zip(indices, numbers, strict=True)]
            elements = (data[n * size : (n + 1) * size].ljust(size, b"\0") for n in kept)
            yield Change(edits, {binding.buffers[0]: b"".join(elements)})


def truncate_buffers(draft: Draft) -> Iterator[Change]:
    for binding in draft.dispatch.bindings:
        size = element_bytes(binding)
        resource = draft.bound.get(binding)
        layout = resource and resource.layout(draft.program, draft.dispatch.shader.flags)
        for name in binding.buffers:
            data = draft.buffers[name]
            if binding.kind is not Kind.CONSTANT:
                counts = [1 << power for power in range((len(data) // size).bit_length())]
                counts += range(1, min(len(data) // size, FEW_SCALARS))
            else:
                counts = [-(-layout.size // ROW)] if layout else []
            yield from (
                Change(buffers={name: data[: n * size]}) for n in sorted(set(counts)) if n * size < len(data)
            )


def simplify_contents(draft: Draft) -> Iterator[Change]:
    """Zeros where any value will do, and else small numbers."""
    for binding in draft.dispatch.bindings:
        dtype = draft.scalar_type(binding)
        for name in binding.buffers:
            if len(draft.buffers[name]) % dtype.itemsize:
                continue
            values = np.frombuffer(draft.buffers[name], dtype)
            for chosen in halvings(np.flatnonzero(values).tolist()):
                if len(chosen) * FEW_SCALARS >= np.count_nonzero(values):
                    for plain in (0, np.arange(len(chosen)) % 8 + 1):
                        simpler = values.copy()
                        simpler[chosen] = plain
                        yield Change(buffers={name: simpler.tobytes()})
