"""What LLVM's offloader prints, and the check of a RUN line that depends on it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.errors import Malformed
from shaderblame.formats.offload.lowering import rule_checks, with_contents
from shaderblame.formats.offload.pipeline import Buffer, Pipeline, Rule
from shaderblame.formats.offload.printer import print_buffer, print_pipeline
from shaderblame.model import Buffers, Mismatch
from shaderblame.model.tests import Masks, wrong_bytes

if TYPE_CHECKING:
    from shaderblame.formats.offload.patterns import Patterns

ERROR = "gpu-exec: error: "


def malformed_report(error: Malformed) -> str:
    return f"YAML:{error.line}:1: error: {error.message}\n{ERROR}Invalid argument\n"


def hex_lines(buffer: Buffer) -> str:
    rows = [
        f"[ {', '.join(map(hex, scalars.patterns(e, buffer.format).tolist()))} ]\n" for e in buffer.entries
    ]
    return rows[0] if len(rows) == 1 else "".join(f" - {row}" for row in rows)


def failure_report(pipeline: Pipeline, contents: Buffers) -> str:
    """The offloader's stderr after a run: empty if every Result passes."""
    final, elements, results = with_contents(pipeline, contents), [], []
    for check in rule_checks(pipeline):
        comparison, compared = check.comparison, check.compare(contents)
        if compared and not compared[2].any():
            continue
        if compared and comparison.rule is not Rule.EXACT:
            for at in np.flatnonzero(compared[2]):
                e, a = (scalars.like_printf(float(side[at])) for side in compared[:2])
                elements.append(f"  Mismatch at element {at}: expected={e}, actual={a}\n")
        expected, actual = final.buffer(comparison.expected), final.buffer(comparison.actual)
        bounds = {
            Rule.ULP: f"ULP: {comparison.ulps}\n",
            Rule.EPSILON: f"Epsilon: {comparison.epsilon:.15g}\n",
        }
        results.append(
            f"Test failed: {comparison.label}\nComparison Rule: {comparison.rule}\n"
            f"{bounds.get(comparison.rule, '')}"
            f"Expected:\n{print_buffer(expected)}Got:\n{print_buffer(actual)}"
            f"Full Hex representation of Expected Buffer Values:\n{hex_lines(expected)}"
            f"Full Hex representation of Actual Buffer Values:\n{hex_lines(actual)}"
        )
    return "".join([*elements, ERROR, *results]) if results else ""


@dataclass(frozen=True, slots=True)
class Expectation:
    """What a RUN line asks of the offloader."""

    fails: bool = False
    patterns: "Patterns | None" = None
    sees_stdout: bool = True
    sees_stderr: bool = False

    def complaint(self, stdout: str, stderr: str) -> str | None:
        if self.fails != bool(stderr):
            return stderr or "The offloader must fail, but every Result passed."
        seen = (stdout if self.sees_stdout else "") + (stderr if self.sees_stderr else "")
        return self.patterns.complaint(seen) if self.patterns else None


@dataclass(frozen=True, slots=True)
class TranscriptCheck:
    """A `Check` by FileCheck, or that the offloader fails."""

    pipeline: Pipeline
    expectation: Expectation

    def wrong_bytes(self, buffers: Buffers) -> Masks:
        return {} if self.expectation.fails else wrong_bytes(rule_checks(self.pipeline), buffers)

    def mismatches(self, buffers: Buffers) -> list[Mismatch]:
        rules = () if self.expectation.fails else rule_checks(self.pipeline)
        if found := [mismatch for check in rules for mismatch in check.mismatches(buffers)]:
            return found
        stderr = failure_report(self.pipeline, buffers)
        stdout = "" if stderr else print_pipeline(with_contents(self.pipeline, buffers))
        complaint = self.expectation.complaint(stdout, stderr)
        return [Mismatch("FileCheck", complaint)] if complaint else []
