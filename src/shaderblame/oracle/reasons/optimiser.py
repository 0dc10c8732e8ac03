"""What an optimiser is free to assume: no NaN or infinity, any order of float operations, no overflow."""

import re
from collections.abc import Iterator
from contextlib import suppress

from shaderblame.compilers import Staged
from shaderblame.ir.reading import Open
from shaderblame.model import Fault
from shaderblame.model.tests import without
from shaderblame.oracle.difference import Difference, Excuse, differ
from shaderblame.oracle.literal import with_shader

FAST_MATH = re.compile(
    r' (?:reassoc|nnan|ninf|nsz|arcp|contract|afn|fast)\b| nofpclass\([^)]*\)| "[\w-]+-fp-math"="true"'
)
NO_OVERFLOW = re.compile(r" nsw\b")


def licences(difference: Difference) -> Iterator[Excuse]:
    """The front end's IR is optimised again without them."""
    oracle, accused, front_end = difference.oracle, difference.accused, difference.front_end
    if not (isinstance(compiler := accused.compiler, Staged) and front_end):
        return
    events = {event for seen in front_end.inspect(difference.strict) for event in seen.raised}
    overflows = sorted(line for kind, line in events if kind is Open.OVERFLOW)
    suspects = [(FAST_MATH, "left open by the language: fast math", 0)] * difference.parsed.has_floats
    suspects += [(NO_OVERFLOW, f"the shader's own fault: {Open.OVERFLOW}", line) for line in overflows[:1]]

    def again(text: str) -> Difference | None:
        test, build = with_shader(difference.test, text), accused._replace(compiler=compiler.from_ir())
        return differ(oracle, test, build, difference.trusted, difference.expected)

    with suppress(Fault):
        stage = compiler.after_front_end(difference.target)
        text = oracle.runner.compile(stage, difference.shader, difference.target).code.decode()
        for pattern, reason, token in suspects:
            if not pattern.search(text):
                continue
            left = again(pattern.sub("", text))
            decided = None if not left else without(difference.wrong, left.wrong) if left.actual else {}
            if decided != {} and again(text):
                yield Excuse(reason, decided, difference.tokens.source_line(token))
