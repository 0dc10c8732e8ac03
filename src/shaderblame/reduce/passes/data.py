"""Shrink the contents of buffers."""

from collections.abc import Iterator

import numpy as np

from shaderblame.hlsl.packing import ROW
from shaderblame.hlsl.source.resources import element_bytes
from shaderblame.model import Kind
from shaderblame.reduce.candidate import Candidate, Change
from shaderblame.reduce.passes.statements import halvings

FEW_SCALARS = 16


def drop_bindings(current: Candidate) -> Iterator[Change]:
    """A binding goes with its declaration. These are the ones whose declarations are not known."""
    bindings = current.dispatch.bindings
    for chosen in halvings([binding for binding in bindings if binding not in current.bound]):
        yield Change(bindings=tuple(binding for binding in bindings if binding not in chosen))


def compact_buffers(current: Candidate) -> Iterator[Change]:
    """Where all indices are constants, the elements that they name move to the front."""
    program = current.program
    for binding, resource in current.bound.items():
        uses = program.symbols.uses[resource.symbol] if resource.symbol and not resource.type.lengths else []
        indices = [index for use in uses for index in use.parent["indices"].children]
        numbers = [number for index in indices if (number := program.constant(index)) is not None]
        if uses and len(numbers) == len(indices) == len(uses):
            kept, size, data = (
                sorted(set(numbers)),
                element_bytes(binding),
                current.buffers[binding.buffers[0]],
            )
            edits = [index.becomes(str(kept.index(n))) for index, n in zip(indices, numbers, strict=True)]
            elements = (data[n * size : (n + 1) * size].ljust(size, b"\0") for n in kept)
            yield Change(edits, {binding.buffers[0]: b"".join(elements)})


def truncate_buffers(current: Candidate) -> Iterator[Change]:
    for binding in current.dispatch.bindings:
        size = element_bytes(binding)
        resource = current.bound.get(binding)
        layout = resource and resource.layout(current.program, current.dispatch.shader.flags)
        for name in binding.buffers:
            data = current.buffers[name]
            if binding.kind is not Kind.CONSTANT:
                counts = [1 << power for power in range((len(data) // size).bit_length())]
                counts += range(1, min(len(data) // size, FEW_SCALARS))
            else:
                counts = [-(-layout.size // ROW)] if layout else []
            yield from (
                Change(buffers={name: data[: n * size]}) for n in sorted(set(counts)) if n * size < len(data)
            )


def simplify_contents(current: Candidate) -> Iterator[Change]:
    """Zeros where any value will do, and else small numbers."""
    for binding in current.dispatch.bindings:
        dtype = current.scalar_type(binding)
        for name in binding.buffers:
            if len(current.buffers[name]) % dtype.itemsize:
                continue
            values = np.frombuffer(current.buffers[name], dtype)
            for chosen in halvings(np.flatnonzero(values).tolist()):
                if len(chosen) * FEW_SCALARS >= np.count_nonzero(values):
                    for plain in (0, np.arange(len(chosen)) % 8 + 1):
                        simpler = values.copy()
                        simpler[chosen] = plain
                        yield Change(buffers={name: simpler.tobytes()})
