"""Read what the DXIL validator and LLVM's IR reader say, and find the instruction that they mean."""

import re

from shaderblame.formats.markdown import code
from shaderblame.triage.locate.instructions import Instruction, instructions_of, with_types_spelt_out
from shaderblame.triage.locate.triggers import BYTE_OFFSET, Use, uses_of

NOTE = re.compile(r"note: at '(.+)' in block")
QUOTED = re.compile(r"'([^']+)'")
ABOUT_UNDEFINED = re.compile(r"(?i)undef|uninitial|out-of-bounds")
ABOUT_METADATA = re.compile(r"(?i)\bflags?\b|metadata|signature|semantic|thread group|resource")
ABOUT_OPCODE = re.compile("must be of an allowed type|not a DXIL function")
CRASHES_PRINTER = "an instruction that crashes LLVM's printer"
POINTER_CAST = re.compile(r"bitcast ptr\b")
TYPE = r"<\d+ x \w+>|\b(?:i\d+|half|float|double)\b"


def first_complaint(detail: str) -> str:
    """The validator's first error, with its note."""
    return next((each for each in re.split(r"(?m)^(?=.*\berror: )", detail) if each.strip()), "").strip()


def is_from_bitcode_reader(complaint: str) -> bool:
    """The validator starts its own messages with "error:", and passes on the reader's as they are."""
    return bool(complaint) and "error: " not in complaint


def rejected_instruction(complaint: str, module: str) -> Instruction | None:
    """The instruction of the back end's last module that a complaint quotes, or that has what it names."""
    instructions = instructions_of(module)
    if note := NOTE.search(complaint):
        # The validator prints LLVM 3.7's syntax, with typed pointers, but values keep their names.
        quoted = Instruction(note[1])
        words = set(re.findall(r"[%@]?[\w.]+", quoted.text))
        alike = [each for each in instructions if each.opcode == quoted.opcode]

        def likeness(each: Instruction) -> tuple[bool, int]:
            return each.result == quoted.result, len(words & set(re.findall(r"[%@]?[\w.]+", each.text)))

        return max(alike, key=likeness, default=None)
    return next((each for each in instructions if has_quoted_name(each, complaint, module)), None)


def has_quoted_name(instruction: Instruction, complaint: str, module: str) -> bool:
    """Whether it uses a value or a type that the complaint quotes, if only within a struct."""
    text = with_types_spelt_out(instruction.text, module)
    return any(re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", text) for name in QUOTED.findall(complaint))


def behind_cast(cast: Instruction, module: str) -> Use | None:
    """The instruction that makes a cast of a pointer necessary: an offset in bytes, or else the access.

    DXIL has typed pointers, so a late pass inserts a cast wherever memory is reached as another type.
    """
    if not POINTER_CAST.match(cast.operation):
        return None
    uses = list(uses_of(module))
    place = [use.instruction for use in uses].index(cast)
    makers = (use for use in reversed(uses[:place]) if cast.uses(use.instruction.result))
    users = (use for use in uses[place:] if use.instruction.uses(cast.result))
    maker = next(makers, None)
    return maker if maker and BYTE_OFFSET.match(maker.shape) else next(users, None)


def what_is_wrong(message: str, instruction: Instruction) -> str:
    """The fault in words for a title. Of broken IR, the parser often says only what it expected."""
    opcode = code(instruction.callee or instruction.opcode)
    types = list(dict.fromkeys(re.findall(TYPE, instruction.operation)))
    if "<badref>" in instruction.text:
        return f"{opcode} uses a deleted value"
    if message.startswith("expected"):
        return f"{opcode} of `{types[0]}` and `{types[1]}`" if len(types) > 1 else f"a malformed {opcode}"
    return QUOTED.sub(lambda found: "a value" if found[1][0] == "%" else code(found[1]), message).rstrip("!")
