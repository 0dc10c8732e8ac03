"""One entry point of a shader, before its inputs are drawn."""

import functools
from dataclasses import dataclass

from shaderblame import cache
from shaderblame.compilers.prebuilt import source_digest
from shaderblame.model import Fault, Features, Plan, Shader, Test, Verdict
from shaderblame.suites.bare.interface import with_lowest_profile
from shaderblame.suites.bare.settings import Settings


@dataclass(frozen=True)
class BareCase:
    name: str
    given: Shader
    """Its profile may be empty."""
    settings: Settings
    seed: int

    @functools.cached_property
    def shader(self) -> Shader:
        return self.given if self.given.profile else with_lowest_profile(self.given)

    @property
    def digest(self) -> str:
        return cache.key(source_digest(self.given), repr(self.settings), self.seed)

    def plan(self, features: Features) -> Plan:
        return Plan((self.shader,))

    def build(self, features: Features) -> Test:
        raise Fault(Verdict.UNSUPPORTED, "its inputs have not been drawn, which needs a baseline")


@dataclass(frozen=True, slots=True)
class Unusable:
    """A shader of a folder that costs one verdict, where on its own it would end the command."""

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
