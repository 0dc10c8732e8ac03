"""The line of a bug in a back end: that of the instruction which it mishandles."""

import re

from shaderblame.compilers.signatures import first_error
from shaderblame.formats.markdown import code
from shaderblame.triage.locate.changes import changed_values, convergent_moves
from shaderblame.triage.locate.complaints import has_quoted_name
from shaderblame.triage.locate.instructions import Instruction, without_attachments
from shaderblame.triage.locate.location import exhausts_a_limit, rejects_a_type, runs_wrongly
from shaderblame.triage.locate.source import Place, Source
from shaderblame.triage.locate.stage_ir import AFTER, BEFORE, ReducedIR
from shaderblame.triage.locate.triggers import Trigger, triggers
from shaderblame.wording import with_articles

EFFECTS = ("phi", "store", "call")
"""These are lost along with whatever they depend on, and so say little."""


def lost_instructions(source: Source) -> list[Instruction]:
    """Those of the pass's input whose value or effect is missing from its output."""
    changes = changed_values(*source.modules) if source.modules[1] else []
    # Of a `switch`, an instruction's text has only the first line.
    texts = {re.sub(r"^(switch .*?\[).*", r"\1", without_attachments(each.text.strip())) for each in changes}
    return [each for each in source.sides[0] if each.text in texts]


def candidates(source: Source, reduced: ReducedIR | None) -> list[Trigger]:
    """A module may hold many unusual instructions, so some experiment must single one out."""
    location, message, (before, after) = (
        source.location,
        first_error(source.failure.result.detail),
        source.modules,
    )
    if rejects_a_type(source.failure, location):
        return [
            each
            for module in (before, after)
            for each in triggers(module)
            if has_quoted_name(each.instruction, message, module)
        ]
    if location.is_left_by_back_end:
        rejected = Instruction(location.instruction).outline
        return [
            each for each in (*triggers(before), *triggers(after)) if each.instruction.outline == rejected
        ]
    if "llvm." in message and not runs_wrongly(source.failure):
        return [
            each for each in triggers(before) if (callee := each.instruction.callee) and callee in message
        ]
    if convergent_moves(*source.sides):
        return []
    lost = lost_instructions(source)
    if found := [each for each in triggers(before) if each.instruction in lost]:
        return found
    if not reduced:
        return []
    if runs_wrongly(source.failure) and (plain := [each for each in lost if each.opcode not in EFFECTS]):
        return [Trigger(with_articles(f"a {code(each.opcode)}"), each) for each in plain]
    kept = triggers(reduced.around_pass.get(BEFORE, ""), reduced.around_pass.get(AFTER, ""))
    if not kept and AFTER not in reduced.around_pass:
        kept = triggers(
            reduced.module
        )  # earlier passes may have turned it into something that looks ordinary
    # Only the whole module has lines.
    return [each for each in triggers(before) if kept and each.phrase == kept[0].phrase] + kept[:1]


def place_of_trigger(source: Source, reduced: ReducedIR | None) -> Place:
    """Empty for any other stage, and where no instruction stands out."""
    if not source.location.in_back_end or exhausts_a_limit(source.failure):
        return Place()
    if not (found := candidates(source, reduced)):
        return Place()
    phrase, instruction = found[0]
    token = instruction.lines[0] if instruction.lines else 0
    return source.place(token, instruction=source.location.instruction or instruction.text)._replace(
        trigger=phrase
    )
