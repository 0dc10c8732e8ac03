"""Run a test with chosen compilers on a chosen device."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.isolation import Cause, Died, Limits, Workers, interrupt_all
from shaderblame.model import (
    Binary,
    Buffers,
    Case,
    Fault,
    Features,
    Result,
    Shader,
    Target,
    Test,
    UsageError,
    Verdict,
)
from shaderblame.model.devices import DeviceInfo
from shaderblame.runner import execution
from shaderblame.runner.builds import Builds

T = TypeVar("T")
U = TypeVar("U")
LARGEST_BATCH = 16
REPEATS = 2


@dataclass(frozen=True, slots=True)
class Trial:
    case: Case
    compiler: Compiler
    device: DeviceSpec
    baseline: Compiler | None = None
    suspects: frozenset[str] = frozenset()
    """With a baseline, only these shaders come from `compiler`."""

    def compiler_of(self, shader: Shader) -> Compiler:
        return self.baseline if self.baseline and shader.name not in self.suspects else self.compiler


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def device_fault(device: DeviceSpec, death: Died) -> Fault:
    if death.cause is Cause.TIMEOUT:
        verdict = Verdict.TIMEOUT
    elif death.cause is Cause.KILLED or device.is_reference:
        # Neither a kill from outside nor the death of our own interpreter is the binary's fault.
        verdict = Verdict.UNSUPPORTED
    else:
        verdict = Verdict.DEVICE_ERROR
    return Fault(verdict, f"the device's process {death}", f"the device's process {death.reason}")


class Runner:
    """Holds the worker processes. Any thread may call any method."""

    def __init__(self, jobs: int | None = None, limits: Limits | None = None) -> None:
        self.jobs = jobs or usable_cores()
        self.limits = limits or Limits()
        self.builds = Builds(self.limits)
        self.workers: dict[DeviceSpec, Workers] = defaultdict(Workers)
        self.infos: dict[DeviceSpec, DeviceInfo] = {}

    def close(self) -> None:
        for workers in self.workers.values():
            workers.close()

    def interrupt(self) -> None:
        """Make the threads that wait for a compiler or a device stop waiting."""
        interrupt_all()

    def portable(self, case: Case, features: Features) -> Case:
        """The case in a form that a device's worker can build."""
        return case

    def info(self, device: DeviceSpec) -> DeviceInfo:
        if device not in self.infos:
            try:
                self.infos[device] = self.workers[device].call(Limits(), execution.describe, device)
            except (Died, Fault) as error:
                raise UsageError(f"cannot open the device {device.name}: {error}") from None
        return self.infos[device]

    def features(self, compiler: Compiler, device: DeviceSpec) -> Features:
        return self.info(device).features | compiler.features

    def compile(self, compiler: Compiler, shader: Shader, target: Target) -> Binary:
        """Cached. Raises a `Fault`."""
        try:
            return self.builds.binary(compiler, shader, target)
        except Fault as fault:
            fault.shader = shader.name
            raise

    def outputs(self, test: Test, compiler: Compiler, device: DeviceSpec) -> Buffers:
        """Every buffer after the last dispatch, unjudged. Raises a `Fault`."""
        shaders = {dispatch.shader for dispatch in test.dispatches}
        binaries = {
            shader.name: self.compile(compiler, shader, self.info(device).target) for shader in shaders
        }
        return self.on_device(device, execution.run_dispatches, replace(test, checks=()), binaries)

    def run(self, trial: Trial) -> Result:
        case, device = trial.case, trial.device
        features, target = self.features(trial.compiler, device), self.info(device).target
        result = Result(case.name, trial.compiler.name, device.name, Verdict.PASS)
        try:
            plan = case.plan(features)
            names = tuple(shader.name for shader in plan.shaders)
            result = replace(result, shaders=names, expected_failure=plan.expect_failure)
            binaries = {s.name: self.compile(trial.compiler_of(s), s, target) for s in plan.shaders}
            result = replace(result, form=next((binary.form for binary in binaries.values()), None))
            mismatches = self.on_device(
                device, execution.judge, self.portable(case, features), features, binaries
            )
        except Fault as fault:
            return result.ended_by(fault)
        return replace(result, verdict=Verdict.WRONG, mismatches=mismatches) if mismatches else result

    def run_steadily(self, trial: Trial) -> Result:
        """A failure on a real device stands only if it repeats."""
        result = self.run(trial)
        if result.verdict in (Verdict.WRONG, Verdict.DEVICE_ERROR) and not trial.device.is_reference:
            for _ in range(REPEATS):
                if self.run(trial).verdict is Verdict.PASS:
                    return replace(result, verdict=Verdict.FLAKY)
        return result

    def on_device(self, device: DeviceSpec, function: Callable[..., T], *arguments: Any) -> T:
        def attempt() -> T:
            return self.workers[device].call(self.limits, function, device, *arguments)

        try:
            try:
                return attempt()
            except Died as death:
                if death.cause in (Cause.TIMEOUT, Cause.MEMORY):
                    raise
                # An earlier shader may have spoilt that process, or someone killed it. A new one decides.
                return attempt()
        except Died as death:
            raise device_fault(device, death) from None
        except (Fault, UsageError, OSError):
            raise
        except Exception as error:
            trace = "".join(getattr(error, "__notes__", ()))
            raise Fault(Verdict.UNSUPPORTED, f"the test could not be run: {error!r}\n{trace}") from error

    def map(self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[tuple[T, U]]:
        """Each item with its result, as they finish, from `jobs` threads."""
        with ThreadPoolExecutor(self.jobs) as pool:
            futures = {pool.submit(function, item): item for item in items}
            try:
                for future in as_completed(futures):
                    yield futures.pop(future), future.result()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                while not all(future.done() for future in futures):
                    self.interrupt()
                    time.sleep(0.02)

    def batches(self, trials: Sequence[Trial]) -> list[list[Trial]]:
        """Trials that share their rarest shader go together, so that one worker builds its pipeline."""

        def shader_names(trial: Trial) -> tuple[str, ...]:
            with suppress(Fault):
                return tuple(
                    s.name for s in trial.case.plan(self.features(trial.compiler, trial.device)).shaders
                )
            return ()

        used = [shader_names(trial) for trial in trials]
        uses = Counter(name for names in used for name in names)
        groups = defaultdict(list)
        for trial, names in zip(trials, used, strict=True):
            groups[trial.device, trial.compiler.name, min(names, key=uses.__getitem__, default="")].append(
                trial
            )
        return [
            group[i : i + LARGEST_BATCH]
            for group in groups.values()
            for i in range(0, len(group), LARGEST_BATCH)
        ]

    def run_all(self, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Result]]:
        """In no fixed order."""
        for batch, results in self.map(
            lambda batch: [self.run_steadily(trial) for trial in batch], self.batches(trials)
        ):
            yield from zip(batch, results, strict=True)
