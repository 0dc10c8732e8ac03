"""Apply the rules of blame to failing tests that we can compile and run ourselves."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from shaderblame.compilers import Compiler
from shaderblame.compilers.prebuilt import Prebuilt
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.model import Case, Fault, Features, Plan, Result, Shader, Target, Test, UsageError, Verdict
from shaderblame.runner import Lab, Trial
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
class Accusation:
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
class Hearing:
    """What came of one failure."""

    result: Result
    baseline_result: Result
    accusations: list[Accusation] = field(default_factory=list)
    excuse: str = ""


@dataclass(frozen=True, slots=True)
class Bench:
    """The means for every experiment of a triage."""

    lab: Lab
    suspect: Compiler
    baseline: Compiler
    reference: DeviceSpec | None

    def retry(self, accusation: Accusation, compiler: Compiler, device: DeviceSpec | None = None) -> Result:
        """The same experiment, with another compiler for the accused shaders."""
        return self.lab.run(
            Trial(accusation.case, compiler, device or accusation.device, self.baseline, accusation.names)
        )


def reference_if_available(devices: Sequence[DeviceSpec], baseline: Compiler) -> DeviceSpec | None:
    """A folder of SPIR-V gives it nothing to run, and an offline machine has no way to read DXIL."""
    if isinstance(baseline, Prebuilt) and not any(baseline.folder.glob("*.dxil")):
        return None
    with suppress(UsageError):
        return find_device(next((device.name for device in devices if device.deterministic), "reference"))
    return None


def baseline_excuse(result: Result) -> str:
    if result.verdict is Verdict.UNDEFINED:
        return f"the shader's own fault: the baseline's build has undefined behaviour ({result.signature})"
    if result.verdict in (Verdict.COMPILE_ERROR, Verdict.COMPILER_CRASH, Verdict.INVALID):
        return f"the baseline cannot build it ({result.verdict})"
    if not result.verdict.failed:
        return f"the baseline cannot run it ({result.verdict})"
    return Excuse.FLAKY if result.verdict is Verdict.FLAKY else f"{Excuse.BASELINE_FAILS} ({result.verdict})"


def hear(bench: Bench, trial: Trial, result: Result) -> Hearing:
    lab, device = bench.lab, trial.device
    case, target = Configured(trial.case, lab.features(bench.suspect, device)), lab.info(device).target
    hearing = Hearing(result, lab.run_steadily(Trial(trial.case, bench.baseline, device)))
    if result.verdict is Verdict.FLAKY or hearing.baseline_result.verdict is not Verdict.PASS:
        hearing.excuse = (
            Excuse.FLAKY if result.verdict is Verdict.FLAKY else baseline_excuse(hearing.baseline_result)
        )
        return hearing

    # A shader that does not build is accused at once. The rest still run: it must not hide a miscompile.
    built: dict[str, Shader] = {}
    for shader in case.plan(case.features).shaders:
        try:
            lab.compile(bench.suspect, shader, target)
            built[shader.name] = shader
        except Fault as fault:
            if fault.verdict.failed:
                hearing.accusations.append(
                    Accusation(case, device, target, (shader,), result.ended_by(fault), builds=False)
                )

    seen = {} if len(built) < len(result.shaders) else {frozenset(built): result}

    def fails(suspects: Shaders) -> bool:
        seen[suspects] = mixed = lab.run(Trial(case, bench.suspect, device, bench.baseline, suspects))
        if mixed.verdict is not Verdict.PASS and not mixed.verdict.failed:
            raise Undecided(f"a mixed build could not run: {mixed.detail}")
        return mixed.verdict.failed

    try:
        if not built or not (seen or fails(frozenset(built))):
            return hearing
        if bench.reference and not device.deterministic:
            # The test as DirectX sees it: one that needs Vulkan is skipped there, and proves nothing.
            checked = lab.run(Trial(trial.case, bench.baseline, bench.reference))
            if checked.verdict is Verdict.UNDEFINED:
                raise Undecided(baseline_excuse(checked))
        attribution = attribute(list(built), fails, repeats=1 if device.deterministic else REPEATS)
    except Undecided as reason:
        hearing.excuse = str(reason)
        return hearing
    for cause in attribution.causes:
        shaders = tuple(shader for name, shader in built.items() if name in cause)
        hearing.accusations.append(Accusation(case, device, target, shaders, seen[cause], builds=True))
    hearing.excuse = attribution.excuse or ""
    if attribution.excuse is Excuse.FLAKY and not hearing.accusations:
        hearing.result = replace(result, verdict=Verdict.FLAKY)
    return hearing
