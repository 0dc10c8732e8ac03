"""Expressions that make a value: given numbers, casts, constructors and initialiser lists."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from shaderblame.hlsl.types import UINT, Enum, Type, leaves
from shaderblame.suites.random.tree.machine import Thread
from shaderblame.suites.random.tree.nodes import Value, require
from shaderblame.suites.random.tree.printer import ENUMERATORS, Printer
from shaderblame.suites.random.tree.scalars import convert, converted, fitted, literal
from shaderblame.suites.random.tree.syntax import Expression
from shaderblame.suites.random.tree.types import (
    applied,
    conversion_features,
    converts,
    is_aggregate,
    size,
    traits,
)


@dataclass(eq=False)
class Given(Expression):
    """Numbers from an input buffer, or constants."""

    of: Type
    numbers: tuple[Any, ...]
    """They are repeated and converted as needed, so that shrinking can change the type."""
    constant: bool = False
    varying: bool = False
    """Whether each thread has its own numbers, which follow those of the thread before it."""

    def typed(self) -> Type:
        self.braced = is_aggregate(self.of)
        require(not (self.constant and self.varying))
        self.values: dict[int, Value] = {}
        return self.of

    def of_thread(self, index: int) -> Value:
        if (index := index * self.varying) not in self.values:
            places, count = enumerate(leaves(self.of), index * size(self.of)), len(self.numbers)
            self.values[index] = [fitted(self.numbers[i % count], leaf) for i, leaf in places]
        return self.values[index]

    def compute(self, thread: Thread) -> Value:
        return self.of_thread(thread.index)

    def text(self, printer: Printer) -> str:
        require(not self.varying or "thread" in printer.context.names)
        columns = zip(*map(self.of_thread, range(printer.threads if self.varying else 1)), strict=True)
        text = ", ".join(
            self.literal(numbers[0], leaf.scalar)
            if self.constant
            else printer.input(leaf.scalar, list(numbers))
            for leaf, numbers in zip(leaves(self.of), columns, strict=True)
        )
        if self.braced:
            return f"{{ {text} }}"
        if isinstance(self.of, Enum):
            name, (number,) = printer.type(self.of), self.of_thread(0)
            named = self.constant and number in range(ENUMERATORS)
            return f"{name}::{name}_{number}" if named else f"(({name}){text})"
        return f"{printer.type(self.of)}({text})" if self.of.shape else text

    def literal(self, number: Any, scalar: str) -> str:
        """In a list each number is converted to its element's type, so a plain `int` needs no cast."""
        is_plain = self.braced and scalar == "int" and abs(number) < 1 << 31
        return str(number) if is_plain else literal(number, scalar)

    def features(self) -> Iterator[str]:
        yield from applied("constant", self.of) if self.constant else ()

    def simpler(self) -> Iterator[Expression]:
        if self.constant or self.varying:
            yield replace(self, constant=False, varying=False)


def constant(type: Type, *numbers: Any) -> Given:
    return Given(type, numbers, constant=True)


@dataclass(eq=False)
class ThreadIndex(Expression):
    def typed(self) -> Type:
        return UINT

    def compute(self, thread: Thread) -> Value:
        return [thread.index]

    def text(self, printer: Printer) -> str:
        require("thread" in printer.context.names)
        return "thread"


@dataclass(eq=False)
class Cast(Expression):
    to: Type
    operand: Expression

    def typed(self) -> Type:
        require(converts(self.operand.type, self.to))
        return self.to

    def compute(self, thread: Thread) -> Value:
        return convert(self.operand.value(thread), self.operand.type, self.to)

    def text(self, printer: Printer) -> str:
        return f"(({printer.type(self.to)}){self.operand.text(printer)})"

    def features(self) -> Iterator[str]:
        yield from conversion_features(self.operand.type, self.to)


@dataclass(eq=False)
class Construct(Expression):
    """A vector or matrix from the scalars of its parts, in order."""

    of: Type
    parts: tuple[Expression, ...]
    feature = "constructor"

    def typed(self) -> Type:
        require(sum(size(part.type) for part in self.parts) == size(self.of))
        require(not any("enum" in traits(type) for type in (self.of, *(part.type for part in self.parts))))
        require(self.braced or all(type.numeric for type in (self.of, *(part.type for part in self.parts))))
        return self.of

    def compute(self, thread: Thread) -> Value:
        numbers = [number for part in self.parts for number in part.value(thread)]
        return [
            converted(number, leaf.scalar, leaf.bits)
            for number, leaf in zip(numbers, leaves(self.of), strict=True)
        ]

    def text(self, printer: Printer) -> str:
        parts = ", ".join(part.text(printer) for part in self.parts)
        return f"{{ {parts} }}" if self.braced else f"{printer.type(self.of)}({parts})"

    def features(self) -> Iterator[str]:
        yield from applied(self.feature, self.of)
        yield from (f"{self.feature} from {p.type.form}" for p in self.parts if p.type.form != "scalar")


@dataclass(eq=False)
class InitialiserList(Construct):
    braced = True
    feature = "initialiser list"
