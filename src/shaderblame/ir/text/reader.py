"""The tokens of one statement, and the types and operands that they spell."""

import re
from collections.abc import Callable
from typing import NoReturn, TypeVar

from shaderblame.ir.errors import Unsupported
from shaderblame.ir.text.module import Instruction, Operand
from shaderblame.ir.text.types import (
    I8,
    VOID,
    Array,
    Float,
    Int,
    Pointer,
    Struct,
    TargetType,
    Type,
    Vector,
    scalars,
)

T = TypeVar("T")

TOKEN = re.compile(r'[%@!c]?"[^"]*"|[%@!#]?[-+\w.$]+|;.*|/\*.*?\*/|\S')
START_OF_TYPE = re.compile(r"[%\[{<]|(?:ptr|target|i\d+)$")
LITERAL = re.compile(r'[-+\d%@]|f0x|c"|(?:true|false|undef|poison|null|none|zeroinitializer)$')
ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
SIMPLE_TYPES: dict[str, Type] = {
    **{f"i{bits}": Int(bits) for bits in (1, 8, 16, 32, 64)},
    **{"half": Float(16), "float": Float(32), "double": Float(64)},
    **dict.fromkeys(("void", "token", "label", "metadata", "opaque", "..."), VOID),
}
BYTES = [Operand(I8, str(byte)) for byte in range(256)]
OPENERS = {"[": "]", "{": "}", "<": ">", "(": ")"}
CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"bitcast", "addrspacecast", "ptrtoint", "ptrtoaddr", "inttoptr"}
)
COMPOUND_VALUES = CASTS | {"getelementptr", "splat", "[", "{", "<"}


class Reader:
    """Attributes and flags are skipped wherever they stand, so that new ones do no harm."""

    def __init__(self, text: str, named_type: Callable[[str], Type]) -> None:
        self.text, self.named_type = text, named_type
        self.tokens: list[str] = TOKEN.findall(text)
        if "/*" in text:  # LLVM explains some immediate arguments in comments
            self.tokens = [token for token in self.tokens if not token.startswith("/*")]
        if self.tokens and self.tokens[-1].startswith(";"):
            self.text = text.removesuffix(self.tokens.pop()).rstrip()
        self.tokens.append("")
        self.position = 0

    def fail(self, expected: str) -> NoReturn:
        found = repr(self.peek()) if self.peek() else "the end"
        raise Unsupported("unreadable IR", f"expected {expected} but found {found} in `{self.text[:200]}`")

    def peek(self) -> str:
        return self.tokens[self.position]

    def take(self) -> str:
        if not (token := self.tokens[self.position]):
            self.fail("more")
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        if self.tokens[self.position] != token:
            return False
        self.position += 1
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(repr(token))

    def number(self) -> int:
        if not self.peek().isdecimal():
            self.fail("a number")
        return int(self.take())

    def listed(self, item: Callable[[], T], closer: str) -> tuple[T, ...]:
        items: list[T] = []
        while not self.accept(closer):
            if items:
                self.expect(",")
            items.append(item())
        return tuple(items)

    def skip_attribute(self) -> str:
        word = self.take()
        if word == "align":
            self.number()
        elif self.accept("("):
            self.skip_to_closing_parenthesis()
        return word

    def skip_to_closing_parenthesis(self) -> None:
        depth = 1
        while depth:
            token = self.take()
            depth += (token == "(") - (token == ")")

    def words_before_type(self) -> list[str]:
        words = []
        while not self.at_type():
            words.append(self.skip_attribute())
        return words

    def at_type(self) -> bool:
        token = self.tokens[self.position]
        return token in SIMPLE_TYPES or bool(START_OF_TYPE.match(token))

    def address_space(self) -> int:
        if not self.accept("addrspace"):
            return 0
        self.expect("(")
        space = self.number()
        self.expect(")")
        return space

    def type(self) -> Type:
        type_ = self.base_type()
        while self.tokens[self.position] in ("*", "addrspace", "("):
            if self.accept("("):
                # A function's type stands for its result's, as it does in a call.
                self.skip_to_closing_parenthesis()
            else:
                type_ = Pointer(self.address_space())
                self.expect("*")
        return type_

    def base_type(self) -> Type:
        if simple := SIMPLE_TYPES.get(self.tokens[self.position]):
            self.position += 1
            return simple
        if not self.at_type():
            self.fail("a type")
        match token := self.take():
            case "ptr":
                return Pointer(self.address_space())
            case "target":
                return self.target_type()
            case "{":
                return Struct(self.listed(self.type, "}"))
            case "<" if self.accept("{"):
                fields = self.listed(self.type, "}")
                self.expect(">")
                return Struct(fields, packed=True)
            case "<" | "[":
                count = self.number()
                self.expect("x")
                element = self.type()
                self.expect(OPENERS[token])
                return Vector(element, count) if token == "<" else Array(element, count)
        return self.named_type(token) if token.startswith("%") else Int(int(token[1:]))

    def target_type(self) -> TargetType:
        self.expect("(")
        name, types, numbers = self.take().strip('"'), [], []
        while self.accept(","):
            if self.at_type():
                types.append(self.type())
            else:
                numbers.append(self.number())
        self.expect(")")
        return TargetType(name, tuple(types), tuple(numbers))

    def operand(self) -> Operand:
        return self.value(self.type())

    def value(self, type_: Type) -> Operand:
        while not LITERAL.match(self.tokens[self.position]):
            if self.peek() in COMPOUND_VALUES:
                return Operand(type_, self.compound_value(type_))
            if not self.peek()[:1].isalpha():
                self.fail("a value")
            self.skip_attribute()
        token = self.take()
        if token.startswith('c"'):
            return Operand(type_, tuple(BYTES[byte] for byte in unescape(token[2:-1])))
        if token.endswith("nan") and token[0] in "+-" and self.accept("("):
            token += ":" + self.take()
            self.expect(")")
        return Operand(type_, token)

    def compound_value(self, type_: Type) -> tuple[Operand, ...] | Instruction:
        match token := self.take():
            case "<" if self.accept("{"):
                members = self.listed(self.operand, "}")
                self.expect(">")
                return members
            case "<" | "[" | "{":
                return self.listed(self.operand, OPENERS[token])
            case "splat" if isinstance(type_, Vector):
                self.expect("(")
                return self.listed(self.operand, ")") * len(scalars(type_))
        while not self.accept("("):
            self.take()
        expression = self.element_pointer() if token == "getelementptr" else self.cast(token)
        self.expect(")")
        return expression

    def more_operands(self) -> tuple[Operand, ...]:
        """Those that follow commas, up to the alignment or the metadata."""
        operands = []
        while self.accept(",") and self.at_type():
            operands.append(self.operand())
        return tuple(operands)

    def element_pointer(self) -> Instruction:
        return Instruction("getelementptr", self.type(), self.more_operands())

    def cast(self, opcode: str) -> Instruction:
        source = self.operand()
        self.expect("to")
        return Instruction(opcode, self.type(), (source,))


def unescape(text: str) -> bytes:
    return ESCAPE.sub(lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]), text.encode())
