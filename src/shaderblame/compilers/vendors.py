"""The facts that differ between the makers of compilers. Other code reads them from `Compiler.vendor`."""

from collections.abc import Sequence
from dataclasses import dataclass

from shaderblame.model import Features


@dataclass(frozen=True, slots=True)
class Vendor:
    name: str
    """For people. It is also the compiler's feature in the REQUIRES and XFAIL lines of a `.test` file."""
    program: str = ""
    """The first word of its commands."""
    repository: str = ""
    """On GitHub, where its bugs are filed."""
    topic: str = ""
    """A word that narrows a search, in a tracker that covers more than HLSL."""
    explorer_id: str = ""
    """Its trunk build on Compiler Explorer."""
    is_reference: bool = False
    """Whether existing shaders were written for it. Intended differences are differences from this vendor."""
    language_flags: tuple[str, ...] = ()
    """The options with which the reference vendor's compiler reads a shader as this one does by default."""
    unoptimised_flags: tuple[str, ...] = ("-Od",)
    validates_output: bool = False
    """Whether its own command reports an invalid binary. If not, a reproducer must also run a validator."""

    @property
    def features(self) -> Features:
        return frozenset({self.name} if self.program else ())

    @property
    def new_issue(self) -> str:
        return f"https://github.com/{self.repository}/issues/new"


CLANG = Vendor(
    "Clang",
    program="clang",
    repository="llvm/llvm-project",
    topic="HLSL",
    explorer_id="hlsl_clang_trunk",
    language_flags=("-HV", "202x"),
)
DXC = Vendor(
    "DXC",
    program="dxc",
    repository="microsoft/DirectXShaderCompiler",
    explorer_id="dxc_trunk",
    is_reference=True,
    validates_output=True,
)
UNKNOWN = Vendor("the compiler")
"""The vendor of prebuilt binaries that come with no manifest."""
VENDORS = DXC, CLANG
VENDOR_FEATURES: Features = frozenset(vendor.name for vendor in VENDORS)


def vendor_with(features: Features) -> Vendor:
    return next((vendor for vendor in VENDORS if vendor.name in features), UNKNOWN)


def vendor_of_record(command: Sequence[str], version: str) -> Vendor:
    """The vendor in a stored finding. Prebuilt shaders have no command, but their version may name it."""
    if command:
        return DXC if command[0] == DXC.program else CLANG
    return DXC if any(word in version.lower() for word in ("dxc", "dxcompiler")) else CLANG
