"""Change the form of loops."""

import operator
from collections.abc import Iterator
from itertools import count, islice, takewhile

from shaderblame.hlsl.rewrites.jumps import loop_parts
from shaderblame.hlsl.rewrites.safety import is_convergent
from shaderblame.hlsl.rewrites.sites import Site, ready, rewrite
from shaderblame.hlsl.rewrites.text import MOST_COPIED_CHARACTERS, hints, keyword
from shaderblame.hlsl.source.effects import effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Symbol, declared_by
from shaderblame.hlsl.source.syntax import LOOPS, Node, bare, jumps_to
from shaderblame.hlsl.source.tokens import Edit

MOST_TRIPS = 16
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}


def loop_site(loop: Node, text: str) -> Site:
    return Site(loop, keyword(loop), f"A `{keyword(loop)}` loop", ready(loop.becomes(f"{{ {text} }}")))


def can_repeat(program: Program, body: Node, times: int) -> bool:
    """Whether that many copies are short enough, and share nothing that the one body kept to itself."""
    has_static = any(s.is_static for s in program.symbols.all if s.identifier in body)
    return times * len(body) <= MOST_COPIED_CHARACTERS and not has_static and "#" not in body.text


@rewrite(
    "loop-to-while", "control flow", "writing a `for` or `do` loop as a `while` loop", keywords=("for", "do")
)
def while_loops(program: Program) -> Iterator[Site]:
    for loop in program.root.find("for_statement", "do_statement"):
        if not (parts := loop_parts(loop)) or "unroll" in hints(loop):
            continue
        (start, condition, update), body, head = parts, loop["body"].text, f"{hints(loop)} while"
        is_do, leave = loop.kind == "do_statement", f"if ( ! ( bool ) {condition} ) break ;"
        if not jumps_to(loop, "continue_statement"):
            step = (
                f"( true ) {{ {{ {body} }} {leave} }}"
                if is_do
                else f"{condition} {{ {{ {body} }} {update} }}"
            )
            yield loop_site(loop, f"{start} {head} {step}")
        elif not is_convergent(program, loop):
            # `continue` goes to the top, so that is where the update and the test now are.
            top = (
                f"if ( @ ) {{ {leave} }} @ = true ;"
                if is_do
                else f"if ( @ ) {{ {update} }} @ = true ; {leave}"
            )
            yield loop_site(loop, f"{start} bool @ = false ; {head} ( true ) {{ {top} {{ {body} }} }}")


@rewrite(
    "loop-to-do", "control flow", "writing a `for` or `while` loop as a `do` loop", keywords=("for", "while")
)
def do_loops(program: Program) -> Iterator[Site]:
    for loop in program.root.find("for_statement", "while_statement"):
        if (
            not (parts := loop_parts(loop))
            or "unroll" in hints(loop)
            or is_convergent(program, loop["condition"])
        ):
            continue
        start, condition, update = parts
        if not (update and jumps_to(loop, "continue_statement")):
            again = f"{hints(loop)} do {{ {{ {loop['body'].text} }} {update} }} while {condition} ;"
            yield loop_site(loop, f"{start} if {condition} {{ {again} }}")


def counter_values(program: Program, loop: Node) -> tuple[Symbol, list[int]] | None:
    """The counter of a `for` loop with constant bounds, and its value in each of a few iterations."""
    counter, condition, update = (
        program.symbols.of(loop["initializer"]),
        bare(loop["condition"]),
        loop["update"],
    )
    if not (counter and counter.value) or len(declared_by(counter.declaration)) != 1:
        return None
    if str(program.declared_type(counter)) not in ("int", "uint") or condition.operator not in RELATIONS:
        return None
    named = (
        program.symbols.meaning(node)
        for node in (condition["left"], update.get("left") or update["argument"])
    )
    if not all(symbol is counter for symbol in named) or counter in effects_of(program).writes(loop["body"]):
        return None
    first, bound = program.constant(counter.value), program.constant(condition["right"])
    size = 1 if update.kind == "update_expression" else program.constant(update["right"])
    if first is None or bound is None or not size or update.operator not in ("++", "--", "+=", "-="):
        return None
    step = size if update.operator[0] == "+" else -size
    passing = takewhile(lambda value: RELATIONS[condition.operator](value, bound), count(first, step))
    values = list(islice(passing, MOST_TRIPS + 1))
    # A counter that goes below 0 wraps or not, depending on its type and on that of the bound.
    is_sure = 0 < len(values) <= MOST_TRIPS and 0 <= values[-1] + step < 2**31 and first < 2**31
    return (counter, values) if is_sure else None


@rewrite("unroll-loop", "control flow", "unrolling a loop with constant bounds", keywords=("for",))
def unroll_loops(program: Program) -> Iterator[Site]:
    for loop in program.root.find("for_statement"):
        if not jumps_to(loop) and (found := counter_values(program, loop)):
            (counter, values), body = found, loop["body"]
            if can_repeat(program, body, len(values)):
                start = f"{program.declared_type(counter)} {counter.name}"
                yield loop_site(
                    loop, " ".join(f"{{ {start} = {value} ; {{ {body.text} }} }}" for value in values)
                )


@rewrite("peel-loop", "control flow", "running a loop's first iteration before the loop", removes=False)
def peel_loops(program: Program) -> Iterator[Site]:
    for loop in program.root.find("for_statement", "while_statement"):
        parts, body = loop_parts(loop), loop["body"]
        if parts and not jumps_to(loop) and can_repeat(program, body, 2) and not is_convergent(program, loop):
            start, condition, update = parts
            rest = f"{hints(loop)} for ( ; {condition} ; {update.removesuffix(';')} ) {{ {body.text} }}"
            yield loop_site(loop, f"{start} if {condition} {{ {{ {body.text} }} {update} {rest} }}")


@rewrite("drop-hint", "control flow", "dropping an attribute such as `[unroll]` or `[branch]`")
def drop_hints(program: Program) -> Iterator[Site]:
    for node in program.root.find(*LOOPS, "if_statement", "switch_statement"):
        if (given := hints(node)) and not ("flatten" in given and is_convergent(program, node)):
            name = given.strip("[ ").split()[0].lower()
            yield Site(node, name, f"`[{name}]`", ready(Edit(node.start, node.start + len(given))))


@rewrite("add-hint", "control flow", "marking a loop `[loop]`, or an `if` `[branch]`", removes=False)
def add_hints(program: Program) -> Iterator[Site]:
    for node in program.root.find(*LOOPS, "if_statement"):
        if not hints(node) and not is_convergent(program, node):
            hint = Edit(node.start, node.start, "[ branch ]" if node.kind == "if_statement" else "[ loop ]")
            yield Site(node, keyword(node), f"A `{keyword(node)}` statement", ready(hint))
