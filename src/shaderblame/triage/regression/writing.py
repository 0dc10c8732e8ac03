"""A test in the form of LLVM's own, which has failed with the guilty Clang and passed with a fixed one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from shaderblame.compilers import Compiler, Staged
from shaderblame.compilers.base import shader_options
from shaderblame.compilers.llvm_tools import DRIVER, FRONT_END, LLC, OPT, Command, Tools, tools_of
from shaderblame.compilers.preprocessor import preprocess
from shaderblame.isolation import Died
from shaderblame.model import Fault, Shader, Target, Verdict
from shaderblame.model.details import RegressionTest
from shaderblame.model.tests import without
from shaderblame.oracle.literal import changed_bytes
from shaderblame.own_bugs import contained
from shaderblame.reduce.ir import tidied
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.line import PlaceSearch, find_place
from shaderblame.triage.locate.location import (
    Location,
    breaks_verifier,
    runs_wrongly,
    sound_build,
    stopped_after,
)
from shaderblame.triage.locate.runs import observe, spoilt_bytes, undefined_bytes
from shaderblame.triage.locate.versions import verdict_of
from shaderblame.triage.regression.checks import (
    Checks,
    body_of,
    differing_instructions,
    differing_order,
    differing_types,
    forbidding,
)
from shaderblame.triage.regression.lit import LitTest
from shaderblame.triage.regression.values import NotConstant, as_functions, on_its_own

CODE_GEN_HLSL = "clang/test/CodeGenHLSL"
BACK_ENDS = {Target.DXIL: "llvm/test/CodeGen/DirectX", Target.SPIRV: "llvm/test/CodeGen/SPIRV"}
UNOPTIMISED = ("-disable-llvm-passes",)
FOLDED = r"ret \w+ (?:-?\d+|true|false|poison|undef)$|unreachable$"


def regression_test(
    setup: Setup, failure: Failure, location: Location, fixed: Sequence[Compiler], module: str | None = None
) -> RegressionTest | None:
    """Of `fixed`, only the Clangs that lack the bug count. `module` is the failure's `reduced_ir`."""
    limits = setup.runner.limits
    guilty = tools_of(setup.suspect, limits)
    if not guilty or failure.shaders[1:] or failure.result.verdict is Verdict.TIMEOUT:
        return None
    cured = [
        tools
        for compiler in fixed
        if (tools := tools_of(compiler, limits))
        and verdict_of(setup, failure, location, compiler) is Verdict.PASS
    ]
    cured.sort(key=lambda tools: -tools.clang.major)
    writer, draft = RegressionWriter(setup, failure, location, guilty, cured, module), None
    with suppress(Fault):
        for test in writer.of_wrong_code() if runs_wrongly(failure) else writer.of_failed_build():
            if not is_same_failure(test, guilty, failure):
                continue
            if passing := next((tools for tools in cured if not test.fault(tools)), None):
                return RegressionTest(test.folder, test.suffix, test.text(), passing.clang.version)
            if not draft and test.stands_alone(guilty):
                draft = RegressionTest(test.folder, test.suffix, test.text(is_draft=True), None)
            if draft and not cured:
                break
    return draft


def is_same_failure(test: LitTest, guilty: Tools, failure: Failure) -> bool:
    """A stack dump depends on the program that prints it, and other messages do not."""
    fault, result = test.fault(guilty), failure.result
    if not fault or test.checks:
        return bool(fault and fault.verdict is Verdict.WRONG)
    is_crash = fault.verdict is Verdict.COMPILER_CRASH
    return fault.verdict is result.verdict and (is_crash or fault.signature == result.signature)


@dataclass(frozen=True, eq=False)
class RegressionWriter:
    """Proposes tests, the best first."""

    setup: Setup
    failure: Failure
    location: Location
    guilty: Tools
    cured: Sequence[Tools]
    module: str | None

    @cached_property
    def shader(self) -> Shader:
        """Without macros from the command line. A reproducer has none."""
        shader = self.failure.shaders[0]
        if shader.defines:
            shader = preprocess(shader, self.failure.target, self.setup.suspect)
        return replace(shader, source=re.sub(r"\n\s*\n", "\n\n", shader.source).strip() + "\n")

    @property
    def later(self) -> list[Tools]:
        """Only their IR is a model. An earlier release may lack the bug by having another."""
        return [tools for tools in self.cured if tools.clang.major >= self.guilty.clang.major]

    @property
    def library(self) -> Shader:
        return replace(self.shader, profile=f"lib_6_{max(3, int(self.shader.profile[-1]))}", entry="main")

    def from_source(self, shader: Shader, *options: str) -> Iterator[Command]:
        """The front end's own options change between releases, and the driver's do not."""
        target = self.failure.target
        if arguments := self.guilty.front_end_arguments(shader, target):
            if "-emit-obj" not in options:
                arguments = tuple(word for word in arguments if not word.startswith(("-mllvm", "-spirv-ext")))
            yield Command(FRONT_END, ("-x", "hlsl", *arguments, *options))
        passed_on = (word for option in options if option != "-emit-obj" for word in ("-Xclang", option))
        verify = ["-fverify-intermediate-code"] * breaks_verifier(self.failure)
        yield Command(DRIVER, (*shader_options(shader, target), *verify, *passed_on))

    def entering_ir(self) -> str:
        if self.module:
            return self.module
        whole, failure = self.guilty.clang, self.failure
        from_start = self.location.in_back_end and not runs_wrongly(failure)
        build = (
            whole.before_back_end(failure.target)
            if from_start
            else sound_build(self.setup, failure, self.location)
        )
        assert build
        return tidied(
            self.setup.runner.compile(build, self.shader, failure.target).code.decode(errors="replace")
        )

    def back_end_options(self) -> tuple[str, ...]:
        words = self.guilty.front_end_arguments(self.shader, self.failure.target)
        pairs = list(zip(("", *words), words, strict=False))
        triple = [f"-mtriple={word}" for before, word in pairs if before == "-triple"]
        return (*triple, *(word for before, word in pairs if before == "-mllvm" or word.startswith("-O")))

    def one_pass(self) -> LitTest | None:
        """With no checks yet."""
        if len(self.location.runs) != 1:
            return None
        name = self.location.runs[0].name
        if self.location.in_back_end:
            command = Command(OPT, ("-S", f"-passes={name}", *self.back_end_options()[:1]))
            return LitTest(BACK_ENDS[self.failure.target], command, self.entering_ir())
        if not (spelling := self.guilty.spelling(name)):
            return None
        folder = name.removesuffix("Pass") if name[0].isupper() else name.title().replace("-", "")
        return LitTest(
            f"llvm/test/Transforms/{folder}", Command(OPT, ("-S", f"-passes={spelling}")), self.entering_ir()
        )

    def of_failed_build(self) -> Iterator[LitTest]:
        failure, location = self.failure, self.location
        is_rejected = failure.result.verdict is Verdict.INVALID and not breaks_verifier(failure)
        validated = failure.target if is_rejected else None
        if location.in_back_end:
            for options in dict.fromkeys((self.back_end_options()[:2], self.back_end_options())):
                command = Command(LLC, (*options, "-filetype=obj"))
                yield LitTest(BACK_ENDS[failure.target], command, self.entering_ir(), validated=validated)
        elif test := self.one_pass():
            yield test
        options = ("-emit-obj",) if location.in_back_end or is_rejected else ("-emit-llvm",)
        for command in self.from_source(self.shader, *options):
            yield LitTest(CODE_GEN_HLSL, command, self.shader.source, validated=validated)

    def of_wrong_code(self) -> Iterator[LitTest]:
        if not (place := find_place(self.setup, self.failure, self.location)):
            return
        if not self.location.in_back_end:
            for propose in (self.by_values, self.by_operation):
                with suppress(NotConstant), contained("a regression test"):
                    yield from propose(place)
        if test := self.one_pass():
            yield from (replace(test, checks=checks) for checks in self.checks(place, self.location))
        if not self.location.in_back_end:
            location, options = (
                (Location("optimiser", ""), ()) if self.location.runs else (self.location, UNOPTIMISED)
            )
            for checks in self.checks(place, location):
                for command in self.from_source(self.shader, "-emit-llvm", *options):
                    yield LitTest(CODE_GEN_HLSL, command, self.shader.source, checks)

    def by_operation(self, place: PlaceSearch) -> Iterator[LitTest]:
        """For an intrinsic that no optimiser folds: what a fixed compiler makes of it alone."""
        if place.node and self.later and not self.location.runs:
            source = on_its_own(place.parsed.program, place.node)
            for command in self.from_source(self.library, "-emit-llvm"):
                with suppress(Fault, Died):
                    module = self.later[0].run(command, source).decode(errors="replace")
                    yield LitTest(CODE_GEN_HLSL, command, source, body_of(module, "test"))

    def by_values(self, place: PlaceSearch) -> Iterator[LitTest]:
        runner, test = self.setup.runner, place.test
        right, wrong = (
            observe(runner, test, build, place.device) for build in (self.setup.baseline, place.guilty)
        )
        if any(check.mismatches(right.buffers) for check in test.checks):
            return
        written = without(changed_bytes(test.buffers, right.buffers), undefined_bytes(right))
        spoilt = spoilt_bytes(test, right, wrong) or written
        source, outputs = as_functions(place.parsed, right.buffers, wrong.buffers, spoilt)
        lines = {
            name: (f"CHECK-LABEL: define {{{{.*}}}}{name}", f"CHECK: {output.instruction}{{{{$}}}}")
            for name, output in outputs.items()
        }
        checks = Checks(tuple(lines.values()), tuple(output.function for output in outputs.values()), FOLDED)
        for command in self.from_source(self.library, "-emit-llvm"):
            yield LitTest(CODE_GEN_HLSL, command, source, checks)

    def checks(self, place: PlaceSearch, location: Location) -> Iterator[Checks]:
        """On the instructions that the first wrong value leads to, at that stage."""

        def build(compiler: Staged) -> Staged:
            return stopped_after(compiler, self.failure, location)

        guilty = build(self.guilty.clang)
        wrong = place.instructions(guilty)
        for tools in self.later:
            right = place.instructions(build(tools.clang))
            yield from differing_order(
                *([each for each in some if place.covers(each)] for some in (wrong, right))
            )
            if place.culprit and not place.culprit.computes:
                bad, good = (
                    self.setup.runner.compile(each, self.shader, self.failure.target).code.decode(
                        errors="replace"
                    )
                    for each in (guilty, build(tools.clang))
                )
                yield from differing_types(bad, good, self.shader.source)
            yield from differing_instructions(place.within_span(wrong), place.within_span(right), right)
        if place.culprit:
            before = place.instructions(sound_build(self.setup, self.failure, self.location))
            yield forbidding(place.culprit, before)
