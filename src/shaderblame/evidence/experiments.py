"""What an experiment consists of, and what came of it."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.model import Binding, Buffers, Fault, Kind, Mismatch, Shader, Test, Verdict
from shaderblame.model.tests import Masks

PUSHED = "ProbePushed"
PUSHED_BINDING = Binding(Kind.CONSTANT, (PUSHED,), register=0, space=999)
PUSHED_DECLARATION = r"ConstantBuffer<\1> \2 : register(b0, space999);"
PUSH_CONSTANT = re.compile(
    r"\[\s*\[\s*vk\s*::\s*push_constant\s*\]\s*\]\s*(?:ConstantBuffer\s*<\s*)?(\w+)\s*>?\s+(\w+)\s*;"
)
OUTCOMES = {
    Verdict.PASS: "gives the expected values",
    Verdict.UNDEFINED: "has undefined behaviour",
    Verdict.COMPILE_ERROR: "refuses the shader",
    Verdict.COMPILER_CRASH: "crashes",
    Verdict.INVALID: "gives an invalid binary",
    Verdict.DEVICE_ERROR: "makes the device fail",
    Verdict.TIMEOUT: "does not finish",
}


class Build(NamedTuple):
    """A way to compile and run a shader. The device decides the target."""

    compiler: Compiler
    device: DeviceSpec
    flags: tuple[str, ...] = ()
    """Options that are added to the shader's own, such as `-Od`."""
    stage: str = ""
    """For a compiler that is stopped early or skips a pass, how to say so: "stopped after the front end"."""

    def form_of(self, test: Test) -> Test:
        """The test as this build compiles it."""
        if self.flags:
            test = test.with_shaders(replace(s, flags=(*s.flags, *self.flags)) for s in test.shaders)
        is_direct3d = self.compiler.vendor.is_reference and self.device.is_reference
        return for_direct3d(test) if is_direct3d and len(test.dispatches) == 1 else test

    def __str__(self) -> str:
        return " ".join(filter(None, [self.compiler.name, *self.flags, self.stage, "on", self.device.name]))


class Rewrite(NamedTuple):
    """Other sources for some of a test's shaders."""

    description: str
    """It follows the word "after": "comparing vectors one component at a time"."""
    shaders: tuple[Shader, ...]
    """Each replaces the shader of the same name."""


class Inputs(NamedTuple):
    """Other contents for some of a test's buffers. The test's expected values do not hold for them."""

    description: str
    """It follows the word "with": "inputs that are small whole numbers"."""
    buffers: tuple[tuple[str, bytes], ...]


class Experiment(NamedTuple):
    build: Build
    rewrite: Rewrite | None = None
    inputs: Inputs | None = None

    def __str__(self) -> str:
        conditions = [f"after {self.rewrite.description}"] if self.rewrite else []
        conditions += [f"with {self.inputs.description}"] if self.inputs else []
        if not conditions:
            return str(self.build)
        opening = " and ".join(conditions)
        return f"{opening[0].upper()}{opening[1:]}, {self.build}"


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    """The result of one experiment."""

    experiment: Experiment
    verdict: Verdict
    """By the test's checks. With other inputs there are none, so a run that ends is a `pass`."""
    outputs: Buffers | None = None
    """Every buffer after the last dispatch, or None if the build did not get that far."""
    undefined: Masks = field(default_factory=dict)
    """The bytes of the outputs that hold undefined values. Only the reference device finds any."""
    wrong: Masks = field(default_factory=dict)
    """The bytes that the checks reject or that are undefined. A FileCheck pattern cannot name any."""
    mismatches: tuple[Mismatch, ...] = ()
    detail: str = ""
    signature: str = ""
    builds: bool = True
    """False if the compiler gave no valid binary."""

    @property
    def passes(self) -> bool:
        return self.verdict is Verdict.PASS

    @property
    def ran(self) -> bool:
        """Whether the shader ran, rightly or wrongly."""
        return self.verdict in (Verdict.PASS, Verdict.WRONG, Verdict.UNDEFINED)

    def fault(self) -> Fault:
        return Fault(self.verdict, self.detail, self.signature)

    def outputs_or_fault(self) -> Buffers:
        if self.outputs is None:
            raise self.fault()
        return self.outputs

    def __str__(self) -> str:
        return f"{self.experiment} {self.outcome()}."

    def outcome(self) -> str:
        if self.verdict is Verdict.WRONG:
            for each in self.mismatches:
                for place in each.wrong:
                    wanted, got = each.expected[place], each.actual[place]
                    return f"gives {got} instead of {wanted} in {each.buffer}[{each.first + place}]"
            return "gives wrong values"
        if self.passes and self.experiment.inputs:
            return "runs to the end"
        words = OUTCOMES.get(self.verdict, "cannot be run")
        return f"{words} ({self.signature})" if self.signature else words


def for_direct3d(test: Test) -> Test:
    """Direct3D has no push constants, so they become a constant buffer. The test has one dispatch.

    A test that binds resources by name needs no change: it already has the buffer that DXC makes of them.
    """
    (dispatch,) = test.dispatches
    source, count = PUSH_CONSTANT.subn(PUSHED_DECLARATION, dispatch.shader.source)
    if not count or any(binding.variable for binding in dispatch.bindings):
        return test
    dispatch = replace(
        dispatch,
        shader=replace(dispatch.shader, source=source),
        bindings=(*dispatch.bindings, PUSHED_BINDING),
    )
    whole_rows = dispatch.push_constants + bytes(-len(dispatch.push_constants) % 16)
    return replace(test, buffers={**test.buffers, PUSHED: whole_rows}, dispatches=(dispatch,))
