"""A failure's shader with one token a line, so that a compiler's line numbers name expressions."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from shaderblame.compilers import Compiler, Configurable, Staged
from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.source.effects import access_path
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.syntax import Node, operands
from shaderblame.hlsl.source.tokens import TokenLines, spaced
from shaderblame.model import Shader, SourceLine, Verdict
from shaderblame.model.lazy import cached_property
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.instructions import Instruction, instructions_of
from shaderblame.triage.locate.location import OPTIMISER, Location, guilty_build, sound_build
from shaderblame.triage.locate.phrases import context_of, control_flow, describe
from shaderblame.triage.locate.stage_ir import AFTER, BEFORE, around_pass, text_of

ACCESS = re.compile(r"\.resource\.|@dx\.op|@_ZNK?4hlsl|\bload ")
PATHS = ("subscript_expression", "field_expression")
STATEMENTS = ("expression_statement", "declaration", "return_statement")


class Place(NamedTuple):
    """The cause of a failure in the source and in the IR. Any part may be unknown."""

    line: SourceLine | None = None
    instruction: str = ""
    construct: str = ""
    """The code at that line in words, which hold no name of the author's: "a cast of `int2x2` to `int4`"."""
    action: str = ""
    """What the guilty stage does to a convergent operation there: "moves {} into a branch"."""
    context: str = ""
    """What surrounds that code, if it is not an ordinary function: "in a function template"."""
    trigger: str = ""
    """The instruction that a back end mishandles, in words: "a `phi` of pointers"."""
    is_folded: bool = False
    """Whether the compiler folded the faulty code to a constant, so that no instruction shows it."""


def with_lines(compiler: Compiler) -> Compiler:
    """The same build, with debug information that gives each instruction's line."""
    if isinstance(compiler, Staged):
        return compiler.with_lines()
    return compiler.with_options("-Zi", "-Qembed_debug") if isinstance(compiler, Configurable) else compiler


def whole_path(node: Node) -> Node:
    """`a.b[i]` for its `a`, and `a.f()` too."""
    while node.role == "argument" and node.kind != "call_expression" and node.parent.kind in PATHS:
        node = node.parent.parent if node.parent.role == "function" else node.parent
    return node


@dataclass(frozen=True, eq=False)
class Source:
    """Tokens are numbered from 1. Its methods raise a `Fault` if the shader cannot be preprocessed."""

    setup: Setup
    failure: Failure
    location: Location
    shader: Shader

    @cached_property
    def expanded(self) -> Shader:
        return preprocess(self.shader, self.failure.target, self.setup.suspect)

    @cached_property
    def token_lines(self) -> TokenLines:
        return TokenLines(self.expanded.source)

    @cached_property
    def by_token(self) -> Shader:
        return replace(self.expanded, source=self.token_lines.text)

    @cached_property
    def program(self) -> Program:
        return Program(spaced(self.expanded.source))

    def tokens_of(self, node: Node) -> range:
        return self.token_lines.lines_between(node.start, node.end)

    def own_tokens(self, node: Node) -> list[int]:
        """Those that are no part of its operands."""
        inner = {token for operand in operands(node) for token in self.tokens_of(operand)}
        return [token for token in self.tokens_of(node) if token not in inner]

    def smallest_at(self, token: int, nodes: list[Node]) -> Node | None:
        return min((node for node in nodes if token in self.tokens_of(node)), key=len, default=None)

    def statement_at(self, token: int) -> Node | None:
        return self.smallest_at(token, self.program.root.find(*STATEMENTS))

    def node_at(self, token: int) -> Node | None:
        """The expression, or else the statement. A compiler puts all of `a.b[i]` at its first token."""
        node = self.smallest_at(token, self.program.expressions)
        return whole_path(node) if node else self.statement_at(token)

    def only_stores_a_scalar(self, token: int) -> bool:
        """Whether its statement assigns a local scalar or a number to an element of a resource."""
        statement = self.statement_at(token)
        if not statement or not self.is_output(statement) or statement.children[0].operator != "=":
            return False
        value = statement.children[0]["right"]
        symbol, type = self.program.symbols.meaning(value), self.program.type_of(value)
        is_plain = value.kind == "number_literal" or (symbol and not symbol.declaration.enclosing("cbuffer"))
        return bool(is_plain) and type.numeric and not type.shape

    def is_output(self, node: Node) -> bool:
        """Whether it is a statement that assigns to an element of a resource."""
        target = node.children[0]["left"] if node.kind == "expression_statement" and node.children else None
        return bool(target and self.program.type_of(access_path(target)[-1]).element)

    def twin(self, node: Node) -> Node | None:
        """The same code in this source, given a node of another parse of it. The nearest match wins."""
        same = (each for each in self.program.root.find(node.kind) if each.text == node.text)
        return min(same, key=lambda each: abs(each.start - node.start), default=None)

    def is_only_a_source(self, node: Node, instruction: str) -> bool:
        """Whether it merely supplies a value that the instruction copies. A copy has its source's line."""
        if node.kind == "identifier":
            return node.role in ("right", "value")
        if node.parent.kind == "initializer_list":
            return node.kind == "subscript_expression"
        owner = self.program.type_of(node["argument"]) if node.kind == "subscript_expression" else None
        return bool(owner and owner.element and instruction and not ACCESS.search(instruction))

    def place(self, token: int = 0, node: Node | None = None, instruction: str = "") -> Place:
        """From a token or a node. With neither, it has only the instruction."""
        node = node or (self.node_at(token) if token else None)
        if node and self.is_only_a_source(node, instruction):
            node = node.enclosing("subscript_expression", *STATEMENTS) or node
        if node and not token:
            token = next(iter(self.own_tokens(node)), self.tokens_of(node)[0])
        number = self.token_lines.source_line(token)
        line = self.shader.line(number) if number else None
        if not node:
            return Place(line, instruction)
        if nest := control_flow(self.program, node):
            return Place(line, instruction, nest)
        return Place(line, instruction, describe(self.program, node), context=context_of(self.program, node))

    def module(self, build: Compiler | None) -> str:
        """The lines in its debug information are tokens."""
        return text_of(self.setup, with_lines(build), self.by_token, self.failure.target) if build else ""

    def instructions(self, build: Compiler | None) -> list[Instruction]:
        return instructions_of(self.module(build))

    @cached_property
    def modules(self) -> tuple[str, str]:
        """The IR before the guilty stage and after it. Either is empty where there is none."""
        setup, failure, location, compiler = self.setup, self.failure, self.location, self.setup.suspect
        if not isinstance(compiler, Staged):
            if isinstance(compiler, Configurable) and location.stage == OPTIMISER:
                return self.module(compiler.unoptimised()), self.module(compiler)
            return "", self.module(compiler)
        if location.is_pass or location.runs:
            by_token = replace(failure, shaders=(self.by_token,))
            modules = around_pass(replace(setup, suspect=compiler.with_lines()), by_token, location)
            return modules.get(BEFORE, ""), modules.get(AFTER, "")
        # As if the shader ran, so that these builds stop at the stage and do not verify their IR.
        running = replace(failure, builds=True, result=replace(failure.result, verdict=Verdict.WRONG))
        before, after = (build(setup, running, location) for build in (sound_build, guilty_build))
        return self.module(before), self.module(after or compiler)

    @cached_property
    def sides(self) -> tuple[list[Instruction], list[Instruction]]:
        return instructions_of(self.modules[0]), instructions_of(self.modules[1])
