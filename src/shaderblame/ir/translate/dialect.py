"""What the translator asks of a dialect: all that LLVM's instructions leave open."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from shaderblame.ir.kernel import EntryPoint, Op
from shaderblame.ir.text.module import Function
from shaderblame.ir.text.types import Type
from shaderblame.ir.translate.builder import Builder, Registers, Rules, Typed


class Call(NamedTuple):
    """A call of a function that the module declares but does not define."""

    builder: Builder
    name: str
    type: Type
    arguments: list[Typed]
    resource: str = ""
    """The name of the resource whose handle it creates, if the call gives one."""


Intrinsic = Callable[..., Registers]
"""Takes the call and then its arguments."""


class Dialect(Protocol):
    main: Function
    entry: EntryPoint
    rules: Rules

    def bound_globals(self, builder: Builder) -> dict[str, Registers]:
        """Pointers for the globals that live in resources."""

    def call(self, call: Call) -> Registers: ...

    def finish(self, ops: Iterable[Op]) -> None:
        """Is called with the ops that remain after dead code has been removed."""
