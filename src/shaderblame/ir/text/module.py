"""A parsed module."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shaderblame.ir.text.types import VOID, DataLayout, Type


class Operand(NamedTuple):
    type: Type
    value: "str | tuple[Operand, ...] | Instruction"
    """A `%local`, a `@global` or a literal as written; an aggregate's members; or a constant expression."""


@dataclass(slots=True, eq=False)
class Instruction:
    opcode: str
    type: Type = VOID
    """The type that it names: of the result, or what `alloca` allocates and `getelementptr` indexes."""
    operands: tuple[Operand, ...] = ()
    variant: str = ""
    """A comparison's predicate, an atomic's operation, or the function called."""
    labels: tuple[str, ...] = ()
    indices: tuple[int, ...] = ()
    token: str = ""
    """The convergence token of a call."""
    result: str = ""
    text: str = ""


class Parameter(NamedTuple):
    name: str
    copied: Type | None
    """For `byval`, the type that the pointer's target is copied as."""


@dataclass(slots=True)
class Function:
    name: str
    result: Type
    parameters: list[Parameter]
    attributes: dict[str, str]
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)
    """The blocks by label, with the entry block first."""

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block


class Global(NamedTuple):
    name: str
    type: Type
    space: int
    constant: bool
    initializer: Operand | None


@dataclass(slots=True)
class Module:
    metadata: Callable[[str], tuple[Any, ...]]
    """A named node, or (), as nested tuples of integers, strings and None."""
    lines: Callable[[str], tuple[int, ...]]
    """Where an instruction comes from: its line in the shader, then those of the calls inlined around it."""
    triple: str = ""
    layout: DataLayout = field(default_factory=DataLayout)
    globals: dict[str, Global] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
