"""Put a failure to the oracle."""

from collections.abc import Iterator

from shaderblame.evidence import Experiment, Rewrite
from shaderblame.evidence.rewriting import rewritten, smallest_sites
from shaderblame.hlsl.rewrites import REWRITES
from shaderblame.model import Fault, Test, Verdict
from shaderblame.model.findings import FindingKind
from shaderblame.model.tests import common
from shaderblame.oracle.acquittal import Acquittal, acquittal, acquittal_of_refusal
from shaderblame.oracle.difference import Build, differ
from shaderblame.oracle.literal import changed_bytes
from shaderblame.oracle.reasons import REASONS, slowness
from shaderblame.own_bugs import contained
from shaderblame.runner.splitting import single_dispatches
from shaderblame.triage.failures import Failure, Setup

UNEXAMINED = "our own limit: the difference could not be examined"


def accused_steps(setup: Setup, failure: Failure) -> Iterator[Test]:
    """The accused shaders' dispatches, each as a test of its own. Raises a `Fault`."""
    test = failure.test
    if not test.dispatches[1:]:
        yield test
        return
    for step, _ in single_dispatches(setup.runner, test, setup.baseline, failure.device):
        if step.dispatches[0].shader.name in failure.names:
            yield step


def acquittal_of(setup: Setup, failure: Failure) -> Acquittal | None:
    """A failure stands if any of its dispatches differs without an excuse."""
    oracle, trusted = setup.oracle, failure.trusted
    if not failure.builds:
        return acquittal_of_refusal(oracle, failure.shaders[0], failure.target, setup.suspect, failure.result)
    if not trusted:
        return (
            Acquittal("no build ends within our limits")
            if failure.result.verdict is Verdict.TIMEOUT
            else None
        )
    # Where the baseline is wrong too, its builds cannot show what a test means that its suite vouches for.
    is_doubted = failure.of_baseline or trusted != Build(setup.baseline, failure.device)
    reasons = [slowness.long_run] if is_doubted and failure.well_defined else REASONS
    excuses = []
    try:
        with contained("the oracle"):
            for step in accused_steps(setup, failure):
                if difference := differ(oracle, step, failure.build(setup.suspect), trusted):
                    if not (
                        excuse := acquittal(difference, reasons) or doubt_of_values(setup, failure, step)
                    ):
                        return None
                    excuses.append(excuse)
            return next(iter(excuses), None)
    except Fault as reason:
        return Acquittal(f"{UNEXAMINED} ({first_words(reason)})")
    return Acquittal(UNEXAMINED)


def doubt_of_values(setup: Setup, failure: Failure, test: Test) -> Acquittal | None:
    """All of the baseline's builds can share a bug."""
    if (failure.well_defined and not test.from_baseline) or not (failure.trusted and failure.builds):
        return None
    table = setup.table(failure.with_test(test))
    own, original = table[failure.build(setup.suspect)], (test.shaders[0], failure.target, setup.suspect)
    for pattern in list(smallest_sites(*original))[:40] if own.outputs and own.wrong else ():
        if not REWRITES[pattern.rewrite].assumes_layout:
            rewrite = Rewrite(pattern.change, (rewritten(*original, pattern, True),))
            given = table[Experiment(failure.trusted, rewrite)].outputs
            if given and not common(own.wrong, changed_bytes(given, own.outputs or {})):
                return Acquittal(f"the baseline gives the same value after {pattern.change}")
    return None


def first_words(reason: Exception) -> str:
    return str(reason).partition("\n")[0][:200]


def fails_afresh(setup: Setup, failure: Failure) -> bool:
    """With no cache and no short cut, by the command that an issue shows."""
    verdict = setup.afresh().retry(failure, setup.suspect).verdict
    return verdict.failed and FindingKind.of(verdict) is FindingKind.of(failure.result.verdict)
