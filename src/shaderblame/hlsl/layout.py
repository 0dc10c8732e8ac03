"""Where each scalar of a type lies in a buffer, by Direct3D's rules."""

from dataclasses import dataclass, field

import numpy as np

from shaderblame.hlsl.packing import ROW, vector_offset
from shaderblame.hlsl.types import Enum, Member, Struct, Type, leaves, scalar_count

MOST_SCALARS = 1 << 16


class UnknownLayout(Exception):
    """The type has a bit-field, or a part whose type or length is not known."""


@dataclass(slots=True)
class Layout:
    """Built by `layout_of`, or member by member with `add_member`."""

    in_rows: bool
    """Whether it is packed as a constant buffer, in rows of 16 bytes."""
    row_major: bool = False
    """The order of the matrices that declare none."""
    native_half: bool = True
    offsets: list[int] = field(default_factory=list)
    """Of each of the type's `leaves`, in their order."""
    scalars: dict[str, tuple[int, np.dtype]] = field(default_factory=dict)
    """The offset and the type of each leaf, by its path."""
    size: int = 0

    def dtype(self, scalar: str) -> np.dtype:
        if not scalar:
            raise UnknownLayout
        return Type(scalar).dtype(self.native_half)

    def align(self, type: Type) -> None:
        """Advance to where an array element, a struct or a matrix of that type may start."""
        widest = max((self.dtype(leaf.scalar).itemsize for leaf in leaves(type.innermost)), default=1)
        self.size += -self.size % (ROW if self.in_rows else widest)

    def add_vector(self, scalar: str, count: int) -> range:
        width = self.dtype(scalar).itemsize
        start = vector_offset(self.size, width, count, self.in_rows)
        self.size = start + width * count
        return range(start, self.size, width)

    def add_member(self, member: Member) -> None:
        if member.bits:
            raise UnknownLayout
        end = self.size
        if member.offset is not None:
            self.size = member.offset
        self.add(member.type, member.order)
        self.size = max(self.size, end)

    def add(self, type: Type, order: str = "") -> None:
        if 0 in type.lengths:
            raise UnknownLayout
        if type.lengths:
            for _ in range(type.lengths[0]):
                self.align(type)
                self.add(type.indexed(), order)
        elif isinstance(type, Struct):
            self.align(type)
            if type.base:
                self.add(type.base)
            for member in type.own:
                self.add_member(member)
            if not self.in_rows:
                self.align(type)
        elif type.is_matrix:
            by_rows = order == "row_major" if order else self.row_major
            count, length = type.shape if by_rows else type.shape[::-1]
            lines = []
            for _ in range(count):
                if count > 1:
                    self.align(type)
                lines.append(self.add_vector(type.name, length))
            self.offsets += [at for row in (lines if by_rows else zip(*lines, strict=True)) for at in row]
        elif type.numeric or isinstance(type, Enum):
            self.offsets += self.add_vector(leaves(type)[0].scalar, type.components)
        else:
            raise UnknownLayout


def layout_of(type: Type, in_rows: bool, row_major: bool = False, native_half: bool = True) -> Layout:
    """The layout of one element of a structured buffer, or of a constant buffer. Raises `UnknownLayout`.

    For `struct B { double d; int i; }; struct D : B { int j; };` a structured buffer's stride is 24, since
    a base keeps its tail padding.
    """
    if scalar_count(type) > MOST_SCALARS:
        raise UnknownLayout
    layout = Layout(in_rows, row_major, native_half)
    layout.add(type)
    pairs = zip(leaves(type), layout.offsets, strict=True)
    layout.scalars = {leaf.path: (offset, layout.dtype(leaf.scalar)) for leaf, offset in pairs}
    return layout
