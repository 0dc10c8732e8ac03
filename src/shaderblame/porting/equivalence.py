"""Does DXC give an edited shader the same binary, or else the same outputs?"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import ClassVar

from shaderblame import cache
from shaderblame.compilers import Compiler
from shaderblame.compilers.vendors import Vendor
from shaderblame.devices import DeviceSpec
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Fault, Features, Shader, Target, Verdict
from shaderblame.progress import quietly
from shaderblame.runner import Runner, Trial
from shaderblame.suites.bare.cases import BareCase
from shaderblame.suites.preparation import prepared

DEBUG_OPTIONS = ("-Zi", "-Qembed_debug")
"""They put the source into the binary."""


class Outcome(Enum):
    SAME = auto()
    DIFFERENT = auto()
    UNKNOWN = auto()
    """The binaries differ, and cannot be run or compared."""


@dataclass(frozen=True, slots=True)
class Substitute:
    """A compiler that builds the edited shader when it is asked for the original."""

    compiler: Compiler
    edited: Shader
    from_source: ClassVar[bool] = True
    name: ClassVar[str] = "DXC on the edited shader"

    @property
    def version(self) -> str:
        return self.compiler.version

    @property
    def identity(self) -> str:
        return cache.key(self.compiler.identity, self.edited.source, self.edited.flags)

    @property
    def vendor(self) -> Vendor:
        return self.compiler.vendor

    @property
    def features(self) -> Features:
        return self.compiler.features

    def command(self, shader: Shader, target: Target) -> list[str]:
        return []

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        return self.compiler.compile(self.edited, target, limits)


@dataclass(frozen=True, slots=True)
class Equivalence:
    runner: Runner
    dxc: Compiler
    device: DeviceSpec

    def binary(self, shader: Shader) -> bytes | None:
        flags = tuple(flag for flag in shader.flags if flag not in DEBUG_OPTIONS)
        try:
            return self.runner.binary_for(self.device, self.dxc, replace(shader, flags=flags)).code
        except Fault:
            return None

    def of(self, case: BareCase, edited: Shader) -> Outcome:
        if (binary := self.binary(edited)) == self.binary(case.shader):
            return Outcome.SAME
        if binary is None:
            return Outcome.DIFFERENT
        substitute = Substitute(self.dxc, edited)
        with quietly():
            (ready,) = prepared(
                [case], self.runner, substitute, lambda: self.dxc, [self.device], for_suspect_alone=True
            )
        verdict = self.runner.run(Trial(ready, substitute, self.device)).verdict
        if verdict in (Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE, Verdict.TIMEOUT):
            return Outcome.UNKNOWN
        return Outcome.SAME if verdict is Verdict.PASS else Outcome.DIFFERENT
