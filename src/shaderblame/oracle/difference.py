"""One dispatch on which two builds differ, and what the oracle's reasons may ask about it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from numpy.typing import NDArray

from shaderblame.compilers import Compiler, Staged
from shaderblame.compilers.preprocessor import preprocess
from shaderblame.devices import DeviceSpec
from shaderblame.evidence import Build as Build
from shaderblame.evidence.experiments import for_direct3d
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.tokens import Edit, TokenLines, edited
from shaderblame.ir.reading import Inspection, Reading
from shaderblame.model import Buffers, Fault, Shader, Target, Test, Verdict
from shaderblame.model.compare import ignored_bytes
from shaderblame.model.tests import Masks, common, union, without
from shaderblame.oracle.literal import (
    LITERAL_FLAGS,
    LITERALS_OF_CLANG,
    Subject,
    changed_bytes,
    strict,
    with_shader,
)
from shaderblame.oracle.spread import MARGIN, Scalars, Spread, scalars_of
from shaderblame.runner import Runner

NEAR = 1e-3
"""A float sides with the accused if it is within this part of the way from that to the expected."""
ONE_WITNESS = threading.Lock()
"""A driver's worker is large, and is seldom needed as a witness twice at once."""


@dataclass(frozen=True, slots=True)
class Oracle:
    """The means to judge with."""

    runner: Runner
    dxc: Compiler | None
    """Its unoptimised builds, with probes, show what a shader means."""
    reference: DeviceSpec | None

    def outputs(self, test: Test, build: Build) -> Buffers:
        """Of a test with one dispatch. Raises a `Fault`."""
        with ONE_WITNESS if build.flags and not build.device.is_reference else nullcontext():
            return self.runner.outputs(build.form_of(test), build.compiler, build.device)

    def defined_outputs(self, test: Test, build: Build) -> tuple[Buffers, Masks]:
        """With the bytes that are undefined. Raises a `Fault` where there is no saying which those are."""
        try:
            return self.outputs(test, build), {}
        except Fault as fault:
            if fault.verdict is not Verdict.UNDEFINED or not build.device.is_reference:
                raise
            (seen,) = self.runner.inspect(build.form_of(test), build.compiler, build.device, [Reading()])
            if seen.ended_by or seen.branched_on or not seen.undefined:
                raise
            return {**test.buffers, **seen.buffers}, union(*(masks for _, masks in seen.undefined))


class Excuse(NamedTuple):
    reason: str
    decides: Masks | None
    """None stands for every output."""
    line: int | Callable[[], int] = 0
    """In the shader's source, or how to find it. With 0, it is the line that stores the wrong element."""


@dataclass(frozen=True, eq=False)
class Difference:
    oracle: Oracle
    test: Test
    accused: Build
    trusted: Build
    expected: Buffers
    """The trusted build's outputs."""
    actual: Buffers | None
    """None if the accused build did not get to the end."""
    wrong: Masks
    verdict: Verdict
    signature: str = ""

    @property
    def shader(self) -> Shader:
        return self.test.dispatches[0].shader

    @cached_property
    def target(self) -> Target:
        return self.oracle.runner.info(self.accused.device).target

    @cached_property
    def expanded(self) -> Test:
        """As the accused compiler's preprocessor leaves it."""
        dispatch = self.test.dispatches[0]
        with suppress(Fault):
            if self.oracle.dxc:
                dispatch = replace(
                    dispatch, shader=preprocess(self.shader, self.target, self.accused.compiler)
                )
        return replace(self.test, dispatches=(dispatch,))

    @cached_property
    def parsed(self) -> ParsedDispatch:
        return ParsedDispatch(self.expanded.dispatches[0], self.test.buffers)

    @cached_property
    def tokens(self) -> TokenLines:
        return TokenLines(self.parsed.source)

    def subject(self, test: Test, compiler: Compiler | None) -> Subject | None:
        reference = self.oracle.reference
        return Subject(self.oracle.runner, test, compiler, reference) if compiler and reference else None

    def by_dxc(
        self, edits: Iterable[Edit] = (), flags: Sequence[str] = (), prelude: str = ""
    ) -> Subject | None:
        """Unoptimised. Each token has a line of its own, so that an instruction's line names its token."""
        source = edited(self.parsed.program.source, edits) if edits else self.parsed.source
        test = for_direct3d(with_shader(self.expanded, prelude + source, (*LITERAL_FLAGS, *flags)))
        return self.subject(
            with_shader(test, TokenLines(test.dispatches[0].shader.source).text), self.oracle.dxc
        )

    @cached_property
    def literal_flags(self) -> tuple[str, ...]:
        """For DXC to read the shader as the accused compiler does, if it can."""
        is_clang = "Clang" in self.accused.compiler.features
        subject = self.by_dxc(flags=LITERALS_OF_CLANG) if is_clang else None
        return LITERALS_OF_CLANG if subject and subject.builds else ()

    @cached_property
    def literal(self) -> Subject | None:
        return self.by_dxc(flags=self.literal_flags)

    @cached_property
    def front_end(self) -> Subject | None:
        """The accused compiler's. It folds fewer constants than DXC, but it may be what is wrong."""
        compiler = self.accused.compiler
        if not isinstance(compiler, Staged):
            return None
        return self.subject(
            with_shader(self.expanded, self.tokens.text), compiler.after_front_end(self.target).with_lines()
        )

    @cached_property
    def strict(self) -> Reading:
        return strict(self.target is Target.SPIRV)

    @cached_property
    def as_written(self) -> Inspection | None:
        """DXC's unoptimised build, under the strict reading."""
        return next(iter(self.literal.inspect(self.strict) if self.literal else ()), None)

    @cached_property
    def spread(self) -> Spread:
        """Empty until rounding has been tried."""
        return Spread(scalars_of(self.test, self.as_written))

    def outputs_of(self, subject: Subject | None) -> Buffers | None:
        seen = next(iter(subject.inspect(Reading()) if subject else ()), None)
        return seen.buffers if seen and not seen.ended_by else None

    def moved(self, these: Buffers | None, those: Buffers | None) -> Masks:
        """The whole of each scalar that differs."""
        return self.spread.differing(these, those) if these and those else {}

    def sides_with_accused(self, outputs: Buffers | None) -> Masks:
        """The wrong bytes for which these outputs are like the accused build's."""
        if not (outputs and (actual := self.actual)):
            return {}

        def sides(scalars: Scalars) -> NDArray:
            near = (scalars.dtype.kind == "f") * NEAR * scalars.finite_distance(self.expected, actual)
            # An undefined element may hold the expected value by chance.
            return (scalars.distance(outputs, actual) <= near) & (
                scalars.distance(outputs, self.expected) > 0
            )

        return self.wrong_where(sides)

    def as_far_off(self, outputs: Buffers) -> Masks:
        """The wrong bytes for which these outputs lie about as far from the expected as the accused's do."""
        if not (actual := self.actual):
            return self.moved(outputs, self.expected)
        return self.wrong_where(
            lambda s: (
                MARGIN * s.distance(outputs, self.expected) >= s.distance(actual, self.expected).clip(1e-300)
            )
        )

    def wrong_where(self, condition: Callable[[Scalars], NDArray]) -> Masks:
        masks = (
            s.mask(condition(s), len(self.expected[s.buffer]))
            for s in self.spread.scalars
            if s.buffer in self.wrong
        )
        return common(self.wrong, union(*masks))

    def line_of_store(self, masks: Masks) -> int:
        stored = self.as_written.stored_lines if self.as_written else {}
        lines = (int(stored[name][mask].max()) for name, mask in union(masks).items() if name in stored)
        return self.tokens.source_line(next(lines, 0))


def differ(
    oracle: Oracle, test: Test, accused: Build, trusted: Build, expected: Buffers | None = None
) -> Difference | None:
    """None if the accused build passes the checks or, with none, gives the trusted build's outputs.

    Raises a `Fault` if either cannot be built, or the trusted one cannot be run.
    """
    expected, runner = expected or oracle.outputs(test, trusted), oracle.runner
    built = with_shader(test, flags=accused.flags)
    runner.binary_for(accused.device, accused.compiler, built.dispatches[0].shader)
    undefined: Masks = {}
    try:
        actual, verdict, signature = oracle.outputs(test, accused), Verdict.WRONG, ""
    except Fault as fault:
        if not fault.verdict.failed:
            raise
        verdict, signature = fault.verdict, fault.signature
        is_undefined = verdict is Verdict.UNDEFINED
        seen = (
            Subject(runner, built, accused.compiler, accused.device).inspect(Reading())
            if is_undefined
            else []
        )
        if not seen or seen[0].ended_by or seen[0].branched_on:
            return Difference(oracle, test, accused, trusted, expected, None, {}, verdict, signature)
        actual, undefined = (
            {**test.buffers, **seen[0].buffers},
            union(*(masks for _, masks in seen[0].undefined)),
        )
    changed = union(changed_bytes(expected, actual))
    if test.checks:
        rejected = [check for check in test.checks if check.mismatches(actual)]
        named = union(*(check.wrong_bytes(actual) for check in rejected))
        # The trusted build may miss some values too, and a check by FileCheck cannot say which are wrong.
        doubted = union(*(check.wrong_bytes(expected) for check in test.checks))
        changed = without(common(changed, named) if named else changed if rejected else {}, doubted)
        undefined = without(undefined, union(doubted, ignored_bytes(test.checks, actual)))
    wrong = union(changed, undefined)
    return (
        Difference(oracle, test, accused, trusted, expected, actual, wrong, verdict, signature)
        if wrong
        else None
    )
