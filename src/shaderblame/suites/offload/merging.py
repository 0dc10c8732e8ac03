"""A file that calls the offloader several times, as one test. The runs share no buffer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shaderblame.model import Binding, Buffers, Check, Dispatch, Mismatch, Test
from shaderblame.model.tests import Masks


@dataclass(frozen=True, slots=True)
class CheckOfRun:
    """It sees the buffers of one run, by the names that its pipeline gives them."""

    prefix: str
    check: Check

    def own(self, buffers: Buffers) -> Buffers:
        return {
            name.removeprefix(self.prefix): buffers[name] for name in buffers if name.startswith(self.prefix)
        }

    def wrong_bytes(self, buffers: Buffers) -> Masks:
        return {self.prefix + name: mask for name, mask in self.check.wrong_bytes(self.own(buffers)).items()}

    def mismatches(self, buffers: Buffers) -> list[Mismatch]:
        return [
            replace(mismatch, buffer=self.prefix + mismatch.buffer, log=self.prefix + mismatch.log)
            for mismatch in self.check.mismatches(self.own(buffers))
        ]


def prefixed(binding: Binding, prefix: str) -> Binding:
    return replace(
        binding,
        buffers=tuple(prefix + name for name in binding.buffers),
        counters=tuple(prefix + name for name in binding.counters),
    )


def merged(runs: Sequence[Test]) -> Test:
    if len(runs) == 1:
        return runs[0]
    buffers: dict[str, bytes] = {}
    dispatches: list[Dispatch] = []
    checks: list[Check] = []
    for number, run in enumerate(runs, 1):
        prefix = f"Run {number}: "
        buffers |= {prefix + name: data for name, data in run.buffers.items()}
        dispatches += (
            replace(d, bindings=tuple(prefixed(b, prefix) for b in d.bindings)) for d in run.dispatches
        )
        checks += (CheckOfRun(prefix, check) for check in run.checks)
    return Test(buffers, tuple(dispatches), tuple(checks))
