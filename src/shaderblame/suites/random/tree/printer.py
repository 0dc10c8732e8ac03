"""Collects a shader's text. What a program needs is declared when its body first names it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from shaderblame.hlsl.types import Enum, Member, Type
from shaderblame.suites.random.tree.nodes import Value, require
from shaderblame.suites.random.tree.types import Struct

ENUMERATORS = 4


@dataclass(frozen=True, slots=True)
class Context:
    names: set[str] = field(default_factory=set)
    """The local variables in scope, and the jumps (`break`, `continue`, `return`) that are allowed."""
    generic: Type | None = None
    """The type that is written `T`."""


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def stored_as(scalar: str) -> str:
    return "uint" if scalar == "bool" else scalar


def element(first: int, by_thread: bool) -> str:
    return f"{first} + thread".removeprefix("0 + ") if by_thread else str(first)


class Printable(Protocol):
    def lines(self, printer: "Printer") -> list[str]: ...


class Printer:
    def __init__(self, threads: int, row_major: bool = False) -> None:
        self.threads, self.row_major = threads, row_major
        self.suffix = ""
        """Appended to global names, so that several programs can share a shader."""
        self.context = Context()
        self.declarations: dict[str, list[str]] = {}
        self.definitions: dict[str, object] = {}
        """What each struct or function was declared from. All its uses must agree."""
        self.registers: dict[str, int] = {}
        self.resources: dict[str, Any] = {}
        """The resource variables, by their names in the shader."""
        self.counted: set[str] = set()
        """The resources whose counters are used."""
        self.inputs: dict[str, Value] = defaultdict(list)
        self.outputs: Counter[str] = Counter()
        """By scalar type, how many values the threads have written."""

    @contextmanager
    def scope(self, context: Context) -> Iterator[None]:
        outer, self.context = self.context, context
        try:
            yield
        finally:
            self.context = outer

    def block(self, block: Iterable[Printable], *names: str) -> list[str]:
        with self.scope(replace(self.context, names=self.context.names | set(names))):
            return indented([line for statement in block for line in statement.lines(self)])

    def declare(
        self, name: str, lines: Callable[[str], list[str]], generic: Type | None = None, namespace: str = ""
    ) -> str:
        """Declare a global unless it is declared already, and return the name to use it by."""
        name += self.suffix
        if name not in self.declarations:
            with self.scope(Context(generic=generic)):
                declaration = ["template <typename T>"] * bool(generic) + lines(name)
            if namespace:
                declaration = [f"namespace {namespace} {{", *declaration, "}"]
            self.declarations[name] = declaration
        return f"{namespace}::{name}" if namespace else name

    def register(self, name: str, register_class: str, count: int = 1) -> str:
        """Numbers are not shared between classes, so they are Vulkan's bindings too."""
        for each in (name, *(f"{name}[{index}]" for index in range(1, count))):
            self.registers.setdefault(each, len(self.registers))
        return f"register({register_class}{self.registers[name]})"

    def input(self, scalar: str, numbers: Value) -> str:
        """An expression that reads an input: the one number, or one of them for each thread."""
        inputs = self.inputs[stored_as(scalar)]
        text = f"In_{stored_as(scalar)}[{element(len(inputs), len(numbers) > 1)}]"
        inputs += numbers
        return f"({text} != 0u)" if scalar == "bool" else text

    def output(self, scalar: str, text: str) -> str:
        place = element(self.outputs[stored_as(scalar)], self.threads > 1)
        self.outputs[stored_as(scalar)] += self.threads
        return f"Out_{stored_as(scalar)}[{place}] = {text}{' ? 1u : 0u' * (scalar == 'bool')};"

    def type(self, type: Type) -> str:
        return self.declarator(type, "")

    def declarator(self, type: Type, name: str, order: str = "") -> str:
        element, lengths = type.innermost, "".join(f"[{length}]" for length in type.lengths)
        order *= element.is_matrix
        if type == self.context.generic and not order:
            return f"T {name}".rstrip()
        words = order, str(element) if order else self.type_name(element), name
        return " ".join(filter(None, words)) + lengths

    def type_name(self, type: Type) -> str:
        if type == self.context.generic:
            return "T"
        if isinstance(type, Struct):
            require(self.definitions.setdefault(type.name + self.suffix, type) == type)
            name = self.declare(type.name, lambda name: self.struct(name, type), type.generic)
            return f"{name}<{self.type(type.generic)} >" if type.generic else name
        if isinstance(type, Enum):
            return self.declare(type.name, lambda name: [self.enum(name, type)])
        return str(type)

    def enum(self, name: str, type: Enum) -> str:
        enumerators = ", ".join(f"{name}_{number}" for number in range(ENUMERATORS))
        return f"enum {'class ' * type.scoped}{name} : {type.underlying} {{ {enumerators} }};"

    def struct(self, name: str, type: Struct) -> list[str]:
        with self.scope(Context()):
            base = f" : {self.type(type.base)}" if type.base else ""
        return [f"struct {name}{base} {{", *indented([self.member(member) for member in type.own]), "};"]

    def member(self, member: Member, suffix: str = "", annotation: str = "") -> str:
        declarator, annotation = (
            self.declarator(member.type, member.name + suffix, member.order),
            str(member.bits or annotation),
        )
        return f"{declarator} : {annotation};" if annotation else f"{declarator};"
