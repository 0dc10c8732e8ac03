"""Compare two builds on inputs that come with no expected values.

Where the builds agree, that counts, even if the language leaves the value open. Where they differ, the
reasons decide. If they can only say that any value is allowed, the freedom is taken from the test, and the
builds are compared again. What is still unsettled after that is inconclusive.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import partial
from typing import NamedTuple

from shaderblame.evidence import Build
from shaderblame.model import Buffers, Fault, Test, Verdict
from shaderblame.model.compare import Undecided, in_expected_order
from shaderblame.model.tests import Masks, common, count, union, without
from shaderblame.oracle.acquittal import examine
from shaderblame.oracle.difference import Basis, Difference, Excuse
from shaderblame.oracle.expectations import Expectations
from shaderblame.oracle.literal import changed_bytes
from shaderblame.oracle.reasons import FREEDOMS
from shaderblame.oracle.reasons.headings import INTENDED, OUR_LIMIT
from shaderblame.oracle.records import rearranged
from shaderblame.oracle.spread import stored_bytes
from shaderblame.oracle.taming import exact_floats, ordinary_floats, small_integers, tamed


class Standing(IntEnum):
    """The worst comes last."""

    AGREE = auto()
    INCONCLUSIVE = auto()
    INTENDED = auto()
    """They differ as a document says they should. The shader's author will want to know."""
    DIFFER = auto()


@dataclass(frozen=True, eq=False)
class Comparison:
    """Of two builds on one set of inputs."""

    expected: Expectations
    standing: Standing = Standing.AGREE
    differing: Masks = field(default_factory=dict)
    """The bytes that differ by more than slight rounding."""
    unsettled: tuple[Excuse, ...] = ()
    """The excuses that demonstrate nothing, each with its bytes."""
    failing: Difference | None = None
    """What has no excuse, or is intended. The accused build fails its test."""
    actual: Buffers | None = None

    @property
    def uncompared(self) -> Masks:
        if not self.actual:
            return stored_bytes(self.expected.test, self.expected.inspection)
        return union(self.expected.undefined, *(excuse.decides or {} for excuse in self.unsettled))


def compare(expected: Expectations, accused: Build) -> Comparison:
    """Raises a `Fault` if either build cannot be made or run."""
    oracle, outputs = expected.oracle, expected.outputs
    cell = oracle.table(expected.test)[accused]
    if not (cell.builds and (cell.passes or cell.verdict.failed)):
        raise cell.fault()
    actual, wrong = cell.outputs, Masks()
    if actual:
        wrong = without(union(changed_bytes(outputs, actual), cell.undefined), expected.undefined)
        if wrong:
            actual = rearranged(expected.test, sorted(expected.unordered), outputs, actual)
            wrong = without(union(beyond_rounding(expected, actual), cell.undefined), expected.undefined)
        if not wrong:
            return Comparison(expected, actual=actual)
    verdict = Verdict.WRONG if cell.passes else cell.verdict

    def difference(heeded: Masks) -> Difference:
        test = expected.checked(heeded, wrong)
        if verdict is Verdict.WRONG and not any(check.mismatches(actual or {}) for check in test.checks):
            test = expected.checked(heeded, wrong, apart=True)  # two integers can be one NaN as floats
        ordered = actual and in_expected_order(test.checks, actual)
        return Difference(
            oracle, test, accused, expected.trusted, outputs, ordered, heeded, verdict, cell.signature
        )

    found = examine(difference(wrong), FREEDOMS)
    unsettled = tuple(excuse for excuse in found.excuses if excuse.basis is not Basis.SHOWN or not actual)
    if not found.is_excused:
        return Comparison(expected, Standing.DIFFER, wrong, unsettled, difference(found.left), actual)
    if intended := union(*(e.decides or {} for e in found.excuses if e.reason.startswith(INTENDED))):
        return Comparison(expected, Standing.INTENDED, wrong, unsettled, difference(intended), actual)
    return Comparison(
        expected, Standing.INCONCLUSIVE if unsettled else Standing.AGREE, wrong, unsettled, None, actual
    )


def beyond_rounding(expected: Expectations, actual: Buffers) -> Masks:
    """The scalars that are neither close to the trusted build's, nor what it gives under another rounding."""
    outputs, exact = expected.outputs, expected.spread_of([])
    wrong = exact.differing(outputs, actual)
    for is_thorough in (False, True):
        if wrong:
            variants = expected.variants if is_thorough else expected.few_variants
            given = (exact.agreeing(variant, actual) for variant in variants)
            wrong = without(wrong, union(expected.spread_of(variants).close(outputs, actual), *given))
    return wrong


def second_looks(expected: Expectations, accused: Build) -> Iterator[Comparison]:
    """The comparison again, each time with one kind of extreme value taken from the test."""
    may_edit, tried = accused.compiler.from_source and expected.trusted.compiler.from_source, list[Test]()
    for change in (ordinary_floats, small_integers, exact_floats):
        with suppress(Fault):
            if (test := tamed(expected.test, expected.subject, change, may_edit)) and test not in tried:
                tried.append(test)
                yield compare(replace(expected, test=test, known=None), accused)


class Outcome(NamedTuple):
    """Of two builds on all the inputs that were tried."""

    standing: Standing
    make_test: Callable[[], Test]
    """Its checks pass with the trusted build, and give the accused that standing. They cost several runs."""
    compared: float
    """The share of the written bytes that were compared."""
    failing: Difference | None = None


@dataclass(slots=True)
class Tally:
    """The comparisons of two builds on several sets of inputs. An element counts if any compares it."""

    accused: Build
    written_by: Callable[[Expectations], Masks]
    comparisons: list[Comparison] = field(default_factory=list)
    written: Masks = field(default_factory=dict)
    compared: Masks = field(default_factory=dict)

    def add(self, expected: Expectations) -> None:
        own = self.written_by(expected)
        self.written = overlaid(self.written, own)
        self.comparisons.append(first := compare(expected, self.accused))
        self.compared = overlaid(self.compared, without(own, first.uncompared))
        if first.standing is not Standing.INCONCLUSIVE or first.unsettled[0].reason.startswith(OUR_LIMIT):
            return
        for again in second_looks(expected, self.accused):
            settled = without(common(own, self.written_by(again.expected)), again.uncompared)
            self.compared = overlaid(self.compared, settled)
            if again.failing:
                self.comparisons.append(again)
            if again.standing is not Standing.INCONCLUSIVE:
                break

    def is_settled(self, comparison: Comparison, excuse: Excuse) -> bool:
        """Where any value is allowed on some inputs, the same elements must have been compared on others."""
        own = self.written_by(comparison.expected)
        reached = common(excuse.decides or {}, own) if comparison.actual else own
        is_covered = count(overlaid(self.compared, reached)) == count(self.compared)
        return is_covered and excuse.basis is not Basis.UNDECIDED

    def outcome(self) -> Outcome:
        share = count(self.compared) / max(count(self.written), 1)
        worst = max(self.comparisons, key=lambda each: each.standing)
        if failing := worst.failing:
            return Outcome(worst.standing, lambda: failing.test, share, failing)
        for comparison in self.comparisons:
            for excuse in comparison.unsettled:
                if not self.is_settled(comparison, excuse):
                    return Outcome(Standing.INCONCLUSIVE, partial(undecided_test, comparison, excuse), share)
        best = next((each for each in self.comparisons if each.actual), None)
        if not (best and count(self.compared)):
            raise Fault(Verdict.UNSUPPORTED, "no output has a defined value")
        return Outcome(Standing.AGREE, partial(best.expected.checked, ignored=best.differing), share)


def compare_all(
    draws: Iterable[Expectations], accused: Build, written_by: Callable[[Expectations], Masks]
) -> Outcome:
    """It stops at the first difference that has no excuse. Raises a `Fault` if nothing can be compared."""
    tally, faults = Tally(accused, written_by), []
    for expected in draws:
        try:
            tally.add(expected)
        except Fault as fault:
            faults.append(fault)
        if any(each.standing is Standing.DIFFER for each in tally.comparisons):
            break
    if not tally.comparisons:
        raise faults[0]
    return tally.outcome()


def overlaid(these: Masks, those: Masks) -> Masks:
    """Their union, where a buffer may have another size on other inputs."""
    joined = dict(these)
    for name, mask in those.items():
        other = joined.setdefault(name, mask)
        shorter, longer = (mask, other) if len(mask) < len(other) else (other, mask)
        joined[name] = longer.copy()
        joined[name][: len(shorter)] |= shorter
    return joined


def undecided_test(comparison: Comparison, excuse: Excuse) -> Test:
    expected = comparison.expected
    reason = (
        f"the builds differ, and the inputs that were tried cannot tell whether they may ({excuse.reason})"
    )
    if not comparison.actual:
        raise Fault(Verdict.INCONCLUSIVE, reason)
    test = expected.checked(ignored=comparison.differing)
    doubtful = expected.checked(excuse.decides, comparison.differing, apart=True).checks
    return replace(test, checks=(*test.checks, *(Undecided(check, reason) for check in doubtful)))
