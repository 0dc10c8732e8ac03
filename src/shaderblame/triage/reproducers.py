"""Reduce a failure to a reproducer that has been written out, read back and run again."""

import math
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from shaderblame.formats.offload.export import export_test
from shaderblame.model import Case, Fault, Result, Target, Test, Verdict
from shaderblame.model.details import Reproducer
from shaderblame.model.findings import FindingKind
from shaderblame.model.tests import Generated
from shaderblame.oracle.difference import differ
from shaderblame.own_bugs import contained
from shaderblame.progress import activity, say
from shaderblame.reduce import Goal, reduce_failure
from shaderblame.runner import Trial
from shaderblame.suites import offload
from shaderblame.suites.preparation import idle_test
from shaderblame.triage.blame.judging import accused_steps, first_words, still_accused
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.location import OUT_OF_MEMORY, Location
from shaderblame.triage.locate.stage import build_verdict, locate

LEAST_USEFUL_SECONDS = 1
LEAST_COMPILE_SECONDS, HEADROOM = 1, 10
ONLY_IN_IR = "The fault shows only in the IR that the back end is given. A whole compile ends otherwise."


class Reduced(NamedTuple):
    failure: Failure
    """The failure of the reproducer."""
    reproducer: Reproducer


@dataclass(slots=True)
class Reducer:
    seconds_each: float
    seconds_left: float
    stop: threading.Event = field(default_factory=threading.Event)
    """Set by Ctrl-C."""

    @property
    def seconds(self) -> float:
        """The time for the next reduction."""
        seconds = min(self.seconds_each, self.seconds_left)
        return 0 if self.stop.is_set() or self.seconds_left < LEAST_USEFUL_SECONDS else seconds

    def shrunk(self, setup: Setup, failure: Failure) -> Failure:
        """A generated program shrinks on its own tree, much faster than its text would."""
        case, started = failure.case.case, time.monotonic()
        assert isinstance(case, Generated)

        def run(smaller: Case) -> Result:
            return setup.runner.run(Trial(smaller, setup.suspect, failure.device))

        small = replace(failure.case, case=case.shrink(run, failure.result, started + self.seconds))
        self.seconds_left -= (time.monotonic() - started) / setup.runner.jobs
        shrunk = replace(failure, case=small, shaders=small.plan(small.features).shaders, origin=failure)
        result = setup.retry(shrunk, setup.suspect)
        if not result.verdict.accuses or FindingKind.of(result.verdict) is not FindingKind.of(
            failure.result.verdict
        ):
            return failure
        return replace(
            shrunk, result=result, trusted=failure.trusted if shrunk.trusted_passes(setup) else None
        )

    def reduce(
        self,
        setup: Setup,
        failure: Failure,
        location: Location,
        also: Callable[[Failure], bool] | None = None,
        most_seconds: float = math.inf,
    ) -> Reduced | None:
        if (
            not self.seconds
            or len(failure.shaders) > 1
            or not (setup.suspect.from_source and setup.baseline.from_source)
        ):
            return None
        started = time.monotonic()
        try:
            with contained("a reduction"):
                seconds = min(self.seconds, most_seconds)
                smallest = self.smallest_test(impatient(setup, failure), failure, location, also, seconds)
                return written_out(setup, failure, *smallest)
        except Fault as reason:
            say(f"  There is no reproducer: {first_words(reason)}")
        finally:
            self.seconds_left -= time.monotonic() - started
        return None

    def smallest_test(
        self,
        setup: Setup,
        failure: Failure,
        location: Location,
        also: Callable[[Failure], bool] | None,
        seconds: float,
    ) -> tuple[Test, bool]:
        """The test, and whether the reduction finished. Raises a `Fault`."""

        def has_same_fault(test: Test) -> bool:
            candidate = failure.with_test(test)
            if not failure.builds:  # the search for the stage reads the compiler's message
                candidate = replace(candidate, result=setup.retry(candidate, setup.suspect))
            return locate(setup, candidate, location).fault == location.fault

        # A crash seldom keeps its message and changes its stage, so that is checked only at the end.
        may_slip = bool(location.stage and (failure.builds or location.instruction or location.complaint))

        def is_kept(test: Test) -> bool:
            return (not may_slip or has_same_fault(test)) and (not also or also(failure.with_test(test)))

        def is_confirmed(test: Test) -> bool:
            is_unchecked = location.in_back_end and location.is_pass and not may_slip
            return (not is_unchecked or has_same_fault(test)) and still_accused(setup, failure, test)

        is_shrunk = isinstance(case := failure.case.case, Generated) and case.is_shrunk
        reasons = ["no dispatch fails by itself" if failure.trusted else "no build passes"]
        if goal := first_goal(setup, failure, is_kept):
            with activity(f"Reducing {failure.shaders[0].name}") as update:
                reduction = reduce_failure(goal, seconds, update, reasons.append, self.stop)
                if reduction and not is_confirmed(reduction.test):
                    goal = replace(goal, also=lambda test: is_kept(test) and is_confirmed(test))
                    again = reduce_failure(goal, seconds, update, reasons.append, self.stop)
                    # The stage of a crash from corrupt memory can change from one run to the next.
                    reduction = again or (
                        reduction if still_accused(setup, failure, reduction.test) else None
                    )
            if reduction and reduction.interrupted:
                self.stop.set()
            if reduction:
                return reduction.test, reduction.finished
        if is_shrunk:
            return failure.test, True
        raise Fault(Verdict.UNSUPPORTED, reasons[-1])


def impatient(setup: Setup, failure: Failure) -> Setup:
    """With a shorter limit on a compile, so that variants on which the compiler hangs cost little.

    A compiler that crashes on one shader often hangs on a variant. The reproducer gets the whole limit.
    """
    if failure.builds or failure.result.signature == OUT_OF_MEMORY:
        return setup
    limit, started = setup.runner.limits.seconds, time.monotonic()
    uncached = replace(setup, runner=setup.runner.for_search(limit))
    hangs = failure.result.verdict is Verdict.TIMEOUT
    for compiler in [setup.baseline] if hangs else [setup.baseline, setup.suspect]:
        build_verdict(uncached, failure, compiler)
    seconds = time.monotonic() - started
    ample = max(limit / HEADROOM, 2 * seconds) if hangs else max(LEAST_COMPILE_SECONDS, HEADROOM * seconds)
    return replace(setup, runner=setup.runner.for_search(min(limit, ample)))


def first_goal(setup: Setup, failure: Failure, also: Callable[[Test], bool]) -> Goal | None:
    """The goal for the first dispatch that fails by itself. Raises a `Fault`."""
    oracle, accused, trusted = setup.oracle, failure.build(setup.suspect), failure.trusted
    for step in accused_steps(setup, failure) if oracle.dxc and oracle.reference else ():
        if not failure.builds:
            verdict, signature = failure.result.verdict, failure.result.signature
        elif trusted and (difference := differ(oracle, step, accused, trusted)):
            verdict, signature = difference.verdict, difference.signature
        else:
            continue
        return Goal(oracle, step, accused, trusted, verdict, signature, setup.others, also)
    return None


def written_out(setup: Setup, original: Failure, test: Test, finished: bool) -> Reduced:
    """Export the test, read it back, and check that it fails with the plain command. Raises a `Fault`."""
    dispatch = test.dispatches[0]
    if original.target is Target.DXIL and dispatch.push_constants:  # the file would require Vulkan
        test = replace(test, dispatches=(replace(dispatch, push_constants=b""), *test.dispatches[1:]))
    forms = [(test, False)]
    if not original.builds:  # which needs no data, so it is no loss if a file cannot hold them
        forms.append((idle_test(dispatch.shader), False))
    if original.shaders[0].stops_at_ir:
        forms.append((test, True))
    for form, stops_at_ir in forms[:-1]:
        with suppress(Fault):
            return read_back(setup, original, form, finished, stops_at_ir)
    return read_back(setup, original, forms[-1][0], finished, forms[-1][1])


def read_back(setup: Setup, original: Failure, test: Test, finished: bool, stops_at_ir: bool) -> Reduced:
    expected, trusted = original.result, original.trusted
    comments = [f"{expected.verdict} with {setup.suspect.version} on {original.device.name}"]
    comments += [ONLY_IN_IR] if stops_at_ir else []
    if trusted:
        comments.append(
            " ".join(["passes with", trusted.compiler.version, *trusted.flags, "on", trusted.device.name])
        )
    text = export_test(test, [*comments, "reduced by shaderblame"])
    with tempfile.TemporaryDirectory(prefix="shaderblame-") as folder:
        (path := Path(folder) / "reproducer.test").write_text(text, encoding="utf-8")
        (case,) = offload.load(path)
    read = replace(original.case, case=case)
    failure = replace(original, case=read, shaders=read.plan(read.features).shaders, origin=None)
    if stops_at_ir:
        shaders = (replace(shader, stops_at_ir=True) for shader in failure.shaders)
        failure = failure.with_test(failure.test.with_shaders(shaders))
    if not failure.trusted_passes(setup):
        raise Fault(Verdict.UNSUPPORTED, f"as a .test file it does not pass with {trusted}")
    result = setup.afresh().runner.run_steadily(Trial(failure.case.case, setup.suspect, original.device))
    if not result.verdict.accuses or FindingKind.of(result.verdict) is not FindingKind.of(expected.verdict):
        raise Fault(result.verdict, f"as a .test file it is {result.verdict}, which is not the same failure")
    return Reduced(replace(failure, result=result), Reproducer(test, text, result, finished))
