"""A whole program: its statements, and the settings of the shader that holds them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from shaderblame.suites.random.tree.machine import Machine
from shaderblame.suites.random.tree.nodes import Node, children
from shaderblame.suites.random.tree.syntax import Block, Expression, run_block
from shaderblame.suites.random.tree.types import traits

SMALLEST_WAVE = 4
PACK_MATRIX, NO_16_BITS = "#pragma pack_matrix", "no 16-bit types"
"""Two options that are not flags of the compiler."""


@dataclass(frozen=True)
class Settings(Node):
    """What the programs of one shader have in common."""

    threads: int = 1
    wave_size: int = 0
    """If set, the shader asks for it. Otherwise its wave operations mean the same at every size."""
    options: tuple[str, ...] = ()

    @property
    def row_major(self) -> bool:
        return "-Zpr" in self.options or PACK_MATRIX in self.options

    @property
    def flags(self) -> tuple[str, ...]:
        sixteen_bits = () if NO_16_BITS in self.options else ("-enable-16bit-types",)
        return (*sixteen_bits, "-fvk-use-dx-layout", *(o for o in self.options if o.startswith("-")))

    def features(self) -> Iterator[str]:
        yield from self.options
        if self.threads > 1:
            yield "threads"
        if self.wave_size:
            yield "WaveSize"

    def simpler(self) -> Iterator["Settings"]:
        yield from (Settings(threads, 0, self.options) for threads in (1, 2, 4) if threads < self.threads)
        for option in self.options:
            yield replace(self, options=tuple(other for other in self.options if other != option))

    def machine(self) -> Machine:
        return Machine(self.threads, self.wave_size or SMALLEST_WAVE)


@dataclass(eq=False)
class RandomProgram(Node):
    settings: Settings
    body: Block
    constructs: frozenset[str] = frozenset()
    """For a long program, a feature for each maker that it used, since no single node shows an idiom."""

    known_state = None

    def features(self) -> frozenset[str]:
        return self.constructs

    def run(self) -> Machine:
        """The state at its end, which is computed once. Raises `Undefined`."""
        if self.known_state is None:
            machine = self.settings.machine()
            run_block(self.body, machine.threads)
            vars(self)["known_state"] = machine
        return self.known_state  # type: ignore[return-value]

    def __reduce__(self) -> tuple:
        """The cached state does not travel."""
        return RandomProgram, (self.settings, self.body, self.constructs)


def features_of(root: Node) -> frozenset[str]:
    if root.known_features is None:
        own = frozenset(root.features()) | (traits(root.type) if isinstance(root, Expression) else set())
        vars(root)["known_features"] = own.union(*map(features_of, children(root)))
    return root.known_features  # type: ignore[return-value]
