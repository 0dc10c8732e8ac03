"""A test whose shader has been rewritten. It keeps its inputs and its expected values."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from shaderblame import cache
from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.rewrites import REWRITES, apply, apply_all, sites
from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.program import Program
from shaderblame.model import Case, Fault, Features, Plan, Shader, Target, Test, Verdict

MOST_SITES = 6


@dataclass(frozen=True, slots=True)
class Everywhere:
    """A rewrite at every site that fits a pattern."""

    pattern: str

    def __call__(self, program: Program) -> Program:
        return apply_all(program, self.pattern) or program


@dataclass(frozen=True, slots=True)
class AtRandom:
    """Some rewrite that applies, at a few of its sites."""

    seed: str

    def __call__(self, program: Program) -> Program:
        random = Random(self.seed)
        # A test may bind buffers that are not laid out by Direct3D's rules.
        names = [name for name, rewrite in REWRITES.items() if not rewrite.assumes_layout]
        for name in random.sample(names, len(names)):
            if found := list(sites(program, name)):
                return apply(program, random.sample(found, min(len(found), random.randint(1, MOST_SITES))))
        return program


Step = Callable[[Program], Program]


@functools.lru_cache(64)
def program_after(shader: Shader, steps: tuple[Step, ...]) -> Program:
    if steps:
        return steps[-1](program_after(shader, steps[:-1]))
    return Program.of(shader.source, shader.flags)


@functools.lru_cache(64)
def rewritten(shader: Shader, target: Target, steps: tuple[Step, ...]) -> Shader:
    """Raises a `Fault`."""
    expanded = preprocess(shader, target)
    if (source := program_after(expanded, steps).source) == program_after(expanded, ()).source:
        raise Fault(Verdict.SKIPPED, "no rewrite applies")
    return replace(expanded, source=formatted(source), origins=())


@dataclass(frozen=True, slots=True)
class RewrittenCase:
    name: str
    original: Case
    shader: int
    """Its place among the test's shaders. It wraps around."""
    steps: tuple[Step, ...]

    @property
    def digest(self) -> str:
        return cache.key(self.original.digest, self.shader, self.steps)

    def plan(self, features: Features) -> Plan:
        plan = self.original.plan(features)
        shaders, place = list(plan.shaders), self.shader % len(plan.shaders)
        shaders[place] = rewritten(
            shaders[place], Target.SPIRV if "Vulkan" in features else Target.DXIL, self.steps
        )
        return replace(plan, shaders=tuple(shaders))

    def build(self, features: Features) -> Test:
        return self.original.build(features).with_shaders(self.plan(features).shaders)
