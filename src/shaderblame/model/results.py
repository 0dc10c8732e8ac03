"""The result of one test with one compiler on one device."""

from dataclasses import dataclass, replace
from typing import Self

from shaderblame.model.shaders import Form
from shaderblame.model.verdicts import Fault, Verdict


@dataclass(frozen=True, slots=True)
class Mismatch:
    """How one output differs from what was expected."""

    buffer: str
    log: str
    """For people: the first bad elements, the count and the maxima."""
    mismatched: int = 0
    elements: int = 0
    sizes: tuple[int, ...] = ()
    error_map: str = ""
    """Where the errors lie: a digit, 0 (none) to 9 (all), for each equal slice of the elements."""
    expected: tuple[str, ...] = ()
    actual: tuple[str, ...] = ()
    first: int = 0
    """The index at which `expected` and `actual` start: a few elements around the first wrong one."""
    pictures: tuple[str, ...] = ()
    """Of a texture: the expected, the actual and their difference, each a PNG file in base 64."""
    wrong: tuple[int, ...] = ()
    """Which of `expected` and `actual` are out of tolerance, by their index in those."""


@dataclass(frozen=True, slots=True)
class Result:
    test: str
    compiler: str
    device: str
    verdict: Verdict
    shaders: tuple[str, ...] = ()
    form: Form | None = None
    expected_failure: bool = False
    detail: str = ""
    signature: str = ""
    faulty_shader: str = ""
    """The shader that was being compiled or run when a fault ended the test."""
    mismatches: tuple[Mismatch, ...] = ()
    checks_nothing: bool = False
    coverage: float | None = None
    compared: float | None = None
    """Where the expected values are the baseline's, the share of the bytes it wrote that were compared."""

    def ended_by(self, fault: Fault) -> Self:
        return replace(
            self,
            verdict=fault.verdict,
            detail=fault.detail,
            signature=fault.signature,
            faulty_shader=fault.shader,
            mismatches=(),
        )

    @property
    def ran(self) -> bool:
        """Whether the verdict is about the compiler, and not about a gap of ours or a skipped test."""
        return self.verdict is Verdict.PASS or self.verdict.failed

    @property
    def surprising(self) -> bool:
        """Whether this should fail a job: a failure that nobody expected, or an XFAIL that passed."""
        return self.verdict is Verdict.PASS if self.expected_failure else self.verdict.failed
