"""Tests whose expected values come from the baseline: bare shaders, and files that check nothing."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shaderblame.compilers import Compiler, Configurable, fetched_clangs
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.evidence import Build
from shaderblame.evidence.remembering import remembered
from shaderblame.ir.reading import Inspection
from shaderblame.model import (
    Case,
    Dispatch,
    Fault,
    Features,
    FixedCase,
    Plan,
    Shader,
    Target,
    Test,
    Verdict,
)
from shaderblame.model.tests import Masks, count, without
from shaderblame.model.verdicts import NOT_COMPARED
from shaderblame.oracle.comparison import Outcome, Standing, compare_all
from shaderblame.oracle.difference import Oracle
from shaderblame.oracle.expectations import Expectations
from shaderblame.oracle.literal import strict
from shaderblame.oracle.testimony import USES_WAVES, Side, ruling
from shaderblame.oracle.witnesses import dxc_among, on_other_target
from shaderblame.progress import track
from shaderblame.runner import Runner, Trial
from shaderblame.suites.bare.cases import BareCase, Unusable
from shaderblame.suites.bare.entries import placed_error
from shaderblame.suites.bare.interface import built
from shaderblame.suites.bare.search import Draws, computed_bytes, drawn_inputs
from shaderblame.suites.offload import OffloadCase

NOT_BUILT = "DXC does not build it"


class Prepared(NamedTuple):
    features: Features
    """Of the device that it is for."""
    test: Test | None
    coverage: float | None = None
    compared: float | None = None
    reason: str = ""
    """Why there is no test."""
    verdict: Verdict = Verdict.UNSUPPORTED


def nearest(choices: Sequence[Prepared], features: Features) -> Prepared:
    return min(choices, key=lambda choice: len(choice.features ^ features))


def digest_of(choices: Sequence[Prepared], *more: object) -> str:
    return hashlib.sha256(pickle.dumps((more, [choice[1:] for choice in choices]))).hexdigest()


@dataclass(frozen=True, slots=True)
class DrawnCase:
    """A bare shader with its inputs. With none it is still compiled, since the suspect may refuse it."""

    name: str
    shader: Shader
    choices: tuple[Prepared, ...]

    @property
    def digest(self) -> str:
        return digest_of(self.choices, self.shader)

    def plan(self, features: Features) -> Plan:
        choice = nearest(self.choices, features)
        shaders = choice.test.shaders if choice.test else (self.shader,)
        return Plan(shaders, coverage=choice.coverage, compared=choice.compared)

    def build(self, features: Features) -> Test:
        choice = nearest(self.choices, features)
        if not choice.test:
            prefix = NOT_COMPARED if choice.verdict is Verdict.UNSUPPORTED else ""
            raise Fault(choice.verdict, prefix + choice.reason)
        return choice.test


@dataclass(frozen=True, slots=True)
class CheckedCase:
    """A test that checks nothing itself."""

    case: Case
    choices: tuple[Prepared, ...]

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def digest(self) -> str:
        return digest_of(self.choices, self.case.digest)

    def plan(self, features: Features) -> Plan:
        plan, choice = self.case.plan(features), nearest(self.choices, features)
        if not choice.test:
            return plan
        shaders = choice.test.shaders or plan.shaders
        return replace(plan, shaders=shaders, checks_nothing=False, compared=choice.compared)

    def build(self, features: Features) -> Test:
        test, checked = self.case.build(features), nearest(self.choices, features).test
        if not checked or test.checks:
            return test
        return checked if checked.dispatches else replace(test, checks=checked.checks, from_baseline=True)


Inputs = Sequence[tuple[Test, Inspection | None]]
"""Tests with no checks, each with the baseline's run under the strict reading if that is known."""


@dataclass(frozen=True)
class Comparer:
    """Compares the suspect on one device with the builds that can be trusted."""

    runner: Runner
    suspect: Compiler
    baseline: Compiler
    device: DeviceSpec

    @property
    def is_own_baseline(self) -> bool:
        return self.suspect.identity == self.baseline.identity

    @cached_property
    def oracle(self) -> Oracle:
        name = f"reference:wave={self.runner.info(self.device).wave_size}"
        reference = self.device if self.device.is_reference else find_device(name)
        others = fetched_clangs() if self.is_own_baseline else []
        rivals = [compiler for compiler in reversed(others) if compiler.vendor != self.suspect.vendor]
        return Oracle(self.runner, dxc_among(self.baseline, self.suspect), reference, rivals)

    @property
    def accused(self) -> Build:
        """Wrong code behind an invalid binary is looked for too. No driver gets such a binary."""
        return Build(self.suspect, replace(self.device, lenient=self.device.is_reference))

    def unoptimised(self) -> Build | None:
        if not isinstance(self.baseline, Configurable):
            return None
        return Build(self.baseline, self.device, self.baseline.vendor.unoptimised_flags)

    def builds(self, build: Build, shader: Shader) -> bool:
        try:
            return bool(
                self.runner.binary_for(
                    build.device, build.compiler, replace(shader, flags=(*shader.flags, *build.flags))
                )
            )
        except Fault:
            return False

    def draws(self, case: BareCase) -> tuple[Draws, bool]:
        """With whether they are the baseline's ordinary build's. Its optimiser may have made it undefined."""
        reading = strict(self.runner.info(self.device).target is Target.SPIRV)

        def drawn(baseline: Compiler, *witnesses: Compiler) -> Draws:
            assert self.oracle.reference
            others = [*witnesses, *self.oracle.others[:1]]
            return drawn_inputs(
                self.runner, case, baseline, self.oracle.reference, self.suspect, reading, others
            )

        try:
            return drawn(self.baseline), True
        except Fault as fault:
            if "no defined result" in fault.detail and isinstance(self.baseline, Configurable):
                with suppress(Fault):
                    return drawn(self.baseline.unoptimised(), self.baseline), False
            raise

    def expectations(self, inputs: Inputs, trusted: Build, spare: frozenset[str]) -> Iterator[Expectations]:
        is_ordinary, unoptimised = trusted == Build(self.baseline, self.device), self.unoptimised()
        for test, seen in inputs:
            unspecified = {name: fourth_channels(test, name) for name in spare}
            expected = Expectations(self.oracle, test, trusted, seen if is_ordinary else None, unspecified)
            if is_ordinary and unoptimised:
                expected = better_defined(expected, replace(expected, trusted=unoptimised, known=None))
            yield expected

    def against(self, trusted: Build, inputs: Inputs, spare: frozenset[str]) -> Outcome:
        return compare_all(self.expectations(inputs, trusted, spare), self.accused, written_bytes)

    def outcome(self, inputs: Inputs, spare: frozenset[str] = frozenset()) -> Outcome:
        """Raises a `Fault`."""
        if not self.is_own_baseline:
            return self.against(Build(self.baseline, self.device), inputs, spare)
        best, fault = (
            None,
            Fault(Verdict.UNSUPPORTED, f"there is no other build of it than {self.suspect.name}'s"),
        )
        for trusted in self.other_builds(inputs[0][0].shaders[0]):
            try:
                outcome = self.against(trusted, inputs, spare)
            except Fault as obstacle:
                fault = obstacle
                continue
            if outcome.standing is Standing.DIFFER and outcome.failing:
                if trusted.device != self.device and self.device.is_reference:
                    reason = f"{trusted} gives other values, and no third build shows which is right"
                    raise Fault(Verdict.INCONCLUSIVE, reason)
                if (
                    ruling(replace(outcome.failing, accused=Build(self.suspect, self.device))).at_fault
                    is not Side.TRUSTED
                ):
                    return outcome
            elif outcome.standing is not Standing.INTENDED and (not best or outcome.standing < best.standing):
                best = outcome
        if not best:
            raise fault
        return best

    def other_builds(self, shader: Shader) -> Iterator[Build]:
        """What a compiler that is its own baseline is compared with."""
        if (unoptimised := self.unoptimised()) and self.builds(unoptimised, shader):
            yield unoptimised
        rivals = (Build(compiler, self.device) for compiler in self.oracle.others)
        if rival := next((build for build in rivals if self.builds(build, shader)), None):
            yield rival
        # Lavapipe runs only compute shaders, and has a wave size of its own.
        can_run = shader.profile.startswith("cs") and not USES_WAVES.search(shader.source)
        if not self.device.is_reference or (can_run and not rival):
            yield from filter(None, [on_other_target(self.oracle, Build(self.baseline, self.device))])


def written_bytes(expected: Expectations) -> Masks:
    return computed_bytes(expected.test, expected.inspection)


def fourth_channels(test: Test, name: str) -> np.ndarray:
    (binding,) = (binding for binding in test.dispatches[0].bindings if name in binding.buffers)
    return np.arange(len(test.buffers[name])) // np.dtype(binding.format).itemsize % 4 == 3


def better_defined(optimised: Expectations, unoptimised: Expectations) -> Expectations:
    """An undefined output may be the work of the baseline's optimiser, and no fault of the shader."""
    undefined = float("inf")
    with suppress(Fault):
        if (undefined := count(optimised.undefined)) <= count(optimised.unspecified):
            return optimised
    with suppress(Fault):
        if count(unoptimised.undefined) < undefined:
            return unoptimised
    return optimised


def idle_test(shader: Shader) -> Test:
    """It only compiles the shader, which is all that a crash, an error or an invalid binary needs."""
    return Test({}, (Dispatch(shader, (), (0, 0, 0)),), ())


@dataclass(frozen=True, slots=True)
class Preparer:
    runner: Runner
    compiler: Compiler
    find_baseline: Callable[[], Compiler]
    """Most runs need none, and must not fetch one."""
    devices: Sequence[DeviceSpec]
    for_suspect_alone: bool = False

    def checks_nothing(self, case: Case) -> bool:
        for device in self.devices if isinstance(case, OffloadCase) else ():
            with suppress(Fault):
                if case.plan(self.runner.features(self.compiler, device)).checks_nothing:
                    return True
        return False

    def verdict_of_build(self, shader: Shader, device: DeviceSpec) -> Verdict:
        try:
            self.runner.binary_for(device, self.compiler, shader)
        except Fault as fault:
            return fault.verdict
        return Verdict.PASS

    def prepare(self, case: Case) -> Case:
        if not isinstance(case, BareCase):
            return CheckedCase(case, tuple(self.checked(case, device) for device in self.devices))
        choices: dict[Features, Prepared] = {}
        for device in self.devices:
            features = self.runner.info(device).features
            earlier = choices.get(features)
            choices[features] = self.shared(earlier, device) if earlier else self.remembered(case, device)
        if all(choice.reason.startswith(NOT_BUILT) and not choice.test for choice in choices.values()):
            return Unusable(case.name, NOT_COMPARED + next(iter(choices.values())).reason)
        return DrawnCase(case.name, case.shader, tuple(choices.values()))

    def remembered(self, case: BareCase, device: DeviceSpec) -> Prepared:
        comparer = Comparer(self.runner, self.compiler, self.find_baseline(), device)
        compilers = (self.compiler, comparer.baseline, *comparer.oracle.others)
        parts = (
            case.digest,
            case.shader,
            device.name,
            self.runner.info(device).description,
            self.runner.limits,
        )
        return remembered(
            self.runner,
            lambda: self.drawn(case, comparer),
            "comparison",
            self.for_suspect_alone,
            *parts,
            [compiler.identity for compiler in compilers],
            is_lasting=lambda prepared: prepared.compared is not None,
        )

    def drawn(self, case: BareCase, comparer: Comparer) -> Prepared:
        device, shader = comparer.device, case.shader
        features, verdict = self.runner.info(device).features, self.verdict_of_build(shader, device)
        try:
            if flaw := built(shader).flaw:
                raise Fault(Verdict.INVALID, *flaw)
        except Fault as fault:
            is_bug = verdict.failed and verdict is not Verdict.COMPILE_ERROR
            reason = f"{NOT_BUILT}: {placed_error(shader, fault)}"
            return Prepared(features, idle_test(shader) if is_bug else None, reason=reason)
        if verdict in (Verdict.COMPILE_ERROR, Verdict.UNSUPPORTED):
            return Prepared(features, idle_test(shader))
        draws = None
        try:
            draws, is_ordinary = comparer.draws(case)
            inputs = [(draw.test, draw.inspection if is_ordinary else None) for draw in draws.draws]
            is_vulkan = self.runner.info(device).target is Target.SPIRV
            outcome = comparer.outcome(inputs, draws.spare_channel if is_vulkan else frozenset())
            if not verdict.failed:
                self.confirm(outcome, comparer)
            # The reference device repeats exactly, so to run the agreeing inputs again would show nothing.
            is_settled = self.for_suspect_alone and device.is_reference and outcome.standing is Standing.AGREE
            test = idle_test(shader) if is_settled else outcome.make_test()
            return Prepared(features, test, draws.coverage, outcome.compared)
        except Fault as fault:
            if verdict.failed:
                return Prepared(features, self.usual_test(draws, comparer) or idle_test(shader))
            own = fault.verdict if fault.verdict is Verdict.INCONCLUSIVE else Verdict.UNSUPPORTED
            return Prepared(features, None, reason=fault.detail, verdict=own)

    def usual_test(self, draws: Draws | None, comparer: Comparer) -> Test | None:
        """For a suspect that does not build it. With real inputs, the reproducer can test the fix."""
        with suppress(Fault):
            if draws:
                trusted = Build(comparer.baseline, comparer.device)
                return Expectations(comparer.oracle, draws.draws[0].test, trusted).checked()
        return None

    def confirm(self, outcome: Outcome, comparer: Comparer) -> None:
        """A build must pass the checks that were made from it. If it does not, the gap is ours."""
        if (
            outcome.failing
            and not (cell := comparer.oracle.table(outcome.failing.test)[outcome.failing.trusted]).passes
        ):
            raise Fault(Verdict.UNSUPPORTED, f"the expected values do not repeat: {cell}")

    def shared(self, choice: Prepared, device: DeviceSpec) -> Prepared:
        """Devices with equal features get one test, so the baseline must pass it on each."""
        if choice.test and choice.test.checks:
            trial = Trial(FixedCase("", choice.test), self.find_baseline(), device)
            if self.runner.run(trial).verdict.failed:
                return Prepared(
                    choice.features, None, reason=f"the baseline's results differ on {device.name}"
                )
        return choice

    def checked(self, case: Case, device: DeviceSpec) -> Prepared:
        comparer = Comparer(self.runner, self.compiler, self.find_baseline(), device)
        features = self.runner.info(device).features
        with suppress(Fault):
            test, own = (
                case.build(self.runner.features(c, device)) for c in (comparer.baseline, self.compiler)
            )
            if test.shaders == own.shaders and len(test.dispatches) == 1:
                with suppress(Fault):
                    self.confirm(outcome := comparer.outcome([(test, None)]), comparer)
                    return Prepared(features, outcome.make_test(), None, outcome.compared)
            # The dispatches of a file that checks nothing share no buffer.
            runs = (replace(test, dispatches=(dispatch,)) for dispatch in test.dispatches)
            found = (Expectations(comparer.oracle, run, Build(comparer.baseline, device)) for run in runs)
            checks = [
                check
                for each in found
                if without(written_bytes(each), each.open)
                for check in each.checked().checks
            ]
            if checks:
                return Prepared(features, Test({}, (), tuple(checks)))
        return Prepared(features, None)


def prepared(
    cases: Sequence[Case],
    runner: Runner,
    compiler: Compiler,
    find_baseline: Callable[[], Compiler],
    devices: Sequence[DeviceSpec],
    add_checks: bool = False,
    for_suspect_alone: bool = False,
) -> list[Case]:
    """The cases, ready to run. With `add_checks`, files that check nothing get the baseline's outputs.

    `for_suspect_alone` promises that no other compiler will run a case that this one passes. Such a case then
    keeps its verdict and not its inputs, which saves working out tolerances and running it again.
    """
    preparer = Preparer(runner, compiler, find_baseline, devices, for_suspect_alone)
    wanting = [c for c in cases if isinstance(c, BareCase) or (add_checks and preparer.checks_nothing(c))]
    done = track("Running the baseline", runner.map(preparer.prepare, wanting), len(wanting))
    ready = {case.name: result for case, result in done}
    return [ready.get(case.name, case) for case in cases]
