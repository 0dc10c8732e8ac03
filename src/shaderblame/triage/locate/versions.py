"""Which other compilers have a failure's bug, and which options the bug needs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from shaderblame.compilers import Compiler, Staged
from shaderblame.model import Form, Verdict
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.location import Location, runs_wrongly, stage_device, stopped_after
from shaderblame.triage.locate.runs import verdict_with
from shaderblame.triage.locate.stage import build_verdict


def verdicts(
    setup: Setup, failure: Failure, location: Location, compilers: Iterable[Compiler]
) -> dict[str, Verdict]:
    """Each compiler's verdict, by its name."""
    return {compiler.name: verdict_of(setup, failure, location, compiler) for compiler in compilers}


def verdict_of(setup: Setup, failure: Failure, location: Location, compiler: Compiler) -> Verdict:
    """Later stages can hide a fault, or fail for another reason, so the guilty stage is checked too."""
    if not isinstance(compiler, Staged) or not location.stage:
        return verdict_with(setup, failure, compiler)
    if location.in_back_end and compiler.form(failure.target) is Form.LLVM_IR:
        return Verdict.UNSUPPORTED  # it has no such back end
    whole = verdict_with(setup, failure, compiler)
    is_other = whole is not failure.result.verdict
    if is_other and runs_wrongly(failure) and (device := stage_device(setup, failure)):
        stopped = stopped_after(compiler, failure, location)
        if stopped != compiler:
            at_stage = verdict_with(setup, failure, stopped, device)
            if at_stage in (Verdict.WRONG, Verdict.UNDEFINED):
                return at_stage
    return whole


def fails_otherwise(setup: Setup, failure: Failure, compiler: Compiler) -> bool:
    """Whether a compiler fails to build the shader too, but with another message."""
    if runs_wrongly(failure):
        return False
    ours, theirs = failure.result.signature, setup.retry(failure, compiler).signature
    # The functions in a stack dump change between releases.
    return bool(theirs) and ours.partition("crash in")[0] != theirs.partition("crash in")[0]


def options_of(flags: tuple[str, ...]) -> Iterator[slice]:
    """Each option with its values, such as `-HV 2018`."""
    starts = [number for number, flag in enumerate(flags) if flag.startswith("-")]
    return map(slice, starts, [*starts[1:], len(flags)])


def needed_flags(setup: Setup, failure: Failure) -> list[str]:
    """The options without any one of which the shader compiles, and gives the trusted build's outputs."""
    shader, needed = failure.shaders[0], []
    for option in options_of(shader.flags) if setup.suspect.from_source and len(failure.shaders) == 1 else ():
        plainer = replace(shader, flags=shader.flags[: option.start] + shader.flags[option.stop :])
        if not runs_wrongly(failure):
            is_cured = (
                build_verdict(setup, replace(failure, shaders=(plainer,)), setup.suspect) is Verdict.PASS
            )
        else:
            # An option such as -Zpr changes the right values, so the test's own cannot judge.
            table = setup.table(failure.with_test(failure.test.with_shaders([plainer])))
            ours, right = table[failure.build(setup.suspect)], failure.trusted and table[failure.trusted]
            is_cured = ours.passes or bool(
                right and ours.outputs and not ours.undefined and ours.outputs == right.outputs
            )
        if is_cured:
            needed.append(" ".join(shader.flags[option]))
    return needed
