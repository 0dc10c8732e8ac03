"""HLSL's types, and how to write values of them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shaderblame.model import Kind

# NumPy's name for each scalar, in the order in which arithmetic promotes them.
SCALARS = {
    "bool": "uint32",
    "int16_t": "int16",
    "uint16_t": "uint16",
    "int": "int32",
    "uint": "uint32",
    "int64_t": "int64",
    "uint64_t": "uint64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
ALIASES = {
    "int32_t": "int",
    "uint32_t": "uint",
    "dword": "uint",
    "unsigned int": "uint",
    "unsigned": "uint",
    "float16_t": "half",
    "float32_t": "float",
    "float64_t": "double",
}
NUMERIC_NAME = re.compile(rf"({'|'.join([*SCALARS, *ALIASES])})(?:([1-4])(?:x([1-4]))?)?")
RESOURCES = {kind.value: kind for kind in Kind if kind is not Kind.SAMPLER} | {
    "SamplerState": Kind.SAMPLER,
    "SamplerComparisonState": Kind.SAMPLER,
    "AppendStructuredBuffer": Kind.RW_STRUCTURED,
    "ConsumeStructuredBuffer": Kind.RW_STRUCTURED,
}
SUFFIXES = {"uint": "u", "int64_t": "l", "uint64_t": "ul", "half": "h", "double": "l"}
INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|\d+)([uUlL]*)")


@dataclass(frozen=True, slots=True)
class Type:
    name: str
    """A scalar, a struct or a kind of resource. Empty if it is not known."""
    shape: tuple[int, ...] = ()
    lengths: tuple[int, ...] = ()
    """Of an array, outermost first. A length that is not known is 0."""
    element: "Type | None" = None
    """What a resource holds."""
    literal: bool = False
    """A number with no suffix, which DXC fits to the type of what it meets."""

    @property
    def numeric(self) -> bool:
        return self.name in SCALARS and not self.lengths

    @property
    def floating(self) -> bool:
        return self.numeric and self.name in ("half", "float", "double")

    @property
    def components(self) -> int:
        return math.prod(self.shape)

    @property
    def scalar(self) -> "Type":
        return Type(self.name)

    def dtype(self, native_half: bool) -> np.dtype:
        return np.dtype("float32" if self.name == "half" and not native_half else SCALARS[self.name])

    def of(self, scalar: str) -> "Type":
        return Type(scalar, self.shape) if self.numeric else UNKNOWN

    def indexed(self) -> "Type":
        if self.lengths:
            return replace(self, lengths=self.lengths[1:])
        return self.element or (Type(self.name, self.shape[1:]) if self.shape else UNKNOWN)

    def __str__(self) -> str:
        return self.name + "x".join(map(str, self.shape))


UNKNOWN, BOOL, UINT = Type(""), Type("bool"), Type("uint")


def numeric_type(name: str) -> Type | None:
    if not (found := NUMERIC_NAME.fullmatch(name)):
        return None
    return Type(ALIASES.get(found[1], found[1]), tuple(int(n) for n in found.groups()[1:] if n))


def common_type(types: Sequence[Type]) -> Type:
    """What the operands of arithmetic are converted to."""
    if not types or not all(type.numeric for type in types):
        return UNKNOWN
    deciding = [type for type in types if type.floating] or types
    deciding = [type for type in deciding if not type.literal and type.name != "bool"] or deciding
    name = max((type.name for type in deciding), key=list(SCALARS).index)
    shape = min((type.shape for type in types if type.components > 1), default=())
    return Type(name, shape, literal=all(type.literal for type in types))


def literal_type(text: str) -> Type:
    number, swizzle = re.fullmatch(r"(.*?)(?:\.([xr]+))?", text.lower()).groups("")  # type: ignore[union-attr]
    if integer := INTEGER.fullmatch(number):
        name = ("uint" if "u" in integer[2] else "int") + ("64_t" if "l" in integer[2] else "")
        plain = not integer[2]
    else:
        name, plain = {"h": "half", "l": "double"}.get(number[-1], "float"), number[-1] not in "fhl"
    return Type(name, (len(swizzle),) if len(swizzle) > 1 else (), literal=plain and not swizzle)


def integer_value(text: str) -> int | None:
    if not (found := INTEGER.fullmatch(text)):
        return None
    return int(found[1], 8 if re.fullmatch(r"0[0-7]+", found[1]) else 16 if "x" in text.lower() else 10)


def written(type: Type, values: Sequence[np.generic | int]) -> str:
    """An expression of exactly that type, so that no compiler has to guess."""
    if type.name == "bool":
        numbers = ["true" if value else "false" for value in values]
    else:
        numbers = [
            f"{value}.0" if type.floating and isinstance(value, int) else str(value) for value in values
        ]
    if type.shape or type.name in ("int16_t", "uint16_t"):
        suffix = SUFFIXES[type.name] if type.name in ("int64_t", "uint64_t", "double") else ""
        if type.shape and len(set(numbers)) == 1:
            return f"( {type} ) {numbers[0]}{suffix}"
        return f"{type} ( {' , '.join(number + suffix for number in numbers)} )"
    return numbers[0] + SUFFIXES.get(type.name, "")
