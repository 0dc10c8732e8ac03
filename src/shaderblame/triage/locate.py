"""Find the first stage of Clang whose output is wrong, by running each stage's IR on the reference device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shaderblame.compilers.clang import Clang
from shaderblame.compilers.signatures import crashing_pass
from shaderblame.isolation import Died
from shaderblame.model import Fault, Form, Shader, Target, Verdict
from shaderblame.triage.failures import Failure, Setup

FRONT_END, BACK_END = "frontend", "backend"


@dataclass(frozen=True, slots=True)
class Location:
    stage: str | None
    evidence: str
    passes: int | None = None
    """For an optimiser pass, how many have run once it has."""
    later_runs: int = 0
    """How often that pass runs again. In a similar shader, this finds the same place in the pipeline."""

    def guess(self, passes: Sequence[str]) -> list[int]:
        runs = [count for count, name in enumerate(passes, 1) if name == self.stage]
        return [count - step for count in runs[::-1][self.later_runs :][:1] for step in (0, 1)]


class Unreadable(Exception):
    pass


def first_bad(count: int, is_bad: Callable[[int], bool], guesses: Sequence[int] = ()) -> int:
    """Given that 0 is good and `count` is bad, a step that turns good into bad."""
    good, bad = 0, count
    while bad - good > 1:
        middle = next((guess for guess in guesses if good < guess < bad), (good + bad) // 2)
        good, bad = (good, middle) if is_bad(middle) else (middle, bad)
    return bad


def locate(setup: Setup, failure: Failure, like: Location | None = None) -> Location:
    """The search starts at `like`, where a similar shader goes wrong."""
    clang, verdict = setup.suspect, failure.result.verdict
    if verdict is Verdict.COMPILER_CRASH and (name := crashing_pass(failure.result.detail)):
        return Location(name, "The compiler's stack dump names this pass.")
    if not isinstance(clang, Clang):
        return Location(None, "Only a Clang that is at hand can be stopped at a stage.")
    try:
        if not failure.builds and verdict is not Verdict.INVALID:
            return locate_failed_build(setup, clang, failure.shaders[0], failure.target)
        return locate_by_running(setup, clang, failure, like)
    except (Unreadable, Fault, Died) as reason:
        return Location(None, f"The stage is unknown: {str(reason).splitlines()[0]}")


def locate_failed_build(setup: Setup, clang: Clang, shader: Shader, target: Target) -> Location:
    def builds(compiler: Clang) -> bool:
        try:
            return bool(setup.runner.compile(compiler, shader, target))
        except Fault:
            return False

    if not builds(clang.after_front_end(target)):
        return Location(FRONT_END, "It fails with every LLVM pass turned off.")
    if builds(clang.before_back_end(target)):
        return Location(BACK_END, "The front end and the optimiser finish without error.")
    return Location(None, "The front end finishes, and the optimiser does not.")


def locate_by_running(setup: Setup, clang: Clang, failure: Failure, like: Location | None) -> Location:
    target, verdict = failure.target, failure.result.verdict
    if not setup.reference:
        raise Unreadable("the reference device is not available")

    def is_bad(compiler: Clang) -> bool:
        result = setup.retry(failure, compiler, setup.reference)
        if result.verdict not in (Verdict.PASS, Verdict.WRONG, Verdict.UNDEFINED, Verdict.TIMEOUT):
            raise Unreadable(f"running a stage's IR gave {result.verdict}: {result.detail}")
        return result.verdict is not Verdict.PASS

    if failure.result.form is not Form.LLVM_IR and not is_bad(clang.before_back_end(target)):
        return Location(BACK_END, "The optimised IR passes the test on the reference device.")
    if verdict is Verdict.INVALID:
        raise Unreadable("the optimised IR fails the test too, which may be another bug")
    if (
        not failure.device.is_reference
        and setup.retry(failure, setup.baseline, setup.reference).verdict.failed
    ):
        raise Unreadable("the baseline's build does not pass on the reference device")
    if is_bad(clang.after_front_end(target)):
        return Location(
            FRONT_END, "With every LLVM pass turned off, the IR already fails on the reference device."
        )
    if len(failure.shaders) > 1:
        raise Unreadable("the front end's IR passes, and passes cannot be counted over several shaders")
    passes = clang.passes(failure.shaders[0], target, setup.runner.limits)
    count = first_bad(
        len(passes),
        lambda count: is_bad(clang.after_passes(target, count)),
        like.guess(passes) if like else (),
    )
    if count <= 1 and is_bad(clang.after_passes(target, 0)):
        raise Unreadable("the front end's IR passes, and fails after the passes that cannot be turned off")
    evidence = (
        f"On the reference device the IR passes with -opt-bisect-limit={count - 1}, and fails with {count}."
    )
    return Location(passes[count - 1], evidence, count, passes[count:].count(passes[count - 1]))


def stage_ir(setup: Setup, failure: Failure, location: Location) -> dict[str, str]:
    """The IR that shows the fault, by file name: that which enters the stage, and that which leaves it."""
    clang, target = setup.suspect, failure.target
    if not isinstance(clang, Clang):
        return {}
    if location.passes:
        stages = {
            "before.ll": clang.after_passes(target, location.passes - 1),
            "after.ll": clang.after_passes(target, location.passes),
        }
    elif location.stage == FRONT_END:
        stages = {"frontend.ll": clang.after_front_end(target), "optimised.ll": clang.before_back_end(target)}
    else:
        stages = {"optimised.ll": clang.before_back_end(target)}
    try:
        return {
            name: setup.runner.compile(stage, failure.shaders[0], target).code.decode(errors="replace")
            for name, stage in stages.items()
        }
    except Fault:
        return {}
