"""Port a suite's shaders, and sum up: the causes, the patch, and the tests of the ported shaders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from shaderblame.compilers import Compiler, find_compiler
from shaderblame.compilers.signatures import first_error, generalise
from shaderblame.devices import DeviceSpec
from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.tokens import spaced
from shaderblame.model import Fault, Shader, Verdict
from shaderblame.model.porting import BEFORE_BACK_END, CUT_OUT, PATCHED, Porting, Refusal, RefusalKind
from shaderblame.model.shaders import Stage
from shaderblame.own_bugs import contained
from shaderblame.porting.causes import Cause, Obstacle, cut_out, examined
from shaderblame.porting.equivalence import Equivalence
from shaderblame.porting.front_end import Driver, FrontEnd
from shaderblame.porting.patches import file_patch, patch_folder
from shaderblame.porting.porter import Porter, Subject, plain_obstacle, refusal_of
from shaderblame.progress import track
from shaderblame.runner import Runner
from shaderblame.suites.bare.cases import BareCase, by_added_options
from shaderblame.suites.folders import printable

BACK_END_FAILURES = Verdict.COMPILER_CRASH, Verdict.INVALID
LONGEST_EXAMPLE = 250
"""In tokens."""

Obstacles = dict[Cause, dict[Subject, Obstacle]]
"""By cause, its first place in each shader."""


def port(
    cases: Sequence[BareCase], runner: Runner, suspect: Compiler, baseline: Compiler, device: DeviceSpec
) -> tuple[Porting, list[BareCase]]:
    """With new tests, of the shaders that the patch gets through and of what other failures hide."""

    def subject_of(case: BareCase) -> Subject | None:
        try:
            runner.binary_for(device, baseline, case.shader)
        except Fault:
            return None
        return Subject(case, refusal_of(runner, device, suspect, case.shader), case.shader)

    compiled = runner.map(lambda number: subject_of(cases[number]), range(len(cases)))
    found = dict(track(f"Compiling with {suspect.name}", compiled, len(cases)))
    subjects = [subject for _, subject in sorted(found.items()) if subject]
    porting = Porting(
        refused={subject.case.name for subject in subjects if subject.refusal},
        stages={subject.case.name: subject.shader.stage.name.lower() for subject in subjects},
        unbuilt=len(cases) - len(subjects),
        added_options=by_added_options(cases),
    )
    ported = past_refusals(subjects, porting, runner, suspect, baseline, device) if porting.refused else []
    accepted = [*(subject.case for subject in subjects if not subject.refusal), *ported]
    stopped = dict(
        runner.map(lambda n: before_back_end(accepted[n], runner, suspect, device), range(len(accepted)))
    )
    return porting, [*ported, *(case for _, case in sorted(stopped.items()) if case)]


def before_back_end(case: BareCase, runner: Runner, suspect: Compiler, device: DeviceSpec) -> BareCase | None:
    """Where the back end fails, the front end and the optimiser can still be compared."""

    def verdict(shader: Shader) -> Verdict:
        try:
            runner.binary_for(device, suspect, shader)
        except Fault as fault:
            return fault.verdict
        return Verdict.PASS

    shader = replace(case.shader, stops_at_ir=True)
    can_run = device.is_reference and shader.stage in (Stage.COMPUTE, Stage.VERTEX, Stage.PIXEL)
    if not can_run or (whole := verdict(case.shader)) not in BACK_END_FAILURES:
        return None
    is_news = verdict(shader) in {Verdict.PASS, Verdict.INVALID} - {whole}
    return derived(case, BEFORE_BACK_END, shader) if is_news else None


def past_refusals(
    subjects: Sequence[Subject],
    porting: Porting,
    runner: Runner,
    suspect: Compiler,
    baseline: Compiler,
    device: DeviceSpec,
) -> list[BareCase]:
    """Fill in the causes and the patch, and return the new tests."""
    if not isinstance(suspect, Driver):
        left = {s: [plain_obstacle(s.shader, s.refusal)] for s in subjects if s.refusal}
        porting.refusals = ranked(by_cause(left))
        return []
    dxc = baseline if baseline.vendor.is_reference and baseline.from_source else find_compiler("dxc")
    front_end = FrontEnd(suspect, runner.info(device).target, runner.limits)
    porter = Porter(subjects, suspect, front_end, Equivalence(runner, dxc, device))
    porter.run()
    write_patch(porter, porting)
    porting.unconfirmed = porter.unconfirmed
    obstacles = by_cause({s: [*porter.fixed_for(s), *s.left] for s in subjects if s.refusal})
    obstacles = with_minimal_uses(obstacles, porter, porting)
    porting.refusals = ranked(obstacles)
    patched = [derived(s.case, PATCHED, porter.for_both(s)) for s in subjects if s.is_ported]
    return [*patched, *tests_of_bugs(obstacles, porter, porting)]


def derived(case: BareCase, suffix: str, shader: Shader) -> BareCase:
    return replace(case, name=case.name + suffix, given=replace(shader, name=case.given.name + suffix))


def write_patch(porter: Porter, porting: Porting) -> None:
    if files := list(porter.workspace.files()):
        roots = list({subject.case.location.root for subject in porter.subjects})
        folder = patch_folder(roots, [path for path, _, _ in files])
        parts = (file_patch(path.relative_to(folder).as_posix(), old, new) for path, old, new in files)
        porting.patch, porting.patch_folder = b"".join(parts), printable(folder.name)


def by_cause(found: dict[Subject, list[Obstacle]]) -> Obstacles:
    obstacles: Obstacles = {}
    for subject, own in found.items():
        for obstacle in own:
            obstacles.setdefault(obstacle.cause, {}).setdefault(subject, obstacle)
    return obstacles


def with_minimal_uses(obstacles: Obstacles, porter: Porter, porting: Porting) -> Obstacles:
    """A cause whose minimal use compiles becomes a bug. Other uses become the report's examples."""

    def examine(cause: Cause) -> Cause:
        with contained("the search for a minimal use"):
            cause, words = examined(next(iter(obstacles[cause].values())), porter.front_end)
            if 0 < len(words) <= LONGEST_EXAMPLE:
                porting.examples[cause.name] = formatted(spaced(" ".join(words)))
        return cause

    causes = dict(track("Trying minimal uses", porter.runner.map(examine, obstacles), len(obstacles)))
    return {causes[cause]: places for cause, places in obstacles.items()}


def ranked(obstacles: Obstacles) -> list[Refusal]:
    counts = Counter(subject for places in obstacles.values() for subject in places)
    refusals = []
    for cause, places in obstacles.items():
        stuck = [
            next((o for o in s.left if o.cause.name == cause.name), None) for s in places if not s.is_ported
        ]
        first, tests = (
            next(filter(None, (*stuck, *places.values()))),
            [subject.case.name for subject in places],
        )
        frees, patched = sum(counts[subject] == 1 for subject in places), len(places) - sum(map(bool, stuck))
        refusals.append(Refusal(*cause, tests, first.error.message, first.line, frees, patched))
    return sorted(refusals, key=lambda refusal: (-refusal.frees, -len(refusal.tests), refusal.cause))


def tests_of_bugs(obstacles: Obstacles, porter: Porter, porting: Porting) -> list[BareCase]:
    """A bug is investigated like any failure. That needs a shader whose first error it is."""

    def shows(fault: Fault | None, obstacle: Obstacle) -> bool:
        return bool(fault and generalise(first_error(fault.detail)) == generalise(obstacle.error.message))

    cases: list[BareCase] = []
    for places in (places for cause, places in obstacles.items() if cause.kind is RefusalKind.PROVEN_BUG):
        if own := [
            subject.case.name for subject, obstacle in places.items() if shows(subject.refusal, obstacle)
        ]:
            porting.refused.difference_update(own)
            continue
        subject, obstacle = next(iter(places.items()))
        if shows(porter.refusal(shader := cut_out(obstacle)), obstacle):
            cases.append(derived(subject.case, f"{CUT_OUT}{len(cases) + 1}", shader))
    return cases
