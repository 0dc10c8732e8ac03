"""Shaders, and what compilers make of them."""

from dataclasses import dataclass
from enum import StrEnum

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


@dataclass(frozen=True, slots=True)
class Binary:
    form: Form
    code: bytes
