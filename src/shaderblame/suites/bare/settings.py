"""The optional file beside a shader, such as `blur.hlsl.toml`."""

import math
import re
from itertools import product
from pathlib import Path
from typing import Annotated

import msgspec

from shaderblame.files import read_text
from shaderblame.model import UsageError

MOST_PERMUTATIONS, MOST_THREADS = 256, 1 << 20
LARGEST_RESOURCES = 64 << 20
"""In bytes, for all those of a dispatch."""
LONGEST_ARRAY = 256

Number = bool | int | float
Text = str | int | float
Size = Annotated[int, msgspec.Meta(ge=1, le=LARGEST_RESOURCES)]
Side = Annotated[int, msgspec.Meta(ge=1, le=16384)]
Count = Annotated[int, msgspec.Meta(ge=1, le=65535)]
Defines = tuple[tuple[str, str], ...]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    entries: tuple[str, ...] = ()
    profile: str | None = None
    flags: str = ""
    groups: Annotated[tuple[Count, ...], msgspec.Meta(min_length=1, max_length=3)] | None = None
    constants: dict[str, Number | Annotated[tuple[Number, ...], msgspec.Meta(min_length=1)]] = {}
    sizes: dict[str, Size | Annotated[tuple[Side, ...], msgspec.Meta(min_length=1, max_length=3)]] = {}
    """A buffer's elements, or a texture's sides and then its layers."""
    defines: dict[str, Text | Annotated[tuple[Text, ...], msgspec.Meta(min_length=1)]] = {}

    def permutations(self) -> list[tuple[Defines, str]]:
        """Each with the words that tell it from the others."""
        choices = {name: listed(value) for name, value in self.defines.items()}
        chosen = (tuple(zip(choices, map(str, values), strict=True)) for values in product(*choices.values()))
        return [(pairs, ",".join(f"{n}={v}" for n, v in pairs if len(choices[n]) > 1)) for pairs in chosen]


def listed(value: object) -> tuple:
    return value if isinstance(value, tuple) else (value,)


def read_settings(shader: Path, source: str) -> Settings:
    path = shader.with_name(f"{shader.name}.toml")
    if not path.exists():
        return Settings()
    try:
        settings = msgspec.toml.decode(read_text(path), type=Settings)
    except (msgspec.DecodeError, OSError) as error:
        raise UsageError(f"{path.name}: {getattr(error, 'strerror', error)}") from None
    if math.prod(len(listed(values)) for values in settings.defines.values()) > MOST_PERMUTATIONS:
        raise UsageError(f"{path.name}: the defines have more than {MOST_PERMUTATIONS} permutations")
    if math.prod(settings.groups or ()) > MOST_THREADS:
        raise UsageError(f"{path.name}: a dispatch may have {MOST_THREADS} threads at most")
    words = set(re.findall(r"\w+", source))
    for name in (*settings.constants, *settings.sizes):
        if not words.issuperset(name.split(".")):
            raise UsageError(f"{path.name}: the shader has nothing named {name}")
    return settings
