"""Make a long program: its inputs, its memory, its statements, and then its outputs."""

from contextlib import suppress
from itertools import count
from random import Random

from shaderblame.hlsl.types import UINT
from shaderblame.suites.random.builder import Avoided
from shaderblame.suites.random.generator import ALWAYS_AVOIDED, drawn_options
from shaderblame.suites.random.long import control, memory, places, policy
from shaderblame.suites.random.long.builder import LongBuilder
from shaderblame.suites.random.tree.nodes import Invalid, Undefined, walk
from shaderblame.suites.random.tree.places import Variable, root
from shaderblame.suites.random.tree.program import NO_16_BITS, RandomProgram, Settings, features_of
from shaderblame.suites.random.tree.resources import ResourceVariable
from shaderblame.suites.random.tree.scalars import SIXTEEN_BITS
from shaderblame.suites.random.tree.statements import Output
from shaderblame.suites.random.tree.values import Given

THREADS = 4
"""Each has its own inputs. So few threads are one wave on every device."""
MEMORY_ATTEMPTS = 8
STATEMENTS, BRIEF_STATEMENTS = (20, 55), (4, 12)
"""The fewest and the most. A brief program is less likely to meet a bug that is already known."""


def generate_long(
    seed: int,
    number: int,
    avoided: Avoided = (),
    favoured: policy.Policy = frozenset(),
    is_brief: bool = False,
) -> RandomProgram:
    """A few attempts are undefined all the same, such as one that stores a float zero beside integers."""
    chosen = policy.drawn_policy(Random(f"{seed} policy {number}"), favoured)
    for attempt in count():
        with suppress(Undefined):
            program = attempted(
                Random(f"{seed} long {number} {attempt}"), chosen, [*avoided, *ALWAYS_AVOIDED], is_brief
            )
            program.run()
            return program
    raise AssertionError


def attempted(random: Random, chosen: policy.Policy, avoided: Avoided, is_brief: bool) -> RandomProgram:
    options = drawn_options(random, policy.LEVELS, policy.OPTIONS, avoided)
    if chosen & SIXTEEN_BITS:
        options = tuple(option for option in options if option != NO_16_BITS)
    build = LongBuilder(random, chosen, Settings(THREADS, options=options), avoided)
    with suppress(Invalid):  # even these may have to be avoided
        for _ in range(random.randint(3, 5)):
            memory.declare(
                build, Given(UINT, tuple(random.getrandbits(32) for _ in range(THREADS)), varying=True)
            )
    wanted = len(build.scope.variables) + random.randint(*((1, 2) if is_brief else (2, 4)))
    for _ in range(MEMORY_ATTEMPTS):
        if len(build.scope.variables + build.globals) < wanted:
            with suppress(Invalid):
                build.make(build.enabled(policy.STORAGE))
    build.statements_left = random.randint(*(BRIEF_STATEMENTS if is_brief else STATEMENTS))
    while build.statements_left > 0:
        with suppress(Invalid):
            build.statement()
    add_outputs(build)
    constructs = frozenset(feature for feature in build.uses if feature.startswith(policy.CONSTRUCT))
    return RandomProgram(build.settings, tuple(build.scope.statements), constructs)


def constructs_of(program: RandomProgram) -> policy.Policy:
    """The part of its policy that a long program has used."""
    types = features_of(program) & {*policy.SCALARS, *policy.SHAPES}
    return types | {feature.removeprefix(policy.CONSTRUCT) for feature in program.constructs}


def add_outputs(build: LongBuilder) -> None:
    """Show each variable that has been written. The test checks the buffers themselves."""
    nodes = walk(RandomProgram(build.settings, tuple(build.scope.statements)))
    targets = [getattr(node, "target", None) or getattr(node, "given", None) for node in nodes]
    written = {root(target) for target in targets if target}
    shown: list[Variable] = [
        v for v in places.variables(build, False) if v in written and not isinstance(v, ResourceVariable)
    ]
    for variable in sorted(shown, key=places.is_in_memory, reverse=True):
        with suppress(Invalid):
            whole = places.whole(build, variable)
            if not places.is_in_memory(variable) or build.chance(0.5):
                with suppress(Invalid):
                    build.add(Output(whole))
                    continue
            for _ in range(3):
                control.mix_in(build, whole)
