"""The first value that goes wrong: its line in the source, and its instruction at the guilty stage."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shaderblame import ir
from shaderblame.compilers import Compiler, Staged
from shaderblame.compilers.base import SOURCE
from shaderblame.compilers.preprocessor import preprocess
from shaderblame.devices import DeviceSpec
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.syntax import Node, is_expression, operands
from shaderblame.hlsl.source.tokens import TOKEN, tokens
from shaderblame.ir.text.parser import parse
from shaderblame.model import Fault, Form, SourceLine, Test
from shaderblame.own_bugs import contained
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.location import Location, guilty_build, runs_wrongly, sound_build, stage_device
from shaderblame.triage.locate.logs import Logs
from shaderblame.triage.locate.runs import accused_dispatches, observe, spoilt_bytes, with_source
from shaderblame.triage.locate.tracing import Tracer

ATTACHMENTS = re.compile(r",? ![\w.]+ !\d+| #\d+")
CONVERGENCE = re.compile(r' \[ "convergencectrl".*?\]')
ACROSS_LANES = re.compile(r"@llvm\.\w+\.(?:wave|quad)")
NOTHING = re.compile(r"\balloca |^br |^ret void|@llvm\.(?:lifetime|experimental\.convergence)|handlefrom")
ADDRESS = re.compile(r"= getelementptr |\.getpointer\.|@_ZNK?4hlsl\w+ixE")
MOVE = re.compile(r"^store |^ret |= (?:load|phi|(?:insert|extract)\w+|shufflevector|bitcast) |@llvm\.mem")
DIAGNOSED = re.compile(rf"{SOURCE}:(\d+):\d+")
QUOTED_INSTRUCTION = re.compile(r"(?m)^ +((?:%\S+ = |store |(?:tail )?call ).*)")


class Instruction(NamedTuple):
    text: str
    tokens: tuple[int, ...]
    """Its own in the shader, then those of the calls that were inlined around it."""

    @property
    def work(self) -> int:
        """More for one that computes than for one that moves a value, or makes an address."""
        return next((rank for rank, kind in enumerate((NOTHING, ADDRESS, MOVE)) if kind.search(self.text)), 3)

    @property
    def computes(self) -> bool:
        return not any(kind.search(self.text) for kind in (NOTHING, ADDRESS, MOVE))

    @property
    def shape(self) -> tuple[str, tuple[int, ...]]:
        return re.sub(r"%[\w.]+", "%", self.text), self.tokens


class Span(NamedTuple):
    """Some tokens of the shader, numbered from 1."""

    tokens: range
    own: frozenset[int]
    """Those of an expression that are no part of its operands, whose values are right."""


def without_attachments(instruction: str) -> str:
    """Every call may have a convergence token, which decides only what an operation across lanes does."""
    text = ATTACHMENTS.sub("", instruction)
    return text if ACROSS_LANES.search(text) else CONVERGENCE.sub("", text)


def place(setup: Setup, failure: Failure, location: Location) -> tuple[SourceLine | None, str]:
    if not runs_wrongly(failure):
        line, quoted = (pattern.search(failure.result.detail) for pattern in (DIAGNOSED, QUOTED_INSTRUCTION))
        return (
            failure.shaders[0].line(int(line[1])) if line else None,
            without_attachments(quoted[1]) if quoted else "",
        )
    finder = find_place(setup, failure, location)
    return (finder.line, finder.instruction) if finder else (None, "")


def find_place(setup: Setup, failure: Failure, location: Location) -> "PlaceSearch | None":
    if not (setup.suspect.from_source and setup.baseline.from_source):
        return None
    with suppress(Fault):
        for test in accused_dispatches(setup, failure):
            if (found := PlaceSearch(setup, failure, location, test)).span:
                return found
    return None


@dataclass(frozen=True, eq=False)
class PlaceSearch:
    setup: Setup
    failure: Failure
    location: Location
    test: Test
    """With one dispatch."""

    @cached_property
    def guilty(self) -> Compiler:
        return guilty_build(self.setup, self.failure, self.location) or self.setup.suspect

    @property
    def device(self) -> DeviceSpec:
        is_whole = self.guilty is self.setup.suspect
        return (None if is_whole else stage_device(self.setup, self.failure)) or self.failure.device

    @cached_property
    def parsed(self) -> ParsedDispatch:
        (dispatch,) = self.test.dispatches
        shader = preprocess(dispatch.shader, self.failure.target, self.setup.suspect)
        return ParsedDispatch(replace(dispatch, shader=shader), self.test.buffers)

    @cached_property
    def by_token(self) -> Test:
        """With a line for each token, so that an instruction's line names its token."""
        return with_source(self.parsed.test, "\n".join(tokens(self.parsed.source)))

    @cached_property
    def starts(self) -> list[int]:
        return [found.start() for found in TOKEN.finditer(self.parsed.program.source)]

    def tokens_of(self, node: Node) -> range:
        first, end = np.searchsorted(self.starts, [node.start, node.end])
        return range(first + 1, end + 1)

    def span_of(self, node: Node) -> Span:
        inner = {token for operand in operands(node) for token in self.tokens_of(operand)}
        own = frozenset(self.tokens_of(node)) - inner if is_expression(node) else frozenset()
        return Span(self.tokens_of(node), own)

    def statement_at(self, token: int) -> range:
        statements = self.parsed.program.root.find("expression_statement", "declaration", "return_statement")
        spans = (span for span in map(self.tokens_of, statements) if token in span)
        return min(spans, key=len, default=range(0))

    @cached_property
    def node(self) -> Node | None:
        """The expression whose value is the first to be wrong, or the statement that writes it."""
        with suppress(Fault), contained("the search for the line"):
            return self.first_wrong_value()
        return None

    @cached_property
    def span(self) -> Span | None:
        if self.node:
            return self.span_of(self.node)
        with suppress(Fault), contained("the search for the line"):
            if token := self.first_wrong_effect():
                return Span(range(token, token + 1), frozenset({token}))
        return None

    def first_wrong_value(self) -> Node | None:
        tracer, runner = Tracer(self.parsed), self.setup.runner
        (dispatch,) = (traced := tracer.traced()).dispatches
        # DXC's validator refuses to store a variable that is not yet initialised.
        unchecked = replace(dispatch, shader=replace(dispatch.shader, flags=(*dispatch.shader.flags, "-Vd")))
        for_baseline = replace(traced, dispatches=(unchecked,)) if self.device.is_reference else traced
        right = observe(runner, for_baseline, self.setup.baseline, self.device)
        return Logs(tracer).first_wrong(right, observe(runner, traced, self.guilty, self.device))

    def first_wrong_effect(self) -> int:
        """The token that causes undefined behaviour, or that stores the first wrong output."""
        if not isinstance(self.guilty, Staged) or not self.device.is_reference:
            return 0
        runner = self.setup.runner
        wrong = observe(runner, self.by_token, self.guilty.with_lines(), self.device)
        if cause := wrong.relied_on or wrong.ended_by:
            return cause.line
        right = observe(runner, self.test, self.setup.baseline, self.device)
        for name, mask in spoilt_bytes(self.test, right, wrong).items():
            for cause, undefined in wrong.undefined:
                if cause.line and name in undefined and (undefined[name] & mask).any():
                    return cause.line
            if len(stored := np.flatnonzero(wrong.stored_lines.get(name, ()))):
                nearest = stored[np.abs(stored - mask.argmax()).argmin()]
                return int(wrong.stored_lines[name][nearest])
        return 0

    def instructions(self, build: Compiler | None) -> Sequence[Instruction]:
        if not isinstance(build, Staged):
            return []
        shader = self.by_token.dispatches[0].shader
        try:
            binary = self.setup.runner.compile(build.with_lines(), shader, self.failure.target, lenient=True)
            if binary.form is not Form.LLVM_IR:
                return []
            module = parse(binary.code.decode(errors="replace"))
        except (Fault, ir.IRError):
            return []
        texts = (each.text for function in module.functions.values() for each in function.instructions())
        return [Instruction(without_attachments(text), module.lines(text)) for text in texts]

    @cached_property
    def culprit(self) -> Instruction | None:
        """Of those that the span leads to, one that the guilty pass made, and that does most."""
        assert self.span
        span, after = self.span, self.instructions(self.guilty)
        before = self.instructions(sound_build(self.setup, self.failure, self.location))
        made = Counter(each.shape for each in after) - Counter(each.shape for each in before)

        def rank(each: Instruction) -> tuple[int, ...]:
            is_own = any(token in span.own for token in each.tokens)
            return each.shape in made, is_own, each.work

        return max(reversed(self.within_span(after)), key=rank, default=None)

    def covers(self, instruction: Instruction) -> bool:
        assert self.span
        return any(token in self.span.tokens for token in instruction.tokens)

    def within_span(self, instructions: Sequence[Instruction]) -> list[Instruction]:
        """An expression that is folded to a constant leaves none, and shows in its statement's."""
        assert self.span
        for part in (self.span.tokens, self.statement_at(self.span.tokens[0])):
            if found := [each for each in instructions if each.work and any(t in part for t in each.tokens)]:
                return found
        return []

    @property
    def instruction(self) -> str:
        return self.culprit.text if self.culprit else ""

    @property
    def line(self) -> SourceLine:
        assert self.span
        inside = (
            token for token in (self.culprit.tokens if self.culprit else ()) if token in self.span.tokens
        )
        token = next(inside, min(self.span.own, default=self.span.tokens[0]))
        numbers = [n for n, text in enumerate(self.parsed.source.split("\n"), 1) for _ in tokens(text)]
        return self.test.dispatches[0].shader.line(numbers[min(token, len(numbers)) - 1])
