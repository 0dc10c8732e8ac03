"""From a failing test to a small one."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Event

from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.slots import with_explicit_slots
from shaderblame.hlsl.source.tokens import spaced
from shaderblame.reduce.candidate import Candidate
from shaderblame.reduce.goal import Goal, Reduction
from shaderblame.reduce.judge import Judge
from shaderblame.reduce.naming import with_first_slots, with_short_names, with_unique_locals
from shaderblame.reduce.passes import all_passes, opening
from shaderblame.reduce.search import OutOfTime, Search

FEW_NAMES = 16
"""With more, the original names help a reader."""


def first_candidate(goal: Goal) -> Candidate:
    """Raises a `Fault`."""
    (dispatch,), target = goal.test.dispatches, goal.oracle.runner.info(goal.accused.device).target
    used = {name: goal.test.buffers[name] for b in dispatch.bindings for name in b.buffers + b.counters}
    shader = preprocess(dispatch.shader, target, goal.accused.compiler)
    dispatch = replace(dispatch, shader=replace(shader, source=spaced(shader.source), origins=()))
    return Candidate(with_explicit_slots(ParsedDispatch(dispatch, used)), used)


def presentations(current: Candidate) -> Iterator[Candidate]:
    """Nicest first. Any change may hide a fault, so each is judged like a candidate."""
    named = with_short_names(current) if len(current.program.symbols.all) <= FEW_NAMES else current
    for version in (with_first_slots(named), named, current):
        yield version.with_source(formatted(version.source))


def reduce_failure(
    goal: Goal,
    seconds: float,
    progress: Callable[[str], None] = lambda message: None,
    explain: Callable[[str], None] = lambda reason: None,
    stop: Event | None = None,
) -> Reduction | None:
    """None if the failure cannot be shown beyond doubt, and then `explain` is told why."""
    deadline, judge, first = time.monotonic() + seconds, Judge(goal), first_candidate(goal)

    def report(current: Candidate) -> None:
        progress(f"{current.size[1]} tokens after {len(judge.attempted)} attempts")

    def give_up() -> None:
        explain(
            next(reversed(judge.rejected.values()), "it vanishes once the shader is formatted").partition(
                "\n"
            )[0]
        )

    if not (start := next((c for c in (with_unique_locals(first), first) if judge.admits(c)), None)):
        give_up()
        return None
    jobs = goal.oracle.runner.jobs
    search = Search(
        start,
        opening(judge),
        all_passes(judge),
        judge.still_fails,
        judge.confirms,
        jobs,
        deadline,
        report,
        stop or Event(),
    )
    finished = interrupted = False
    try:
        search.run()
        finished = True
    except OutOfTime:
        pass
    except KeyboardInterrupt:
        interrupted = True
    for current in dict.fromkeys((search.best, search.confirmed)):
        for shown in presentations(current):
            if judge.still_fails(shown, current) and judge.confirms(shown):
                return Reduction(judge.test_of(shown), finished, interrupted, len(judge.attempted))
    if interrupted:
        raise KeyboardInterrupt
    give_up()
    return None
