"""Expressions that compilers may read in different ways, as the source shows them."""

from collections import Counter

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.dispatch import ParsedDispatch
from shaderblame.hlsl.effects import OUTSIDE, WRITERS, access_path
from shaderblame.hlsl.syntax import Node, arguments, callee, operands
from shaderblame.hlsl.types import RESOURCES
from shaderblame.oracle.difference import Difference, Excuse
from shaderblame.oracle.reasons.rewriting import reached_from


def order_of_evaluation(difference: Difference) -> list[Excuse]:
    return reached_from(
        difference, "left open by the language: the order of evaluation", unsequenced(difference.parsed)
    )


def overload_resolution(difference: Difference) -> list[Excuse]:
    reason = "an intended difference: the choice among overloads, none of which fits exactly"
    return reached_from(difference, reason, inexact_calls(difference.parsed))


def inexact_calls(parsed: ParsedDispatch) -> list[Node]:
    """DXC and Clang rank conversions differently."""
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


def unsequenced(parsed: ParsedDispatch) -> list[Node]:
    nodes = [*parsed.program.expressions, *parsed.program.root.find("initializer_list")]
    return [node for node in nodes if is_unsequenced(parsed, node)]


def is_unsequenced(parsed: ParsedDispatch, node: Node) -> bool:
    """Whether one operand writes what another uses, or a call's outputs may alias."""
    if node.operator in ("&&", "||") or node.kind in ("comma_expression", "conditional_expression"):
        return False
    effects, program = parsed.effects, parsed.program
    if node.kind == "call_expression" and (targets := effects.targets_of(node)):
        variables = Counter(access_path(target)[-1].text for target in targets)
        whole = {target.text for target in targets if len(access_path(target)) == 1}
        overlap = len({target.text for target in targets}) < len(targets) or any(
            variables[x] > 1 for x in whole
        )
        inside = {
            symbol
            for function in program.callees(node)
            for symbol in effects.mentions(function.declaration["body"])
        }
        if (
            overlap
            or {s for t in targets if (s := program.symbols.meaning(access_path(t)[-1])) and not s.function}
            & inside
        ):
            return True
    parts = operands(node)

    def clash(part: Node, other: Node) -> bool:
        written, used = effects.writes(part), effects.mentions(other)
        if node.operator == "=" and other.role == "left":  # only its indices are evaluated
            if other.kind == "identifier" and part.kind != "call_expression":
                return bool(written & used)
            used = {s for step in access_path(other)[:-1] for s in effects.mentions(step["indices"])}
        uses_outside = any(program.declared_type(symbol).name.startswith(tuple(RESOURCES)) for symbol in used)
        return bool(written & used) or (OUTSIDE in written and uses_outside)

    writing = [part for part in parts if part.find(*WRITERS)] if parts[1:] else []
    return any(clash(part, other) for part in writing for other in parts if other is not part)
