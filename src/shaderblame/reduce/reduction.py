"""From a failing test to a small one."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.formatting import formatted
from shaderblame.hlsl.syntax import MISREAD
from shaderblame.hlsl.tokens import spaced
from shaderblame.model import Fault, Test
from shaderblame.reduce.candidate import Candidate
from shaderblame.reduce.goal import Goal, Reduction
from shaderblame.reduce.judge import Judge
from shaderblame.reduce.naming import with_first_slots, with_short_names, with_unique_locals
from shaderblame.reduce.passes import all_passes, opening
from shaderblame.reduce.search import OutOfTime, Search
from shaderblame.runner import Runner

FEW_NAMES = 16
"""With more, the original names help a reader."""


def guilty_dispatches(runner: Runner, goal: Goal) -> Iterator[Candidate]:
    """Each use of the shader, alone, with the inputs that the baseline's builds give it."""
    test, target = goal.test, runner.info(goal.device).target
    for number, dispatch in enumerate(test.dispatches):
        if dispatch.shader.name == goal.shader:
            with suppress(Fault, *MISREAD):
                before = runner.outputs(
                    Test(test.buffers, test.dispatches[:number], ()), goal.baseline, goal.device
                )
                used = {name: before[name] for b in dispatch.bindings for name in b.buffers + b.counters}
                shader = preprocess(dispatch.shader, target)
                current = Candidate(
                    replace(dispatch, shader=replace(shader, source=spaced(shader.source))), used
                )
                yield with_unique_locals(current)
                yield current


def presentations(current: Candidate) -> Iterator[Candidate]:
    """Nicest first. Any change may hide a fault, so each is judged like a candidate."""
    named = with_short_names(current) if len(current.program.symbols.all) <= FEW_NAMES else current
    for version in (with_first_slots(named), named, current):
        yield version.with_source(formatted(version.source))


def reduce_failure(
    runner: Runner,
    goal: Goal,
    seconds: float,
    progress: Callable[[str], None] = lambda message: None,
    explain: Callable[[str], None] = lambda reason: None,
) -> Reduction | None:
    """None if no single dispatch shows the failure beyond doubt, and then `explain` is told why."""
    deadline, judge = time.monotonic() + seconds, Judge(runner, goal)

    def confirms(current: Candidate) -> bool:
        return goal.same_stage(judge.test_of(current))

    def report(current: Candidate) -> None:
        text = formatted(current.source)
        progress(f"{len(text.splitlines())} lines, {len(text)} bytes after {len(judge.attempted)} attempts")

    if not (
        start := next((d for d in guilty_dispatches(runner, goal) if judge.admits(d) and confirms(d)), None)
    ):
        reason = next(iter(judge.rejected.values()), "it does not fail alone at the same stage")
        explain(reason.partition("\n")[0])
        return None
    search = Search(
        start, opening(judge), all_passes(judge), judge.still_fails, confirms, runner.jobs, deadline, report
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
            if judge.still_fails(shown, current) and not judge.grave_doubts(shown) and confirms(shown):
                return Reduction(judge.test_of(shown), finished, interrupted, len(judge.attempted))
    explain("; ".join(judge.grave_doubts(search.best)) or "it vanishes once the shader is formatted")
    return None
