"""Collects a shader's text. What a program needs is declared when its body first names it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from shaderblame.hlsl.types import Type
from shaderblame.suites.random.tree.nodes import Block, Value, require
from shaderblame.suites.random.tree.types import Enum, Member, Struct, innermost, is_matrix

if TYPE_CHECKING:
    from shaderblame.suites.random.tree.resources import ResourceVariable

ENUMERATORS = 4


@dataclass(frozen=True, slots=True)
class Context:
    names: set[str] = field(default_factory=set)
    """The local variables in scope, and the jumps that have somewhere to go."""
    generic: Type | None = None
    """The type that is written `T`."""


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def stored_as(scalar: str) -> str:
    return "uint" if scalar == "bool" else scalar


class Printer:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.suffix = ""
        """Of global names, so that several programs can share a shader."""
        self.context = Context()
        self.declarations: dict[str, list[str]] = {}
        self.structs: dict[str, Struct] = {}
        self.registers: dict[str, int] = {}
        self.resources: dict[str, ResourceVariable] = {}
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

    def block(self, block: Block, *names: str) -> list[str]:
        with self.scope(replace(self.context, names=self.context.names | set(names))):
            return indented([line for statement in block for line in statement.lines(self)])

    def declare(self, name: str, lines: Callable[[str], list[str]], generic: Type | None = None) -> str:
        name += self.suffix
        if name not in self.declarations:
            with self.scope(Context(generic=generic)):
                self.declarations[name] = ["template <typename T>"] * bool(generic) + lines(name)
        return name

    def register(self, name: str, register_class: str) -> str:
        """Numbers are not shared between classes, so they are Vulkan's bindings too."""
        return f"register({register_class}{self.registers.setdefault(name, len(self.registers))})"

    def input(self, scalar: str, numbers: Value) -> str:
        """Reads the one number, or the thread's own, from a buffer."""
        inputs = self.inputs[stored_as(scalar)]
        text = f"In_{stored_as(scalar)}[{len(inputs)}{' + thread' * (len(numbers) > 1)}]"
        inputs += numbers
        return f"({text} != 0u)" if scalar == "bool" else text

    def output(self, scalar: str, text: str) -> str:
        place = f"{self.outputs[stored_as(scalar)]}{' + thread' * (self.threads > 1)}"
        self.outputs[stored_as(scalar)] += self.threads
        return f"Out_{stored_as(scalar)}[{place}] = {text}{' ? 1u : 0u' * (scalar == 'bool')};"

    def type(self, type: Type) -> str:
        return self.declarator(type, "")

    def declarator(self, type: Type, name: str, order: str = "") -> str:
        element, lengths = innermost(type), "".join(f"[{length}]" for length in type.lengths)
        order *= is_matrix(element)
        if type == self.context.generic and not order:
            return f"T {name}".rstrip()
        words = order, str(element) if order else self.type_name(element), name
        return " ".join(filter(None, words)) + lengths

    def type_name(self, type: Type) -> str:
        if type == self.context.generic:
            return "T"
        if isinstance(type, Struct):
            require(self.structs.setdefault(type.name + self.suffix, type) == type)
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

    def member(self, member: Member, suffix: str = "") -> str:
        bits = f" : {member.bits}" * bool(member.bits)
        return f"{self.declarator(member.type, member.name + suffix, member.order)}{bits};"
