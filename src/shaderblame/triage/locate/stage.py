"""Find the first stage whose output is wrong: the front end, a pass, or what is left of the back end."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shaderblame.compilers import Compiler, Staged
from shaderblame.compilers.passes import PassRun, Stop, plain_name
from shaderblame.compilers.signatures import crashing_pass
from shaderblame.isolation import Died
from shaderblame.model import Fault, Form, Shader, Target, Verdict
from shaderblame.search.boundary import boundary
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.location import (
    BACK_END,
    FRONT_END,
    Location,
    breaks_verifier,
    guilty_build,
    runs_wrongly,
    sound_build,
    stage_device,
    unknown,
)
from shaderblame.triage.locate.stage_ir import reduced_ir, stage_ir

__all__ = [
    "BACK_END",
    "FRONT_END",
    "Location",
    "guilty_build",
    "locate",
    "reduced_ir",
    "sound_build",
    "stage_device",
    "stage_ir",
]
Judge = Callable[[Any], bool | None]
"""Whether a build has the fault. None if it cannot tell."""


def locate(setup: Setup, failure: Failure, like: Location | None = None) -> Location:
    """The search starts at `like`, where a similar shader goes wrong."""
    if not isinstance(setup.suspect, Staged):
        if name := crashing_pass(failure.result.detail):
            return Location(name, "The compiler's stack dump names this pass.")
        return Location(None, "Only a Clang that is at hand can be stopped at a stage.")
    search = StageSearch(setup, setup.suspect, failure, like)
    try:
        if runs_wrongly(failure):
            return search.wrong_code()
        if failure.result.verdict is Verdict.INVALID and not breaks_verifier(failure):
            return search.invalid_output()
        return search.failed_build()
    except (Fault, Died) as reason:
        return unknown(reason)


@dataclass(frozen=True)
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

    def verdict(self, build: Compiler) -> Verdict:
        device = stage_device(self.setup, self.failure)
        return self.setup.retry(self.failure, build, device).verdict if device else Verdict.UNSUPPORTED

    def fails_test(self, build: Staged) -> bool | None:
        """Reaching our own step limit says nothing of the IR."""
        # Undefined behaviour can make a driver fail or hang, but wrong values are another failure.
        is_same = self.failure.result.verdict in (Verdict.WRONG, Verdict.UNDEFINED)
        return {Verdict.PASS: False, Verdict.WRONG: is_same, Verdict.UNDEFINED: True}.get(self.verdict(build))

    def fails_to_build(self, build: Staged) -> bool | None:
        try:
            build = build.verifying() if breaks_verifier(self.failure) else build
            self.setup.runner.compile(build, self.shader, self.target)
        except Fault as fault:
            return True if fault.verdict is self.failure.result.verdict else None
        return False

    def wrong_code(self) -> Location:
        compiler, failure, target = self.compiler, self.failure, self.target
        if not stage_device(self.setup, failure):
            return unknown("the reference device is not available")
        if failure.device.is_reference and failure.result.verdict is Verdict.TIMEOUT:
            return unknown("the run reached the reference device's step limit, which blames no stage")
        if not failure.device.is_reference and self.verdict(self.setup.baseline).failed:
            return unknown("the baseline's build does not pass on the reference device")
        fails: Judge = functools.cache(self.fails_test)
        if self.like and self.like.runs[:1] and not self.like.runs[1:] and not failure.shaders[1:]:
            search = self.in_back_end if self.like.in_back_end else self.in_optimiser
            if location := search(fails, only_as_before=True):
                return location
        optimised = failure.result.form is Form.LLVM_IR or fails(compiler.before_back_end(target))
        if optimised is False:
            return self.in_back_end(fails) or unknown("the back end's passes cannot be listed")
        front_end = fails(compiler.after_front_end(target))
        if front_end:
            evidence = "With every LLVM pass turned off, the IR already fails on the reference device."
            return Location(FRONT_END, evidence)
        if not optimised:
            return unknown("the reference device cannot run the optimised IR to its end")
        if failure.shaders[1:]:
            return unknown("passes cannot be counted over several shaders")
        return self.in_optimiser(fails) or unknown(
            "the front end's IR passes, but no one optional pass turns IR that passes into IR that fails"
            if front_end is False
            else "the reference device cannot run the front end's IR to its end"
        )

    def guesses(self, runs: Sequence[PassRun]) -> list[int]:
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
        what = "On the reference device the IR passes" if runs_wrongly(self.failure) else "It builds"
        evidence = f"{what} with -opt-bisect-limit={good}, and fails with {bad}."
        return Location(runs[good].name, evidence, (runs[good],), bad)

    def in_back_end(self, fails: Judge, only_as_before: bool = False) -> Location | None:
        """Given that the optimised IR passes."""
        steps = self.compiler.back_end_steps(self.shader, self.target, self.setup.runner.limits)
        if self.like and only_as_before and not any(step.run.name == self.like.stage for step in steps):
            return None
        # A pass that changes nothing cannot be at fault.
        runs = [step.run for i, step in enumerate(steps) if not i or step.module != steps[i - 1].module]

        def fails_after(count: int) -> bool | None:
            if not count:
                return fails(self.compiler.before_back_end(self.target))
            return fails(self.compiler.stopped(self.target, Stop(runs[count - 1], after=True)))

        guesses = self.guesses(runs)
        if only_as_before and not (guesses and fails_after(guesses[0]) and fails_after(guesses[1]) is False):
            return None
        good, bad = boundary(len(runs) + 1, fails_after, guesses, patience=len(runs))
        passing = f"the IR after {runs[good - 1].name}" if good else "the optimised IR"
        evidence = f"On the reference device {passing} passes"
        if bad > len(runs):
            driver = "" if self.failure.device.is_reference else ", or in the driver"
            return Location(
                BACK_END, f"{evidence}. The fault is later in the back end{driver}.", (), None, True
            )
        evidence += f", and the IR after {runs[bad - 1].name} fails."
        if bad > good + 1:
            evidence += f" It cannot run the IR after {', '.join(run.name for run in runs[good : bad - 1])}."
        stage = runs[good].name if bad == good + 1 else BACK_END
        return Location(stage, evidence, tuple(runs[good:bad]), None, True)

    def invalid_output(self) -> Location:
        """No validator reads the IR between the back end's passes."""
        if self.verdict(self.compiler.before_back_end(self.target)) is Verdict.UNDEFINED:
            return unknown("the optimised IR has undefined behaviour, which may be why the output is invalid")
        evidence = (
            "LLVM's verifier accepts the optimised IR, and the validator rejects the back end's output."
        )
        return self.leaving_broken_ir() or Location(BACK_END, evidence, in_back_end=True)

    def failed_build(self) -> Location:
        compiler, target, limits = self.compiler, self.target, self.setup.runner.limits
        fails: Judge = functools.cache(self.fails_to_build)
        named = crashing_pass(self.failure.result.detail)
        if fails(compiler.before_back_end(target)) is False:
            if location := self.leaving_broken_ir():
                return location
            hangs = self.failure.result.verdict is Verdict.TIMEOUT
            name = named or (None if hangs else compiler.failing_back_end_pass(self.shader, target, limits))
            evidence = "The front end and the optimiser finish without error."
            evidence += " This pass of the back end is running when it fails." * bool(name)
            return Location(name or BACK_END, evidence, in_back_end=True)
        if fails(compiler.after_front_end(target)):
            return Location(FRONT_END, "It fails with every LLVM pass turned off.")
        if breaks_verifier(self.failure):
            named = compiler.breaking_pass(self.shader, target, limits)
        location = None if self.failure.result.verdict is Verdict.TIMEOUT else self.in_optimiser(fails)
        if not named:
            return location or unknown("the front end finishes, and the optimiser does not")
        if breaks_verifier(self.failure):
            evidence = "With -Xclang -llvm-verify-each, LLVM's verifier first fails after this pass."
        else:
            evidence = "The compiler's stack dump names this pass."
        if location and plain_name(location.runs[0].name) == plain_name(named):
            return replace(location, stage=named, evidence=f"{evidence} {location.evidence}")
        return Location(named, evidence)

    def leaving_broken_ir(self) -> Location | None:
        """A pass of the back end that breaks the module often makes a later one crash."""
        if self.failure.result.verdict is Verdict.TIMEOUT:
            return None
        steps = self.compiler.back_end_steps(self.shader, self.target, self.setup.runner.limits)

        @functools.cache
        def complaint(module: str) -> str:
            return self.compiler.complaint_about(module, self.shader, self.target, self.setup.runner.limits)

        # A crash can cut the last module short.
        steps = steps[:-1]
        if not steps or not complaint(steps[-1].module):
            return None
        optimised = self.setup.runner.compile(
            self.compiler.before_back_end(self.target), self.shader, self.target
        )
        if complaint(optimised.code.decode(errors="replace")):
            return None
        step = next(step for step in steps if complaint(step.module))
        evidence = f"This is the first pass of the back end to leave invalid IR: {complaint(step.module)}"
        return Location(step.run.name, evidence, (step.run,), None, True)
