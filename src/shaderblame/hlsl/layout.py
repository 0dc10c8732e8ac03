"""Where each scalar of a buffer lies, by Direct3D's rules, so that data can follow a changed declaration."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from shaderblame.hlsl.packing import ROW, vector_offset
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.types import Type

PACK_OFFSET = re.compile(r"packoffset \( c(\d+)(?: \. ([xyzw]))?")
Path = tuple[str | int, ...]


class UnknownLayout(Exception):
    pass


@dataclass(slots=True)
class Layout:
    program: Program
    flags: Sequence[str]
    in_rows: bool
    """Whether it is packed as a constant buffer."""
    scalars: dict[Path, tuple[int, np.dtype]] = field(default_factory=dict)
    size: int = 0

    def align(self, multiple: int) -> None:
        self.size += -self.size % multiple

    def fields(self, type: Type) -> list[Symbol]:
        members = self.program.members(type)
        return [s for s in members if s.sort is Sort.VARIABLE and "static" not in s.qualifiers]

    def alignment(self, type: Type) -> int:
        if type.scalar.numeric:
            return type.dtype("-enable-16bit-types" in self.flags).itemsize
        return max((self.alignment(self.program.declared_type(s)) for s in self.fields(type)), default=1)

    def add_members(self, members: Sequence[Symbol], path: Path = ()) -> None:
        rows_first = "-Zpr" in self.flags or re.search(r"pack_matrix\W+row", self.program.source)
        for member in members:
            if member.declaration.find("bitfield_clause"):
                raise UnknownLayout
            if placed := PACK_OFFSET.search(member.declaration.text):
                self.size = ROW * int(placed[1]) + 4 * "xyzw".index(placed[2] or "x")
            row_major = "row_major" in member.qualifiers or (
                rows_first and "column_major" not in member.qualifiers
            )
            self.add(self.program.declared_type(member), (*path, member.name), bool(row_major))

    def add(self, type: Type, path: Path = (), row_major: bool = False) -> None:
        if not type.name or 0 in type.lengths:
            raise UnknownLayout
        outer = ROW if self.in_rows else self.alignment(type)
        if type.lengths:
            for i in range(type.lengths[0]):
                self.align(outer)
                self.add(type.indexed(), (*path, i), row_major)
        elif not type.numeric:
            self.align(outer)
            self.add_members(self.fields(type), path)
            self.align(1 if self.in_rows else outer)
        elif len(type.shape) == 2:
            lines, length = type.shape if row_major else type.shape[::-1]
            for i in range(lines):
                self.align(outer if lines > 1 else 1)
                self.add(Type(type.name, (length,)), (*path, i))
        else:
            dtype = type.dtype("-enable-16bit-types" in self.flags)
            self.size = vector_offset(self.size, dtype.itemsize, type.components, self.in_rows)
            for i in range(type.components):
                self.scalars[(*path, i)] = self.size, dtype
                self.size += dtype.itemsize


def essential(path: Path) -> Path:
    """The first element of an array or a vector stays itself when it becomes a scalar."""
    return essential(path[:-1]) if path and path[-1] == 0 else path


@np.errstate(all="ignore")
def rearranged(data: bytes, old: Layout, new: Layout) -> bytes:
    """Each scalar keeps its value. A constant buffer is one element, however long."""
    old_size = (
        max(offset + dtype.itemsize for offset, dtype in old.scalars.values()) if old.in_rows else old.size
    )
    new_size = (
        max(offset + dtype.itemsize for offset, dtype in new.scalars.values()) if new.in_rows else new.size
    )
    count = 1 if old.in_rows else len(data) // old_size
    before = np.frombuffer(data.ljust(old_size, b"\0"), np.uint8, count * old_size).reshape(count, old_size)
    after = np.zeros((count, new_size + -new_size % (ROW if new.in_rows else 1)), np.uint8)
    sources = {essential(path): place for path, place in old.scalars.items()}
    for path, (offset, dtype) in new.scalars.items():
        if source := sources.get(essential(path)):
            values = before[:, source[0] : source[0] + source[1].itemsize].copy().view(source[1])
            after[:, offset : offset + dtype.itemsize] = values.astype(dtype).view(np.uint8)
    return after.tobytes()
