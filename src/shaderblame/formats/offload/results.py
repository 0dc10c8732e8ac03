"""A test's checks as the `Results` of a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.errors import unsupported
from shaderblame.formats.offload.lifting import Lifted, faithful_format, has_own_format, unique
from shaderblame.formats.offload.pipeline import Buffer, Comparison, Rule
from shaderblame.formats.offload.rules import RuleCheck
from shaderblame.formats.offload.tolerances import admitted_range, before_rounding, tightest_rule
from shaderblame.model import Buffers
from shaderblame.model.compare import ExpectedTensor, bits


@dataclass(slots=True)
class ResultRules:
    """Gathers comparisons, and every buffer that the pipeline needs with them."""

    bindings: Sequence[Lifted]
    initial: Buffers
    buffers: dict[str, Buffer] = field(init=False)
    comparisons: list[Comparison] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.buffers = {
            lifted.buffer.name: lifted.buffer for lifted in self.bindings if not lifted.binding.sampler
        }

    def add_buffer(self, buffer: Buffer) -> str:
        name = unique(buffer.name, set(self.buffers))
        self.buffers[name] = replace(buffer, name=name, format=faithful_format(buffer.format, buffer.entries))
        return name

    def add_comparison(self, comparison: Comparison, format: str) -> None:
        if comparison.rule is not Rule.EXACT:
            for name in (comparison.actual, comparison.expected):
                self.buffers[name] = replace(self.buffers[name], format=format)
        self.comparisons.append(comparison)

    def bound(self, names: tuple[str, ...]) -> Lifted | None:
        found = [lifted for lifted in self.bindings if lifted.binding.buffers == names]
        return max(found, key=lambda lifted: lifted.binding.kind.writable, default=None)

    def add_rule(self, check: RuleCheck) -> None:
        actual, comparison = self.bound(check.actual), check.comparison
        if actual and actual.widened and comparison.rule is not Rule.EXACT:
            raise unsupported(f"a pipeline has no typed view of {check.format} to apply {comparison.rule} to")

        def name_of(names: tuple[str, ...]) -> str:
            if lifted := self.bound(names):
                return lifted.buffer.name
            entries = tuple(self.initial[name] for name in names)
            if not actual:
                return self.add_buffer(Buffer(names[0], check.format, entries))
            entries = tuple(
                actual.widen(e) if len(e) == len(self.initial[check.actual[0]]) else e for e in entries
            )
            return self.add_buffer(replace(actual.buffer, name=names[0], entries=entries))

        renamed = replace(comparison, actual=name_of(check.actual), expected=name_of(check.expected))
        self.add_comparison(renamed, check.format)

    @np.errstate(all="ignore")
    def add_tensors(self, lifted: Lifted, tensors: Sequence[ExpectedTensor], padding: Buffers) -> None:
        """All the tensors that lie in one binding's buffers."""
        names, scalar, name = lifted.binding.buffers, tensors[0].values.dtype, lifted.buffer.name

        def laid_out(contents: Sequence[np.ndarray]) -> tuple[bytes, ...]:
            entries = {entry: bytearray(padding[entry]) for entry in names}
            for tensor, values in zip(tensors, contents, strict=True):
                entry = entries[tensor.buffer]
                np.frombuffer(entry, values.dtype, len(entry) // values.itemsize)[tensor.offsets()] = values
            return tuple(lifted.widen(bytes(entry)) for entry in entries.values())

        if any(tensor.ignored is not None and tensor.ignored.any() for tensor in tensors):
            raise unsupported(f"a pipeline cannot leave out the elements of {name} that are undefined")
        entries = laid_out([tensor.values for tensor in tensors])
        expected = self.add_buffer(
            replace(lifted.buffer, name=f"Expected{name[:1].upper()}{name[1:]}", entries=entries)
        )
        comparison = Comparison(name, name, expected)
        if lifted.binding.normalized:  # the shader's values are no longer rounded to a step of the format
            now, before = (scalars.values(b"".join(e), "Float32") for e in (entries, lifted.buffer.entries))
            if ((now != before) & np.isin(now, (1, -(scalar.kind == "i")))).any():
                raise unsupported(f"a pipeline has no normalized view, to clamp what is stored in {name}")
            step = (1 + max(np.max(t.tolerance.steps) for t in tensors)) / np.iinfo(scalar).max
            self.add_comparison(replace(comparison, rule=Rule.EPSILON, epsilon=float(step)), "Float32")
            return
        if any(np.any(tensor.tolerance.steps) for tensor in tensors):
            raise unsupported(f"a pipeline cannot give the integers of {name} a tolerance")
        if all(is_exact(tensor) for tensor in tensors) and not (lifted.widened and scalar.kind == "f"):
            self.comparisons.append(comparison)
            return
        mixed = any(tensor.values.dtype != scalar for tensor in tensors)
        if mixed or (has_own_format(lifted.binding) and lifted.binding.format != scalar.name):
            raise unsupported(f"a pipeline cannot give {name} a tolerance in a type other than its own")

        format = "Float32" if lifted.widened else scalar.name.title()
        ranges = [admitted_range(tensor.values, tensor.tolerance) for tensor in tensors]
        sides = [laid_out(side) for side in zip(*ranges, strict=True)]
        centre, low, high = (scalars.values(b"".join(side), format) for side in (entries, *sides))
        if lifted.widened:
            # The shader's values are no longer rounded to 16 bits. Padding that it leaves alone stays exact.
            ones, zeros = (laid_out([np.full_like(t.values, n) for t in tensors]) for n in (1, 0))
            one, zero, before = (
                bits(scalars.values(b"".join(e), format)) for e in (ones, zeros, lifted.buffer.entries)
            )
            stored = (one != zero) | (zero != before)
            low = np.where(stored, before_rounding(low.astype(scalar), -np.inf), low)
            high = np.where(stored, before_rounding(high.astype(scalar), np.inf), high)
        self.add_comparison(tightest_rule(comparison, centre, low, high), format)


def is_exact(tensor: ExpectedTensor) -> bool:
    """Whether only the very same bits will do."""
    values, tolerance = tensor.values, tensor.tolerance
    if values.dtype.kind != "f":
        return True
    loose = tolerance.ulps or tolerance.relative or np.any(tolerance.absolute)
    return not (loose or np.isnan(values).any() or (not tolerance.signed_zeros and (values == 0).any()))
