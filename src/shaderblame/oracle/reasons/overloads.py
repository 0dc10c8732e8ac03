"""Clang ranks conversions as C++ does, and DXC does not (Expected Differences; the draft's proposal 0003)."""

from collections.abc import Iterator
from itertools import islice

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.syntax import Node, arguments, callee, wrapped
from shaderblame.hlsl.types import Type
from shaderblame.oracle.difference import Difference, Excuse
from shaderblame.oracle.reasons.headings import INTENDED
from shaderblame.oracle.reasons.rewriting import explained_by

MOST_BUILDS = 24
Casts = list[tuple[Node, str, str]]


def inexact_calls(parsed: ParsedDispatch) -> list[Node]:
    """The calls of overloaded functions that no overload fits exactly."""
    program = parsed.program

    def is_inexact(call: Node) -> bool:
        name = callee(call).text
        if not program.is_intrinsic(call):
            return len(program.callees(call)) > 1 and all(
                program.type_of(node).name for node in arguments(call)
            )
        if name not in intrinsics.FLOATING | intrinsics.OF_COMMON_TYPE | {"select"}:
            return False
        types = [program.type_of(node) for node in arguments(call)[name == "select" :]]
        return len({type.name for type in types if type.numeric and not type.literal}) > 1

    return [node for node in program.expressions if node.kind == "call_expression" and is_inexact(node)]


def choices(program: Program, call: Node) -> list[Casts]:
    """For each overload that the call could mean, the casts that choose it."""
    given = arguments(call)[callee(call).text == "select" :]
    types = [program.type_of(node) for node in given]
    signatures: list[list[Type]]
    if program.is_intrinsic(call):
        scalars = dict.fromkeys([*(type.name for type in types if type.numeric), "float"])
        signatures = [[type.of(scalar) for type in types] for scalar in scalars]
    else:
        signatures = [list(map(program.declared_type, program.parameters(f))) for f in program.callees(call)]
    return [
        [
            (node, f"( {wanted} ) (", ")")
            for node, type, wanted in zip(given, types, signature, strict=False)
            if wanted.numeric and (wanted != type or type.literal)
        ]
        for signature in signatures
    ]


def overload_resolution(difference: Difference) -> Iterator[Excuse]:
    """DXC gives the accused's value once casts make it choose another overload."""
    program = difference.parsed.program
    calls = {call: choices(program, call) for call in inexact_calls(difference.parsed)}
    trials = [(call, casts) for call, each in calls.items() for casts in each]
    if len(calls) > 1:  # the compilers may choose differently in several calls at once
        rounds = range(max(map(len, calls.values())))
        together = [[cast for each in calls.values() for cast in each[n % len(each)]] for n in rounds]
        trials = [*((next(iter(calls)), casts) for casts in together), *trials]
    for call, casts in islice(trials, MOST_BUILDS):
        reason = f"{INTENDED}: the choice among overloads, none of which fits exactly"
        yield Excuse(reason, explained_by(difference, wrapped(casts)), difference.tokens.line_at(call.start))
