"""Tests whose expected values come from the baseline: bare shaders, and files that check nothing."""

import hashlib
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.model import (
    Case,
    Dispatch,
    Fault,
    Features,
    FixedCase,
    Plan,
    Result,
    Shader,
    Target,
    Test,
    Verdict,
)
from shaderblame.model.verdicts import NOT_COMPARED
from shaderblame.oracle.expectations import expectations
from shaderblame.oracle.literal import strict
from shaderblame.progress import track
from shaderblame.runner import Runner, Trial
from shaderblame.suites.bare.cases import BareCase, Unusable
from shaderblame.suites.bare.entries import placed_error
from shaderblame.suites.bare.interface import built
from shaderblame.suites.bare.search import STEP_LIMITS, InputSearch
from shaderblame.suites.offload import OffloadCase


class Prepared(NamedTuple):
    features: Features
    """Of the device that it is for."""
    test: Test | None
    coverage: float | None = None
    reason: str = ""
    """Why there is no test."""


def nearest(choices: Sequence[Prepared], features: Features) -> Prepared:
    return min(choices, key=lambda choice: len(choice.features ^ features))


@dataclass(frozen=True, slots=True)
class DrawnCase:
    """A bare shader with its inputs. With none it is still compiled, since the suspect may refuse it."""

    name: str
    shader: Shader
    choices: tuple[Prepared, ...]

    @property
    def digest(self) -> str:
        return hashlib.sha256(
            pickle.dumps((self.shader, [choice[1:] for choice in self.choices]))
        ).hexdigest()

    def plan(self, features: Features) -> Plan:
        return Plan((self.shader,), coverage=nearest(self.choices, features).coverage)

    def build(self, features: Features) -> Test:
        choice = nearest(self.choices, features)
        if not choice.test:
            raise Fault(Verdict.UNSUPPORTED, NOT_COMPARED + choice.reason)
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
        return hashlib.sha256(pickle.dumps((self.case.digest, [c.test for c in self.choices]))).hexdigest()

    def plan(self, features: Features) -> Plan:
        plan = self.case.plan(features)
        return replace(plan, checks_nothing=False) if nearest(self.choices, features).test else plan

    def build(self, features: Features) -> Test:
        test, checked = self.case.build(features), nearest(self.choices, features).test
        return (
            replace(test, checks=checked.checks, from_baseline=True) if checked and not test.checks else test
        )


@dataclass(frozen=True, slots=True)
class Preparer:
    runner: Runner
    compiler: Compiler
    find_baseline: Callable[[], Compiler]
    """Most runs need none, and must not fetch one."""
    devices: Sequence[DeviceSpec]

    @property
    def baseline(self) -> Compiler:
        return self.find_baseline()

    def reference_for(self, device: DeviceSpec) -> DeviceSpec:
        wave = self.runner.info(device).wave_size
        return replace(
            device if device.is_reference else find_device(f"reference:wave={wave}"), step_limit=None
        )

    def checks_nothing(self, case: Case) -> bool:
        for device in self.devices if isinstance(case, OffloadCase) else ():
            with suppress(Fault):
                if case.plan(self.runner.features(self.compiler, device)).checks_nothing:
                    return True
        return False

    def prepare(self, case: Case) -> Case:
        if not isinstance(case, BareCase):
            return CheckedCase(case, tuple(self.checked(case, device) for device in self.devices))
        try:
            if flaw := built(case.shader).flaw:
                raise Fault(Verdict.INVALID, *flaw)
        except Fault as fault:
            return Unusable(
                case.name,
                f"{NOT_COMPARED}DXC does not build it: {placed_error(case.shader, fault)}",
            )
        choices: dict[Features, Prepared] = {}
        for device in self.devices:
            features = self.runner.info(device).features
            choices[features] = (
                self.shared(choices[features], device) if features in choices else self.drawn(case, device)
            )
        return DrawnCase(case.name, case.shader, tuple(choices.values()))

    def drawn(self, case: BareCase, device: DeviceSpec) -> Prepared:
        nothing, verdict = Prepared(self.runner.info(device).features, None), Verdict.PASS
        try:
            self.runner.binary_for(device, self.compiler, case.shader)
        except Fault as fault:
            verdict = fault.verdict
        if verdict is Verdict.COMPILE_ERROR:
            return nothing._replace(reason=f"{self.compiler.name} does not compile it")
        try:
            reference = replace(self.reference_for(device), step_limit=STEP_LIMITS[0])
            reading = strict(self.runner.info(device).target is Target.SPIRV)
            search = InputSearch(self.runner, case, self.compiler, self.baseline, device, reference, reading)
            return Prepared(nothing.features, *search.run())
        except Fault as fault:
            # A crash or an invalid binary needs no inputs to be a finding.
            idle = Test({}, (Dispatch(case.shader, (), (0, 0, 0)),), ())
            return nothing._replace(test=idle if verdict.failed else None, reason=fault.detail)

    def shared(self, choice: Prepared, device: DeviceSpec) -> Prepared:
        """Devices with equal features get one test, so the baseline must pass it on each."""
        if (
            choice.test
            and self.runner.run(Trial(FixedCase("", choice.test), self.baseline, device)).verdict.failed
        ):
            return Prepared(choice.features, None, None, f"the baseline's results differ on {device.name}")
        return choice

    def checked(self, case: Case, device: DeviceSpec) -> Prepared:
        features, reference = self.runner.info(device).features, self.reference_for(device)
        with suppress(Fault):
            test = case.build(self.runner.features(self.baseline, device))
            runs = (
                replace(test, dispatches=(dispatch,)) for dispatch in test.dispatches
            )  # they share no buffer
            found = [expectations(self.runner, run, self.baseline, device, reference) for run in runs]
            if checks := tuple(check for each in found if each.compared > 0 for check in each.checks):
                return Prepared(features, Test({}, (), checks))
        return Prepared(features, None)


def prepared(
    cases: Sequence[Case],
    runner: Runner,
    compiler: Compiler,
    find_baseline: Callable[[], Compiler],
    devices: Sequence[DeviceSpec],
    add_checks: bool = False,
) -> list[Case]:
    """The cases, ready to run. With `add_checks`, files that check nothing get the baseline's outputs."""
    preparer = Preparer(runner, compiler, find_baseline, devices)
    wanting = [c for c in cases if isinstance(c, BareCase) or (add_checks and preparer.checks_nothing(c))]
    done = track("Running the baseline", runner.map(preparer.prepare, wanting), len(wanting))
    ready = {case.name: result for case, result in done}
    return [ready.get(case.name, case) for case in cases]


def refused_shader(runner: Runner, baseline: Compiler, trial: Trial, result: Result) -> Shader | None:
    """The bare shader that only the suspect refuses. That is for the porting report, and is no finding."""
    if isinstance(trial.case, DrawnCase) and result.verdict is Verdict.COMPILE_ERROR:
        with suppress(Fault):
            runner.binary_for(trial.device, baseline, trial.case.shader)
            return trial.case.shader
    return None
