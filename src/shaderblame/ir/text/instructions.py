"""The syntax of instructions."""

from shaderblame.ir.errors import Unsupported
from shaderblame.ir.text.module import Instruction, Operand
from shaderblame.ir.text.reader import CASTS, SIMPLE_TYPES, Reader
from shaderblame.ir.text.types import VOID

BINARY = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem", "icmp", "fcmp"}
)
PLAIN = frozenset(
    {"fneg", "freeze", "select", "extractelement", "insertelement", "shufflevector"}
    | {"store", "atomicrmw", "cmpxchg"}
)
TERMINATORS = frozenset({"br", "switch", "ret", "unreachable"})


def read_instruction(reader: Reader) -> Instruction:
    result = ""
    if reader.peek().startswith("%"):
        result = reader.take()
        reader.expect("=")
    if reader.peek() in ("tail", "musttail", "notail"):
        reader.take()
    opcode = reader.take()
    instruction = Instruction(opcode) if opcode in ("unreachable", "fence") else _read_body(reader, opcode)
    instruction.result, instruction.text = result, reader.text
    return instruction


def _read_body(reader: Reader, opcode: str) -> Instruction:
    words = reader.words_before_type()
    variant = words[-1] if words else ""
    if opcode in BINARY:
        left = reader.operand()
        reader.expect(",")
        # Invalid bitcode can give the operands different types. The disassembler then prints both.
        has_type = reader.peek() in SIMPLE_TYPES or reader.tokens[reader.position + 2 :][:1] == ["x"]
        return Instruction(
            opcode, left.type, (left, reader.operand() if has_type else reader.value(left.type)), variant
        )
    if opcode in CASTS:
        return reader.cast(opcode)
    if opcode in PLAIN:
        return Instruction(opcode, VOID, (reader.operand(), *reader.more_operands()), variant)
    match opcode:
        case "call":
            return _read_call(reader)
        case "load" | "alloca" | "getelementptr":
            return Instruction(opcode, reader.type(), reader.more_operands())
        case "extractvalue" | "insertvalue":
            return _read_member_access(reader, opcode)
        case "phi":
            return _read_phi(reader)
        case "br" | "switch":
            return _read_branch(reader, opcode)
        case "ret":
            return Instruction(opcode, VOID, () if reader.accept("void") else (reader.operand(),))
    raise Unsupported(f"instruction {opcode[:40]}", f"`{reader.text[:200]}`")


def _read_call(reader: Reader) -> Instruction:
    type_, callee = reader.type(), reader.take()
    reader.expect("(")
    arguments = reader.listed(reader.operand, ")")
    token = ""
    if '"convergencectrl"' in reader.tokens:
        token = reader.tokens[reader.tokens.index('"convergencectrl"') + 3]
    return Instruction("call", type_, arguments, callee, token=token)


def _read_member_access(reader: Reader, opcode: str) -> Instruction:
    operands = (reader.operand(), *reader.more_operands())
    indices = [reader.number()]
    while reader.accept(",") and reader.peek().isdecimal():
        indices.append(reader.number())
    return Instruction(opcode, VOID, operands, indices=tuple(indices))


def _read_phi(reader: Reader) -> Instruction:
    type_, values, labels = reader.type(), [], []
    while reader.accept("["):
        values.append(reader.value(type_))
        reader.expect(",")
        labels.append(reader.take())
        reader.expect("]")
        reader.accept(",")
    return Instruction("phi", type_, tuple(values), labels=tuple(labels))


def _read_branch(reader: Reader, opcode: str) -> Instruction:
    """Operands and labels in the order written: a switch's are its selector and default, then the cases."""
    operands: list[Operand] = []
    labels = []
    while reader.at_type():
        if reader.accept("label"):
            labels.append(reader.take())
        else:
            operands.append(reader.operand())
        _ = reader.accept(",") or reader.accept("[")
    return Instruction(opcode, VOID, tuple(operands), labels=tuple(labels))
