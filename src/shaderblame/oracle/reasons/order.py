"""The draft does not say in which order operands or arguments are evaluated (Expr.Post.Call)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.effects import OUTSIDE, WRITERS, access_path
from shaderblame.hlsl.source.syntax import Node, arguments, operands, receiver
from shaderblame.hlsl.source.tokens import Edit, edited
from shaderblame.hlsl.types import RESOURCES
from shaderblame.model import Fault
from shaderblame.model.tests import Masks, common, without
from shaderblame.oracle.difference import Difference, Excuse, differ
from shaderblame.oracle.literal import with_shader
from shaderblame.oracle.reasons.headings import LEFT_OPEN
from shaderblame.oracle.reasons.rewriting import reached_from


def order_of_evaluation(difference: Difference) -> list[Excuse]:
    nodes = unsequenced(difference.parsed)
    excuses = reached_from(difference, f"{LEFT_OPEN}: the order of evaluation", nodes)
    if not (excuses and (in_any_order := wrong_in_one_order(difference, nodes))):
        return excuses
    return [e._replace(decides=without(e.decides or difference.wrong, in_any_order)) for e in excuses]


def wrong_in_one_order(difference: Difference, nodes: Sequence[Node]) -> Masks:
    """The bytes that stay wrong once the source itself evaluates those operands from left to right."""
    program, edits = difference.parsed.program, list[Edit]()
    for node in sorted(nodes, key=len, reverse=True):
        is_call = node.kind == "call_expression" and not receiver(node)
        parts = arguments(node) if is_call else operands(node)
        types = [program.type_of(part) for part in parts]
        is_plain = is_call and not difference.parsed.effects.targets_of(node)
        if not (is_plain or node.kind == "binary_expression") or not all(t.numeric for t in types):
            return {}
        names = {
            part: f"ProbeOperand{part.start}_{part.end}"
            for part, t in zip(parts, types, strict=True)
            if not t.literal
        }
        edits += (Edit(0, 0, f"static {program.type_of(part)} {name} ;") for part, name in names.items())
        edits += in_order(node, parts, names)
    test = with_shader(difference.expanded, edited(program.source, edits))
    with suppress(Fault):
        if left := differ(difference.oracle, test, difference.accused, difference.trusted):
            return common(left.wrong, difference.wrong)
    return {}


def in_order(node: Node, parts: Sequence[Node], names: Mapping[Node, str]) -> list[Edit]:
    """`f ( a , b )` becomes `( x = a , y = b , f ( x , y ) )`. The operands' own text stays in its place."""
    source, edits, done, rest = node.source, list[Edit](), node.start, ""
    for part in (part for part in parts if part in names):
        edits.append(Edit(done, part.start, f"{'(' if not edits else ','} {names[part]} ="))
        rest, done = f"{rest} {source[done : part.start]} {names[part]}", part.end
    return [*edits, Edit(done, node.end, f", {rest} {source[done : node.end]} )")]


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
        # To name a resource, as in `list[list.IncrementCounter()]`, is not yet to read it.
        shared = effects.mentions(part) & used if other.kind != "identifier" else set()
        kinds = (RESOURCES.get(program.declared_type(symbol).name) for symbol in shared)
        return bool(written & used) or (OUTSIDE in written and any(kind and kind.writable for kind in kinds))

    writing = [part for part in parts if part.find(*WRITERS)] if len(parts) > 1 else []
    return any(clash(part, other) for part in writing for other in parts if other is not part)
