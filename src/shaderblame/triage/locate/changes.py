"""What a guilty pass changed in the IR."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.instructions import Instruction, Placement, instructions_of
from shaderblame.triage.locate.location import Location
from shaderblame.triage.locate.stage_ir import AFTER, BEFORE, around_pass, reduced_ir

PLUMBING = ("extractvalue", "insertvalue", "getpointer", "casthandle")
"""These come and go with the kind of resource, and say nothing about a bug."""


class Move(NamedTuple):
    """A convergent operation that other threads execute together after a stage than before it."""

    instruction: Instruction
    action: str
    """With `{}` for the operation: "moves {} into a branch"."""


def action_of(before: Sequence[Placement], after: Sequence[Placement]) -> str:
    """What became of one operation, given the places of its copies. Empty if nothing did."""
    if any(each.in_loop for each in before) and len(after) == len(before):
        if not any(each.in_loop for each in after):
            return "moves {} out of its loop"
    elif all(each.in_branch for each in after) and not any(each.in_branch for each in before):
        return "duplicates {} into branches" if len(after) > len(before) else "moves {} into a branch"
    elif len(after) == len(before):
        if all(each.in_branch for each in before) and not any(each.in_branch for each in after):
            return "moves {} out of its branch"
    elif len(after) > len(before) and not any(each.in_loop for each in before):
        return "duplicates {}"
    return ""


def convergent_moves(before: Sequence[Instruction], after: Sequence[Instruction]) -> list[Move]:
    """Instructions with lines are told apart by those. Lowering an operation to another is no move."""
    places: dict[object, tuple[list[Placement], list[Placement]]] = defaultdict(lambda: ([], []))
    examples = {}
    for side, instructions in enumerate((before, after)):
        for each in instructions:
            if each.placement:
                places[key := (each.callee, each.lines)][side].append(each.placement)
                examples[key] = each
    moves = (Move(each, action_of(*places[key])) for key, each in examples.items() if all(places[key]))
    return [move for move in moves if move.action]


def describe_change(before: Sequence[Instruction], after: Sequence[Instruction]) -> tuple[str, ...]:
    """The kinds of instruction that were added (+), removed (-), changed (~) or moved."""
    if moves := convergent_moves(before, after):
        return tuple(sorted({f"moved {move.instruction.kind}" for move in moves}))
    before, after = (
        [each for each in side if each.work and not any(word in each.kind for word in PLUMBING)]
        for side in (before, after)
    )
    old, new = (Counter(each.shape for each in side) for side in (before, after))
    removed = {each.kind for each in before if each.shape in old - new}
    added = {each.kind for each in after if each.shape in new - old}
    words = [f"-{kind}" for kind in removed - added] + [f"+{kind}" for kind in added - removed]
    words += [f"~{kind}" for kind in added & removed]
    if not words:
        matcher = SequenceMatcher(
            None, [each.shape for each in before], [each.shape for each in after], False
        )
        spans = (after[start:end] for tag, _, _, start, end in matcher.get_opcodes() if tag != "equal")
        words = [f"moved {each.kind}" for span in spans for each in span]
    return tuple(sorted(set(words)))


def pass_change(setup: Setup, failure: Failure, location: Location, seconds: float = 0) -> tuple[str, ...]:
    """A description that other shaders with the same bug share. Empty unless one pass is guilty.

    The IR is first reduced for that many seconds, which leaves out the pass's innocent changes.
    """
    if len(location.runs) != 1:
        return ()
    reduced = reduced_ir(setup, failure, location, seconds) if seconds else None
    modules = reduced.around_pass if reduced else around_pass(setup, failure, location)
    if BEFORE not in modules or AFTER not in modules:
        return ()
    return describe_change(instructions_of(modules[BEFORE]), instructions_of(modules[AFTER]))
