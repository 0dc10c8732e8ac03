"""Run several programs in one shader, and find those that fail on their own."""

from collections.abc import Iterator, Sequence

from shaderblame.model import Result, Verdict
from shaderblame.suites.random.case import Pack, RandomCase, Run


def results_of(cases: Sequence[RandomCase], run: Run) -> Iterator[tuple[RandomCase, Result]]:
    """Each case with its result. A failure comes from a run of that case alone. Skipped cases are omitted."""
    result = run(Pack(tuple(cases)) if len(cases) > 1 else cases[0])
    included = {name for shader in result.shaders for name in shader.split(Pack.SEPARATOR)}
    cases = [case for case in cases if case.name in included]
    if result.verdict is Verdict.PASS or result.test in included:
        yield from ((case, result) for case in cases)
    elif result.verdict is Verdict.WRONG:
        wrong = {mismatch.buffer for mismatch in result.mismatches}
        yield from ((case, run(case)) for case in cases if case.name in wrong)
        passed = Result(result.test, result.compiler, result.device, Verdict.PASS)
        yield from ((case, passed) for case in cases if case.name not in wrong)
    else:
        for half in filter(None, (cases[: len(cases) // 2], cases[len(cases) // 2 :])):
            yield from results_of(half, run)
