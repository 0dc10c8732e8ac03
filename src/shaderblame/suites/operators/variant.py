"""One permutation of a family's template."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shaderblame.model import Shader
from shaderblame.suites.operators.elements import Element

SAFE_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
MOST_TESTS = 10_000


def check_name(name: str) -> None:
    """Names become file names."""
    if not (isinstance(name, str) and SAFE_NAME.fullmatch(name)):
        raise ValueError(f"the name {name!r} must be 1 to 200 letters, digits, '_', '.' or '-'")


@dataclass(frozen=True, slots=True)
class Variant:
    name: str
    """The shader's name."""
    input: Element | None
    """Of the first input. It gives the defines `IN_TYPE`, `IN_BITS` and so on."""
    output: Element
    """It gives `OUT_TYPE` and so on."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """More defines. `{"MODE": "Max", "TILE": 8}` gives `MODE_MAX=1` and `TILE=8`."""
    rank: int = 4
    """The highest rank of any tensor, 4 or 8. It gives `RANK`."""
    threads: int = 256
    """In one group. It gives `THREADS`."""
    tests: int = 9
    core: bool = False
    helpers: bool = True
    """Whether some tests pass the first input or the output through an Identity shader."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if not (isinstance(self.input, Element | None) and isinstance(self.output, Element)):
            raise ValueError(f"the input and output of {self.name} must be Elements, such as FLOAT32")
        if self.rank not in (4, 8):
            raise ValueError(f"the rank of {self.name} must be 4 or 8")
        if self.threads not in range(1, 1025):
            raise ValueError(f"{self.name} must have 1 to 1024 threads in a group")
        if not (isinstance(self.tests, int) and 1 <= self.tests <= MOST_TESTS):
            raise ValueError(f"{self.name} must have 1 to {MOST_TESTS} tests")

    def __getitem__(self, setting: str) -> Any:
        return self.settings[setting]

    def shader(self, template: Shader) -> Shader:
        defines = {"THREADS": str(self.threads), "RANK": str(self.rank)}
        for key, value in {"IN": self.input, "OUT": self.output, **self.settings}.items():
            if isinstance(value, Element):
                defines |= value.defines(key)
            elif isinstance(value, str):
                defines[f"{key}_{value.upper()}"] = "1"
            elif value is not None:
                defines[key] = (
                    f"{float(value)}f" if isinstance(value, float | np.floating) else str(int(value))
                )
        for key in defines:
            if not key.isidentifier():
                raise ValueError(f"a setting of {self.name} gives the define {key!r}, which is no identifier")
        narrow = ["-enable-16bit-types"] if any(value.endswith("16_t") for value in defines.values()) else []
        flags = "-fvk-use-dx-layout", *narrow
        return replace(
            template, name=self.name, defines=tuple(defines.items()), flags=flags, profile="cs_6_2"
        )
