"""From a failing test to a small one."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from shaderblame.model import Fault, Test
from shaderblame.reduce.draft import Draft
from shaderblame.reduce.failure import Failure, Reduction
from shaderblame.reduce.formatting import formatted
from shaderblame.reduce.judge import Judge
from shaderblame.reduce.naming import with_first_slots, with_short_names, with_unique_locals
from shaderblame.reduce.passes import all_passes, opening
from shaderblame.reduce.preprocessor import preprocess
from shaderblame.reduce.search import OutOfTime, Search
from shaderblame.reduce.syntax import MISREAD
from shaderblame.reduce.tokens import spaced
from shaderblame.runner import Lab

FEW_NAMES = 16
"""With more, the original names help a reader."""


def guilty_dispatches(lab: Lab, failure: Failure) -> Iterator[Draft]:
    """Each use of the shader, alone, with the inputs that the baseline's builds give it."""
    test, target = failure.test, lab.info(failure.device).target
    for number, dispatch in enumerate(test.dispatches):
        if dispatch.shader.name == failure.shader:
            with suppress(Fault, *MISREAD):
                before = lab.outputs(
                    Test(test.buffers, test.dispatches[:number], ()), failure.baseline, failure.device
                )
                used = {name: before[name] for b in dispatch.bindings for name in b.buffers + b.counters}
                shader = preprocess(dispatch.shader, target)
                draft = Draft(replace(dispatch, shader=replace(shader, source=spaced(shader.source))), used)
                yield with_unique_locals(draft)
                yield draft


def presentations(draft: Draft) -> Iterator[Draft]:
    """Nicest first. Any change may hide a fault, so each is judged like a candidate."""
    named = with_short_names(draft) if len(draft.program.symbols.all) <= FEW_NAMES else draft
    for version in (with_first_slots(named), named, draft):
        yield version.with_source(formatted(version.source))


def reduce_failure(
    lab: Lab,
    failure: Failure,
    seconds: float,
    progress: Callable[[str], None] = lambda message: None,
    explain: Callable[[str], None] = lambda reason: None,
) -> Reduction | None:
    """None if no single dispatch shows the failure beyond doubt, and then `explain` is told why."""
    deadline, judge = time.monotonic() + seconds, Judge(lab, failure)

    def confirms(draft: Draft) -> bool:
        return failure.same_stage(judge.test_of(draft))

    def report(draft: Draft) -> None:
        text = formatted(draft.source)
        progress(f"{len(text.splitlines())} lines, {len(text)} bytes after {len(judge.attempted)} attempts")

    if not (
        start := next((d for d in guilty_dispatches(lab, failure) if judge.admits(d) and confirms(d)), None)
    ):
        reason = next(iter(judge.rejected.values()), "it does not fail alone at the same stage")
        explain(reason.partition("\n")[0])
        return None
    search = Search(
        start, opening(judge), all_passes(judge), judge.still_fails, confirms, lab.jobs, deadline, report
    )
    finished = interrupted = False
    try:
        search.run()
        finished = True
    except OutOfTime:
        pass
    except KeyboardInterrupt:
        interrupted = True
    for draft in dict.fromkeys((search.best, search.confirmed)):
        for shown in presentations(draft):
            if judge.still_fails(shown, draft) and not judge.grave_doubts(shown) and confirms(shown):
                return Reduction(judge.test_of(shown), finished, interrupted, len(judge.attempted))
    explain("; ".join(judge.grave_doubts(search.best)) or "it vanishes once the shader is formatted")
    return None
