"""Find the first stage whose output is wrong: the front end, a pass, or the rest of the back end."""

import functools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from shaderblame.compilers import Compiler, Configurable, Staged
from shaderblame.compilers.passes import PassRun, Step, Stop
from shaderblame.compilers.signatures import crashing_pass
from shaderblame.ir.errors import NO_BODY
from shaderblame.isolation import Died
from shaderblame.model import Fault, Form, Shader, Target, Verdict
from shaderblame.model.lazy import cached_property
from shaderblame.search.boundary import boundary
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate import complaints
from shaderblame.triage.locate.instructions import Instruction, without_attachments
from shaderblame.triage.locate.location import (
    BACK_END,
    FRONT_END,
    OPTIMISER,
    Location,
    breaks_verifier,
    runs_wrongly,
    stage_device,
    unknown,
)
from shaderblame.triage.locate.runs import verdict_with
from shaderblame.triage.locate.triggers import Use, uses_of

Judge = Callable[[Any], bool | None]
"""Whether a build has the fault. None if that cannot be told."""
BITCODE_WRITER = "dxil-embed"
NO_UNDEFINED_BEHAVIOUR = "the undefined behaviour that the validator reports has no effect in a run"


def locate(setup: Setup, failure: Failure, like: Location | None = None) -> Location:
    """`like` is where a similar shader goes wrong. The search tries there first."""
    if not isinstance(setup.suspect, Staged):
        return by_optimisation_level(setup, failure)
    search = StageSearch(setup, setup.suspect, failure, like)
    try:
        if runs_wrongly(failure):
            return search.wrong_code()
        if failure.result.verdict is Verdict.INVALID and not breaks_verifier(failure):
            return search.invalid_output()
        return search.failed_build()
    except (Fault, Died) as reason:
        return unknown(reason)


def introducing_pass(setup: Setup, failure: Failure, instruction: Instruction) -> str:
    """The pass that first makes an instruction of that form. Empty if the front end does."""
    if isinstance(setup.suspect, Staged):
        with suppress(Fault, Died):
            if origin := StageSearch(setup, setup.suspect, failure, None).origin_of(instruction):
                return str(origin.stage)
    return ""


def by_optimisation_level(setup: Setup, failure: Failure) -> Location:
    """For a compiler whose passes cannot be run one at a time, such as DXC."""
    compiler, verdict = setup.suspect, failure.result.verdict
    if not isinstance(compiler, Configurable):
        if name := crashing_pass(failure.result.detail):
            return Location(name, "The compiler's stack dump names this pass.")
        return unknown("prebuilt binaries cannot be compiled again")
    flags = " ".join(compiler.vendor.unoptimised_flags)
    if runs_wrongly(failure):
        unoptimised = verdict_with(setup, failure, compiler.unoptimised())
    else:
        unoptimised = build_verdict(setup, failure, compiler.unoptimised())
    if unoptimised is Verdict.PASS:
        return Location(OPTIMISER, f"It {'passes' if failure.builds else 'compiles'} with `{flags}`.")
    if unoptimised is verdict or {unoptimised, verdict} == {Verdict.WRONG, Verdict.UNDEFINED}:
        evidence = f"It fails with `{flags}` too, so the fault is in the front end or in the lowering."
        return Location(FRONT_END, evidence)
    return unknown(f"the result with `{flags}` is another failure ({unoptimised})")


def build_verdict(setup: Setup, failure: Failure, build: Compiler) -> Verdict:
    """`pass` if the build compiles the failure's shader."""
    try:
        setup.runner.compile(build, failure.shaders[0], failure.target)
    except Fault as fault:
        return fault.verdict
    return Verdict.PASS


@dataclass(frozen=True, eq=False)
class StageSearch:
    setup: Setup
    compiler: Staged
    failure: Failure
    like: Location | None

    @property
    def shader(self) -> Shader:
        return self.failure.shaders[0]

    @property
    def target(self) -> Target:
        return self.failure.target

    @cached_property
    def steps(self) -> list[Step]:
        """The passes of the back end that change the module. The others cannot be at fault."""
        steps = self.compiler.back_end_steps(self.shader, self.target, self.setup.runner.limits)
        return steps[:1] + [step for last, step in pairwise(steps) if step.module != last.module]

    def ir_of(self, build: Staged) -> str:
        return self.setup.runner.compile(build, self.shader, self.target).code.decode(errors="replace")

    def name_of(self, printed: str) -> str:
        return self.compiler.pass_name(printed, self.shader, self.target, self.setup.runner.limits)

    def verdict(self, build: Compiler, by_values: bool = False) -> Verdict:
        device = stage_device(self.setup, self.failure)
        return (
            verdict_with(self.setup, self.failure, build, device, by_values)
            if device
            else Verdict.UNSUPPORTED
        )

    def fails_test(self, build: Staged, by_values: bool = False) -> bool | None:
        # Undefined behaviour can make a driver fail or hang, or a binary invalid. Wrong values cannot.
        has_wrong_values = self.failure.result.verdict in (Verdict.WRONG, Verdict.UNDEFINED)
        answers = {Verdict.PASS: False, Verdict.WRONG: has_wrong_values, Verdict.UNDEFINED: True}
        return answers.get(self.verdict(build, by_values))

    def fails_to_build(self, build: Staged) -> bool | None:
        """The verifier names only the first fault, and an earlier stage may have another."""
        result, is_verified = self.failure.result, breaks_verifier(self.failure)
        try:
            self.setup.runner.compile(build.verifying() if is_verified else build, self.shader, self.target)
        except Fault as fault:
            is_same = fault.verdict is result.verdict and not (
                is_verified and fault.signature != result.signature
            )
            return is_same or None
        return False

    def wrong_code(self) -> Location:
        compiler, failure, target = self.compiler, self.failure, self.target
        if not stage_device(self.setup, failure):
            return unknown("the reference device is not available")
        if failure.device.is_reference and failure.result.verdict is Verdict.TIMEOUT:
            return unknown("the run reached the reference device's step limit")
        fails: Judge = functools.cache(self.fails_test)
        if self.like and len(self.like.runs) == 1 and len(failure.shaders) == 1:
            search = self.in_back_end if self.like.runs[0].in_back_end else self.in_optimiser
            if location := search(fails, only_as_before=True):
                return location
        optimised = failure.result.form is Form.LLVM_IR or fails(compiler.before_back_end(target))
        if optimised is False:
            return self.in_back_end(fails) or unknown("the back end's passes cannot be listed")
        if not failure.device.is_reference and self.verdict(self.setup.baseline).failed:
            return unknown("the baseline's build does not pass on the reference device")
        front_end = fails(compiler.after_front_end(target))
        if front_end:
            evidence = "With every LLVM pass turned off, the IR already fails on the reference device."
            return self.after_harmless_fault() or Location(FRONT_END, evidence)
        if not optimised:
            return unknown("the reference device cannot run the optimised IR to its end")
        if len(failure.shaders) > 1:
            return unknown("passes cannot be counted over several shaders")
        if location := self.in_optimiser(fails):
            return location
        if front_end is False:
            evidence = "On the reference device the front end's IR passes, and the optimised IR fails."
            return Location(OPTIMISER, f"{evidence} No single optional pass makes the difference.")
        return unknown("the reference device cannot run the front end's IR to its end")

    def after_harmless_fault(self) -> Location | None:
        """The guilty pass, if the optimiser first removes undefined behaviour that changes no value."""
        fails: Judge = functools.cache(functools.partial(self.fails_test, by_values=True))
        if len(self.failure.shaders) > 1 or fails(self.compiler.after_front_end(self.target)) is not False:
            return None
        if not (location := self.in_optimiser(fails)) or not location.passes:
            return None
        is_sound = self.verdict(self.compiler.after_passes(self.target, location.passes - 1)) is Verdict.PASS
        return location if is_sound else None

    def guesses(self, runs: Sequence[PassRun]) -> list[int]:
        """How many of the runs come before the end and the start of the similar shader's pass."""
        stops = [Stop(run, after) for run in (self.like.runs if self.like else ()) for after in (True, False)]
        return [count for stop in stops if (count := stop.passes_to_run(runs)) is not None]

    def in_optimiser(self, fails: Judge, only_as_before: bool = False) -> Location | None:
        runs = self.compiler.passes(self.shader, self.target, self.setup.runner.limits)

        def fails_after(count: int) -> bool | None:
            return fails(self.compiler.after_passes(self.target, count))

        guesses = self.guesses(runs)
        if only_as_before and not (guesses and fails_after(guesses[0]) and fails_after(guesses[1]) is False):
            return None
        good, bad = boundary(len(runs), fails_after, guesses)
        if bad != good + 1 or fails_after(good) is not False or not fails_after(bad):
            return None
        is_run = runs_wrongly(self.failure) or self.failure.result.verdict is Verdict.INVALID
        what = "On the reference device the IR passes" if is_run else "It compiles"
        what = "The IR is valid" if breaks_verifier(self.failure) else what
        evidence = f"{what} with `-mllvm -opt-bisect-limit={good}`, and not with {bad}."
        return Location(self.name_of(runs[good].name), evidence, (runs[good],), bad)

    def in_back_end(self, fails: Judge, only_as_before: bool = False) -> Location | None:
        """The optimised IR is known to pass."""
        runs = [step.run for step in self.steps]
        if self.like and only_as_before and all(run.name != self.like.stage for run in runs):
            return None

        def fails_after(count: int) -> bool | None:
            if not count:
                return fails(self.compiler.before_back_end(self.target))
            return fails(self.compiler.stopped(self.target, Stop(runs[count - 1], after=True)))

        guesses = self.guesses(runs)
        if only_as_before and not (guesses and fails_after(guesses[0]) and fails_after(guesses[1]) is False):
            return None
        good, bad = boundary(len(runs) + 1, fails_after, guesses, patience=len(runs))
        if bad == good + 1 <= len(runs):
            evidence = "On the reference device the IR passes before this pass, and fails after it."
            return Location(runs[good].name, evidence, (runs[good],), in_back_end=True)
        if broken := self.leaving_invalid_ir():
            return broken
        passing = f"the IR after `{runs[good - 1].name}`" if good else "the optimised IR"
        evidence = f"On the reference device {passing} passes"
        if bad > len(runs):
            is_cleared = self.failure.device.is_reference or self.failure.passes_without_driver is False
            driver = "" if is_cleared else ", or in the driver"
            evidence += f". The fault is later in the back end{driver}."
            return Location(BACK_END, evidence, in_back_end=True)
        between = ", ".join(f"`{run.name}`" for run in runs[good : bad - 1])
        evidence += f", and the IR after `{runs[bad - 1].name}` fails. It cannot run the IR after {between}."
        return Location(BACK_END, evidence, tuple(runs[good:bad]), in_back_end=True)

    def invalid_output(self) -> Location:
        """No validator reads the IR between passes, so the search is for the code that it rejects."""
        complaint = complaints.first_complaint(self.failure.result.detail)
        if origin := self.omitting_a_function():
            return origin
        if broken := self.leaving_invalid_ir():
            return broken
        if self.target is Target.DXIL and self.steps and complaints.is_from_bitcode_reader(complaint):
            evidence = (
                "LLVM's verifier accepts the module that this pass writes, but the bitcode cannot be read."
            )
            return Location(BITCODE_WRITER, evidence, in_back_end=True)
        if complaints.ABOUT_UNDEFINED.search(complaint.partition("\n")[0]):
            # Many passes rewrite such an instruction, so its last form does not say which one broke it.
            return self.making_undefined_behaviour() or unknown(NO_UNDEFINED_BEHAVIOUR)
        if self.target is Target.DXIL and self.steps:
            if rejected := complaints.rejected_instruction(complaint, self.steps[-1].module):
                return self.making_code(rejected, complaint)
            writers = [step.run for step in self.steps if "!dx.entryPoints" in step.module]
            if writers and complaints.ABOUT_METADATA.search(complaint):
                evidence = "The validator rejects the module's metadata, which this pass writes."
                return Location(writers[0].name, evidence, (writers[0],), in_back_end=True)
        evidence = (
            "LLVM's verifier accepts the optimised IR, and the validator rejects the back end's output."
        )
        return Location(BACK_END, evidence, in_back_end=True)

    def omitting_a_function(self) -> Location | None:
        """No back end can make a valid binary of a module that calls a function with no body."""
        device, optimised = stage_device(self.setup, self.failure), self.compiler.before_back_end(self.target)
        lacks_one = device and self.setup.retry(self.failure, optimised, device).signature == NO_BODY
        return self.making_undefined_behaviour() if lacks_one else None

    def making_undefined_behaviour(self) -> Location | None:
        """The validator notices some undefined behaviour, which may have arisen at any stage."""
        last = self.compiler.before_back_end(self.target)
        if self.steps and self.verdict(last) is not Verdict.UNDEFINED:
            last = self.compiler.stopped(self.target, Stop(self.steps[-1].run, after=True))
        device = stage_device(self.setup, self.failure)
        result = self.setup.retry(self.failure, last, device) if device else None
        if not result or result.verdict is not Verdict.UNDEFINED:
            return None
        origin = self.wrong_code()
        evidence = (
            f"The output is invalid, and the IR has undefined behaviour from this stage on. {origin.evidence}"
        )
        located = replace(origin, evidence=evidence, in_back_end=True, undefined=result.signature)
        return located if origin.stage else None

    def origin_of(self, instruction: Instruction) -> Location | None:
        return self.first_with(lambda use: use.instruction.outline == instruction.outline)

    def first_with(self, is_sought: Callable[[Use], bool]) -> Location | None:
        """The pass from which on every module has such an instruction. None if the front end makes it."""

        @functools.cache
        def has(module: str) -> bool:
            return any(map(is_sought, uses_of(module)))

        optimised = self.ir_of(self.compiler.before_back_end(self.target))
        inputs = [optimised, *(step.module for step in self.steps)]
        for before, step in reversed(list(zip(inputs, self.steps, strict=False))):
            if has(step.module) and not has(before):
                return Location(step.run.name, "", (step.run,))
        if has(self.ir_of(self.compiler.after_front_end(self.target))):
            return None
        return self.in_optimiser(lambda build: has(self.ir_of(build)))

    def making_code(self, rejected: Instruction, complaint: str) -> Location:
        """The pass that makes an instruction which the validator rejects, or makes that one necessary."""
        cause = complaints.behind_cast(rejected, self.steps[-1].module)
        instruction = cause.instruction if cause else rejected
        if cause and cause.opcode != "getelementptr":
            # Most passes change the operands of an access, so only the types say where it arose.
            origin = self.first_with(lambda use: (use.opcode, use.pun) == (cause.opcode, cause.pun))
        elif complaints.ABOUT_OPCODE.search(complaint):  # then its operands do not matter
            origin = self.first_with(lambda use: use.instruction.kind == rejected.kind)
        else:
            origin = self.origin_of(instruction)
        what = f"instruction that {'needs the cast that ' if cause else ''}the validator rejects"
        evidence = f"This pass first makes the {what}." if origin else f"The {what} comes from the front end."
        if not (origin and origin.runs[0].in_back_end):
            evidence += " No pass of the back end removes it."
        return replace(
            origin or Location(BACK_END, ""),
            evidence=evidence,
            in_back_end=True,
            instruction=instruction.text,
            cast_from=cause.pun[0] if cause else "",
        )

    def failed_build(self) -> Location:
        compiler, target, limits = self.compiler, self.target, self.setup.runner.limits
        fails: Judge = functools.cache(self.fails_to_build)
        hangs = self.failure.result.verdict is Verdict.TIMEOUT
        if fails(compiler.before_back_end(target)) is False:
            declares_one = re.search(r"(?m)^declare .*@_Z", self.ir_of(compiler.before_back_end(target)))
            if declares_one and not hangs and (origin := self.omitting_a_function()):
                return origin
            if not hangs and (broken := self.leaving_invalid_ir()):
                return replace(broken, evidence=f"{broken.evidence} A later pass then fails on it.")
            evidence = "The front end and the optimiser finish without error."
            dump = self.failure.result.detail
            if not hangs and (name := compiler.failing_back_end_pass(self.shader, target, limits, dump)):
                return Location(name, f"{evidence} This pass is running when it fails.", in_back_end=True)
            return Location(BACK_END, evidence, in_back_end=True)
        if fails(compiler.after_front_end(target)):
            return Location(FRONT_END, "It fails with every LLVM pass turned off.")
        if breaks_verifier(self.failure):
            printed = compiler.breaking_pass(self.shader, target, limits)
            evidence = f"With `-Xclang -llvm-verify-each`, the verifier first fails after `{printed}`."
        else:
            printed = crashing_pass(self.failure.result.detail)
            evidence = "The compiler's stack dump names this pass."
        location = None if hangs else self.in_optimiser(fails)
        if not printed:
            return location or Location(OPTIMISER, "The front end finishes, and the optimiser does not.")
        if location and location.stage == self.name_of(printed):
            return replace(location, evidence=f"{evidence} {location.evidence}")
        return Location(self.name_of(printed), evidence)

    def leaving_invalid_ir(self) -> Location | None:
        """A pass of the back end that breaks the module often makes a later one fail."""

        @functools.cache
        def complaint(module: str) -> tuple[str, str] | None:
            """Only one about an instruction counts, since DXIL's own globals and metadata are not LLVM's."""
            said = self.compiler.complaint_about(module, self.shader, self.target, self.setup.runner.limits)
            message, _, instruction = said.partition("\n")
            instruction, is_cut_short, _ = instruction.partition("PLEASE submit")
            message = complaints.CRASHES_PRINTER if is_cut_short else message
            return (message, without_attachments(instruction.strip())) if instruction else None

        if not self.steps or not complaint(self.steps[-1].module) or complaint(self.steps[0].module):
            return None
        _, first = boundary(len(self.steps) - 1, lambda number: bool(complaint(self.steps[number].module)))
        run, (message, instruction) = self.steps[first].run, complaint(self.steps[first].module) or ("", "")
        wrong = complaints.what_is_wrong(message, Instruction(instruction))
        evidence = f"This is the first pass of the back end to leave invalid IR: {wrong}."
        return Location(run.name, evidence, (run,), None, True, instruction, wrong)
