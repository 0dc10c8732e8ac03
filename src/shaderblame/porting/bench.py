"""The experiments on an edited shader: does the suspect take it, and are DXC's results the same?"""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import ClassVar

from shaderblame import cache
from shaderblame.compilers import Compiler, find_compiler
from shaderblame.compilers.base import OnEditedSource
from shaderblame.compilers.clang_headers import BORROWED
from shaderblame.devices import DeviceSpec
from shaderblame.formats import container
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Fault, Form, Shader, Target, Verdict
from shaderblame.oracle.witnesses import dxc_among
from shaderblame.progress import quietly
from shaderblame.runner import Runner, Trial
from shaderblame.suites.bare.cases import BareCase
from shaderblame.suites.preparation import prepared

DEBUG_OPTIONS = ("-Zi", "-Qembed_debug")
"""They put the source into the binary."""
REFLECTION = (b"STAT", b"HASH")


class Outcome(Enum):
    SAME = auto()
    DIFFERENT = auto()
    UNKNOWN = auto()
    """The binaries differ, and cannot be run or compared."""


@dataclass(frozen=True, slots=True)
class Substitute(OnEditedSource):
    """A compiler that builds the edited shader when it is asked for the original."""

    edited: Shader
    name: ClassVar[str] = "DXC on the edited shader"

    @property
    def version(self) -> str:
        return self.compiler.version

    @property
    def identity(self) -> str:
        return cache.key(self.compiler.identity, self.edited.source, self.edited.flags)

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        return self.compiler.compile(self.edited, target, limits)


@dataclass(frozen=True, slots=True)
class Bench:
    """The compilers and the device with which shaders are tried."""

    runner: Runner
    suspect: Compiler
    baseline: Compiler
    device: DeviceSpec
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By the test and the binary of its edited shader."""

    @property
    def dxc(self) -> Compiler:
        return dxc_among(self.baseline) or find_compiler("dxc")

    def fault(self, compiler: Compiler, shader: Shader) -> Fault | None:
        try:
            self.runner.binary_for(self.device, compiler, shader)
        except Fault as fault:
            return fault.with_traceback(None)
        return None

    def verdict(self, shader: Shader) -> Verdict:
        """Of the suspect's compile."""
        fault = self.fault(self.suspect, shader)
        return fault.verdict if fault else Verdict.PASS

    def refusal(self, shader: Shader) -> Fault | None:
        """A crash or an invalid binary is no refusal: it is a finding."""
        if not (fault := self.fault(self.suspect, shader)):
            return None
        is_excused = fault.signature == BORROWED and "error: " in fault.detail
        return fault if fault.verdict is Verdict.COMPILE_ERROR or is_excused else None

    def program(self, shader: Shader) -> list[bytes] | None:
        """DXC's binary, without the parts that only describe the source."""
        flags = tuple(flag for flag in shader.flags if flag not in DEBUG_OPTIONS)
        try:
            binary = self.runner.binary_for(self.device, self.dxc, replace(shader, flags=flags))
        except Fault:
            return None
        if binary.form is not Form.DXIL:
            return [binary.code]
        return [part for name, part in container.parts(binary.code).items() if name not in REFLECTION]

    def compare(self, case: BareCase, edited: Shader) -> Outcome:
        """Whether DXC gives the same binary for the edited shader, or else the same outputs."""
        if (program := self.program(edited)) == self.program(case.shader):
            return Outcome.SAME
        if program is None:
            return Outcome.DIFFERENT
        if (key := cache.key(case.name, program)) not in self.outcomes:
            self.outcomes[key] = self.run(case, Substitute(self.dxc, edited))
        return self.outcomes[key]

    def run(self, case: BareCase, substitute: Substitute) -> Outcome:
        with quietly():
            (ready,) = prepared(
                [case], self.runner, substitute, lambda: self.dxc, [self.device], for_suspect_alone=True
            )
        verdict = self.runner.run(Trial(ready, substitute, self.device)).verdict
        if verdict in (Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE, Verdict.TIMEOUT):
            return Outcome.UNKNOWN
        return Outcome.SAME if verdict is Verdict.PASS else Outcome.DIFFERENT
