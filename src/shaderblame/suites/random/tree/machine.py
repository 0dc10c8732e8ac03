"""The state of one group of threads while the tree evaluates itself."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from shaderblame.suites.random.tree.nodes import Node, Undefined, Value, defined
from shaderblame.suites.random.tree.scalars import converted

READ, WRITE = "read", "write"
Memory = dict[str, Value]


def copied(memory: Memory) -> Memory:
    return {name: list(value) for name, value in memory.items()}


class Machine:
    def __init__(self, threads: int, wave_size: int) -> None:
        self.wave_size = wave_size
        self.threads = [Thread(self, index) for index in range(threads)]
        self.shared: Memory = {}
        self.accesses: dict[tuple[str, str, int], frozenset[tuple[int, str]]] = {}
        """By storage, variable and scalar: which thread did what since the last barrier."""
        self.seen: dict[Node, Value] = {}
        """The first value of each expression."""
        self.reached: set[Node] = set()
        """The statements that some thread has run."""
        self.diverged = False
        """Whether a wave operation came after threads had diverged."""
        self.has_branched = False

    def copy(self) -> "Machine":
        other = Machine(0, self.wave_size)
        other.shared, other.accesses = copied(self.shared), dict(self.accesses)
        other.threads = [Thread(other, thread.index, copied(thread.memory)) for thread in self.threads]
        return other


@dataclass(eq=False, slots=True)
class Thread:
    machine: Machine
    index: int
    memory: Memory = field(default_factory=dict)
    outputs: dict[str, Value] = field(default_factory=lambda: defaultdict(list))
    jump: str = ""
    """`break`, `continue` or `return`, while the thread is on its way to the target."""
    returned: Value = field(default_factory=list)


@dataclass(slots=True)
class Cells:
    """Some scalars of a variable."""

    memory: Value
    indices: Sequence[int]
    shared: tuple[str, str] | None = None
    """The storage and the name, if other threads can write there."""
    bit_field: tuple[str, int] | None = None
    as_bits: bool = False
    """Whether they will be compared as bits, which would show the sign of a zero."""

    def part(self, start: int, count: int) -> "Cells":
        return Cells(
            self.memory, self.indices[start : start + count], self.shared, self.bit_field, self.as_bits
        )

    def touch(self, thread: Thread, way: str) -> None:
        """Check for a race. Threads may share a scalar if all read it, or all use one commutative atomic."""
        if self.shared and len(thread.machine.threads) > 1:
            for index in self.indices:
                earlier = thread.machine.accesses.get((*self.shared, index), frozenset())
                defined(all(other == thread.index or how == way != WRITE for other, how in earlier))
                thread.machine.accesses[*self.shared, index] = earlier | {(thread.index, way)}

    def load(self, thread: Thread, way: str = READ) -> Value:
        if self.shared:
            self.touch(thread, way)
        value = [self.memory[index] for index in self.indices]
        if None in value:
            raise Undefined
        return value

    def store(self, thread: Thread, value: Value, way: str = WRITE) -> None:
        self.touch(thread, way)
        for index, number in zip(self.indices, value, strict=True):
            defined(number or not (self.as_bits and isinstance(number, float)))
            self.memory[index] = converted(number, *self.bit_field) if self.bit_field else number
