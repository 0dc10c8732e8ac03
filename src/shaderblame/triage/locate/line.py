"""The cause of a failure in the source, and its instruction at the guilty stage."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from shaderblame.compilers import Compiler, Configurable
from shaderblame.devices import DeviceSpec
from shaderblame.evidence import Build
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.syntax import Node, bare, is_expression
from shaderblame.ir.errors import NO_BODY
from shaderblame.ir.reading import Inspection
from shaderblame.model import Fault, Test
from shaderblame.model.lazy import cached_property
from shaderblame.own_bugs import contained
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.back_ends import place_of_trigger
from shaderblame.triage.locate.changes import Move, convergent_moves
from shaderblame.triage.locate.failed_builds import READS, place_of_failed_build
from shaderblame.triage.locate.instructions import Instruction, instructions_of
from shaderblame.triage.locate.location import (
    OPTIMISER,
    Location,
    guilty_build,
    runs_wrongly,
    stage_device,
)
from shaderblame.triage.locate.logs import Logs
from shaderblame.triage.locate.runs import accused_dispatches, bad_bytes, observe
from shaderblame.triage.locate.source import Place, Source, with_lines
from shaderblame.triage.locate.stage_ir import AFTER, BEFORE, ReducedIR
from shaderblame.triage.locate.tracing import Tracer


def place(
    setup: Setup,
    failure: Failure,
    location: Location,
    reduced: ReducedIR | None = None,
    cured: Node | None = None,
) -> Place:
    """`reduced` tells a pass's faulty change from its innocent ones. Rewriting `cured` cures the failure."""
    with suppress(Fault), contained("the search for the line"):
        source = Source(setup, failure, location, failure.shaders[0])
        found = place_of_trigger(source, reduced)
        if found.line:
            return found
        trigger = found.trigger
        if not runs_wrongly(failure) or failure.result.signature == NO_BODY:  # which never starts to run
            found = place_of_failed_build(source, reduced)
        elif search := find_place(setup, failure, location, reduced):
            found = replace(search, cured=cured).place if cured and search.is_symptom(cured) else search.place
        if cured and not found.line:
            found = source.place(0, source.twin(cured), found.instruction)
        return found if found.instruction else found._replace(trigger=trigger)
    return Place()


def find_place(
    setup: Setup, failure: Failure, location: Location, reduced: ReducedIR | None = None
) -> "PlaceSearch | None":
    """The search in the first dispatch that goes wrong."""
    if not (setup.suspect.from_source and setup.baseline.from_source):
        return None
    with suppress(Fault):
        for test in accused_dispatches(setup, failure):
            source = Source(setup, failure, location, test.dispatches[0].shader)
            if (search := PlaceSearch(source, test, reduced)).span:
                return search
    return None


@dataclass(frozen=True, eq=False)
class PlaceSearch:
    """For wrong values. It asks in turn what was moved, which value is first wrong, and what stores it."""

    source: Source
    test: Test
    """It has one dispatch."""
    reduced: ReducedIR | None
    cured: Node | None = None
    """If set, it stands in for the first wrong value."""

    @property
    def setup(self) -> Setup:
        return self.source.setup

    @cached_property
    def guilty(self) -> Compiler:
        return guilty_build(self.setup, self.source.failure, self.source.location) or self.setup.suspect

    @property
    def device(self) -> DeviceSpec:
        failure = self.source.failure
        return (
            failure.device
            if self.guilty is self.setup.suspect
            else stage_device(self.setup, failure) or failure.device
        )

    @cached_property
    def trusted(self) -> Build:
        """The build that gives the right values."""
        suspect, trusted = self.setup.suspect, self.source.failure.trusted
        if (
            self.source.location.stage == OPTIMISER
            and isinstance(suspect, Configurable)
            and self.guilty is suspect
        ):
            return Build(suspect.unoptimised(), self.device)
        if trusted and (
            trusted.compiler is not self.setup.baseline
            or trusted.device != self.source.failure.device
            or trusted.flags
        ):
            return trusted
        return Build(self.setup.baseline, self.device)

    def right_run(self, test: Test, *flags: str) -> Inspection:
        build = self.trusted._replace(flags=(*self.trusted.flags, *flags))
        return observe(self.setup.runner, build.form_of(test), build.compiler, build.device)

    def wrong_run(self, test: Test, compiler: Compiler) -> Inspection:
        return observe(self.setup.runner, Build(compiler, self.device).form_of(test), compiler, self.device)

    @cached_property
    def parsed(self) -> ParsedDispatch:
        return ParsedDispatch(
            replace(self.test.dispatches[0], shader=self.source.expanded), self.test.buffers
        )

    @cached_property
    def move(self) -> Move | None:
        return next((move for move in convergent_moves(*self.source.sides) if move.instruction.lines), None)

    @cached_property
    def node(self) -> Node | None:
        """The expression whose value is the first to be wrong, or the statement that writes it."""
        if self.cured:
            return self.source.twin(self.cured)
        if self.move:
            return self.source.node_at(self.move.instruction.lines[0])
        with suppress(Fault), contained("the search for the line"):
            tracer = Tracer(self.parsed)
            traced = tracer.traced()
            # DXC's validator refuses to store a variable that is not yet initialised.
            right = self.right_run(traced, *(["-Vd"] if self.trusted.device.is_reference else []))
            if node := Logs(tracer).first_wrong(right, self.wrong_run(traced, self.guilty)):
                return self.source.twin(node)
        return None

    @cached_property
    def span(self) -> range:
        """The tokens of the code at fault. Empty if it was not found."""
        if self.node:
            return self.source.tokens_of(self.node)
        with suppress(Fault), contained("the search for the line"):
            if token := self.first_wrong_effect():
                return range(token, token + 1)
        return range(0)

    def is_symptom(self, cured: Node) -> bool:
        """Whether the place found only reads or stores what an earlier statement has got wrong."""
        twin, node = self.source.twin(cured), self.node
        statement = twin and (twin.statement or twin.enclosing("declaration"))
        if not statement or self.move or self.source.location.is_pass:
            return False
        return not node or (bare(node).kind in READS and statement.end <= node.start)

    def first_wrong_effect(self) -> int:
        """The token that causes undefined behaviour, or that stores the first wrong output."""
        if not self.device.is_reference:
            return 0
        wrong = self.wrong_run(self.test.with_shaders([self.source.by_token]), with_lines(self.guilty))
        if cause := wrong.relied_on or wrong.ended_by:
            return cause.line
        for name, mask in bad_bytes(self.test, self.right_run(self.test), wrong).items():
            for cause, undefined in wrong.undefined:
                if cause.line and name in undefined and (undefined[name] & mask).any():
                    return cause.line
            if len(stored := np.flatnonzero(wrong.stored_lines.get(name, ()))):
                nearest = stored[np.abs(stored - mask.argmax()).argmin()]
                return int(wrong.stored_lines[name][nearest])
        return 0

    def covers(self, instruction: Instruction) -> bool:
        return any(token in self.span for token in instruction.lines)

    def within_span(self, instructions: Sequence[Instruction]) -> list[Instruction]:
        """An expression that is folded to a constant leaves no instruction, and shows in its statement's."""
        statement = self.source.statement_at(self.span[0])
        for part in (self.span, self.source.tokens_of(statement) if statement else ()):
            if found := [each for each in instructions if each.work and any(t in part for t in each.lines)]:
                return found
        return []

    @cached_property
    def culprit(self) -> Instruction | None:
        """One that the guilty pass made, that is near the wrong value, and that does the most work."""
        if self.move:
            return self.move.instruction
        before, after = self.source.sides
        made = Counter(each.shape for each in after) - Counter(each.shape for each in before)
        around = self.reduced.around_pass if self.reduced else {}
        old, new = (instructions_of(around.get(name, "")) for name in (BEFORE, AFTER))
        old_shapes = {each.shape for each in old}
        still_made = {each.kind for each in new if each.shape not in old_shapes}
        near = self.within_span(after)
        own = self.source.own_tokens(self.node) if self.node and is_expression(self.node) else ()
        # A wrong value may show only at its store. What the pass made on the way there is then the cause.
        anywhere = [each for each in after if each.work and each.lines and each.shape in made]

        def rank(each: Instruction) -> tuple[int, ...]:
            is_made = each.shape in made
            is_cause = is_made and each.kind in still_made and not each.is_store
            return is_cause, is_made, each in near, any(token in own for token in each.lines), each.work

        is_pass = self.source.location.is_pass
        return max(reversed(near + anywhere if is_pass else near), key=rank, default=None)

    @property
    def place(self) -> Place:
        culprit, source = self.culprit, self.source
        text = culprit.text if culprit else ""
        if self.move:
            return source.place(node=self.node, instruction=text)._replace(action=self.move.action)
        if culprit and culprit.lines and source.location.is_pass and not culprit.is_store:
            return source.place(culprit.lines[0], instruction=text)
        inside = (token for token in (culprit.lines if culprit else ()) if token in self.span)
        found = source.place(next(inside, 0 if self.node else self.span[0]), self.node, text)
        if source.only_stores_a_scalar(self.span[0]):  # that shows the bug, and is not its trigger
            found = found._replace(construct="")
        stores_a_constant = culprit and culprit.is_store and culprit.shape.count("%") <= 1
        return found._replace(is_folded=bool(not culprit or not self.covers(culprit) or stores_a_constant))
