"""Reduce a failing test to a small reproducer."""

import functools
import time
from collections.abc import Callable
from dataclasses import replace
from threading import Event

from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.slots import with_explicit_slots
from shaderblame.hlsl.source.tokens import spaced
from shaderblame.reduce.candidate import Candidate, Moves
from shaderblame.reduce.goal import Goal, Reduction
from shaderblame.reduce.judge import Judge
from shaderblame.reduce.naming import with_unique_names
from shaderblame.reduce.passes import opening, phases
from shaderblame.reduce.passes.statements import with_rolled_loops
from shaderblame.reduce.presentation import presentations
from shaderblame.search import Condition, Shrinker

RETRY_SHARE = 0.75
GRACE_SECONDS = 10
"""If the original alone overruns the time by more, merely formatting and confirming it would take minutes."""
STEPS_BETWEEN_INSPECTIONS, STEPS_BETWEEN_CHECKPOINTS = 8, 48


def first_candidate(goal: Goal) -> Candidate:
    """The goal's test, preprocessed, and with explicit registers. Raises a `Fault`."""
    (dispatch,), target = goal.test.dispatches, goal.oracle.runner.info(goal.accused.device).target
    used = {name: goal.test.buffers[name] for b in dispatch.bindings for name in b.buffers + b.counters}
    shader = preprocess(dispatch.shader, target, goal.accused.compiler)
    dispatch = replace(dispatch, shader=replace(shader, source=spaced(shader.source), origins=()))
    return Candidate(with_explicit_slots(ParsedDispatch(dispatch, used)), used)


def presented(judge: Judge, current: Candidate) -> Candidate | None:
    """The most readable version of a candidate that still fails."""
    return next((shown for shown in presentations(judge, current) if judge.still_fails(shown, current)), None)


def reduce_failure(
    goal: Goal,
    seconds: float,
    progress: Callable[[str], None] = lambda message: None,
    explain: Callable[[str], None] = lambda reason: None,
    stop: Event | None = None,
) -> Reduction | None:
    """The smallest reproducer found in that time. With no time, the test is only renamed and formatted.

    The result is None if the failure cannot be shown beyond doubt, and then `explain` is told why.
    """
    deadline, judge, first = time.monotonic() + seconds, Judge(goal), first_candidate(goal)
    if not (start := next((c for c in (with_unique_names(first), first) if judge.admits(c)), None)):
        explain(judge.last_rejection)
        return None
    if seconds and time.monotonic() > deadline + GRACE_SECONDS:
        explain("one attempt takes longer than `--reduce-seconds`")
        return None
    if judge.fails_to_compile and seconds and judge.still_fails(rolled := with_rolled_loops(start), start):
        start = rolled  # a later pass drops the hints that are not needed

    @functools.cache
    def confirmed_form(current: Candidate) -> Candidate | None:
        """The costly conditions are asked of the form that would be shown, so the last is asked only once."""
        shown = presented(judge, current)
        return shown if shown and judge.confirms(shown) else None

    search = Shrinker(
        start,
        judge.still_fails,
        size=lambda current: current.size,
        key=lambda current: current.key,
        conditions=[
            Condition(judge.is_well_defined, STEPS_BETWEEN_INSPECTIONS),
            Condition(lambda current: confirmed_form(current) is not None, STEPS_BETWEEN_CHECKPOINTS),
        ],
        retry_share=RETRY_SHARE,
        jobs=goal.oracle.runner.jobs,
        deadline=deadline,
        stop=stop or Event(),
        on_progress=lambda current: progress(
            f"{current.size[1]} tokens after {len(judge.attempted)} attempts"
        ),
    )
    finished = interrupted = False
    try:
        finished = search.run(*phases(judge), opening=[Moves(propose, True) for propose in opening(judge)])
    except KeyboardInterrupt:
        interrupted = True
    if not (shown := next(filter(None, map(confirmed_form, search.fallbacks)), None)):
        if interrupted:
            raise KeyboardInterrupt
        explain(judge.last_rejection)
        return None
    return Reduction(judge.test_of(shown), finished, interrupted, len(judge.attempted))
