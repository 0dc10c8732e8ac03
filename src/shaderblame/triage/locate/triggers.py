"""Find and name the instruction that a back end mishandles.

LLVM IR can say much that DXIL and SPIR-V cannot: it can choose between pointers, use integers of any width,
and reach memory by bytes or as another type. A back end must rewrite each of these. So if one is left in a
reduced module, it is the trigger, and it says more to the back end's authors than the HLSL behind it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from shaderblame.formats.markdown import code
from shaderblame.triage.locate.instructions import (
    OWN_INTRINSIC,
    Instruction,
    instructions_of,
    with_types_spelt_out,
)

GLOBAL = re.compile(r'(?m)^(@(?:[\w.$]+|"[^"]*")) = .*')
POINTER = re.compile(r'\bptr(?: addrspace\(\d+\))? ([%@](?:[\w.$-]+|"[^"]*"))')
HINT = re.compile(r"\b(?:noundef|nonnull|noalias|align \d+|dereferenceable\(\d+\)) ")
NUMBER = r"<\d+ x \w+>|i\d+|half|float|double"
HELD = re.compile(rf'(?:alloca|global|constant|target\("[\w.]+",) ((?:\[\d+ x )*)({NUMBER}|%|<?\{{)')
FIRST_TYPE = re.compile(r"\w+ ((?:[<[]\d+ x )*\w+)")
ACCESSED = re.compile(rf"(?:load|store) ({NUMBER})")
BYTE_OFFSET = re.compile(r"getelementptr (?:\[\d+ x )?i8\b")
VARIABLE_INDEX = re.compile(r", i\d+ %")
TYPED_RESOURCE = "a typed resource"
MEMORIES = {
    r"addrspace\(3\)": "`groupshared` memory",
    r"addrspace\(1?2\)": "a constant buffer",
    r"TypedBuffer|Texture|spirv\.\w*Image": TYPED_RESOURCE,
    r"RawBuffer|VulkanBuffer": "a structured or raw buffer",
    r"^@": "a global",
    r"= alloca": "a local variable",
}


class Trigger(NamedTuple):
    phrase: str
    """It has no name or constant, so other shaders with the same bug share it."""
    instruction: Instruction


@dataclass(frozen=True, slots=True)
class Use:
    """An instruction, and the definitions through which it reaches memory."""

    instruction: Instruction
    addresses: tuple[str, ...]
    """Each `getelementptr` or cast that leads to its address, and last the variable or resource."""
    module: str

    @property
    def spelt_out(self) -> str:
        return with_types_spelt_out(self.instruction.text, self.module)

    @property
    def shape(self) -> str:
        return self.instruction.shape

    @property
    def opcode(self) -> str:
        return self.instruction.opcode

    @property
    def memory(self) -> str:
        text = self.addresses[-1] if self.addresses else self.shape
        return next((words for pattern, words in MEMORIES.items() if re.search(pattern, text)), "")

    @property
    def held(self) -> tuple[bool, str]:
        """Whether that memory is an array, and the type of its elements. A struct's is only its start."""
        found = HELD.search(self.addresses[-1]) if self.addresses else None
        return (bool(found[1]), found[2]) if found else (False, "")

    @property
    def pun(self) -> tuple[str, str]:
        """The scalar type or "struct" that its memory holds, and the type as which it reaches that."""
        held, found = self.held[1], FIRST_TYPE.match(self.shape)
        scalar = "struct" if held.endswith(("%", "{")) else held.strip("<>").rpartition(" ")[2]
        return scalar, found[1] if found else ""

    def with_memory(self, phrase: str) -> str:
        preposition = {"load": "from", "store": "to", "call": "on"}.get(self.opcode, "into")
        return f"{phrase} {preposition} {self.memory}" if self.memory else phrase


def choice_of_pointers(use: Use) -> str:
    found = re.match(r"(phi|select)(?: i1 \S+)? (ptr|target)\b", use.shape)
    return f"a {code(found[1])} of {'pointers' if found[2] == 'ptr' else 'resource handles'}" if found else ""


def odd_type(use: Use) -> str:
    if not (type := use.instruction.odd_type):
        return ""
    if use.opcode in ("load", "store"):
        return use.with_memory(code(f"{use.opcode} {type}"))
    is_cast = use.shape.endswith(f" to {type}")
    return f"{code(use.instruction.callee or use.opcode)} {'to' if is_cast else 'on'} {code(type)}"


def generic_intrinsic(use: Use) -> str:
    callee = use.instruction.callee
    is_generic = callee.startswith("llvm.") and not OWN_INTRINSIC.match(callee)
    return use.with_memory(code(callee)) if is_generic and use.instruction.work else ""


def access_as_another_type(use: Use) -> str:
    accessed, (_, element) = ACCESSED.match(use.shape), use.held
    if not accessed or not re.fullmatch(NUMBER, element) or element == "i8":
        return ""
    types = {accessed[1], element}
    if use.memory != TYPED_RESOURCE:  # any other memory can be reached by components
        types = {type.strip("<>").split()[-1] for type in types}
    return f"{use.with_memory(code(accessed[0]))} with {code(element)} elements" if len(types) > 1 else ""


def vector_index(use: Use) -> str:
    is_variable = use.opcode.endswith("element") and re.search(r"i\d+ %$", use.shape)
    return f"{code(use.opcode)} with a variable index" if is_variable else ""


def chain_of_indices(use: Use) -> str:
    if use.opcode != "getelementptr" or not VARIABLE_INDEX.search(use.shape):
        return ""
    is_chain = any(VARIABLE_INDEX.search(each) for each in use.addresses[:-1])
    return use.with_memory("a chain of `getelementptr`s with variable indices") if is_chain else ""


def negative_offset(use: Use) -> str:
    is_negative = use.opcode == "getelementptr" and re.search(r", i\d+ -\d", use.shape)
    return use.with_memory("a negative offset") if is_negative else ""


def offset_in_struct(use: Use) -> str:
    is_array, element = use.held
    if not (BYTE_OFFSET.match(use.shape) and element.endswith(("%", "{"))):
        return ""
    place = use.memory if "buffer" in use.memory else "an array of structs" if is_array else "a struct"
    offset = "a variable number of bytes" if VARIABLE_INDEX.search(use.shape) else "bytes"
    return f"a `getelementptr` by {offset} into {place}"


def offset_from_element(use: Use) -> str:
    """The optimiser makes this of `a[i + 1]`."""
    is_constant = BYTE_OFFSET.match(use.shape) and not VARIABLE_INDEX.search(use.shape)
    is_further = is_constant and any(VARIABLE_INDEX.search(each) for each in use.addresses[:-1])
    return "a constant offset in bytes from an element at a variable index" if is_further else ""


def vector_in_struct(use: Use) -> str:
    is_struct = use.opcode in ("alloca", "getelementptr") and "struct." in use.shape
    return "a struct that holds a vector" if is_struct and re.search(r"\{.*<\d+ x ", use.spelt_out) else ""


KINDS: tuple[Callable[[Use], str], ...] = (
    choice_of_pointers,
    odd_type,
    generic_intrinsic,
    access_as_another_type,
    vector_index,
    negative_offset,
    chain_of_indices,
    offset_in_struct,
    offset_from_element,
    vector_in_struct,
)
"""The rarest first, since a module may keep a common one only to reach the trigger."""


def uses_of(module: str) -> Iterator[Use]:
    definitions = {found[1]: found[0] for found in GLOBAL.finditer(module)}

    def addresses(text: str) -> tuple[str, ...]:
        pointers = POINTER.findall(HINT.sub("", text))
        target = definitions.get(pointers[-1 if text.startswith("store ") else 0], "") if pointers else ""
        if re.search("= (?:getelementptr|bitcast) ", target):
            return (target, *addresses(target))
        return (target,) if target else ()

    for instruction in instructions_of(module):
        yield Use(instruction, addresses(instruction.text), module)
        # A pointer may be defined in terms of itself in a block that cannot be reached.
        if instruction.result and not instruction.uses(instruction.result):
            definitions[instruction.result] = instruction.text


def triggers(before: str, after: str = "") -> list[Trigger]:
    """The candidates in a pass's input, the likeliest first. Given its output, only those that it changed."""
    uses = list(uses_of(before))
    changed = Counter(use.shape for use in uses) - Counter(each.shape for each in instructions_of(after))
    uses = [use for use in uses if use.shape in changed]
    return [Trigger(phrase, use.instruction) for kind in KINDS for use in uses if (phrase := kind(use))]
