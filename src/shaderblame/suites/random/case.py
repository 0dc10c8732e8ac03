"""Random programs as tests: one alone, or a pack of them in one shader."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

from shaderblame import cache
from shaderblame.model import Buffers, Case, Check, Fault, Features, Mismatch, Plan, Result, Test, Verdict
from shaderblame.model.tests import Generated, Masks
from shaderblame.suites.random.builder import is_avoided
from shaderblame.suites.random.generator import MOST_STEPS, generate
from shaderblame.suites.random.shrinking import shrunk
from shaderblame.suites.random.tree.nodes import rewritten
from shaderblame.suites.random.tree.program import Assembly, RandomProgram, features_of
from shaderblame.suites.random.tree.statements import Output

AvoidedSets = frozenset[frozenset[str]]
NAME_PREFIX = "Random_"
CAPABILITIES = {
    "half": "Half",
    "int16_t": "Int16",
    "uint16_t": "Int16",
    "int64_t": "Int64",
    "uint64_t": "Int64",
    "double": "Double",
}
WRONG_VALUES = (Verdict.WRONG, Verdict.UNDEFINED)


@functools.lru_cache(256)
def generated(seed: int, number: int, avoided: AvoidedSets, most_steps: int) -> RandomProgram:
    return generate(seed, number, avoided, most_steps)


@functools.cache
def generator_digest() -> str:
    package = Path(__file__).parents[2]
    files = [file for folder in ("hlsl/tree", "suites/random") for file in (package / folder).rglob("*.py")]
    return cache.key(sorted(file.read_text(encoding="utf-8") for file in files))


@dataclass(frozen=True, slots=True)
class RandomCase(Generated):
    seed: int
    number: int
    avoided: AvoidedSets = frozenset()
    most_steps: int = MOST_STEPS
    smaller: RandomProgram | None = field(default=None, repr=False)
    """What is left of it after shrinking."""

    @property
    def name(self) -> str:
        return f"{NAME_PREFIX}{self.seed}_{self.number}"

    @property
    def program(self) -> RandomProgram:
        return self.smaller or generated(self.seed, self.number, self.avoided, self.most_steps)

    @property
    def is_shrunk(self) -> bool:
        return self.smaller is not None

    @property
    def uses(self) -> frozenset[str]:
        """Its features of the language."""
        return features_of(self.program)

    @property
    def digest(self) -> str:
        smaller = self.smaller and Assembly(self.name, [self.smaller]).shader.source
        return cache.key(
            generator_digest(), self.name, sorted(map(sorted, self.avoided)), self.most_steps, smaller
        )

    def obstacle(self, features: Features) -> str:
        """Why it has no one right result with those features."""
        uses, wave_size = self.uses, self.program.settings.wave_size
        needs = {CAPABILITIES[name] for name in uses & CAPABILITIES.keys()}
        if missing := (needs | {f"WaveSize_{wave_size}"} if wave_size else needs) - features:
            return f"it needs {', '.join(sorted(missing))}"
        if "Vulkan" in features and wave_size:
            return "a shader cannot choose its wave size on Vulkan"
        if "Vulkan" in features and "wave" in uses and self.program.run().diverged:
            return "Vulkan does not say where threads that have parted meet again"
        return ""

    def assembly(self, features: Features) -> Assembly:
        if obstacle := self.obstacle(features):
            raise Fault(Verdict.SKIPPED, obstacle)
        return Assembly(self.name, [self.program])

    def plan(self, features: Features) -> Plan:
        return Plan((self.assembly(features).shader,), well_defined=True)

    def build(self, features: Features) -> Test:
        return self.assembly(features).test()

    def needs(self, fails: Callable[[Case], bool]) -> frozenset[str]:
        """Its features, but for the spelling of its outputs if it fails with either."""
        outputs = [node for node in self.program.body if isinstance(node, Output)]
        flipped = {node: replace(node, by_swizzle=not node.by_swizzle) for node in outputs}
        other = replace(self, smaller=rewritten(self.program, flipped.get))
        return self.uses & other.uses if other.uses != self.uses and fails(other) else self.uses

    def shrink(self, run: Callable[[Case], Result], failure: Result, deadline: float) -> Self:
        """It stays away from what it avoids, and so does not end at a failure that is already known."""
        verdicts = WRONG_VALUES if failure.verdict in WRONG_VALUES else (failure.verdict,)

        failing, passing = self.uses, list[frozenset[str]]()

        def fails(program: RandomProgram) -> bool:
            nonlocal failing
            uses = features_of(program)
            # Whether a program builds depends on little but its features.
            if is_avoided(uses, self.avoided) or any(
                uses <= other and not failing <= other for other in passing
            ):
                return False
            verdict = run(replace(self, avoided=frozenset(), smaller=program)).verdict
            if verdict in verdicts:
                failing = uses
            elif not failure.form and verdict is not Verdict.SKIPPED:
                passing.append(uses)
            return verdict in verdicts

        return replace(self, avoided=frozenset(), smaller=shrunk(self.program, fails, deadline))


@dataclass(frozen=True, slots=True)
class CheckOf:
    """A check whose mismatches name a test where others name a buffer."""

    test: str
    check: Check

    def mismatches(self, buffers: Buffers) -> list[Mismatch]:
        return [Mismatch(self.test, "")] if self.wrong_bytes(buffers).popitem()[1].any() else []

    def wrong_bytes(self, buffers: Buffers) -> Masks:
        return self.check.wrong_bytes(buffers)


@dataclass(frozen=True, slots=True)
class Pack(Generated):
    """Cases with the same settings in one shader. Those that cannot run are left out."""

    cases: tuple[RandomCase, ...]
    SEPARATOR: ClassVar = "+"
    """The shader's name is the names of the cases in it."""

    @property
    def name(self) -> str:
        return f"{self.cases[0].name}_and_{len(self.cases) - 1}_more"

    @property
    def digest(self) -> str:
        return cache.key([case.digest for case in self.cases])

    def runnable(self, features: Features) -> Sequence[RandomCase]:
        return [case for case in self.cases if not case.obstacle(features)]

    def assembly(self, features: Features) -> Assembly:
        if not (cases := self.runnable(features)):
            raise Fault(Verdict.SKIPPED, self.cases[0].obstacle(features))
        return Assembly(self.SEPARATOR.join(case.name for case in cases), [case.program for case in cases])

    def plan(self, features: Features) -> Plan:
        return Plan((self.assembly(features).shader,), well_defined=True)

    def build(self, features: Features) -> Test:
        test, cases = self.assembly(features).test(), self.runnable(features)
        checks = tuple(CheckOf(cases[check.number].name, check) for check in test.checks)  # type: ignore[attr-defined]
        return replace(test, checks=checks)
