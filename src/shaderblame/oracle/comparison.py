"""Compare two builds on inputs that come with no expected values.

Where the builds agree, that counts, even if the language leaves the value open. Where they differ, the
reasons decide. If they can only say that an undefined value reaches the output, the freedom is taken from the
test, and the builds are compared again. What is still unsettled after that is inconclusive.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import partial
from typing import NamedTuple

from shaderblame.evidence import Build
from shaderblame.ir.reading import Open
from shaderblame.model import Buffers, Fault, Test, Verdict
from shaderblame.model.compare import Undecided, in_expected_order
from shaderblame.model.tests import Masks, common, count, union, without
from shaderblame.oracle.acquittal import examine
from shaderblame.oracle.difference import Basis, Difference, Excuse
from shaderblame.oracle.expectations import Expectations
from shaderblame.oracle.literal import changed_bytes
from shaderblame.oracle.reasons import FREEDOMS
from shaderblame.oracle.reasons.headings import INTENDED, OUR_LIMIT
from shaderblame.oracle.reasons.undefined import excuse_for
from shaderblame.oracle.records import rearranged
from shaderblame.oracle.repairs import Repair, repaired
from shaderblame.oracle.spread import stored_bytes
from shaderblame.oracle.taming import exact_floats, fractions, ordinary_floats, small_integers, tamed

TAMING_CHANGES = (ordinary_floats, small_integers, exact_floats, fractions)
NOT_COMPUTED = ("output that is not written", "undefined value")
"""The shader gives such an output no value at all, so there is nothing to compare."""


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
            return stored_bytes(self.expected.inspection)
        return union(self.expected.undefined, *(excuse.decides or {} for excuse in self.unsettled))


def compare(expected: Expectations, accused: Build) -> Comparison:
    """Raises a `Fault` if either build cannot be made or run."""
    oracle, outputs = expected.oracle, expected.outputs
    cell = oracle.table(expected.test)[accused]
    if not (cell.builds and (cell.passes or cell.verdict.failed)):
        raise cell.fault()
    if cell.verdict is Verdict.UNDEFINED and not cell.outputs and expected.inspection.relied_on:
        # An undefined value chooses a branch in both builds. A run goes on past it once the checks are known.
        checked = oracle.table(expected.checked())[accused]
        cell = checked if checked.passes else cell
    actual, differing = cell.outputs, Masks()
    if actual and union(changed_bytes(outputs, actual), cell.undefined):
        actual = rearranged(expected.test, sorted(expected.unordered), outputs, actual)
        differing = beyond_rounding(expected, actual)
    wrong = without(union(differing, cell.undefined), expected.undefined)
    unsettled = undefined_in_trusted(expected, differing)
    verdict, standing, failing = Verdict.WRONG if cell.passes else cell.verdict, Standing.AGREE, None

    def difference(heeded: Masks) -> Difference:
        # The checks get a type for each scalar only if they must, as where two integers read as one NaN.
        for apart in (False, True):
            test = expected.checked(heeded, wrong, apart)
            if verdict is not Verdict.WRONG or any(check.mismatches(actual or {}) for check in test.checks):
                ordered = actual and in_expected_order(test.checks, actual)
                sides = accused, expected.trusted, outputs, ordered
                return Difference(oracle, test, *sides, heeded, verdict, cell.signature)
        raise Fault(Verdict.INCONCLUSIVE, "the builds differ, and no check could be made that shows it")

    if wrong or not actual:
        found = examine(difference(wrong), FREEDOMS)
        unsettled += (excuse for excuse in found.excuses if excuse.basis is not Basis.SHOWN or not actual)
        if not found.is_excused:
            standing, failing = Standing.DIFFER, difference(found.left)
        elif intended := union(*(e.decides or {} for e in found.excuses if e.reason.startswith(INTENDED))):
            standing, failing = Standing.INTENDED, difference(intended)
    if unsettled and not failing:
        standing = Standing.INCONCLUSIVE
    return Comparison(expected, standing, wrong, tuple(unsettled), failing, actual)


def undefined_in_trusted(expected: Expectations, differing: Masks) -> list[Excuse]:
    """A race or a stray read makes an output undefined, but a wrong computation may hide behind it."""
    return [
        excuse_for(cause, reached)
        for cause, masks in expected.inspection.undefined
        if cause.kind not in (*Open, *NOT_COMPUTED) and (reached := common(masks, differing))
    ]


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


def second_looks(expected: Expectations, accused: Build, excuses: Sequence[Excuse]) -> Iterator[Comparison]:
    """The comparison again, each time with one more freedom taken from the test, until it is conclusive.

    The repairs of the source come first, because they keep the inputs that showed the difference.
    """
    may_edit = accused.compiler.from_source and expected.trusted.compiler.from_source
    target, changes = expected.oracle.runner.info(accused.device).target, list(TAMING_CHANGES)
    tried: set[Repair | None] = {None}
    while changes:
        with suppress(Fault):
            test: Test | None
            if may_edit and (repair := next((e.repair for e in excuses if e.repair not in tried), None)):
                tried.add(repair)
                test = repaired(expected.test, accused.compiler, target, repair)
            else:
                change = changes.pop(0)
                test = tamed(expected.test, expected.subject, change, may_edit)
            if test:
                yield (look := compare(replace(expected, test=test, known=None), accused))
                if look.standing is not Standing.INCONCLUSIVE:
                    return
                expected, excuses = look.expected, look.unsettled


class Outcome(NamedTuple):
    """Of two builds on all the inputs that were tried."""

    standing: Standing
    make_test: Callable[[], Test]
    """Its checks pass with the trusted build, and give the accused that standing. They cost several runs."""
    compared: float
    """The share of the written bytes that were compared."""
    failing: Difference | None = None
    untried: tuple[Test, ...] = ()
    """The inputs that come after those on which the builds differ."""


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
        for again in second_looks(expected, self.accused, first.unsettled):
            settled = without(common(own, self.written_by(again.expected)), again.uncompared)
            self.compared = overlaid(self.compared, settled)
            if again.failing:
                self.comparisons.append(again)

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
    """It stops at the first difference that has no excuse.

    Each draw is there for code that no other reaches. So if one cannot be run, and the others show no
    difference, its `Fault` is raised.
    """
    tally, faults = Tally(accused, written_by), []
    for expected in draws:
        try:
            tally.add(expected)
        except Fault as fault:
            faults.append(fault)
        if any(each.standing is Standing.DIFFER for each in tally.comparisons):
            break
    if faults and not any(each.failing for each in tally.comparisons):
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
    actual = comparison.actual
    doubtful = expected.checked(excuse.decides, comparison.differing, apart=True).checks if actual else ()
    if not any(check.mismatches(actual or {}) for check in doubtful):
        raise Fault(Verdict.INCONCLUSIVE, reason)
    test = expected.checked(ignored=comparison.differing)
    return replace(test, checks=(*test.checks, *(Undecided(check, reason) for check in doubtful)))
