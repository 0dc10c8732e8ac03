"""From a failing test to the compilers and shaders that it accuses."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from shaderblame.compilers import Compiler
from shaderblame.compilers.signatures import VERIFIER
from shaderblame.model import Fault, FixedCase, Result, Shader, Test, Verdict
from shaderblame.model.compare import Narrowed
from shaderblame.model.tests import without
from shaderblame.oracle.acquittal import Acquittal, own_fault
from shaderblame.oracle.difference import Build
from shaderblame.oracle.literal import OUR_OWN_TROUBLE
from shaderblame.oracle.witnesses import missed, witnesses
from shaderblame.runner import Trial
from shaderblame.triage.blame.attribute import NoBlame, Shaders, Undecided, attribute
from shaderblame.triage.failures import Configured, Failure, Setup

REPEATS = 2
FAILED_BUILDS = (Verdict.COMPILE_ERROR, Verdict.COMPILER_CRASH, Verdict.INVALID)


@dataclass(slots=True)
class Accusations:
    """What came of one failing test on one device."""

    result: Result
    baseline_result: Result
    failures: list[Failure] = field(default_factory=list)
    excuse: Acquittal | None = None


def baseline_excuse(result: Result) -> str:
    if result.verdict is Verdict.UNDEFINED:
        return f"the shader's own fault: the baseline's build has undefined behaviour ({result.signature})"
    if result.verdict in FAILED_BUILDS:
        return f"the baseline cannot build it ({result.verdict})"
    if not result.verdict.failed:
        return f"the baseline cannot run it ({result.verdict})"
    return (
        NoBlame.FLAKY if result.verdict is Verdict.FLAKY else f"{NoBlame.BASELINE_FAILS} ({result.verdict})"
    )


def accuse(setup: Setup, trial: Trial, result: Result) -> Accusations:
    runner, device = setup.runner, trial.device
    case = Configured(trial.case, runner.features(setup.suspect, device))
    found = Accusations(result, control := runner.run_steadily(Trial(trial.case, setup.baseline, device)))
    whole = Failure(case, device, runner.info(device).target, (), result, True, Build(setup.baseline, device))
    try:
        if Verdict.FLAKY in (result.verdict, control.verdict):
            raise Undecided(NoBlame.FLAKY)
        if control.verdict is Verdict.PASS:
            accused = [whole]
        elif not (accused := list(confirmed_by_witnesses(setup, whole, control))):
            is_undefined = control.verdict is Verdict.UNDEFINED and not control.shaders[1:]
            found.excuse = own_fault(setup.oracle, whole.test) if is_undefined else None
            raise Undecided(baseline_excuse(control))
        for failure in accused:
            for each in by_shader(setup.against(failure), failure):
                found.failures.append(each)
    except (Undecided, Fault) as reason:
        found.excuse = found.excuse or Acquittal(str(reason))
        if str(reason) == NoBlame.FLAKY and control.verdict is Verdict.PASS and not found.failures:
            found.result = replace(result, verdict=Verdict.FLAKY)
    return found


def confirmed_by_witnesses(setup: Setup, whole: Failure, control: Result) -> Iterator[Failure]:
    """Both compilers fail. Each is held to those of the test's own values that some other build gives."""
    if not control.verdict.failed and not whole.well_defined:
        return
    if (test := whole.test).from_baseline:
        return
    pairs = [(whole, setup.suspect, setup.baseline)]
    # On a driver, the driver is the likelier reason for the baseline to fail.
    if (
        whole.device.is_reference
        and control.verdict.failed
        and setup.baseline.identity != setup.suspect.identity
    ):
        pairs.append((replace(whole, result=control, of_baseline=True), setup.baseline, setup.suspect))
    for failure, accused, other in pairs:
        # DXC defines the language, so what it refuses is wrong unless a suite vouches for it.
        is_refusal = (
            failure.result.verdict is Verdict.COMPILE_ERROR and control.verdict is Verdict.COMPILE_ERROR
        )
        if is_refusal and not whole.well_defined:
            continue
        if confirmed := with_witness(setup, failure, test, accused, other):
            yield confirmed
        elif stands_alone(failure, whole.result, control):
            yield replace(failure, trusted=None)


def with_witness(
    setup: Setup, failure: Failure, test: Test, accused: Compiler, other: Compiler
) -> Failure | None:
    oracle, device = setup.oracle, failure.device
    wrong = missed(oracle, test, Build(accused, device))
    further = (
        witnesses(oracle, device, setup.others) if device.is_reference and not test.dispatches[1:] else ()
    )
    partial = None
    for build in (Build(other, device), *further):
        if (doubted := missed(oracle, test, build)) is None:
            continue
        if not doubted:
            return replace(failure, trusted=build)
        if not partial and (failure.result.verdict in FAILED_BUILDS or without(wrong or {}, doubted)):
            narrowed = replace(test, checks=tuple(Narrowed(check, doubted) for check in test.checks))
            case = FixedCase(failure.case.name, narrowed, failure.well_defined)
            partial = replace(failure, case=replace(failure.case, case=case), trusted=build)
    return partial


def stands_alone(failure: Failure, result: Result, control: Result) -> bool:
    """Even a suite that vouches for its values is doubted where both compilers agree on others."""
    if not failure.well_defined or result.shaders[1:]:
        return False
    if failure.result.verdict in FAILED_BUILDS:
        return failure.result.verdict is not Verdict.COMPILE_ERROR
    agree = (result.verdict, result.mismatches) == (control.verdict, control.mismatches)
    return failure.device.is_reference and not agree


def by_shader(setup: Setup, whole: Failure) -> Iterator[Failure]:
    """A shader that does not build is accused at once. The rest still run: it must not hide a miscompile."""
    runner, case, result = setup.runner, whole.case, whole.result
    built: dict[str, Shader] = {}
    for shader in case.plan(case.features).shaders:
        try:
            runner.compile(setup.suspect, shader, whole.target)
            built[shader.name] = shader
        except Fault as fault:
            if fault.verdict.failed:
                yield (
                    failure := replace(whole, shaders=(shader,), result=result.ended_by(fault), builds=False)
                )
                yield from behind_invalid_output(setup, failure)
    if built and not whole.device.is_reference and setup.reference:
        # The test as DirectX sees it: one that needs Vulkan is skipped there, and proves nothing.
        checked = runner.run(Trial(case.case, setup.baseline, setup.reference))
        if checked.verdict is Verdict.UNDEFINED and not checked.signature.startswith(OUR_OWN_TROUBLE):
            raise Undecided(baseline_excuse(checked))
    seen = {} if len(built) < len(result.shaders) else {frozenset(built): result}

    def fails(suspects: Shaders) -> bool:
        if not suspects and (whole.device.is_reference or whole.trusted != whole.build(setup.baseline)):
            return False  # the trusted build has passed
        seen[suspects] = mixed = runner.run(
            Trial(case, setup.suspect, whole.device, setup.baseline, suspects)
        )
        if not mixed.ran:
            raise Undecided(f"a mixed build could not run: {mixed.detail}")
        return mixed.verdict.failed

    if built and (seen or fails(frozenset(built))):
        if whole.device.is_reference and not result.shaders[1:]:
            yield replace(whole, shaders=tuple(built.values()))
            return
        # The others are mostly small helpers.
        likely = [result.faulty_shader or max(built, key=lambda name: len(built[name].source))]
        attribution = attribute(list(built), fails, (), likely, 1 if whole.device.is_reference else REPEATS)
        for cause in attribution.causes:
            yield replace(
                whole, shaders=tuple(built[name] for name in built if name in cause), result=seen[cause]
            )
        if attribution.excuse:
            raise Undecided(attribution.excuse)


def behind_invalid_output(setup: Setup, failure: Failure) -> Iterator[Failure]:
    """Broken IR, or undefined behaviour that the validator has seen, would count one cause twice."""
    result = failure.result
    if (
        result.verdict is Verdict.INVALID
        and failure.device.is_reference
        and not result.signature.startswith(VERIFIER)
    ):
        lenient = replace(failure, device=replace(failure.device, lenient=True), builds=True)
        behind = setup.retry(lenient, setup.suspect)
        is_seen = any(word in result.detail.lower() for word in ("undef", "uninitial", "out-of-bounds"))
        if behind.verdict is Verdict.WRONG or (behind.verdict is Verdict.UNDEFINED and not is_seen):
            yield replace(lenient, result=behind)
