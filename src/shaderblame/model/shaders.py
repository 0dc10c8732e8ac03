"""Shaders, and what compilers make of them."""

from bisect import bisect_right
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

Features = frozenset[str]
"""What a device and a compiler offer, in offload-test-suite's words: `Vulkan`, `Clang`, `Int64`, ..."""


class Target(StrEnum):
    SPIRV = "spirv"
    DXIL = "dxil"


class Form(StrEnum):
    """What a compiler produced: a target's binary, or the text of the IR before the back end."""

    SPIRV = "spirv"
    DXIL = "dxil"
    LLVM_IR = "llvm-ir"


class Stage(StrEnum):
    """The kind of shader. Each value is the prefix of its profiles, as in `ps_6_0`."""

    COMPUTE = "cs"
    VERTEX = "vs"
    PIXEL = "ps"
    GEOMETRY = "gs"
    HULL = "hs"
    DOMAIN = "ds"
    MESH = "ms"
    AMPLIFICATION = "as"
    LIBRARY = "lib"
    ROOT_SIGNATURE = "rootsig"


class Origin(NamedTuple):
    """From `start` on, the lines of a shader's source are those of a file from `line` on."""

    start: int
    file: str
    line: int


@dataclass(frozen=True, slots=True)
class SourceLine:
    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}"


@dataclass(frozen=True, slots=True)
class Shader:
    name: str
    source: str
    """Self-contained HLSL: suites inline included files, so content alone identifies a compile."""
    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()
    """Options in DXC's spelling, without the profile, the entry, the files and the target's own options."""
    profile: str = "cs_6_0"
    entry: str = "main"
    """Ignored for a library, which is compiled with all its entry points and exported functions."""
    origins: tuple[Origin, ...] = field(default=(), compare=False)
    stops_at_ir: bool = False
    """Whether Clang leaves out its DirectX back end, so that a crash there hides no earlier stage."""

    @property
    def stage(self) -> Stage:
        return Stage(self.profile.partition("_")[0])

    def line(self, number: int) -> SourceLine:
        """A line of the source, as its author knows it."""
        origins = (Origin(0, self.name, 0), *self.origins)
        start, file, first = origins[bisect_right(origins, number, key=lambda origin: origin.start) - 1]
        text = "".join(self.source.split("\n")[number - 1 : number])
        return SourceLine(file, first + number - start, text.strip()[:300])


@dataclass(frozen=True, slots=True)
class Binary:
    form: Form
    code: bytes
    checked: bool = False
    """Whether a validator has seen it."""
    flaw: tuple[str, str] | None = None
    """Why it is invalid: the message and its signature. No driver may get such a binary."""
    last_module: bytes = b""
    """Where DXIL's bitcode cannot be read: the text of the module that the back end gave its writer."""
