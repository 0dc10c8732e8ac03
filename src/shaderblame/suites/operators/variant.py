"""One permutation of a family's template."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from shaderblame.model import Shader
from shaderblame.suites.operators.elements import Element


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

    def __getitem__(self, setting: str) -> Any:
        return self.settings[setting]

    def shader(self, source: str) -> Shader:
        defines = {"THREADS": str(self.threads), "RANK": str(self.rank)}
        for key, value in {"IN": self.input, "OUT": self.output, **self.settings}.items():
            if isinstance(value, Element):
                defines |= value.defines(key)
            elif isinstance(value, str):
                defines[f"{key}_{value.upper()}"] = "1"
            elif value is not None:
                defines[key] = str(int(value))
        narrow = ["-enable-16bit-types"] if any(value.endswith("16_t") for value in defines.values()) else []
        return Shader(self.name, source, tuple(defines.items()), ("-fvk-use-dx-layout", *narrow), "cs_6_2")
