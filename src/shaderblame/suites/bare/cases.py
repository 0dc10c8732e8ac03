"""One entry point of a shader, before its inputs are drawn."""

import functools
from dataclasses import dataclass

from shaderblame import cache
from shaderblame.compilers.prebuilt import source_digest
from shaderblame.model import Fault, Features, Plan, Shader, Test, Verdict
from shaderblame.suites.bare.entries import Location
from shaderblame.suites.bare.profiles import completed
from shaderblame.suites.bare.settings import Settings


@dataclass(frozen=True)
class BareCase:
    name: str
    given: Shader
    """Its profile may be only a stage, such as `ps`."""
    settings: Settings
    seed: int
    location: Location | None = None

    @functools.cached_property
    def shader(self) -> Shader:
        return completed(self.given)

    @property
    def digest(self) -> str:
        return cache.key(source_digest(self.given), repr(self.settings), self.seed)

    def plan(self, features: Features) -> Plan:
        return Plan((self.shader,))

    def build(self, features: Features) -> Test:
        raise Fault(Verdict.UNSUPPORTED, "its inputs have not been drawn, which needs a baseline")


@dataclass(frozen=True, slots=True)
class Unusable:
    """A shader that cannot be tested, with the reason. In a folder it costs one verdict, not the run."""

    name: str
    reason: str
    signature: str = ""

    @property
    def digest(self) -> str:
        return cache.key(self.name, self.reason)

    def plan(self, features: Features) -> Plan:
        raise Fault(Verdict.UNSUPPORTED, self.reason, self.signature)

    def build(self, features: Features) -> Test:
        raise Fault(Verdict.UNSUPPORTED, self.reason, self.signature)
