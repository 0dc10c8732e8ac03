"""Experiments with workarounds: which constructs a bug needs, and which other failures have it."""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from shaderblame import cache
from shaderblame.compilers import Compiler
from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.rewrites import OF_LAYOUTS, Pattern, Site, is_among, sites, specificity, without
from shaderblame.hlsl.rewrites.sites import ANY_INTRINSIC
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.syntax import arguments, callee
from shaderblame.hlsl.source.tokens import edited, spaced
from shaderblame.model import Buffers, Case, Fault, Features, Plan, Shader, Target, Test, Verdict
from shaderblame.model.tests import common, wrong_bytes
from shaderblame.model.tests import without as without_bytes
from shaderblame.oracle.literal import changed_bytes
from shaderblame.own_bugs import contained
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.location import FRONT_END, Location, fails_at

MOST_PATTERNS = 40
SIBLINGS = {1: ("abs", "floor", "sign"), 2: ("min", "max", "step"), 3: ("mad", "lerp", "clamp")}
"""By the number of arguments, intrinsics that can stand in for any other."""
SCALARS = {"bool": r"\bbool", "unsigned": r"\buint(?!\d\d)", "floating": r"\bfloat(?!\d\d)"}
NUMBER_TRAITS = ("16-bit", "64-bit", "unsigned", "floating")


class Cure(NamedTuple):
    pattern: Pattern
    site: Site
    """The smallest that fits, in the shader that was cured."""


@functools.lru_cache(8)
def program_of(shader: Shader, target: Target, compiler: Compiler) -> Program:
    order = "#pragma pack_matrix(row_major)\n" * ("-Zpr" in shader.flags)  # workarounds see no options
    return Program(spaced(order + preprocess(shader, target, compiler).source))


@functools.lru_cache(256)
def rewritten(
    shader: Shader, target: Target, compiler: Compiler, pattern: Pattern, exactly: bool = False
) -> Shader:
    if not pattern.may_fit(shader.source + repr(shader.defines)):
        return shader
    with suppress(Fault), contained("a workaround"):
        if program := without(program_of(shader, target, compiler), pattern, exactly):
            return replace(shader, source=program.source, defines=(), origins=())
    return shader


@dataclass(frozen=True, slots=True)
class Rewritten:
    """A case with other sources for some of its shaders."""

    case: Case
    shaders: tuple[Shader, ...]

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def digest(self) -> str:
        return cache.key(self.case.digest, repr(self.shaders))

    def own(self, shader: Shader) -> Shader:
        return next((each for each in self.shaders if each.name == shader.name), shader)

    def plan(self, features: Features) -> Plan:
        plan = self.case.plan(features)
        return replace(plan, shaders=tuple(map(self.own, plan.shaders)))

    def build(self, features: Features) -> Test:
        test = self.case.build(features)
        return replace(test, dispatches=tuple(replace(d, shader=self.own(d.shader)) for d in test.dispatches))


def with_shaders(failure: Failure, shaders: Sequence[Shader]) -> Failure:
    case = replace(failure.case, case=Rewritten(failure.case.case, tuple(shaders)))
    return replace(failure, case=case, shaders=tuple(shaders))


def worked_round(setup: Setup, failure: Failure, pattern: Pattern, exactly: bool = False) -> Failure | None:
    """Run again without that construct. None if it has none, or the rewritten shader does not run."""
    shaders = tuple(
        rewritten(shader, failure.target, setup.suspect, pattern, exactly) for shader in failure.shaders
    )
    if shaders == failure.shaders:
        return None
    reworked = with_shaders(failure, shaders)
    result = setup.retry(reworked, setup.suspect)
    if result.verdict not in (Verdict.PASS, Verdict.WRONG, Verdict.UNDEFINED):
        return None
    return replace(reworked, result=result, origin=failure.first)


def is_cured(
    setup: Setup, failure: Failure, location: Location, pattern: Pattern, exactly: bool = False
) -> bool:
    """At the guilty stage too: a rewrite may only help a later stage to hide the fault."""
    reworked = worked_round(setup, failure, pattern, exactly)
    if not reworked or reworked.result.verdict is not Verdict.PASS:
        return False
    return location.stage != FRONT_END or not fails_at(setup, reworked, location)


def smallest_sites(setup: Setup, failure: Failure) -> dict[Pattern, Site]:
    """The most telling first."""
    found: dict[Pattern, Site] = {}
    with suppress(Fault), contained("a workaround"):
        for site in sites(program_of(failure.shaders[0], failure.target, setup.suspect)):
            if site.pattern not in found or len(site.node) < len(found[site.pattern].node):
                found[site.pattern] = site
    return {pattern: found[pattern] for pattern in sorted(found, key=specificity)[:MOST_PATTERNS]}


def cures_of(setup: Setup, failure: Failure, location: Location) -> list[Cure]:
    """Each of them alone makes the test pass. The most telling comes first."""
    found = smallest_sites(setup, failure)
    cured = dict(setup.runner.map(lambda pattern: is_cured(setup, failure, location, pattern, True), found))
    cures = [Cure(pattern, site) for pattern, site in found.items() if cured[pattern]]
    # A compound assignment that is right once spelt out has no fault in its operation or its conversions.
    spelt_out = [cure.site.node for cure in cures if cure.pattern.workaround == "compound_assignments"]
    parts = {part for node in spelt_out for part in (node, node["right"])}
    return [
        cure
        for cure in cures
        if cure.site.node not in parts or cure.pattern.workaround not in ("operations", "conversions")
    ]


def cure_of_the_trusted(setup: Setup, failure: Failure) -> Pattern | None:
    """With it the trusted build gives the accused's wrong values, so it is no witness for its own."""
    test, trusted, actual = failure.test, failure.trusted, failure.builds and outputs(setup, failure)
    if not (trusted and actual and (wrong := wrong_bytes(test.checks, actual))):
        return None
    for pattern in (p for p in smallest_sites(setup, failure) if not is_among(p, OF_LAYOUTS)):
        shader = rewritten(failure.shaders[0], failure.target, setup.suspect, pattern, True)
        with suppress(Fault):
            given = setup.oracle.outputs(with_shaders(failure, [shader]).test, trusted)
            if not common(wrong, changed_bytes(given, actual)):
                return pattern
    return None


def outputs(setup: Setup, failure: Failure) -> Buffers | None:
    with suppress(Fault):
        if not (test := failure.test).dispatches[1:]:
            return setup.oracle.defined_outputs(test, failure.build(setup.suspect))[0]
    return None


def is_helped(setup: Setup, failure: Failure, location: Location, reworked: Failure) -> bool:
    """Whether a workaround has removed some of the failure: some wrong elements, or all at its stage."""
    if reworked.result.verdict is Verdict.PASS:
        return True
    if not reworked.trusted_passes(setup):
        return False
    if location.stage == FRONT_END and not fails_at(setup, reworked, location):
        return True
    before, after, checks = outputs(setup, failure), outputs(setup, reworked), failure.test.checks
    return bool(before and after and without_bytes(wrong_bytes(checks, before), wrong_bytes(checks, after)))


def is_changed(setup: Setup, failure: Failure, reworked: Failure) -> bool:
    """Two shaders that mean the same give other outputs, so the construct is miscompiled in one."""
    return outputs(setup, failure) != outputs(setup, reworked) and reworked.trusted_passes(setup)


def generalised(setup: Setup, failure: Failure, cure: Cure, others: Sequence[Pattern]) -> Cure:
    """Without what the bug does not need: a scalar type, or one intrinsic among many."""
    program, pattern = program_of(failure.shaders[0], failure.target, setup.suspect), cure.pattern

    def shows(source: str, wider: Pattern) -> bool:
        shader = replace(failure.shaders[0], source=source, defines=())
        # With another intrinsic, what the other cures are for could be a bug of its own.
        for other in others if wider.operation == ANY_INTRINSIC else ():
            shader = rewritten(shader, failure.target, setup.suspect, other, True)
        pair = (
            shader,
            rewritten(shader, failure.target, setup.suspect, wider, wider.operation != ANY_INTRINSIC),
        )
        before, after = (outputs(setup, with_shaders(failure, [each])) for each in pair)
        return bool(after and before != after and (before or not failure.builds))

    def with_siblings() -> Iterator[str]:
        calls = [site.node for site in sites(program, pattern.workaround) if pattern.fits(site)]
        for name in SIBLINGS.get(len(arguments(cure.site.node)), ()):
            if name not in pattern.names:
                yield edited(program.source, [callee(call).becomes(name) for call in calls])

    # A bug in converting for another construct has two scalar types, and a site names only one of them.
    if others and any(each.operation == "conversion" for each in (pattern, *others)):
        pattern = pattern.without(NUMBER_TRAITS)
        cure = cure._replace(pattern=pattern)
    untyped = pattern.without(SCALARS)
    if pattern.is_call:
        wider = untyped._replace(operation=ANY_INTRINSIC)
        if any(shows(source, wider) for source in with_siblings()):
            return cure._replace(pattern=wider)
    for trait in SCALARS.keys() & pattern.traits:
        if shows(re.sub(SCALARS[trait], "int", program.source), untyped):
            return cure._replace(pattern=untyped)
    return cure
