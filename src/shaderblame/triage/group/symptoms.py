"""What a located failure says about its cause: its message, and what the guilty pass gets wrong."""

import re

from msgspec.structs import replace

from shaderblame.compilers import Staged
from shaderblame.ir.errors import NO_BODY
from shaderblame.model import Verdict
from shaderblame.model.findings import Description, FindingKind
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.group.forms import addressing_form, form_among, memory_call, odd_form
from shaderblame.triage.group.identity import BARE_CRASH
from shaderblame.triage.group.messages import address_of, complaint_message, message_of
from shaderblame.triage.locate.changes import Move, changed_values, convergent_moves
from shaderblame.triage.locate.instructions import ODD_TYPE, Instruction, instructions_of
from shaderblame.triage.locate.location import BACK_END, OPTIMISER, Location, rejects_a_type, runs_wrongly
from shaderblame.triage.locate.stage import BITCODE_WRITER
from shaderblame.triage.locate.stage_ir import AFTER, BEFORE, around_pass, text_of

OUT_OF_LOOP = "a convergent call moved out of its loop"
"""A loop's exit is alike for all of them. Whether a call may sink or be copied depends on its attributes."""
UNMARKED = "moved unmarked"
"""Any pass may move a call that is not marked `convergent`, so it does not matter which one does."""
ABOUT_POINTER = re.compile(r"(?i)AccessChain|pointer|composite")
NAMES_INTRINSIC = re.compile(r"\bllvm\.|\bG_(?:<|MEM)")


def symptom_of(setup: Setup, failure: Failure, location: Location) -> Description:
    vendor, stage = setup.suspect.vendor.name, location.stage or ""
    if location.undefined == NO_BODY:  # which a validator may or may not notice
        return Description(vendor, FindingKind.MISCOMPILE, stage, NO_BODY)
    changes = changes_of(setup, failure, location)
    if location.complaint:  # whatever then trips over the invalid IR is incidental
        message, is_odd = complaint_message(location.complaint), ODD_TYPE.search(location.instruction)
        operation = "odd type" if is_odd else ""
        return Description(vendor, FindingKind.INVALID, stage, message, operation, changes=changes)
    symptom = Description(
        vendor, failure.kind, stage, message_of(failure), changes=changes, crash_address=address_of(failure)
    )
    if runs_wrongly(failure):
        is_any_pass = changes and all(each.startswith(UNMARKED) for each in changes)
        return replace(symptom, stage=OPTIMISER if is_any_pass else stage)
    if rejects_a_type(failure, location):
        return replace(symptom, stage=BACK_END)
    if stage == BITCODE_WRITER:  # the reader names no instruction
        form = form_among(instructions_of(around_pass(setup, failure, location).get(BEFORE, "")))
        return replace(symptom, stage=BACK_END, form=form) if form else symptom
    if is_unlocated(failure, location) and ABOUT_POINTER.search(symptom.message):
        # Many faults give a pointer the wrong type, so the message alone must not join two failures.
        return replace(symptom, operation=addressing_form(optimised_ir(setup, failure)))
    (guilty, operation), form = location.fault, form_among([Instruction(location.instruction)])
    if location.cast_from and not form:  # the validator has several rules against one cast
        form = f"cast of a pointer to a {'struct' if location.cast_from == 'struct' else 'scalar'}"
    return replace(symptom, stage=guilty or "", operation="" if form else operation, form=form)


def is_unlocated(failure: Failure, location: Location) -> bool:
    """Whether the validator rejects the output, and no instruction of the IR is known to be the cause."""
    is_rejected = failure.result.verdict is Verdict.INVALID
    return is_rejected and location.stage == BACK_END and not location.instruction


def optimised_ir(setup: Setup, failure: Failure) -> str:
    compiler, target = setup.suspect, failure.target
    if not isinstance(compiler, Staged):
        return ""
    return text_of(setup, compiler.before_back_end(target), failure.shaders[0], target)


def by_form(setup: Setup, failure: Failure, location: Location, cause: Description) -> Description | None:
    """For a minimal shader that stops the back end, the cause as the form of IR that it needs."""
    if not location.in_back_end or runs_wrongly(failure) or location.undefined:
        return None
    if NAMES_INTRINSIC.search(cause.message):
        return None
    optimised = optimised_ir(setup, failure)
    # Any other message tells apart the ways in which a back end can get one form wrong.
    says_nothing = location.complaint or BARE_CRASH.search(failure.result.signature)
    instructions = instructions_of(optimised)
    if form := odd_form(instructions) or (says_nothing and memory_call(instructions)):
        return replace(cause, stage=BACK_END, form=form, operation="", changes=())
    if not cause.changes and (says_nothing or is_unlocated(failure, location)):
        form = addressing_form(optimised, around_pass(setup, failure, location).get(BEFORE, ""))
    return replace(cause, form=form, operation="") if form else None


def changes_of(setup: Setup, failure: Failure, location: Location) -> tuple[str, ...]:
    """What the guilty pass does wrong, in words that other shaders with the same bug share.

    A long shader whose build fails may also meet other bugs of the pass, which then do not matter.
    """
    if not (location.is_pass and location.runs) or rejects_a_type(failure, location):
        return ()
    modules = around_pass(setup, failure, location)
    before, after = modules.get(BEFORE, ""), modules.get(AFTER, "")
    if runs_wrongly(failure):
        return tuple(sorted(wrong_code(before, after, location.in_back_end)))
    # Only a wrong address or load is sure to be the fault that also gives wrong values.
    changes = changed_values(before, after) if location.runs[0].in_back_end else []
    return tuple(sorted({change.words for change in changes if change.reads_memory}))


def move_in_words(move: Move, module: str) -> str:
    if "loop" in move.action:
        return OUT_OF_LOOP
    groups = re.findall(rf"@{re.escape(move.instruction.callee)}[.(].* (#\d+)", module)
    is_marked = any(re.search(rf"attributes {group} = .*\bconvergent\b", module) for group in groups)
    return f"{'moved' if is_marked else UNMARKED} {move.instruction.kind}"


def wrong_code(before: str, after: str, is_lowering: bool) -> set[str]:
    """A pass that lowers has one rule for an operation. An optimiser has many, so its result counts too."""
    old, new = instructions_of(before), instructions_of(after)
    if moves := convergent_moves(old, new):
        return {move_in_words(move, before) for move in moves}
    changes = changed_values(before, after)
    words = {change.words for change in changes}
    if any(change.reads_memory for change in changes):
        words.discard("values written by store")  # what was loaded from the wrong place
    if words & {"br", "switch"}:
        words.discard("phi")  # it loses its value with the branch that chooses it
    if words and not is_lowering:
        had, has = (
            {each.callee or each.kind.split()[0] for each in side if each.computes} for side in (old, new)
        )
        words |= {f"new {name.removeprefix('llvm.')}" for name in has - had}
    return words
