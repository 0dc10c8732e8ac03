"""Whether a SPIR-V module's blocks break Vulkan's relaxed layout rules, and so need `scalarBlockLayout`."""

from array import array
from dataclasses import dataclass

from shaderblame.formats.spirv import DECORATE, TYPE_ARRAY, TYPE_POINTER, TYPE_RUNTIME_ARRAY, instructions

TYPE_INT, TYPE_FLOAT, TYPE_VECTOR, TYPE_MATRIX, TYPE_STRUCT, MEMBER_DECORATE = 21, 22, 23, 24, 30, 72
ARRAY_STRIDE, MATRIX_STRIDE, OFFSET = 6, 7, 35
BLOCK_CLASSES = (2, 9, 12)
ROW = 16


@dataclass(frozen=True, slots=True)
class Placing:
    alignment: int
    """The base alignment."""
    scalar_bytes: int = 0
    vector_bytes: int = 0
    """Both are 0 unless it is a scalar or a vector."""
    is_relaxed: bool = True

    def fits(self, offset: int) -> bool:
        if not self.scalar_bytes:
            return offset % self.alignment == 0
        straddles = offset % ROW + self.vector_bytes > ROW
        return offset % self.scalar_bytes == 0 and not (straddles and offset % ROW)


def needs_scalar_layout(code: bytes) -> bool:
    types: dict[int, Placing] = {}
    numbers: dict[tuple[int, ...], int] = {}
    blocks = []
    for _, opcode, operands in instructions(array("I", code)):
        if opcode in (DECORATE, MEMBER_DECORATE):
            numbers[tuple(operands[:-1])] = operands[-1]
        elif opcode in (TYPE_INT, TYPE_FLOAT):
            types[operands[0]] = Placing(*[operands[1] // 8] * 3)
        elif opcode == TYPE_VECTOR and (scalar := types.get(operands[1])):
            size = scalar.alignment
            types[operands[0]] = Placing(size * (2 if operands[2] == 2 else 4), size, size * operands[2])
        elif opcode in (TYPE_ARRAY, TYPE_RUNTIME_ARRAY, TYPE_MATRIX) and (element := types.get(operands[1])):
            even = numbers.get((operands[0], ARRAY_STRIDE), 0) % element.alignment == 0
            types[operands[0]] = Placing(element.alignment, is_relaxed=element.is_relaxed and even)
        elif opcode == TYPE_STRUCT:
            members = {(operands[0], i): types[x] for i, x in enumerate(operands[1:]) if x in types}
            relaxed = (
                member.is_relaxed
                and member.fits(numbers.get((*place, OFFSET), 0))
                and numbers.get((*place, MATRIX_STRIDE), 0) % member.alignment == 0
                for place, member in members.items()
            )
            alignment = max((member.alignment for member in members.values()), default=1)
            types[operands[0]] = Placing(alignment, is_relaxed=all(relaxed))
        elif opcode == TYPE_POINTER and operands[1] in BLOCK_CLASSES and operands[2] in types:
            blocks.append(types[operands[2]])
    return not all(block.is_relaxed for block in blocks)
