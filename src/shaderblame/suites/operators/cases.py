"""An operator test as a recipe: a family, a place in it, and a seed."""

import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from shaderblame.compilers.vendors import VENDOR_FEATURES
from shaderblame.model import Features, Plan, Test
from shaderblame.suites.operators.copies import copies_around
from shaderblame.suites.operators.draft import Draft
from shaderblame.suites.operators.draw import Draw
from shaderblame.suites.operators.family import Family, Origin, blaming, load_family


@dataclass(frozen=True, slots=True)
class OperatorCase:
    """It needs no features of its own: a device refuses the shaders whose types it lacks."""

    name: str
    origin: Origin
    family_digest: str
    variant: int
    turn: int
    seed: int

    @property
    def family(self) -> Family:
        return load_family(self.origin, self.family_digest)

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.family_digest} {self.name} {self.seed}".encode()).hexdigest()

    def plan(self, features: Features) -> Plan:
        family = self.family
        before, after = copies_around(family.variants[self.variant], self.turn)
        shaders = before and before.shader, family.shaders[self.variant], after and after.shader
        used = tuple(dict.fromkeys(shader for shader in shaders if shader))
        return Plan(used, well_defined=isinstance(self.origin, str))

    def build(self, features: Features) -> Test:
        return self.made(features - VENDOR_FEATURES)

    @functools.lru_cache(2)  # noqa: B019  (triage runs one test with several builds in a row)
    def made(self, features: Features) -> Test:
        family, draw = self.family, Draw(self.name, self.seed)
        draft = Draft(family.variants[self.variant], family.shaders[self.variant], self.turn, draw, features)
        with blaming(family.script):
            family.build(draft)
            return draft.finished()


def cases_of(family: Family, seed: int, only_core: bool = False) -> Iterator[OperatorCase]:
    places = (
        (index, turn)
        for index, variant in enumerate(family.variants)
        if variant.core or not only_core
        for turn in range(variant.tests)
    )
    for number, place in enumerate(places):
        yield OperatorCase(
            f"OperatorTests::{family.name}#{number}", family.origin, family.digest, *place, seed
        )
