"""Results in the form of a TAEF log, as DirectML's operator tests print them."""

from collections.abc import Iterator, Sequence

from shaderblame.model import Result, Verdict

OUTCOMES = {Verdict.PASS: "Passed", Verdict.SKIPPED: "Skipped", Verdict.UNSUPPORTED: "Blocked"}
PREFIXES = {"Skipped": "TestSkipped", "Blocked": "TestBlocked"}


def outcome(result: Result) -> str:
    return OUTCOMES.get(result.verdict, "Failed")


def explanation(result: Result) -> list[str]:
    """Why the test did not pass."""
    where = f" in {result.faulty_shader}" if result.faulty_shader else ""
    heading = [] if result.verdict is Verdict.WRONG else [f"{result.verdict}{where}"]
    return heading + [
        line for text in (result.detail, *(m.log for m in result.mismatches)) for line in text.splitlines()
    ]


def group(result: Result, remark: str = "") -> str:
    prefix = PREFIXES.get(outcome(result), "Error")
    lines = (
        [f"{prefix}: {line}" for line in explanation(result)] if result.verdict is not Verdict.PASS else []
    )
    start, end = f"StartGroup: {result.test}", f"EndGroup: {result.test} [{outcome(result)}]"
    return "\n".join([start, *filter(None, [remark]), *lines, end])


def summary(results: Sequence[Result]) -> Iterator[str]:
    outcomes = [outcome(result) for result in results]
    if non_passing := [result for result in results if outcome(result) in ("Failed", "Blocked")]:
        yield "Summary of Non-passing Tests:"
        yield from (f"    {result.test} [{outcome(result)}]" for result in non_passing)
        yield ""
    passed, failed, blocked, skipped = map(outcomes.count, ("Passed", "Failed", "Blocked", "Skipped"))
    counts = f"Passed={passed}, Failed={failed}, Blocked={blocked}, Not Run=0, Skipped={skipped}"
    yield f"Summary: Total={len(results)}, {counts}"


def log(results: Sequence[Result]) -> Iterator[str]:
    """The log of one run on one device. As with `/logOutput:low`, passing tests print nothing."""
    for result in results:
        if result.expected_failure and result.verdict is Verdict.PASS:
            yield group(result, "Warning: XFAIL says that this test fails, but it passed.") + "\n"
        elif outcome(result) in ("Failed", "Blocked"):
            yield (
                group(result, "Warning: XFAIL expects this test to fail." if result.expected_failure else "")
                + "\n"
            )
    yield from summary(results)
