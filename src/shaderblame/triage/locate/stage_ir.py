"""The IR that shows a located fault, whole and reduced."""

from dataclasses import dataclass, replace
from functools import cached_property

from shaderblame.compilers import Compiler, Staged
from shaderblame.compilers.disassembly import disassembly
from shaderblame.compilers.passes import Stop
from shaderblame.compilers.signatures import generalise
from shaderblame.ir.reading import Open, Reading
from shaderblame.model import Binary, Fault, Form, Target, Test, Verdict
from shaderblame.reduce.ir import reduce_module, tidied
from shaderblame.runner import Runner, execution
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.location import (
    FRONT_END,
    Location,
    guilty_build,
    runs_wrongly,
    sound_build,
    stage_device,
)
from shaderblame.triage.locate.runs import accused_dispatches, observe, spoilt_bytes, with_source

STRICT = Reading(frozenset(Open) - {Open.MARKED, Open.BEYOND})
STEP_LIMIT = 200_000


def stage_ir(setup: Setup, failure: Failure, location: Location) -> dict[str, str]:
    """What enters the guilty stage and what leaves it, by file name. The last is the compiler's output."""
    compiler, target = setup.suspect, failure.target
    builds: dict[str, Compiler] = {}
    if isinstance(compiler, Staged):
        if location.runs:
            builds["before.ll"] = compiler.stopped(target, Stop(location.runs[0], after=False))
            builds["after.ll"] = compiler.stopped(target, Stop(location.runs[-1], after=True))
        if location.passes:
            builds["before.ll"] = compiler.after_passes(target, location.passes - 1)
            builds["after.ll"] = compiler.after_passes(target, location.passes)
        if not location.runs and not location.in_back_end:
            builds["frontend.ll"] = compiler.after_front_end(target)
        if not location.runs and location.stage != FRONT_END:
            builds["optimised.ll"] = compiler.before_back_end(target)
    if location.in_back_end or not location.stage:
        builds["output.spvasm" if target is Target.SPIRV else "output.ll"] = compiler
    texts, runner = {}, setup.runner.afresh()
    for name, build in builds.items():
        try:
            binary = runner.compile(build, failure.shaders[0], target, lenient=True)
        except Fault:
            continue
        if build is not compiler or binary.form is not Form.LLVM_IR:
            texts[name] = disassembly(binary, setup.runner.limits)
    return {name: text for name, text in texts.items() if text}


def reduced_ir(setup: Setup, failure: Failure, location: Location, seconds: float) -> str | None:
    """A small module on which the guilty pass, or the back end, still fails in the same way."""
    if not isinstance(setup.suspect, Staged) or not (location.runs or location.in_back_end):
        return None
    if failure.result.verdict is Verdict.TIMEOUT or failure.shaders[1:]:
        return None
    # The optimiser has done its work on what the back end gets.
    reader = setup.suspect.from_ir()
    reading_ir = replace(
        setup,
        runner=setup.runner.afresh(),
        suspect=reader.without_optimiser() if location.in_back_end else reader,
    )
    experiment = Experiment(reading_ir, failure, location)
    whole, target = setup.suspect, failure.target
    starts = (
        [whole.before_back_end(target)]
        if location.in_back_end
        else [sound_build(setup, failure, location), whole.after_front_end(target)]
    )
    try:
        for build in filter(None, starts):
            module = setup.runner.compile(build, failure.shaders[0], target).code.decode(errors="replace")
            if experiment.fails(module):
                return experiment.entering(reduce_module(module, experiment.fails, seconds))
    except Fault:
        pass
    return None


@dataclass
class Experiment:
    setup: Setup
    """Its suspect reads IR."""
    failure: Failure
    location: Location
    first_symptom: str = ""

    @cached_property
    def test(self) -> Test:
        return replace(next(accused_dispatches(self.setup, self.failure)), checks=())

    @property
    def runner(self) -> Runner:
        return self.setup.runner

    def build(self, compiler: Compiler, module: str) -> Binary:
        shader = replace(self.failure.shaders[0], source=module, defines=())
        return self.runner.compile(compiler, shader, self.failure.target)

    def entering(self, module: str) -> str:
        """The module as it reaches the guilty pass. A failed back end is run from its start."""
        sound = sound_build(self.setup, self.failure, self.location)
        if not sound or (self.location.in_back_end and not runs_wrongly(self.failure)):
            return module
        return tidied(self.build(sound, module).code.decode(errors="replace"))

    def fails(self, module: str) -> bool:
        guilty, sound = (
            build(self.setup, self.failure, self.location) for build in (guilty_build, sound_build)
        )
        assert guilty and sound
        try:
            if runs_wrongly(self.failure):
                return self.runs_wrongly(module, guilty, sound)
            if self.location.in_back_end and self.location.runs:
                return self.is_broken_by_pass(module)
            return self.fails_to_build(module, guilty, sound)
        except Fault:
            return False

    def is_broken_by_pass(self, module: str) -> bool:
        compiler, shader, target = self.setup.suspect, self.failure.shaders[0], self.failure.target
        assert isinstance(compiler, Staged)
        stopped = compiler.stopped(target, Stop(self.location.runs[0], after=True))
        before, after = (
            compiler.complaint_about(text, shader, target, self.runner.limits)
            for text in (module, self.build(stopped, module).code.decode(errors="replace"))
        )
        return bool(after) and not before and self.is_as_before(generalise(after))

    def fails_to_build(self, module: str, guilty: Compiler, sound: Compiler) -> bool:
        try:
            self.build(guilty, module)
        except Fault as fault:
            assert isinstance(sound, Staged)
            is_same = fault.verdict is self.failure.result.verdict and self.is_as_before(fault.signature)
            return is_same and bool(self.build(sound.verifying(), module))
        return False

    def is_as_before(self, symptom: str) -> bool:
        """As the first module's. A stack dump differs a little once the input is IR."""
        self.first_symptom = self.first_symptom or symptom
        return symptom == self.first_symptom

    def runs_wrongly(self, module: str, guilty: Compiler, sound: Compiler) -> bool:
        """The module has one result, which it keeps up to the guilty stage and loses there."""
        reference = stage_device(self.setup, self.failure)
        if not reference:
            return False
        reference, test = replace(reference, step_limit=STEP_LIMIT), with_source(self.test, module)
        as_text = Binary(Form.LLVM_IR, module.encode())
        (right,) = self.runner.on_device(reference, execution.inspect, test, as_text, [STRICT])
        if right.ended_by or right.relied_on or right.undefined:
            return False
        right = replace(right, buffers={**test.buffers, **right.buffers})

        def symptom(build: Compiler) -> str:
            seen = observe(
                self.runner, test, build, self.failure.device if build is self.setup.suspect else reference
            )
            cause = seen.ended_by or seen.relied_on
            return cause.kind if cause else "wrong" * bool(spoilt_bytes(test, right, seen))

        found = symptom(guilty)
        return found not in ("", "step limit") and not symptom(sound) and self.is_as_before(found)
