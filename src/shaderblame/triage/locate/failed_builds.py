"""The line and the instruction that make a compiler crash, refuse a shader or give invalid output."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from shaderblame.compilers.base import SOURCE
from shaderblame.hlsl.source.effects import Effects
from shaderblame.hlsl.source.syntax import Node, bare, is_expression
from shaderblame.hlsl.source.tokens import Edit, edited
from shaderblame.model import Fault, Verdict
from shaderblame.triage.locate.complaints import NOTE
from shaderblame.triage.locate.instructions import Instruction, instructions_of, without_attachments
from shaderblame.triage.locate.location import exhausts_a_limit, guilty_build
from shaderblame.triage.locate.source import Place, Source, whole_path
from shaderblame.triage.locate.stage import build_verdict
from shaderblame.triage.locate.stage_ir import BEFORE, ReducedIR

DIAGNOSED = re.compile(rf"{SOURCE}:(\d+):\d+: (?:fatal )?error")
QUOTED_INSTRUCTION = re.compile(r"(?m)(?:^ +|: `)((?:%\S+ = |store |(?:tail )?call )[^`\n]*)")
MOST_COMPILES, MOST_SECONDS = 60, 20
OPERATORS = ("binary_expression", "unary_expression", "update_expression")
READS = ("identifier", "subscript_expression", "field_expression")


def place_of_failed_build(source: Source, reduced: ReducedIR | None) -> Place:
    result = source.failure.result
    if exhausts_a_limit(source.failure):
        return Place()
    if found := DIAGNOSED.search(result.detail):
        return source.place(diagnosed_token(source))._replace(line=source.shader.line(int(found[1])))
    quoted = QUOTED_INSTRUCTION.search(result.detail) or NOTE.search(result.detail)
    named = source.location.instruction or (without_attachments(quoted[1]) if quoted else "")
    culprit = with_line(source, Instruction(named)) if named else likeliest(source, reduced)
    instruction = named or (culprit.text if culprit else "")
    place = source.place(culprit.lines[0], instruction=instruction) if culprit and culprit.lines else Place()
    return place if place.construct else source.place(node=needed_code(source), instruction=instruction)


def diagnosed_token(source: Source) -> int:
    try:
        source.setup.runner.compile(source.setup.suspect, source.by_token, source.failure.target)
    except Fault as fault:
        if found := DIAGNOSED.search(fault.detail):
            return int(found[1])
    return 0


def with_line(source: Source, named: Instruction) -> Instruction | None:
    """The same instruction in a build with debug information."""
    before, after = source.sides
    alike = [each for each in (*after, *before) if each.lines and each.outline == named.outline]
    return max(alike, key=lambda each: (each.shape == named.shape, each.result == named.result), default=None)


def words_of(text: str) -> set[str]:
    """`RawBufferLoad` has the words `raw`, `buffer` and `load`, and `UMin` has `min`."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}", text)} - {"llvm", "call"}


def likeliest(source: Source, reduced: ReducedIR | None) -> Instruction | None:
    """Of the input of a pass that fails, an instruction that its message names or that reduction kept.

    The last one wins a tie, since the earlier ones tend to compute its operands.
    """
    if not source.location.is_pass:
        return None
    kept = (
        {each.outline for each in instructions_of(reduced.around_pass.get(BEFORE, ""))} if reduced else set()
    )
    words = words_of(" ".join(re.findall(r"(?:error|ERROR): (.*)", source.failure.result.detail)[:1]))

    def rank(each: Instruction) -> tuple[int, ...]:
        name = (each.callee or each.kind.split()[0]).replace(".", "").lower()
        return (
            sum(len(word) for word in words if word in name),
            each.outline in kept,
            not each.is_store,
            each.work,
        )

    best = max((each for each in reversed(source.sides[0]) if each.work), key=rank, default=None)
    if not best:
        return None
    # Every shader needs stores and some arithmetic, so it says nothing that reduction kept those.
    return best if rank(best)[0] or (best.outline in kept and best.callee and not best.is_store) else None


def removals(source: Source, places: set[Node], node: Node) -> Iterator[tuple[Node, Edit]]:
    """The nearest statements and values below a node, last first, each with the edit that removes it."""
    for child in reversed(node.children):
        is_value = child in source.program.expressions and child not in places
        if child.kind.endswith("_statement") and child.kind != "compound_statement":
            yield child, child.removed()
            continue
        if child.kind == "declaration":
            yield child, child.removed()
        if is_value and (type := source.program.type_of(child)).numeric:
            if not source.program.is_constant(child) or child.kind == "cast_expression":
                yield child, child.becomes(f"( ( {replace(type, literal=False)} ) 0 )")
        else:
            yield from removals(source, places, child)


def needed_code(source: Source) -> Node | None:
    """The innermost statement or expression without which the shader compiles."""
    setup, failure = source.setup, source.failure
    build = guilty_build(setup, failure, source.location) or setup.suspect
    places, deadline = Effects(source.program).places, time.monotonic() + MOST_SECONDS
    budget = takewhile(lambda _: time.monotonic() < deadline, range(MOST_COMPILES))

    def compiles_after(edit: Edit) -> bool:
        shader = replace(source.expanded, source=edited(source.program.source, [edit]))
        return build_verdict(setup, replace(failure, shaders=(shader,)), build) is Verdict.PASS

    path = [source.program.root]
    while True:
        # Without its last output, the whole shader is dead code. So other statements are tried first.
        ordered = sorted(removals(source, places, path[-1]), key=lambda pair: source.is_output(pair[0]))
        candidates = zip(ordered, budget, strict=False)
        if not (inner := next((node for (node, edit), _ in candidates if compiles_after(edit)), None)):
            break
        path.append(inner)
    needed = max(reversed(path[1:]), key=lambda node: significance(source, bare(node)), default=None)
    return needed and whole_path(needed)


def significance(source: Source, node: Node) -> int:
    """A constant in place of any operand can fold the faulty operation away, so mere operands rank low."""
    if node.kind in READS:
        is_input = node.kind == "identifier" or source.program.type_of(node["argument"]).element
        return 0 if is_input else 2
    if source.location.in_back_end and node.kind in OPERATORS and not source.program.type_of(node).shape:
        return 0  # scalar arithmetic only keeps the optimiser from folding what the back end fails on
    return 3 if is_expression(node) and node.operator != "=" else 1
