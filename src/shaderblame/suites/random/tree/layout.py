"""Where the scalars of a type lie in a buffer, by Direct3D's rules."""

from dataclasses import dataclass, field

from shaderblame.hlsl.packing import ROW, vector_offset
from shaderblame.hlsl.types import Type
from shaderblame.suites.random.tree.scalars import DTYPES
from shaderblame.suites.random.tree.types import Struct, leaves


@dataclass(slots=True)
class LeafOffsets:
    in_rows: bool
    """Whether it is packed as a constant buffer."""
    row_major: bool
    """The default."""
    offsets: list[int] = field(default_factory=list)
    """In the order of the type's leaves."""
    size: int = 0

    def align(self, type: Type) -> None:
        self.size += -self.size % (ROW if self.in_rows else alignment(type))

    def vector(self, scalar: str, count: int) -> range:
        width = DTYPES[scalar].itemsize
        start = vector_offset(self.size, width, count, self.in_rows)
        self.size = start + width * count
        return range(start, self.size, width)

    def add(self, type: Type, order: str = "") -> "LeafOffsets":
        if type.lengths:
            for _ in range(type.lengths[0]):
                self.align(type)
                self.add(type.indexed(), order)
        elif isinstance(type, Struct):
            self.align(type)
            if type.base:
                self.add(type.base)
            for member in type.own:
                self.add(member.type, member.order)
            if not self.in_rows:
                self.align(type)
        elif len(type.shape) == 2:
            by_rows = order == "row_major" if order else self.row_major
            count, length = type.shape if by_rows else type.shape[::-1]
            lines = []
            for _ in range(count):
                if count > 1:
                    self.align(type)
                lines.append(self.vector(type.name, length))
            self.offsets += [at for row in (lines if by_rows else zip(*lines, strict=True)) for at in row]
        else:
            self.offsets += self.vector(leaves(type)[0].scalar, type.components)
        return self


def alignment(type: Type) -> int:
    return max(DTYPES[leaf.scalar].itemsize for leaf in leaves(type))


def offsets_of(type: Type, in_rows: bool, row_major: bool) -> list[int]:
    return LeafOffsets(in_rows, row_major).add(type).offsets


def size_of(type: Type, in_rows: bool, row_major: bool) -> int:
    return LeafOffsets(in_rows, row_major).add(type).size
