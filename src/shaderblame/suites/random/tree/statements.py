"""Declarations, control flow and output."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shaderblame.hlsl.types import FLOAT, INT, UINT, Type, leaves
from shaderblame.suites.random.tree.machine import Thread
from shaderblame.suites.random.tree.nodes import Node, defined, require
from shaderblame.suites.random.tree.operators import Assign, Increment, implicit_features
from shaderblame.suites.random.tree.places import Field, Index, Name, Variable, is_constant
from shaderblame.suites.random.tree.printer import Printer, indented, stored_as
from shaderblame.suites.random.tree.scalars import INTEGERS, convert, converted, literal
from shaderblame.suites.random.tree.syntax import Block, Expression, Statement, end_jump, run_block
from shaderblame.suites.random.tree.types import Struct, applied, converts_implicitly, is_aggregate, traits
from shaderblame.suites.random.tree.values import Cast, Given, constant

MOST_TURNS, LONGEST_LOOP = 24, 5000


def bare(expression: Expression, printer: Printer) -> str:
    """Its text without the parentheses around the whole of it."""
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
        require(self.variable.storage != "static local" or is_constant(self.initial))

    def step(self, thread: Thread) -> None:
        if self.variable.storage == "static local" and self.variable.name in thread.memory:
            return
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
    """Writes each scalar of a value to a buffer. Every thread must execute it exactly once."""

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
        if self.shown.type.form == "enum":
            text = f"({leaves(self.shown.type)[0].scalar}){text}"
        return [
            printer.output(leaf.scalar, text + (leaf.swizzled if self.by_swizzle else leaf.path))
            for leaf in leaves(self.shown.type)
        ]

    def features(self) -> Iterator[str]:
        if isinstance(self.shown, Name) and is_aggregate(self.shown.type):
            yield "output of aggregate"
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
        require(self.condition.type.form == "scalar")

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
        if self.attribute:
            yield replace(self, attribute="")

    def unwrapped(self) -> Iterator[list[Statement]]:
        yield list(self.chosen)
        if self.otherwise:
            yield list(self.otherwise)


@dataclass(eq=False)
class Loop(Statement):
    counter: Variable
    bound: Expression
    body: Block
    word: str = "for"
    """`for`, `while`, `do`, or `countdown` for a `for` loop that goes from the bound to zero."""
    attribute: str = ""
    stride: int = 1

    def __post_init__(self) -> None:
        require(self.bound.type == self.counter.type and self.bound.type in (INT, UINT, FLOAT))
        require(self.attribute != "[unroll]" or is_constant(self.bound))
        require(self.stride == 1 or self.word == "for")

    def run(self, threads: Sequence[Thread]) -> None:
        scalar, is_down = self.counter.type.name, self.word == "countdown"
        starts = {thread: self.bound.value(thread)[0] for thread in threads} if is_down else {}

        def goes_on(thread: Thread, turn: int) -> bool:
            if self.word == "do" and turn == 0:
                return True
            return turn * self.stride < (starts[thread] if is_down else self.bound.value(thread)[0])

        inside, turn = list(threads), 0
        while inside := [thread for thread in inside if goes_on(thread, turn)]:
            defined(turn < MOST_TURNS)
            for thread in inside:
                count = starts[thread] - turn if is_down else turn * self.stride + (self.word == "while")
                thread.memory[self.counter.name] = [converted(count, scalar)]
            run_block(self.body, inside)
            end_jump(inside, "continue")
            inside, turn = [thread for thread in inside if not thread.jump], turn + 1
        end_jump(threads, "break")

    def lines(self, printer: Printer) -> list[str]:
        name, type, bound = self.counter.name, self.counter.type, self.bound.text(printer)
        start, body = f"{type} {name} = 0;", printer.block(self.body, name, "break", "continue")
        step = f"++{name}" if self.stride == 1 else f"{name} += {self.stride}"
        before, head, end = {
            "for": ([], f"for ({start} {name} < {bound}; {step}) {{", "}"),
            "countdown": ([], f"for ({type} {name} = {bound}; {name} > 0; --{name}) {{", "}"),
            "while": ([start], f"while ({name}++ < {bound}) {{", "}"),
            "do": ([start], "do {", f"}} while (++{name} < {bound});"),
        }[self.word]
        return [*before, f"{self.attribute} {head}".lstrip(), *body, end]

    def features(self) -> Iterator[str]:
        yield from filter(None, ("loop", self.attribute))
        if self.word != "for":
            yield self.word
        if self.counter.type == FLOAT:
            yield "float counter"
        if any(isinstance(statement, Loop) for statement in self.body):
            yield "nested loops"

    def simpler(self) -> Iterator[Any]:
        if self.attribute:
            yield replace(self, attribute="")
        if self.word != "for" or self.stride > 1:
            yield replace(self, word="for", stride=1)

    def unwrapped(self) -> Iterator[list[Statement]]:
        yield [Declare(self.counter, Given(self.counter.type, (int(self.word == "while"),))), *self.body]


@dataclass(eq=False)
class LongLoop(Statement):
    """Declares a variable, and adds a whole number to it in each of many turns.

    Optimisers replace such a loop with a formula. Every partial sum is exact, so it has one result.
    """

    variable: Variable
    counter: Variable
    turns: Expression
    term: Expression

    def __post_init__(self) -> None:
        require(self.turns.type == self.counter.type and self.term.type == self.variable.type)
        require({self.counter.type, self.variable.type} <= {INT, UINT, FLOAT, Type("double")})
        require(isinstance(self.turns, Given) and isinstance(self.term, Given))

    def step(self, thread: Thread) -> None:
        (turns,), (term,) = self.turns.value(thread), self.term.value(thread)
        defined(0 <= turns <= LONGEST_LOOP and 0 < term <= 64 and turns % 1 == term % 1 == 0)
        thread.memory[self.variable.name] = [converted(turns * term, self.variable.type.name)]

    def lines(self, printer: Printer) -> list[str]:
        printer.context.names.add(total := self.variable.name)
        name, turns = self.counter.name, self.turns.text(printer)
        return [
            f"{self.variable.type} {total} = 0;",
            f"for ({self.counter.type} {name} = 0; {name} < {turns}; ++{name}) {{",
            f"  {total} += {self.term.text(printer)};",
            "}",
        ]

    def features(self) -> Iterator[str]:
        yield from applied("long loop", self.variable.type)
        if self.counter.type.floating:
            yield "float counter"


BIT_STEPS: dict[str, Callable[[int], int]] = {
    "{0} >>= 1u": int.bit_length,
    "{0} &= {0} - 1u": int.bit_count,
    "{0} <<= 1u": lambda number: 33 - (number & -number).bit_length() if number else 0,
}
"""Each statement, with how often it must run to make a number zero."""


@dataclass(eq=False)
class BitLoop(Statement):
    """Declares a variable, and counts bits into it. Loop idiom recognition makes that one intrinsic."""

    variable: Variable
    rest: Variable
    operand: Expression
    statement: str

    def __post_init__(self) -> None:
        require(self.variable.type == self.rest.type == self.operand.type == UINT)

    def step(self, thread: Thread) -> None:
        thread.memory[self.variable.name] = [BIT_STEPS[self.statement](self.operand.value(thread)[0])]

    def lines(self, printer: Printer) -> list[str]:
        count, rest, start = self.variable.name, self.rest.name, bare(self.operand, printer)
        printer.context.names.add(count)
        head = f"for (uint {rest} = {start}; {rest} != 0u; {self.statement.format(rest)}) {{"
        return [f"uint {count} = 0;", head, f"  ++{count};", "}"]

    def features(self) -> Iterator[str]:
        yield from ("loop", "bit loop")


@dataclass(eq=False)
class Arm(Node):
    label: int | None
    """None stands for `default`."""
    body: Block
    falls_through: bool = False

    def features(self) -> Iterator[str]:
        if self.falls_through:
            yield "fall through" if self.body else "shared label"

    def simpler(self) -> Iterator[Node]:
        if self.falls_through:
            yield replace(self, falls_through=False)


@dataclass(eq=False)
class Switch(Statement):
    selector: Expression
    arms: tuple[Arm, ...]
    attribute: str = ""

    def __post_init__(self) -> None:
        require(self.arms and self.selector.type.form == "scalar" and self.selector.type.name in INTEGERS)

    def run(self, threads: Sequence[Thread]) -> None:
        labels = {arm.label for arm in self.arms}
        selectors = [(thread, self.selector.value(thread)[0]) for thread in threads]
        inside: list[Thread] = []
        for arm in self.arms:
            inside += [thread for thread, n in selectors if (n if n in labels else None) == arm.label]
            run_block(arm.body, inside)
            inside = inside if arm.falls_through else []
        end_jump(threads, "break")

    def lines(self, printer: Printer) -> list[str]:
        lines = [f"{self.attribute} switch ({bare(self.selector, printer)}) {{".lstrip()]
        for arm in self.arms:
            head = "default" if arm.label is None else f"case {literal(arm.label, self.selector.type.name)}"
            end = indented(["break;"] * (not arm.falls_through))
            if arm.body or end or arm is self.arms[-1]:
                lines += [f"{head}: {{", *printer.block(arm.body, "break"), *end, "}"]
            else:
                lines.append(f"{head}:")
        return [*lines, "}"]

    def features(self) -> Iterator[str]:
        yield from filter(None, ("switch", self.attribute))
        if self.selector.type not in (INT, UINT):
            yield f"switch of {self.selector.type}"

    def simpler(self) -> Iterator[Statement]:
        if self.attribute:
            yield replace(self, attribute="")

    def unwrapped(self) -> Iterator[list[Statement]]:
        return (list(arm.body) for arm in self.arms if arm.body)
