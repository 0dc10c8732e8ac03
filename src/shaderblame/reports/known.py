"""An earlier result file as the known state: only what is new fails the job."""

from collections.abc import Iterable, Sequence

from shaderblame.model import Result, Verdict


class Known:
    """Results match by test and device. The compiler is the thing that changes from night to night."""

    def __init__(self, earlier: Iterable[Result] = ()) -> None:
        self.verdicts = {(result.test, result.device): result.verdict for result in earlier}

    def before(self, result: Result) -> Verdict | None:
        return self.verdicts.get((result.test, result.device))

    def covers(self, result: Result) -> bool:
        """A test that now fails in another way is a new failure. One that was flaky may go either way."""
        before = self.before(result)
        unsteady = {before, result.verdict} <= {Verdict.FLAKY, Verdict.WRONG, Verdict.DEVICE_ERROR}
        return before is result.verdict or (unsteady and Verdict.FLAKY in (before, result.verdict))

    def new_failures(self, results: Sequence[Result]) -> list[Result]:
        return [result for result in results if result.surprising and not self.covers(result)]

    def fixed(self, results: Sequence[Result]) -> list[Result]:
        return [
            r for r in results if r.verdict is Verdict.PASS and (before := self.before(r)) and before.failed
        ]
