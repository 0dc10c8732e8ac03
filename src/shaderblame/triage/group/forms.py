"""Forms of LLVM IR that DXIL and SPIR-V lack, and that a back end must therefore rewrite.

Where a back end has no rule for a form, whichever pass first meets it may crash, break the IR or leave
it for the validator. So the form identifies the cause, and the pass and the message are incidental.
"""

import re
from collections.abc import Sequence

from shaderblame.triage.locate.instructions import Instruction
from shaderblame.triage.locate.triggers import (
    access_as_another_type,
    choice_of_pointers,
    offset_from_element,
    uses_of,
)

POINTER_USES = {
    "choice of pointers": r"^(?:phi|select i1 %,) ptr\b",
    "byte offset": r"^getelementptr (?:\[\d+ x )?i8\b",
    "byte offset in a constant": r"getelementptr \(i8\b",
    "64-bit access": r"^(?:load|store) i64\b",
}
"""What DXIL's typed pointers may be unable to express, with a pattern for each."""
ADDRESSING = {
    "choice of pointers": choice_of_pointers,
    "access as another type": access_as_another_type,
    "offset from an element": offset_from_element,
}
"""Several passes have a rule for each of these, so they identify a cause only together with the stage."""
LONG_VECTOR = "long vector"
MEMORY_INTRINSIC = re.compile(r"llvm\.(mem\w+)")


def type_form(instruction: Instruction) -> str:
    """Bytes have their own legalisation, and so has memory. Other widths are all alike."""
    type = instruction.odd_type
    if not type or type.startswith("<"):
        return type and LONG_VECTOR
    what = "in memory" if instruction.opcode in ("load", "store") else "arithmetic"
    return f"{'i8' if type == 'i8' else 'odd width'} {what}"


def odd_form(instructions: Sequence[Instruction]) -> str:
    """An odd type in memory is also computed with, so memory comes first."""
    forms = set(filter(None, map(type_form, instructions)))
    return min(forms, key=lambda form: (form != LONG_VECTOR, "memory" not in form, form), default="")


def form_among(instructions: Sequence[Instruction]) -> str:
    """The first use of a pointer that they have, or else an odd type."""
    shapes = "\n".join(each.shape for each in instructions)
    uses = (words for words, pattern in POINTER_USES.items() if re.search(pattern, shapes, re.M))
    return next(uses, "") or odd_form(instructions)


def memory_call(instructions: Sequence[Instruction]) -> str:
    """`memset`, or else `memmove`, or else `memcpy`, which any copy of a struct may leave."""
    calls = (MEMORY_INTRINSIC.match(each.callee) for each in instructions)
    return max((found[1] for found in calls if found), default="")


def addressing_form(*modules: str) -> str:
    uses = [use for module in modules for use in uses_of(module)]
    return next((form for form, has in ADDRESSING.items() if any(map(has, uses))), "")
