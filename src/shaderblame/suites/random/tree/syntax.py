"""The base classes of expressions and statements. Each node types, evaluates and prints itself."""

from collections.abc import Iterable, Sequence

from shaderblame.hlsl.types import Type
from shaderblame.suites.random.tree.machine import Cells, Thread
from shaderblame.suites.random.tree.nodes import Node, Undefined, Value, children, require
from shaderblame.suites.random.tree.printer import Printer


class Expression(Node):
    type: Type
    writable = False
    braced = False
    """Whether it prints as a list in braces, which only an initialiser may be."""

    def __post_init__(self) -> None:
        require(self.braced or not any(part.braced for part in self.operands()))
        self.type = self.typed()

    def operands(self) -> list["Expression"]:
        return [child for child in children(self) if isinstance(child, Expression)]

    def typed(self) -> Type:
        """Raises `Invalid`."""
        raise NotImplementedError

    def compute(self, thread: Thread) -> Value:
        return self.locate(thread).load(thread)

    def locate(self, thread: Thread) -> Cells:
        raise NotImplementedError

    def text(self, printer: Printer) -> str:
        raise NotImplementedError

    def target_text(self, printer: Printer) -> str:
        """Its text on the left of an assignment."""
        return self.text(printer)

    def value(self, thread: Thread) -> Value:
        try:
            value = self.compute(thread)
        except Undefined as error:
            error.node = error.node or self
            raise
        thread.machine.seen.setdefault(self, value)
        return value


class Statement(Node):
    def run(self, threads: Sequence[Thread]) -> None:
        """Execute it in the threads that reach it together."""
        for thread in threads:
            self.step(thread)

    def step(self, thread: Thread) -> None:
        raise NotImplementedError

    def lines(self, printer: Printer) -> list[str]:
        raise NotImplementedError

    def unwrapped(self) -> Iterable[list["Statement"]]:
        """For control flow, each of its blocks as plain statements that might take its place."""
        return ()


Block = tuple[Statement, ...]


def run_block(block: Block, threads: Sequence[Thread]) -> None:
    for statement in block:
        if not (threads := [thread for thread in threads if not thread.jump]):
            return
        machine = threads[0].machine
        machine.has_branched |= len(threads) < len(machine.threads)
        machine.reached.add(statement)
        statement.run(threads)


def end_jump(threads: Sequence[Thread], jump: str) -> None:
    """The threads that made this jump have reached its target."""
    for thread in threads:
        thread.jump = "" if thread.jump == jump else thread.jump
