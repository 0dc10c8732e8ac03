"""Fix errors round by round, hide what no shader needs, and take back what DXC does not confirm."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from shaderblame.compilers import Compiler
from shaderblame.compilers.clang_headers import BORROWED
from shaderblame.devices import DeviceSpec
from shaderblame.model import Fault, Shader, SourceLine, Verdict
from shaderblame.oracle import refusals
from shaderblame.own_bugs import contained
from shaderblame.porting import declarations, expressions, rewriting
from shaderblame.porting.causes import (
    Obstacle,
    cause_of,
    obstacle_at,
    primary_errors,
)
from shaderblame.porting.code import Code, Place
from shaderblame.porting.equivalence import Equivalence, Outcome
from shaderblame.porting.fix import Fix, Maker, as_clang_reads, hidden
from shaderblame.porting.front_end import Error, FrontEnd
from shaderblame.porting.meaning import syntax_dump
from shaderblame.porting.workspace import Batch, Line, Workspace, labelled
from shaderblame.progress import activity, track
from shaderblame.runner import Runner
from shaderblame.suites.bare.cases import BareCase
from shaderblame.suites.options import options_in

T = TypeVar("T")
MOST_ROUNDS, MOST_PASSES, LARGEST_GROUP = 24, 3, 16
UNKNOWN_OPTION = re.compile(r"(?:unknown argument|unsupported option):? '([^']+)'")

Attempt = tuple[Line | None, str]
"""The line and the message of an error."""


class Purpose(NamedTuple):
    attempt: Attempt
    obstacle: Obstacle | None
    """None for hiding unused code, whose errors are each shader's own."""
    lines: frozenset[Line] = frozenset()
    word: str = ""
    """The error is in the way of the shaders that have this word or, if it is empty, one of those lines."""
    block: tuple[Path, str] | None = None

    def concerns(self, subject: "Subject") -> bool:
        return self.word in subject.words if self.word else bool(self.lines & subject.lines)


@dataclass(eq=False, slots=True)
class Subject:
    """One shader that the baseline builds."""

    case: BareCase
    refusal: Fault | None
    shader: Shader
    """With the options that the suspect gets."""
    dropped: list[Obstacle] = field(default_factory=list)
    """The options that it does not know."""
    lines: set[Line] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    """Both are those of the original's tokens."""
    left: list[Obstacle] = field(default_factory=list)
    """The errors that no edit fixed."""
    is_ported: bool = False


Harm = Callable[[Subject, Workspace[Purpose]], bool]


def refusal_of(runner: Runner, device: DeviceSpec, compiler: Compiler, shader: Shader) -> Fault | None:
    """A crash or an invalid binary is no refusal: it is a finding."""
    try:
        runner.binary_for(device, compiler, shader)
    except Fault as fault:
        if fault.verdict is Verdict.COMPILE_ERROR or (
            fault.signature == BORROWED and "error: " in fault.detail
        ):
            return fault
    return None


class Porter:
    def __init__(
        self, subjects: Sequence[Subject], suspect: Compiler, front_end: FrontEnd, equivalence: Equivalence
    ) -> None:
        self.subjects, self.suspect, self.front_end, self.equivalence = (
            subjects,
            suspect,
            front_end,
            equivalence,
        )
        self.runner = equivalence.runner
        self.untouched = self.workspace = Workspace[Purpose]()
        self.given_up: set[Attempt] = set()
        self.unconfirmed: set[str] = set()
        """The causes of the edits that did harm."""
        self.outcomes: dict[tuple[Subject, int], Outcome] = {}

    def each(self, function: Callable[[Subject], T], subjects: Sequence[Subject], default: Any) -> list[T]:
        """A bug of ours costs one shader, which gets the default."""

        def guarded(subject: Subject) -> T:
            with contained(f"the porting of {subject.case.name}"):
                return function(subject)
            return default

        done = dict(self.runner.map(guarded, subjects))
        return [done[subject] for subject in subjects]

    def source(self, subject: Subject, workspace: Workspace[Purpose] | None = None) -> Shader:
        return (workspace or self.workspace).inlined(subject.shader, subject.case.location)

    def code(self, subject: Subject, workspace: Workspace[Purpose] | None = None) -> Code:
        return Code(self.source(subject, workspace), workspace or self.workspace, self.front_end)

    def refusal(self, shader: Shader) -> Fault | None:
        return refusal_of(self.runner, self.equivalence.device, self.suspect, shader)

    def for_both(self, subject: Subject, workspace: Workspace[Purpose] | None = None) -> Shader:
        """The patched shader as the suspect reads it, in a form that DXC reads in the same way."""
        shader = labelled(self.source(subject, workspace), subject.case.location)
        return replace(shader, source=as_clang_reads(shader.source))

    def obstacle(self, subject: Subject, code: Code, error: Error, fix: Fix | None = None) -> Obstacle:
        shown = None
        if line := code.line_at(error.token):
            path, number = line
            text = self.untouched.line(line).strip().encode(errors="replace").decode()[:300]
            shown = SourceLine(subject.case.location.label(path), number + 1, text)
        return obstacle_at(code, error, shown, fix.rule if fix else None)

    def run(self) -> None:
        refused = pending = [subject for subject in self.subjects if subject.refusal]
        for _ in range(MOST_PASSES):
            self.take_back(lambda purpose: purpose.obstacle is None)
            with activity("Porting", len(pending)) as update:
                done = 0
                while group := pending[done : done + min(max(done, 1), LARGEST_GROUP)]:
                    self.fix(group)  # the first few mend the shared headers for all the others
                    update(f"{(done := done + len(group))}/{len(pending)}", done)
            self.hide_unused(refused)
            if self.confirm():
                break
            pending = [subject for subject in refused if not subject.is_ported]

    def take_back(self, unwanted: Callable[[Purpose], bool]) -> None:
        self.workspace = self.workspace.with_changes(
            c for c in self.workspace.changes if not unwanted(c.purpose)
        )

    def give_up(self, attempts: Iterable[Attempt]) -> None:
        self.given_up.update(attempts)
        self.take_back(lambda purpose: purpose.attempt in self.given_up)

    def fix(self, group: Sequence[Subject]) -> None:
        for _ in range(MOST_ROUNDS):
            batch, proposals = Batch(self.workspace), self.each(self.proposals, group, ([], []))
            for purpose, fix in (pair for found, _ in proposals for pair in found):
                batch.add(purpose, fix.edits, fix.block)
            self.workspace = batch.applied()
            # An edit after which its error is still there only makes the patch longer.
            self.give_up(attempt for _, dead_ends in proposals for attempt in dead_ends)
            if not (
                group := [subject for subject, (found, _) in zip(group, proposals, strict=True) if found]
            ):
                return
            broken = self.each(lambda subject: self.breaks_dxc(subject, self.workspace), group, False)
            for subject in compress(group, broken):
                while self.breaks_dxc(subject, self.workspace) and self.blame(self.breaks_dxc, subject):
                    pass

    def proposals(self, subject: Subject) -> tuple[list[tuple[Purpose, Fix]], list[Attempt]]:
        """The fixes for a shader's errors or, if there are none, the errors."""
        if not subject.words:
            self.drop_unknown_options(subject)
            original = self.code(subject, self.untouched)
            subject.lines, subject.words = original.lines(), set(original.words)
        code = self.code(subject)
        errors = [*code.errors, *code.misread]
        # An error in a declaration causes others, so expressions wait until there is no fix for one.
        for makers in (declarations.FIXES, expressions.FIXES, rewriting.FIXES):
            if found := list(filter(None, (self.proposal(subject, code, e, makers) for e in errors))):
                return found, []
        dead_ends = [(code.line_at(error.token), error.message) for error in code.errors]
        purposes = (change.purpose for change in self.workspace.changes)
        return [], [*dead_ends, *(p.attempt for p in purposes if p.block and code.has_error_in(*p.block))]

    def proposal(
        self, subject: Subject, code: Code, error: Error, makers: Sequence[Maker]
    ) -> tuple[Purpose, Fix] | None:
        line = code.line_at(error.token)
        if error.token is None or not line or (line, error.message) in self.given_up:
            return None
        with contained("a fix for porting"):
            for fix in filter(None, (make(code, error.token, error.message) for make in makers)):
                attempt = ((line[0], 0), fix.word) if fix.word else (line, error.message)
                if self.is_new(fix) and attempt not in self.given_up:
                    lines = frozenset({line, *(code.line_of(Place(e.path, e.start)) for e in fix.edits)})
                    return Purpose(
                        attempt, self.obstacle(subject, code, error, fix), lines, fix.word, fix.block
                    ), fix
        return None

    def is_new(self, fix: Fix) -> bool:
        return bool(fix.edits or (fix.block and fix.block[1] not in self.workspace.text(fix.block[0]).text))

    def drop_unknown_options(self, subject: Subject) -> None:
        """Those without which DXC gives the same results."""
        for found in UNKNOWN_OPTION.finditer(subject.refusal.detail if subject.refusal else ""):
            kept = (option for option in options_in(subject.shader.flags) if option[0] != found[1])
            shader = replace(subject.shader, flags=tuple(word for option in kept for word in option))
            if shader != subject.shader and self.equivalence.of(subject.case, shader) is Outcome.SAME:
                error, subject.shader = Error(None, found[0], f"error: {found[0]}"), shader
                cause = cause_of(error.message, error.detail)
                advice = "Leave it out of Clang's command. DXC's results are the same without it."
                subject.dropped.append(Obstacle(cause._replace(advice=advice), error, None, shader))

    def hide_unused(self, subjects: Sequence[Subject]) -> None:
        """Clang refuses a file for code that the entry point never uses, such as another stage's.

        This also notes the errors that are left, before any is hidden.
        """

        def fixes(subject: Subject) -> list[tuple[Purpose, Fix]]:
            subject.left = []
            if not self.is_refused(subject, self.workspace):
                return []
            code = self.code(subject)
            subject.left = [self.obstacle(subject, code, error) for error in primary_errors(code)]
            broken = [code.items.at(error.token) for error in code.errors]
            unused = code.items.depending_on(filter(None, broken))
            if None in broken or code.used_items.intersection(unused):
                return []
            each = ((item, hidden(code, item.first, item.last, "cannot compile this yet")) for item in unused)
            found = [
                (Purpose((code.line_at(item.first), ""), None), Fix(edits or [])) for item, edits in each
            ]
            return [] if any(p.attempt in self.given_up or not fix.edits for p, fix in found) else found

        batch = Batch(self.workspace)
        for found in self.each(fixes, subjects, []):
            for purpose, fix in found:
                batch.add(purpose, fix.edits)
        self.workspace = batch.applied()

    def outcome(self, subject: Subject, shader: Shader) -> Outcome:
        if (key := (subject, hash(shader))) not in self.outcomes:
            self.outcomes[key] = self.equivalence.of(subject.case, shader)
        return self.outcomes[key]

    def breaks_dxc(self, subject: Subject, workspace: Workspace[Purpose]) -> bool:
        return not syntax_dump(self.for_both(subject, workspace), self.front_end.limits)

    def may_change_dxc(self, subject: Subject, workspace: Workspace[Purpose]) -> bool:
        patched = replace(self.source(subject, workspace), flags=subject.case.shader.flags)
        return self.outcome(subject, patched) is not Outcome.SAME

    def changes_meaning(self, subject: Subject, workspace: Workspace[Purpose]) -> bool:
        """Whether the code that only the suspect reads gives other outputs, when DXC compiles it."""
        return self.outcome(subject, self.for_both(subject, workspace)) is Outcome.DIFFERENT

    def is_refused(self, subject: Subject, workspace: Workspace[Purpose]) -> bool:
        return bool(self.refusal(self.for_both(subject, workspace)))

    def harm(self, subject: Subject) -> Harm | None:
        """What the changes do to a shader that they must not."""
        if self.source(subject) == self.source(subject, self.untouched):
            return None
        if self.may_change_dxc(subject, self.workspace):
            return self.may_change_dxc
        if self.is_refused(subject, self.workspace):
            return None if subject.refusal else self.is_refused
        return self.changes_meaning if self.changes_meaning(subject, self.workspace) else None

    def blame(self, harm: Harm, subject: Subject) -> bool:
        """Give up the first change after which the harm shows. False if it shows without any."""
        changes, after = self.workspace.changes, self.workspace.with_changes
        count = bisect_left(range(len(changes)), True, key=lambda n: harm(subject, after(changes[:n])))
        if count:
            attempt, obstacle, *_ = changes[count - 1].purpose
            self.give_up([attempt])
            self.unconfirmed.update([obstacle.cause.name] if obstacle else ())
        return bool(count)

    def confirm(self) -> bool:
        """Take changes back until none harms any shader, and return whether all could stay."""
        count = len(self.workspace.changes)
        while self.workspace.changes:
            before = self.workspace
            harms = dict(
                track("Checking the edits", self.runner.map(self.harm, self.subjects), len(self.subjects))
            )
            for subject in filter(harms.__getitem__, self.subjects):
                while (harm := self.harm(subject)) and self.blame(harm, subject):
                    pass
            if self.workspace is before:
                break
        refused = [subject for subject in self.subjects if subject.refusal]
        for subject, fault in self.runner.map(lambda subject: self.refusal(self.for_both(subject)), refused):
            subject.is_ported = not fault
            if fault and not subject.left:
                subject.left = [plain_obstacle(self.for_both(subject), fault)]
        return count == len(self.workspace.changes)

    def fixed_for(self, subject: Subject) -> list[Obstacle]:
        purposes = (change.purpose for change in self.workspace.changes)
        return [*subject.dropped, *(p.obstacle for p in purposes if p.obstacle and p.concerns(subject))]


def plain_obstacle(shader: Shader, fault: Fault) -> Obstacle:
    """From the first error alone."""
    message, line = refusals.first_error(shader, fault.detail)
    return Obstacle(cause_of(message, fault.detail), Error(None, message, fault.detail), line, shader)
