"""The syntax of a module."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from shaderblame.ir.errors import MalformedIR
from shaderblame.ir.text.instructions import TERMINATORS, read_instruction
from shaderblame.ir.text.module import Function, Global, Instruction, Module, Parameter
from shaderblame.ir.text.reader import Reader
from shaderblame.ir.text.types import VOID, DataLayout, Int, Type

DEFINITION = re.compile(
    r'^((?:%"[^"]*"|%\S+)(?= = type )|!\S+|attributes #\d+|target \w+) = (?:type )?(.*)', re.MULTILINE
)
ATTRIBUTE = re.compile(r'"([^"]*)"(?:="([^"]*)")?')
LABEL = re.compile(r'; <label>:(\d+)|("[^"]*"|[-\w.$]+):')
LOCATION = re.compile(r"!dbg (!\d+)")
DEBUG_FIELD = re.compile(r'(\w+): ("[^"]*"|!?\w+)')
ANNOTATION = re.compile(
    r"#dbg_|(?:tail )?call void (?:\(\.\.\.\) )?@llvm\.(?:dbg\.|experimental\.noalias\.|spv\.\w+\.merge)"
)
LOCAL = re.compile(r'%(?:[-\w.$]+|"[^"]*")')
"""The name of a value, a block or a type."""
REMEMBERED_LINES = 4096


def parse(text: str) -> Module:
    return _Parser(text).module()


@functools.lru_cache(REMEMBERED_LINES)
def _instruction(text: str, types: tuple[tuple[str, Type], ...]) -> Instruction:
    """The result is cached, because shaders that run one after another have most lines in common."""

    def named_type(name: str) -> Type:
        if name not in dict(types):
            raise MalformedIR("malformed IR", f"the type {name} is not defined")
        return dict(types)[name]

    return read_instruction(Reader(text, named_type))


class _Parser:
    """Types, attributes and metadata are read when something refers to them, which most never are."""

    def __init__(self, text: str) -> None:
        self.lines: Iterator[str] = (line.strip() for line in text.split("\n"))
        self.definitions = {name: body.strip() for name, body in DEFINITION.findall(text)}
        self.types: dict[str, Type] = {}
        self.debug_fields = functools.cache(self.read_debug_fields)
        self.lines_of = functools.cache(self.read_lines)

    def reader(self, text: str) -> Reader:
        return Reader(text, self.named_type)

    def module(self) -> Module:
        module = Module(
            metadata=functools.cache(lambda name: self.node(self.reader(self.definitions.get(name, "!{}")))),
            lines=lambda text: self.lines_of(found[1]) if (found := LOCATION.search(text)) else (),
            triple=self.definitions.get("target triple", "").strip('"'),
            layout=DataLayout(self.definitions.get("target datalayout", "").strip('"')),
        )
        for line in self.lines:
            if line.startswith("define "):
                function = self.function(self.reader(line))
                module.functions[function.name] = function
            elif line.startswith("@"):
                variable = self.global_variable(self.reader(line))
                module.globals[variable.name] = variable
        if not module.functions:
            raise MalformedIR("malformed IR", "it defines no function")
        return module

    def read_debug_fields(self, node: str) -> dict[str, str]:
        return dict(DEBUG_FIELD.findall(self.definitions.get(node, "")))

    def read_lines(self, location: str) -> tuple[int, ...]:
        """The source lines of a debug location, without those in the compiler's own headers."""
        place, fields = self.debug_fields(location), self.debug_fields
        file = fields(fields(place.get("scope", "")).get("file", "")).get("filename", "")
        own = (int(place["line"]),) if file.endswith('.hlsl"') and int(place.get("line", 0)) else ()
        return own + (self.lines_of(place["inlinedAt"]) if "inlinedAt" in place else ())

    def named_type(self, name: str) -> Type:
        if name not in self.types:
            if name not in self.definitions:
                raise MalformedIR("malformed IR", f"the type {name} is not defined")
            self.types[name] = VOID  # A struct may point to itself.
            self.types[name] = self.reader(self.definitions[name]).type()
        return self.types[name]

    def node(self, reader: Reader) -> Any:
        reader.accept("distinct")
        if reader.accept("null"):
            return None
        if reader.accept("!"):
            reader.expect("{")
            return reader.listed(lambda: self.node(reader), "}")
        if reader.peek().startswith('!"'):
            return reader.take()[2:-1]
        if reader.peek().startswith("!"):
            if (name := reader.take()) not in self.definitions:
                raise MalformedIR("malformed IR", f"the metadata {name} is not defined")
            return self.node(self.reader(self.definitions[name]))
        type_, value = reader.operand()
        is_number = isinstance(type_, Int) and isinstance(value, str) and value.lstrip("-").isdecimal()
        return int(str(value)) if is_number else value

    def global_variable(self, reader: Reader) -> Global:
        name, space, external = reader.take(), 0, False
        while reader.peek() not in ("global", "constant"):
            if reader.peek() == "addrspace":
                space = reader.address_space()
            else:
                external |= reader.take() in ("external", "extern_weak")
        constant, type_ = reader.take() == "constant", reader.type()
        return Global(name, type_, space, constant, None if external else reader.value(type_))

    def function(self, reader: Reader) -> Function:
        reader.words_before_type()
        result, name = reader.type(), reader.take()
        reader.expect("(")
        parameters = list(reader.listed(lambda: self.parameter(reader), ")"))
        groups = (self.definitions.get(f"attributes {token}", "") for token in reader.tokens)
        function = Function(name, result, parameters, dict(ATTRIBUTE.findall(" ".join(groups))))
        self.read_blocks(function)
        return function

    def parameter(self, reader: Reader) -> Parameter:
        reader.type()
        copied = None
        while not reader.peek().startswith("%"):
            if reader.accept("byval"):
                reader.expect("(")
                copied = reader.type()
                reader.expect(")")
            else:
                reader.skip_attribute()
        return Parameter(reader.take(), copied)

    def read_blocks(self, function: Function) -> None:
        # An entry block without a label takes the first number that the parameters left.
        label = f"%{sum(parameter.name[1:].isdecimal() for parameter in function.parameters)}"
        block: list[Instruction] = []
        for line in self.lines:
            if line == "}" and function.blocks and not block:
                return
            if line == "}" or (block and LABEL.match(line)):
                raise MalformedIR("malformed IR", f"block {label} of {function.name} has no terminator")
            if labelled := LABEL.match(line):
                label = f"%{labelled[1] or labelled[2]}"
            elif line and not line.startswith(";") and not ANNOTATION.match(line):
                block.append(self.instruction(self.whole_statement(line)))
                if block[-1].opcode in TERMINATORS:
                    function.blocks[label] = block
                    label, block = f"unreachable {len(function.blocks)}", []
        raise MalformedIR("malformed IR", f"it ends inside {function.name}")

    def instruction(self, text: str) -> Instruction:
        names = (name for name in LOCAL.findall(text) if name in self.definitions)
        return _instruction(text, tuple((name, self.named_type(name)) for name in names))

    def whole_statement(self, line: str) -> str:
        if line.startswith("switch ") and "]" not in line:
            for case in self.lines:
                line += " " + case
                if case.startswith("]"):
                    break
        return line
