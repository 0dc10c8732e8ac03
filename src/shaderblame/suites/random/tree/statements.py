"""Declarations, control flow and output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shaderblame.hlsl.types import UINT
from shaderblame.suites.random.tree.machine import Thread, arrive, run_block
from shaderblame.suites.random.tree.nodes import Block, Expression, Node, Statement, defined, require
from shaderblame.suites.random.tree.operators import Assign, Increment, implicit_features
from shaderblame.suites.random.tree.places import Field, Index, Variable, is_constant
from shaderblame.suites.random.tree.printer import Printer, indented, stored_as
from shaderblame.suites.random.tree.scalars import INTEGERS, convert, literal
from shaderblame.suites.random.tree.types import INT, Struct, converts_implicitly, form, leaves, traits
from shaderblame.suites.random.tree.values import Cast, constant

MOST_TURNS = 24


def bare(expression: Expression, printer: Printer) -> str:
    """Without the brackets around the whole of it."""
    text, depth = expression.text(printer), 0
    for character in text[:-1]:
        depth += (character == "(") - (character == ")")
        if not depth:
            return text
    return text[1:-1] if text.startswith("(") else text


@dataclass(eq=False)
class Declare(Statement):
    variable: Variable
    initial: Expression

    def __post_init__(self) -> None:
        source, target = self.initial.type, self.variable.type
        require(source == target if self.initial.braced else converts_implicitly(source, target))

    def step(self, thread: Thread) -> None:
        value = convert(self.initial.value(thread), self.initial.type, self.variable.type)
        thread.memory[self.variable.name] = list(value)

    def lines(self, printer: Printer) -> list[str]:
        line = f"{self.variable.declarator(printer, self.variable.name)} = {bare(self.initial, printer)};"
        require(self.variable.name not in printer.context.names)
        printer.context.names.add(self.variable.name)
        return [line]

    def features(self) -> Iterator[str]:
        yield from implicit_features(self.initial.type, self.variable.type, "value")
        yield from ["value of an assignment"] * isinstance(self.initial, Assign | Increment)

    def simpler(self) -> Iterator[Statement]:
        if not self.initial.braced:
            yield Evaluate(self.initial)
        if self.initial.type != self.variable.type:
            yield replace(self, initial=Cast(self.variable.type, self.initial))


@dataclass(eq=False)
class Evaluate(Statement):
    expression: Expression

    def __post_init__(self) -> None:
        require(not self.expression.braced)

    def step(self, thread: Thread) -> None:
        self.expression.value(thread)

    def lines(self, printer: Printer) -> list[str]:
        return [f"{bare(self.expression, printer)};"]


@dataclass(eq=False)
class Output(Statement):
    """Writes each scalar to a buffer. Every thread must come here once."""

    shown: Expression
    by_swizzle: bool = False
    """How the elements of a matrix are named."""

    def __post_init__(self) -> None:
        require(not self.shown.braced and self.shown.type.name)

    def step(self, thread: Thread) -> None:
        for leaf, number in zip(leaves(self.shown.type), self.shown.value(thread), strict=True):
            thread.outputs[stored_as(leaf.scalar)].append(number)

    def lines(self, printer: Printer) -> list[str]:
        text = self.shown.text(printer)
        if form(self.shown.type) == "enum":
            text = f"({leaves(self.shown.type)[0].scalar}){text}"
        return [
            printer.output(leaf.scalar, text + (leaf.swizzled if self.by_swizzle else leaf.path))
            for leaf in leaves(self.shown.type)
        ]

    def features(self) -> Iterator[str]:
        if "matrix" in traits(self.shown.type):
            yield f"output by {'swizzle' if self.by_swizzle else 'subscript'}"

    def simpler(self) -> Iterator[Statement]:
        type = self.shown.type
        if type.lengths:
            yield from (
                replace(self, shown=Index(self.shown, constant(UINT, i))) for i in range(type.lengths[0])
            )
        elif isinstance(type, Struct):
            yield from (replace(self, shown=Field(self.shown, member.name)) for member in type.members)


@dataclass(eq=False)
class Jump(Statement):
    word: str
    """`break` or `continue`."""

    def step(self, thread: Thread) -> None:
        thread.jump = self.word

    def lines(self, printer: Printer) -> list[str]:
        require(self.word in printer.context.names)
        return [f"{self.word};"]

    def features(self) -> Iterator[str]:
        yield from ("early exit", self.word)


@dataclass(eq=False)
class If(Statement):
    condition: Expression
    chosen: Block
    otherwise: Block = ()
    attribute: str = ""

    def __post_init__(self) -> None:
        require(form(self.condition.type) == "scalar")

    def run(self, threads: Sequence[Thread]) -> None:
        taken = [thread for thread in threads if self.condition.value(thread)[0]]
        run_block(self.chosen, taken)
        run_block(self.otherwise, [thread for thread in threads if thread not in taken])

    def lines(self, printer: Printer) -> list[str]:
        head = f"{self.attribute} if ({bare(self.condition, printer)}) {{".lstrip()
        lines = [head, *printer.block(self.chosen)]
        return [*lines, *(["} else {", *printer.block(self.otherwise)] if self.otherwise else []), "}"]

    def features(self) -> Iterator[str]:
        yield from filter(None, ("if", self.attribute))

    def simpler(self) -> Iterator[Any]:
        yield from (list(self.chosen), list(self.otherwise))
        if self.attribute:
            yield replace(self, attribute="")


@dataclass(eq=False)
class Loop(Statement):
    counter: Variable
    bound: Expression
    body: Block
    word: str = "for"
    attribute: str = ""

    def __post_init__(self) -> None:
        require(self.bound.type == self.counter.type and self.bound.type in (INT, UINT))
        require(self.attribute != "[unroll]" or is_constant(self.bound))

    def run(self, threads: Sequence[Thread]) -> None:
        inside, turn = list(threads), 0
        while inside := [
            t for t in inside if (self.word == "do" and not turn) or turn < self.bound.value(t)[0]
        ]:
            defined(turn < MOST_TURNS)
            for thread in inside:
                thread.memory[self.counter.name] = [turn + (self.word == "while")]
            run_block(self.body, inside)
            arrive(inside, "continue")
            inside, turn = [thread for thread in inside if not thread.jump], turn + 1
        arrive(threads, "break")

    def lines(self, printer: Printer) -> list[str]:
        name, bound = self.counter.name, self.bound.text(printer)
        start, body = f"{self.counter.type} {name} = 0;", printer.block(self.body, name, "break", "continue")
        before, head, end = {
            "for": ([], f"for ({start} {name} < {bound}; ++{name}) {{", "}"),
            "while": ([start], f"while ({name}++ < {bound}) {{", "}"),
            "do": ([start], "do {", f"}} while (++{name} < {bound});"),
        }[self.word]
        return [*before, f"{self.attribute} {head}".lstrip(), *body, end]

    def features(self) -> Iterator[str]:
        yield from filter(None, ("loop", self.attribute, self.word * (self.word != "for")))

    def simpler(self) -> Iterator[Any]:
        yield [Declare(self.counter, constant(self.counter.type, 0)), *self.body]
        if self.attribute:
            yield replace(self, attribute="")
        if self.word != "for":
            yield replace(self, word="for")


@dataclass(eq=False)
class Arm(Node):
    label: int | None
    """None is the default."""
    body: Block
    falls_through: bool = False

    def features(self) -> Iterator[str]:
        yield from ["fall through"] * self.falls_through

    def simpler(self) -> Iterator[Node]:
        if self.falls_through:
            yield replace(self, falls_through=False)


@dataclass(eq=False)
class Switch(Statement):
    selector: Expression
    arms: tuple[Arm, ...]

    def __post_init__(self) -> None:
        require(self.arms and form(self.selector.type) == "scalar" and self.selector.type.name in INTEGERS)

    def run(self, threads: Sequence[Thread]) -> None:
        labels = {arm.label for arm in self.arms}
        selectors = [(thread, self.selector.value(thread)[0]) for thread in threads]
        inside: list[Thread] = []
        for arm in self.arms:
            inside += [thread for thread, n in selectors if (n if n in labels else None) == arm.label]
            run_block(arm.body, inside)
            inside = inside if arm.falls_through else []
        arrive(threads, "break")

    def lines(self, printer: Printer) -> list[str]:
        lines = [f"switch ({bare(self.selector, printer)}) {{"]
        for arm in self.arms:
            head = "default" if arm.label is None else f"case {literal(arm.label, self.selector.type.name)}"
            end = indented(["break;"] * (not arm.falls_through))
            lines += [f"{head}: {{", *printer.block(arm.body, "break"), *end, "}"]
        return [*lines, "}"]

    def features(self) -> Iterator[str]:
        yield "switch"

    def simpler(self) -> Iterator[Any]:
        return (list(arm.body) for arm in self.arms)
