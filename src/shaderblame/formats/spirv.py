"""Read and edit the parts of a valid SPIR-V module that a device needs."""

from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

HEADER_WORDS = 5
EXTENSION, ENTRY_POINT, EXECUTION_MODE, CAPABILITY, TYPE_IMAGE, DECORATE = 10, 15, 16, 17, 25, 71
TYPE_ARRAY, TYPE_RUNTIME_ARRAY, TYPE_POINTER, VARIABLE = 28, 29, 32, 59
NAME, TYPE_SAMPLER, TYPE_SAMPLED_IMAGE = 5, 26, 27
LOCAL_SIZE = 17
BUFFER_DIMENSION = 5
# The operands that can name a variable, in loads, stores, copies, calls and access chains.
POINTER_OPERANDS = {
    **dict.fromkeys((60, 61, 65, 66, 67, 68, 70, 83, 124), slice(2, 3)),
    **dict.fromkeys((62, 63), slice(0, 2)),
    **dict.fromkeys((57, 169), slice(3, None)),
    245: slice(2, None),
    254: slice(0, 1),
}
COMPARING_SAMPLES = (89, 90, 97)
ATOMIC_FORMATS = (24, 33, 40, 41)
# Vulkan's descriptor types: by whether an image is a buffer and its Sampled operand, by a type's opcode, and
# by a pointer's storage class.
IMAGE_TYPES = {(False, 1): 2, (False, 2): 3, (True, 1): 4, (True, 2): 5}
SAMPLER_TYPES = {TYPE_SAMPLER: 0, TYPE_SAMPLED_IMAGE: 1}
BUFFER_TYPES = {2: 6, 12: 7}
FLOAT_CONTROLS = {
    4459: "DenormPreserve",
    4460: "DenormFlushToZero",
    4461: "SignedZeroInfNanPreserve",
    4462: "RoundingModeRTE",
    4463: "RoundingModeRTZ",
}
BINDING, DESCRIPTOR_SET = 33, 34
IMAGE_FORMAT_OPERAND = 7
UNLINKED = 1 << 16
"""`linked` gives bindings from this number on to the variables that the test does not bind."""
READ_WITHOUT_FORMAT, WRITE_WITHOUT_FORMAT = 55, 56
ARITHMETIC_CAPABILITY, PARTITIONED_CAPABILITY = 63, 5297
PARTITION, GROUP_ARITHMETIC, FIRST_PARTITIONED_OPERATION = 5296, range(349, 365), 6


@dataclass(slots=True)
class Needs:
    capabilities: set[int] = field(default_factory=set)
    extensions: set[str] = field(default_factory=set)
    entries: list[str] = field(default_factory=list)
    descriptors: list[tuple[int, int, int | None]] = field(default_factory=list)
    """(set, binding, type) of the resources that the code uses."""
    compares_depths: bool = False
    float_controls: set[str] = field(default_factory=set)
    """By the names of the device's properties."""
    threads: tuple[int, ...] = (1, 1, 1)


def instructions(words: array) -> Iterator[tuple[int, int, array]]:
    """The place of the first operand, the opcode and the operands."""
    at = HEADER_WORDS
    while at < len(words):
        end = at + max(words[at] >> 16, 1)
        yield at + 1, words[at] & 0xFFFF, words[at + 1 : end]
        at = end


def string(operands: array) -> str:
    return operands.tobytes().partition(b"\0")[0].decode(errors="replace")


def needs(code: bytes) -> Needs:
    found = Needs()
    used: set[int] = set()
    decorations: dict[tuple[int, int], int] = {}
    types: dict[int, int | None] = {}
    for _, opcode, operands in instructions(array("I", code)):
        if opcode == CAPABILITY:
            found.capabilities.add(operands[0])
        elif opcode == EXTENSION:
            found.extensions.add(string(operands))
        elif opcode == ENTRY_POINT:
            found.entries.append(string(operands[2:]))
        elif opcode in POINTER_OPERANDS:
            used.update(operands[POINTER_OPERANDS[opcode]])
        elif opcode in COMPARING_SAMPLES:
            found.compares_depths = True
        elif opcode in SAMPLER_TYPES:
            types[operands[0]] = SAMPLER_TYPES[opcode]
        elif opcode == EXECUTION_MODE and operands[1] == LOCAL_SIZE:
            found.threads = tuple(operands[2:])
        elif opcode == EXECUTION_MODE and operands[1] in FLOAT_CONTROLS:
            found.float_controls.add(f"shader{FLOAT_CONTROLS[operands[1]]}Float{operands[2]}")
        elif opcode == DECORATE and operands[1] in (BINDING, DESCRIPTOR_SET):
            decorations[operands[0], operands[1]] = operands[2]
        elif opcode == TYPE_IMAGE:
            types[operands[0]] = IMAGE_TYPES.get((operands[2] == BUFFER_DIMENSION, operands[6]))
        elif opcode in (TYPE_ARRAY, TYPE_RUNTIME_ARRAY):
            types[operands[0]] = types.get(operands[1])
        elif opcode == TYPE_POINTER:
            types[operands[0]] = BUFFER_TYPES.get(operands[1], types.get(operands[2]))
        elif opcode == VARIABLE:
            types[operands[1]] = types.get(operands[0])
    found.descriptors = [
        (decorations.get((variable, DESCRIPTOR_SET), 0), decorations[variable, BINDING], types.get(variable))
        for variable in sorted(used)
        if (variable, BINDING) in decorations
    ]
    return found


def without_idle_partitions(code: bytes) -> bytes:
    """DXC 1.8 asks for an NVIDIA extension in every module with wave arithmetic, even where it is unused."""
    words = array("I", code)
    kept = words[:HEADER_WORDS]
    for at, opcode, operands in instructions(words):
        if opcode == PARTITION or (opcode in GROUP_ARITHMETIC and operands[3] >= FIRST_PARTITIONED_OPERATION):
            return code
        if opcode == CAPABILITY and operands[0] == PARTITIONED_CAPABILITY:
            operands[0] = ARITHMETIC_CAPABILITY
        if opcode != EXTENSION or not string(operands).endswith("shader_subgroup_partitioned"):
            kept += words[at - 1 : at] + operands
    return kept.tobytes()


def with_formats_from_views(code: bytes, keep_atomic: bool) -> bytes:
    """In HLSL the view decides a resource's format. Compilers guess one, and Vulkan holds them to it."""
    words = array("I", code)
    for at, opcode, operands in instructions(words):
        if opcode == TYPE_IMAGE and not (keep_atomic and operands[IMAGE_FORMAT_OPERAND] in ATOMIC_FORMATS):
            words[at + IMAGE_FORMAT_OPERAND] = 0
    declare = 2 << 16 | CAPABILITY
    words[HEADER_WORDS:HEADER_WORDS] = array(
        "I", (declare, READ_WITHOUT_FORMAT, declare, WRITE_WITHOUT_FORMAT)
    )
    return words.tobytes()


def linked(code: bytes, places: Mapping[str, tuple[int, int]]) -> bytes:
    """The variables of those names get that set and binding. A counter goes by `NAME.counter`."""
    words, names = array("I", code), {}
    for at, opcode, operands in instructions(words):
        if opcode == NAME:
            name = string(operands[1:])
            names[operands[0]] = f"{name[12:]}.counter" if name.startswith("counter.var.") else name
        elif opcode == DECORATE and operands[1] in (BINDING, DESCRIPTOR_SET):
            place = places.get(names.get(operands[0], ""), (0, UNLINKED + operands[0]))
            words[at + 2] = place[operands[1] == BINDING]
    return words.tobytes()
