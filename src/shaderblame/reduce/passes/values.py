"""Replace an expression by a value that it had, so that the code which computes it can go."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from shaderblame.hlsl.source.syntax import POSTFIX, PREFIX, Node, fitted
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Type, written
from shaderblame.model import Kind
from shaderblame.reduce.candidate import Candidate, Change, Deferred
from shaderblame.reduce.passes.statements import in_place_of, without_jumps

LATER_VALUES = (-1, 1)


class Observer(Protocol):
    """What passes may learn by running a candidate."""

    def samples(self, current: Candidate, expressions: Sequence[Node]) -> list[NDArray]:
        """The first values of each expression in DXC's build, with a row for every evaluation."""

    def wrong_elements(self, current: Candidate) -> Sequence[int]:
        """The indices of some wrong output elements of a candidate that is known to fail."""

    def differences(self, current: Candidate) -> Mapping[str, NDArray] | None:
        """The indices at which the two builds' outputs differ. None if either does not finish."""

    def still_fails(self, candidate: Candidate, earlier: Candidate) -> bool: ...


def constant(type: Type, value: Sequence, place: Node) -> Edit:
    text = written(type, value)
    return place.becomes(fitted(text, PREFIX if text[0] in "(-" else POSTFIX, place))


def computed(current: Candidate) -> Iterator[tuple[Node, Type]]:
    program = current.program
    for node in current.values:
        type = program.type_of(node)
        wraps = node.kind == "parenthesized_expression" or node.parent.kind == "expression_statement"
        if type.numeric and node.statement and not wraps and not program.is_constant(node):
            yield node, replace(type, literal=False)


def is_storable(type: Type) -> bool:
    """Whether a buffer holds it as it is, with no conversion or layout for a compiler to get wrong."""
    return type.name != "bool" and len(type.shape) < 2


def storage(type: Type) -> Type:
    """The type in which to store a value. It avoids `bool` and 3-vectors, whose layouts have bugs too."""
    return Type("uint" if type.name == "bool" else type.name, (4,) if type.shape == (3,) else type.shape)


def padded(value: str, type: Type, stored: Type) -> str:
    return value if type.shape == stored.shape else f"{stored} ( {value} , 0 )"


def observed(observer: Observer, current: Candidate, node: Node, which: int) -> NDArray | None:
    """One of the distinct finite values that the expression has had. If nothing runs, 1 serves."""
    if not all(current.dispatch.groups):
        return None if which else np.ones(current.program.type_of(node).components, int)
    (rows,) = observer.samples(current, [node])
    values = list({row.tobytes(): row for row in rows[np.isfinite(rows).all(axis=1)]}.values())
    return values[which] if len(values) > abs(which) else None


def as_value(observer: Observer, current: Candidate, node: Node, type: Type, which: int) -> Change | None:
    value = observed(observer, current, node, which)
    return (
        None
        if value is None
        else Change([constant(type, value.tolist() if value.dtype == int else list(value), node)])
    )


def replace_last_reads(observer: Observer, current: Candidate) -> Iterator[Deferred]:
    """Replace only the expressions that hold all the reads of some variable or function."""
    symbols = current.program.symbols
    reads = ([use for use in uses if use not in current.effects.places] for uses in symbols.uses.values())
    spans = [(uses[0], uses[-1]) for uses in reads if uses]
    for node, type in computed(current):
        if any(first in node and last in node for first, last in spans):
            yield Deferred(
                ("value", current.place(node)), partial(as_value, observer, current, node, type, 0)
            )


def replace_with_values(observer: Observer, current: Candidate) -> Iterator[Deferred]:
    for node, type in computed(current):
        yield Deferred(("value", current.place(node)), partial(as_value, observer, current, node, type, 0))


def replace_with_later_values(observer: Observer, current: Candidate) -> Iterator[Deferred]:
    for node, type in computed(current):
        for which in LATER_VALUES:
            yield Deferred(
                ("value", which, current.place(node)), partial(as_value, observer, current, node, type, which)
            )


def replace_with_loads(observer: Observer, current: Candidate) -> Iterator[Deferred]:
    """Load the value from a buffer, for faults that go away when the compiler can fold it."""

    def as_load(node: Node, type: Type) -> Change | None:
        if (value := observed(observer, current, node, 0)) is None:
            return None
        name, change = current.new_buffer(Kind.STRUCTURED, type, "Values", value.tobytes())
        return replace(change, edits=[*change.edits, node.becomes(f"{name} [ 0 ]")])

    for node, type in computed(current):
        if is_storable(type) and all(current.dispatch.groups):
            yield Deferred(("load", current.place(node)), partial(as_load, node, type))


def keep_one_iteration(observer: Observer, current: Candidate) -> Iterator[Deferred]:
    symbols = current.program.symbols

    def once(loop: Node, counter: Node, which: int) -> Change | None:
        if (value := observed(observer, current, counter, which)) is None:
            return None
        type = current.program.type_of(counter)
        start = f"{type} {counter.text} = {written(type, list(value))} ;"
        return in_place_of(loop, start, without_jumps(loop["body"], loop))

    for loop in current.program.root.find("for_statement"):
        counter = symbols.of(loop["initializer"])
        if counter and current.program.declared_type(counter).numeric:
            reads = [use for use in symbols.uses[counter] if use in loop["body"] and use in current.values]
            for which in (*LATER_VALUES, 2) if reads else ():
                yield Deferred(
                    ("iteration", which, current.place(loop)), partial(once, loop, reads[0], which)
                )
