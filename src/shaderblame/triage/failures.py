"""Apply the rules of blame to failing tests that we can compile and run ourselves."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.model import Case, Fault, Features, Plan, Result, Shader, Target, Test, UsageError, Verdict
from shaderblame.runner import Runner, Trial
from shaderblame.triage.attribute import Excuse, Shaders, Undecided, attribute

REPEATS = 2


@dataclass(frozen=True, slots=True)
class Configured:
    """A case as one compiler and device see it, whichever others go on to run it."""

    case: Case
    features: Features

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def digest(self) -> str:
        return self.case.digest

    def plan(self, features: Features) -> Plan:
        return self.case.plan(self.features)

    def build(self, features: Features) -> Test:
        return self.case.build(self.features)


@dataclass(frozen=True, slots=True)
class Failure:
    """The test fails with just these shaders from the suspect, and passes with none."""

    case: Configured
    device: DeviceSpec
    target: Target
    shaders: tuple[Shader, ...]
    result: Result
    builds: bool
    """False where the compiler itself fails, so that nothing ran."""

    @property
    def names(self) -> Shaders:
        return frozenset(shader.name for shader in self.shaders)


@dataclass(slots=True)
class JudgedFailure:
    """What came of one failure."""

    result: Result
    baseline_result: Result
    failures: list[Failure] = field(default_factory=list)
    excuse: str = ""


@dataclass(frozen=True, slots=True)
class Setup:
    """The means for every experiment of a triage."""

    runner: Runner
    suspect: Compiler
    baseline: Compiler
    reference: DeviceSpec | None
    others: tuple[Compiler, ...] = ()
    """Further compilers at hand."""

    def retry(self, failure: Failure, compiler: Compiler, device: DeviceSpec | None = None) -> Result:
        """The same experiment, with another compiler for the accused shaders."""
        return self.runner.run(
            Trial(failure.case, compiler, device or failure.device, self.baseline, failure.names)
        )


def reference_if_available(devices: Sequence[DeviceSpec], baseline: Compiler) -> DeviceSpec | None:
    """A folder of SPIR-V gives it nothing to run, and an offline machine has no way to read DXIL."""
    if not baseline.from_source and not any(device.is_reference for device in devices):
        return None
    with suppress(UsageError):
        return find_device(next((device.name for device in devices if device.is_reference), "reference"))
    return None


def baseline_excuse(result: Result) -> str:
    if result.verdict is Verdict.UNDEFINED:
        return f"the shader's own fault: the baseline's build has undefined behaviour ({result.signature})"
    if result.verdict in (Verdict.COMPILE_ERROR, Verdict.COMPILER_CRASH, Verdict.INVALID):
        return f"the baseline cannot build it ({result.verdict})"
    if not result.verdict.failed:
        return f"the baseline cannot run it ({result.verdict})"
    return Excuse.FLAKY if result.verdict is Verdict.FLAKY else f"{Excuse.BASELINE_FAILS} ({result.verdict})"


def judge_failure(setup: Setup, trial: Trial, result: Result) -> JudgedFailure:
    runner, device = setup.runner, trial.device
    case, target = Configured(trial.case, runner.features(setup.suspect, device)), runner.info(device).target
    judged = JudgedFailure(result, runner.run_steadily(Trial(trial.case, setup.baseline, device)))
    if result.verdict is Verdict.FLAKY or judged.baseline_result.verdict is not Verdict.PASS:
        judged.excuse = (
            Excuse.FLAKY if result.verdict is Verdict.FLAKY else baseline_excuse(judged.baseline_result)
        )
        return judged

    # A shader that does not build is accused at once. The rest still run: it must not hide a miscompile.
    built: dict[str, Shader] = {}
    for shader in case.plan(case.features).shaders:
        try:
            runner.compile(setup.suspect, shader, target)
            built[shader.name] = shader
        except Fault as fault:
            if fault.verdict.failed:
                judged.failures.append(
                    Failure(case, device, target, (shader,), result.ended_by(fault), builds=False)
                )

    seen = {} if len(built) < len(result.shaders) else {frozenset(built): result}

    def fails(suspects: Shaders) -> bool:
        seen[suspects] = mixed = runner.run(Trial(case, setup.suspect, device, setup.baseline, suspects))
        if mixed.verdict is not Verdict.PASS and not mixed.verdict.failed:
            raise Undecided(f"a mixed build could not run: {mixed.detail}")
        return mixed.verdict.failed

    try:
        if not built or not (seen or fails(frozenset(built))):
            return judged
        if setup.reference and not device.is_reference:
            # The test as DirectX sees it: one that needs Vulkan is skipped there, and proves nothing.
            checked = runner.run(Trial(trial.case, setup.baseline, setup.reference))
            if checked.verdict is Verdict.UNDEFINED:
                raise Undecided(baseline_excuse(checked))
        attribution = attribute(list(built), fails, repeats=1 if device.is_reference else REPEATS)
    except Undecided as reason:
        judged.excuse = str(reason)
        return judged
    for cause in attribution.causes:
        shaders = tuple(shader for name, shader in built.items() if name in cause)
        judged.failures.append(Failure(case, device, target, shaders, seen[cause], builds=True))
    judged.excuse = attribution.excuse or ""
    if attribution.excuse is Excuse.FLAKY and not judged.failures:
        judged.result = replace(result, verdict=Verdict.FLAKY)
    return judged
