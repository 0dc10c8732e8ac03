"""Identity as the helper of other operators: it moves a tensor into or out of the layout under test."""

from functools import cache
from typing import NamedTuple

from shaderblame.model import Shader
from shaderblame.suites.operators.elements import Element, elements
from shaderblame.suites.operators.templates import FAMILIES, from_template
from shaderblame.suites.operators.variant import Variant

CARRIERS = {
    e.dtype.itemsize: e for e in elements("uint8_typed32 uint16_native uint32_native uint64_emulated")
}
# The copies before and after the operator, for successive tests of one shader.
ROTA = (
    (None, None),
    ("Strided", None),
    (None, None),
    (None, "Strided"),
    ("Packed", "Strided"),
    (None, None),
    (None, "Packed"),
)


class Copy(NamedTuple):
    variant: Variant
    shader: Shader


def identity_variant(
    addressing: str, rank: int, source: Element, target: Element, scaled: bool = False
) -> Variant:
    types = str(source) if source == target else f"{source}_to_{target.storage}"
    name = f"ElementWise_Identity{'ScaleBias' * scaled}_256_{addressing}{rank}D_{types}"
    return Variant(
        name, source, target, {"ADDRESSING": addressing, "SCALE_BIAS": scaled}, rank, helpers=False
    )


@cache
def identity_template() -> Shader:
    return from_template(FAMILIES / "identity.hlsl")


@cache
def copy_of(addressing: str, rank: int, itemsize: int) -> Copy:
    carrier = CARRIERS[itemsize]
    variant = identity_variant(addressing, rank if addressing == "Strided" else 4, carrier, carrier)
    return Copy(variant, variant.shader(identity_template()))


def copies_around(variant: Variant, turn: int) -> tuple[Copy | None, Copy | None]:
    def copy(addressing: str | None, element: Element | None) -> Copy | None:
        if variant.helpers and addressing and element and element.bits >= 8:
            return copy_of(addressing, variant.rank, element.dtype.itemsize)
        return None

    before, after = ROTA[turn % len(ROTA)]
    return copy(before, variant.input), copy(after, variant.output)
