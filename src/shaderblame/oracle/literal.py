"""Run a shader as it is written, with no optimiser in between, and see what the language leaves open."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shaderblame import ir
from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.ir.reading import Branches, Inspection, Open, Reading
from shaderblame.ir.semantics.values import Indeterminacy
from shaderblame.model import Buffers, Fault, Shader, Test
from shaderblame.model.tests import Masks, union
from shaderblame.runner import Runner

LITERAL_FLAGS = ("-Od", "-Vd", "-Zi", "-Qembed_debug")
LITERALS_OF_CLANG = ("-HV", "202x")
"""The language version in which DXC's literals have the types that Clang gives them."""
ROOM = 8
"""How many times as many steps an unoptimised build may take."""
OUR_OWN_TROUBLE = ("step limit", "use of an unbound resource", "use of a missing", "use of a null")


def strict(on_vulkan: bool) -> Reading:
    kinds = set(Open) - {Open.ROUNDING, Open.MARKED} - (set() if on_vulkan else {Open.REMAINDER})
    return Reading(frozenset(kinds), coarse=on_vulkan)


def with_flags(shader: Shader, flags: Sequence[str]) -> Shader:
    return replace(shader, flags=(*shader.flags, *flags))


def with_shader(test: Test, source: str | None = None, flags: Sequence[str] = ()) -> Test:
    """A test of one dispatch, with another source or further options."""
    (dispatch,) = test.dispatches
    shader = with_flags(dispatch.shader, flags)
    changed = shader if source is None else replace(shader, source=source)
    return replace(test, dispatches=(replace(dispatch, shader=changed),))


def changed_bytes(these: Buffers, those: Buffers) -> Masks:
    shared = (name for name in these if name in those and these[name] != those[name])
    return {
        name: np.frombuffer(these[name], np.uint8) != np.frombuffer(those[name], np.uint8) for name in shared
    }


@dataclass(frozen=True, slots=True)
class Subject:
    """One build of a test with one dispatch, on the reference device."""

    runner: Runner
    test: Test
    compiler: Compiler
    reference: DeviceSpec

    @property
    def builds(self) -> bool:
        try:
            self.runner.binary_for(
                replace(self.reference, lenient=True), self.compiler, self.test.dispatches[0].shader
            )
        except Fault:
            return False
        return True

    def inspect(self, *readings: Reading) -> list[Inspection]:
        """Nothing, if it cannot be built or run."""
        roomy = replace(
            self.reference,
            step_limit=ROOM * (self.reference.step_limit or ir.DEFAULT_STEP_LIMIT),
            lenient=True,
        )
        try:
            return self.runner.inspect(self.test, self.compiler, roomy, readings)
        except Fault:
            return []

    def reach(self, reading: Reading, first: Inspection) -> Iterator[tuple[Indeterminacy, Masks | None]]:
        """The outputs that each undefined value decides. None stands for all of them."""
        if first.ended_by:
            if not first.ended_by.kind.startswith(OUR_OWN_TROUBLE):
                yield first.relied_on or first.ended_by, None
            return
        yield from (
            (cause, masks) for cause, masks in first.undefined if not cause.kind.startswith(OUR_OWN_TROUBLE)
        )
        if cause := first.branched_on:
            ways = (way for way in Branches if way is not Branches.AS_COMPUTED)
            # A loop on an undefined condition may never end, and should not take long to show it.
            hurried = replace(self, reference=replace(self.reference, step_limit=int(first.steps) + 1000))
            for other in hurried.inspect(*(replace(reading, branches=way) for way in ways)):
                moved = changed_bytes(first.buffers, other.buffers)
                yield (
                    cause,
                    None if other.ended_by else union(moved, *(masks for _, masks in other.undefined)),
                )
