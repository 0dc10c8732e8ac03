"""The rules of `Results`, exactly as LLVM's offloader applies them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.pipeline import Comparison, Rule
from shaderblame.model import Buffers, Mismatch
from shaderblame.model.compare import ExpectedTensor, Tolerance, bits, byte_mask
from shaderblame.model.tests import Masks


def rule_distance(expected: NDArray, actual: NDArray) -> NDArray:
    """Distances in the offloader's ULPs. In 16 bits the two zeros are 1 apart; wider patterns wrap around."""
    if expected.itemsize == 2:
        ranks = [np.where(np.signbit(v), ~bits(v), bits(v) + 0x8000).astype(int) for v in (expected, actual)]
        return np.abs(ranks[0] - ranks[1])
    return np.minimum(bits(actual) - bits(expected), bits(expected) - bits(actual))


@np.errstate(all="ignore")
def rejected(comparison: Comparison, expected: NDArray, actual: NDArray) -> NDArray:
    if comparison.rule is Rule.EXACT:
        return bits(expected) != bits(actual)
    real = np.float64 if expected.itemsize == 8 else np.float32
    e: NDArray = expected.astype(real)
    a: NDArray = actual.astype(real)
    if comparison.rule is Rule.EPSILON:
        close = np.abs(a - e) < real(comparison.epsilon)
    else:
        close = rule_distance(expected, actual) <= comparison.ulps
        if (zero := real(comparison.zero_tolerance)) > 0:
            close = np.where(np.minimum(np.abs(a), np.abs(e)) <= zero, np.abs(a - e) <= zero, close)
    if comparison.denorm_mode == "Any" and expected.itemsize > 2:
        close |= (np.abs(e) < np.finfo(real).smallest_normal) & (a == 0) & (np.signbit(a) == np.signbit(e))
    return np.where(np.isnan(a) | np.isnan(e), np.isnan(a) != np.isnan(e), ~(close | (a == e)))


@dataclass(frozen=True, slots=True)
class RuleCheck:
    """A `Check` by one entry of `Results`. Both sides are a test's buffers: several make an array."""

    comparison: Comparison
    format: str
    actual: tuple[str, ...]
    expected: tuple[str, ...]
    number: int = 0
    image: tuple[int, int, int] | None = None

    def compare(self, buffers: Buffers) -> tuple[NDArray, NDArray, NDArray] | None:
        """The expected, the actual and the rejected scalars. None where the sizes differ."""
        expected, actual = ([buffers[name] for name in side] for side in (self.expected, self.actual))
        if list(map(len, expected)) != list(map(len, actual)):
            return None
        ragged = self.comparison.rule is Rule.EXACT and len(expected[0]) % scalars.scalar_size(self.format)
        format = "Hex8" if ragged else self.format
        e, a = (np.concatenate([scalars.values(d, format) for d in side]) for side in (expected, actual))
        return e, a, rejected(self.comparison, e, a)

    def wrong_bytes(self, buffers: Buffers) -> Masks:
        if not (compared := self.compare(buffers)):
            return {}
        parts = zip(self.actual, np.split(compared[2], len(self.actual)), strict=True)
        return {name: byte_mask(bad, compared[0].itemsize, len(buffers[name])) for name, bad in parts}

    def mismatches(self, buffers: Buffers) -> list[Mismatch]:
        comparison = self.comparison
        title = f"Result {comparison.label}: {comparison.actual} against {comparison.expected}"
        if not (compared := self.compare(buffers)):
            sizes = (f"{len(side)} x {len(buffers[side[0]])}" for side in (self.actual, self.expected))
            return [Mismatch(self.actual[0], f"{title}: the sizes differ, {' and '.join(sizes)} bytes.")]
        expected, actual, bad = compared
        if not bad.any():
            return []
        tolerance = Tolerance(comparison.epsilon or comparison.zero_tolerance or None, ulps=comparison.ulps)
        tensor = ExpectedTensor(self.actual[0], expected, tolerance, number=self.number, image=self.image)
        return [tensor.mismatch(actual, bad, f"{title}, by {comparison.rule}.")]
