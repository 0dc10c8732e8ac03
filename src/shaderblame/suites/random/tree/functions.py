"""Functions, methods and calls. Arguments are copied in, and `out` ones are copied back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from shaderblame.hlsl.types import INT, Type
from shaderblame.suites.random.tree.machine import Thread
from shaderblame.suites.random.tree.nodes import Node, Value, children, defined, require
from shaderblame.suites.random.tree.operators import Assign, implicit_features
from shaderblame.suites.random.tree.places import Name, Variable, is_constant, root, write_features
from shaderblame.suites.random.tree.printer import Context, Printer, indented
from shaderblame.suites.random.tree.scalars import convert
from shaderblame.suites.random.tree.statements import Declare, Evaluate, bare
from shaderblame.suites.random.tree.syntax import Block, Expression, Statement, run_block
from shaderblame.suites.random.tree.types import applied, converts_implicitly, size
from shaderblame.suites.random.tree.values import Given


@dataclass(eq=False)
class Return(Statement):
    type: Type
    result: Expression
    early: bool = False

    def __post_init__(self) -> None:
        require(converts_implicitly(self.result.type, self.type) and not self.result.braced)

    def step(self, thread: Thread) -> None:
        thread.returned = convert(self.result.value(thread), self.result.type, self.type)
        thread.jump = "return"

    def lines(self, printer: Printer) -> list[str]:
        require("return" in printer.context.names)
        return [f"return {bare(self.result, printer)};"]

    def features(self) -> Iterator[str]:
        yield from implicit_features(self.result.type, self.type, "result")
        yield from ("early exit", "early return") * self.early


@dataclass(eq=False)
class Argument(Node):
    """An argument with its parameter, so that shrinking removes the two together."""

    parameter: Variable
    given: Expression
    direction: str = "in"
    is_default: bool = False
    """Whether it is written in the function's definition, and left out of the call."""

    def __post_init__(self) -> None:
        require(not self.is_default or (is_constant(self.given) and self.direction == "in"))
        outer, inner = self.given.type, self.parameter.type
        require(converts_implicitly(outer, inner) and not self.given.braced)
        if self.direction != "in":
            require(self.given.writable and not getattr(self.given, "bits", 0))
            require(converts_implicitly(inner, outer) and inner.shape == outer.shape)

    @property
    def is_plain(self) -> bool:
        given = self.given
        is_alike = isinstance(given, Name) and not (given.variable.order or self.parameter.order)
        return is_alike and given.type == self.parameter.type

    def features(self) -> Iterator[str]:
        yield from applied(self.direction if self.direction != "in" else "argument", self.parameter.type)
        yield from implicit_features(self.given.type, self.parameter.type, f"{self.direction} argument")
        yield from write_features(self.given) if self.direction != "in" else ()
        if self.is_default:
            yield "default argument"

    def declarator(self, printer: Printer) -> str:
        text = f"{self.direction} {self.parameter.declarator(printer, self.parameter.name)}".removeprefix(
            "in "
        )
        return f"{text} = {bare(self.given, printer)}" if self.is_default else text

    def simpler(self) -> Iterator[Node]:
        if self.is_default:
            yield replace(self, is_default=False)
        if self.direction != "in":
            yield replace(self, direction="in")
        if self.direction == "out":
            yield replace(self, direction="inout")


@dataclass(eq=False)
class Call(Expression):
    """A call with the function that it calls. Calls with the same name share the parameters and the body."""

    name: str
    arguments: tuple[Argument, ...]
    body: Block
    end: Return
    generic: Type | None = None
    """If set, the function is a template, and this is its argument."""
    receiver: Argument | None = None
    """The object of a method call. A method uses no global and no other struct."""
    deduced: bool = False
    """Whether the call leaves out the template's argument."""
    operator: str = ""
    """If set, the method overloads this binary operator, `[]` or `()`."""
    namespace: str = ""

    def typed(self) -> Type:
        require(not any(argument.is_default for argument in self.arguments[:-1]))
        if self.operator:
            require(self.receiver and not any(argument.is_default for argument in self.arguments))
            require(self.operator == "()" or len(self.arguments) == 1)
            require(all(argument.given.type == argument.parameter.type for argument in self.arguments))
        require(all(node.type == self.end.type for node in self.early_returns()))
        self.passed = (*filter(None, [self.receiver]), *self.arguments)
        written = [root(argument.given) for argument in self.passed if argument.direction != "in"]
        require(len(set(written)) == len(written) and not self.end.type.lengths)
        require(
            not self.receiver
            or (self.receiver.direction == "inout" and self.receiver.parameter.type.form == "struct")
        )
        if self.deduced:  # the compilers need not give any other expression quite the same type
            require(any(argument.parameter.type == self.generic for argument in self.arguments))
            require(all(argument.is_plain for argument in self.arguments))
        return self.end.type

    def early_returns(self) -> Iterator[Return]:
        nodes: list[Node] = list(self.body)
        for node in nodes:
            if isinstance(node, Return):
                yield node
            nodes += [child for child in children(node) if not isinstance(child, Expression)]

    def compute(self, thread: Thread) -> Value:
        written = [(a, a.given.locate(thread)) for a in self.passed if a.direction != "in"]
        for argument in self.passed:
            given, type = argument.given, argument.parameter.type
            is_out = argument.direction == "out"
            first = [None] * size(type) if is_out else convert(given.value(thread), given.type, type)
            thread.memory[argument.parameter.name] = list(first)
        run_block((*self.body, self.end), [thread])
        result, thread.jump = thread.returned, ""
        for argument, cells in written:
            value = argument.parameter.cells(thread).load(thread)
            cells.store(thread, convert(value, argument.parameter.type, argument.given.type))
        # When the place of an `out` argument is worked out is open.
        defined(all(list(a.given.locate(thread).indices) == list(cells.indices) for a, cells in written))
        return result

    def inlined(self, use: Callable[[Expression], Statement]) -> list[Statement]:
        copies_in = [Declare(a.parameter, a.given) for a in self.arguments]
        copies_out = [Assign(a.given, Name(a.parameter)) for a in self.arguments if a.direction != "in"]
        return [*copies_in, *self.body, use(self.end.result), *map(Evaluate, copies_out)]

    def definition(self, printer: Printer, name: str) -> list[str]:
        parameters = ", ".join(argument.declarator(printer) for argument in self.arguments)
        head = f"{'static ' * (not self.receiver)}{printer.type(self.type)} {name}({parameters}) {{"
        return [
            head,
            *printer.block((*self.body, self.end), "return", *(a.parameter.name for a in self.passed)),
            "}",
        ]

    def text(self, printer: Printer) -> str:
        arguments = ", ".join(
            bare(argument.given, printer) for argument in self.arguments if not argument.is_default
        )
        if self.receiver:
            return self.method_text(printer, self.receiver, arguments)
        signature = [(a.parameter, a.direction, a.is_default and a.given) for a in self.arguments]
        definition = signature, self.body, self.end, self.generic, self.namespace
        require(printer.definitions.setdefault(self.name + printer.suffix, definition) == definition)
        name = printer.declare(
            self.name, lambda name: self.definition(printer, name), self.generic, self.namespace
        )
        given = f"<{printer.type(self.generic)} >" if self.generic and not self.deduced else ""
        return f"{name}{given}({arguments})"

    def method_text(self, printer: Printer, receiver: Argument, arguments: str) -> str:
        struct, name = receiver.parameter.type, f"operator{self.operator}" if self.operator else self.name
        printer.type(struct)
        key = f"{struct.name}{printer.suffix}::{name}"
        if key not in printer.definitions:
            printer.definitions[key] = self
            with printer.scope(Context()):
                lines = indented(self.definition(printer, name))
            printer.declarations[struct.name + printer.suffix][-1:-1] = lines
        require(printer.definitions[key] is self)
        owner = receiver.given.text(printer)
        if self.operator in ("[]", "()"):
            return f"{owner}{self.operator[0]}{arguments}{self.operator[1]}"
        return f"({owner} {self.operator} ({arguments}))" if self.operator else f"{owner}.{name}({arguments})"

    def features(self) -> Iterator[str]:
        yield from applied("method" if self.receiver else "call", self.type)
        yield from ("template", "function template") * bool(self.generic)
        yield from ["deduction"] * self.deduced
        if self.operator:
            yield "operator overload"
        if self.namespace:
            yield "namespace"

    def simpler(self) -> Iterator[Expression]:
        if self.operator or self.namespace:
            yield replace(self, operator="", namespace="")
        if self.generic:
            yield replace(self, generic=None, deduced=False)
        if self.deduced:
            yield replace(self, deduced=False)
        if self.type != INT:
            yield replace(self, end=Return(INT, Given(INT, (1,))))
        yield from (argument.given for argument in self.arguments)
        yield self.end.result
