"""Run the experiments on a cause's example whose results its issue shows."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace

import msgspec

from shaderblame.compilers import Borrowing, Compiler, Staged
from shaderblame.formats import taef_writer
from shaderblame.formats.markdown import code
from shaderblame.hlsl.source.tokens import spaced
from shaderblame.isolation import Died
from shaderblame.model import Fault, Result, Shader, Target, Verdict
from shaderblame.model.details import FindingDetails, RegressionTest, RunTimeForm
from shaderblame.model.findings import Finding, FindingKind
from shaderblame.model.lazy import cached_property
from shaderblame.own_bugs import contained
from shaderblame.progress import activity
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.group.causes import Cause
from shaderblame.triage.group.identity import is_named_by_cures
from shaderblame.triage.locate.instructions import Instruction
from shaderblame.triage.locate.line import place
from shaderblame.triage.locate.location import Location, breaks_verifier, exhausts_a_limit, runs_wrongly
from shaderblame.triage.locate.promises import needed_promise
from shaderblame.triage.locate.run_time_inputs import run_time_form
from shaderblame.triage.locate.source import Place
from shaderblame.triage.locate.stage import introducing_pass, locate
from shaderblame.triage.locate.stage_ir import AFTER, BEFORE, ReducedIR, reduced_ir, stage_ir
from shaderblame.triage.locate.versions import fails_otherwise, needed_flags, verdicts
from shaderblame.triage.private_source import declared_names, may_be_published, stripped
from shaderblame.triage.regression.writing import regression_test
from shaderblame.triage.reproducers import ONLY_IN_IR, Reducer, impatient
from shaderblame.triage.titles import FORMATS, Facts, title
from shaderblame.wording import join

PRAGMA = re.compile(r"(?m)^#pragma .*\S")
MOST_SECONDS_FOR_IR = 5
MOST_SECONDS = 60
"""After this long on one example, the remaining versions and options are not tried."""


@dataclass(slots=True)
class FindingWriter:
    reducer: Reducer
    results: Sequence[Result]
    command_for: Callable[[Failure], str]
    written: dict[int, tuple[Failure, FindingDetails]] = field(default_factory=dict)
    """By the `id` of a cause's example, which is kept alive beside it."""

    def details(self, cause: Cause) -> FindingDetails:
        """The experiments on the example run once. The lists of tests and shaders are as they stand now."""
        if id(cause.shown) not in self.written:
            example = Example(cause, min(self.reducer.seconds, MOST_SECONDS_FOR_IR))
            # A shader that was not reduced can take seconds for each of the many compiles.
            with nullcontext() if cause.reproducer else activity(f"Writing up {cause.first.name}"):
                self.written[id(cause.shown)] = cause.shown, example.details()
        details = self.written[id(cause.shown)][1]
        failures = [failure.first for member in cause.members for failure in member.failures]
        failed_tests, failing_devices = {f.case.name for f in failures}, {f.device.name for f in failures}
        own = [result for result in self.results if result.test in failed_tests]
        tests = list(dict.fromkeys(result.test for result in own))
        unclear = {result.device for result in own if result.verdict.failed}
        examples = {name: failure.case.name for failure in reversed(failures) for name in failure.names}
        templates = defaultdict(set)
        for shader in (shader for failure in failures for shader in failure.shaders):
            templates[shader.source].add(shader.name)
        by_names = title(cause.first.kind, sorted(map(sorted, templates.values())), tests)
        finding = msgspec.structs.replace(
            details.finding,
            title=details.finding.title or by_names,
            shaders=sorted(examples),
            tests=tests,
            devices=list(dict.fromkeys(result.device for result in own if result.device in failing_devices)),
            passes_on=list(
                dict.fromkeys(r.device for r in own if r.verdict is Verdict.PASS and r.device not in unclear)
            ),
            together=sorted(map(sorted, {failure.names for failure in failures if len(failure.shaders) > 1})),
            evidence=list(dict.fromkeys(cause.evidence)),
        )
        # The log is in the form of DirectML's operator tests, and means nothing for any other test.
        log = "\n".join(taef_writer.log([failures[0].result])) if "::" in failures[0].case.name else ""
        command = "" if cause.shown.of_baseline else self.command_for(failures[0])
        return replace(details, finding=finding, examples=examples, sample_command=command, sample_log=log)


@dataclass(frozen=True, eq=False)
class Example:
    """The failure that an issue shows: the reproducer's, or else that of the cause's clearest test."""

    cause: Cause
    seconds: float
    """For the reduction of IR."""
    started: float = field(default_factory=time.monotonic)

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self.started + MOST_SECONDS

    @property
    def setup(self) -> Setup:
        return self.cause.setup

    @property
    def failure(self) -> Failure:
        return self.cause.shown

    @property
    def original(self) -> Failure:
        return self.cause.first.clearest

    @property
    def is_blamed(self) -> bool:
        return self.cause.first.kind is not FindingKind.DISAGREEMENT

    @property
    def is_worth_study(self) -> bool:
        """Known bugs must cost little, and the slow experiments need a small shader."""
        return self.is_blamed and bool(self.cause.reproducer) and not self.cause.is_known

    @cached_property
    def location(self) -> Location:
        """The instruction and the numbers of passes belong to one shader, so the example gets its own."""
        location = self.cause.location
        if not self.is_blamed:
            return Location(None, "")
        is_cheap = not (runs_wrongly(self.failure) or exhausts_a_limit(self.failure) or self.cause.is_known)
        if is_cheap and (own := locate(self.setup, self.failure, location)).stage:
            return own
        return location

    @cached_property
    def reduced(self) -> ReducedIR | None:
        with contained("the reduction of IR"):
            if self.is_worth_study and self.seconds:
                return reduced_ir(self.setup, self.failure, self.location, self.seconds)
        return None

    @cached_property
    def place(self) -> Place:
        cured = self.cause.cures[0].site.node if self.cause.cures else None
        # With debug information, a back end can hang on a long shader.
        setup = self.setup if self.cause.reproducer else impatient(self.setup, self.failure)
        return place(setup, self.failure, self.location, self.reduced, cured)

    @cached_property
    def origin(self) -> str:
        """The pass that makes the instruction which a later one mishandles."""
        if not (self.place.trigger and self.place.instruction) or self.location.instruction:
            return ""
        return introducing_pass(self.setup, self.failure, Instruction(self.place.instruction))

    @cached_property
    def promise(self) -> str:
        """What the front end promises, and the guilty pass of the optimiser relies on."""
        is_asked = self.location.passes and runs_wrongly(self.failure) and self.is_blamed
        return needed_promise(self.setup, self.failure) if is_asked and not self.cause.is_known else ""

    def facts(self, flags: Sequence[str]) -> Facts:
        cause, failure, line = self.cause, self.failure, self.place.line
        other = failure.trusted.compiler if failure.trusted else self.setup.baseline
        # Any rewrite may keep a pass from firing, so only a cure that defines the cause names it.
        is_telling = is_named_by_cures(cause.description) or not (
            self.place.construct or cause.description.calls
        )
        site = cause.cures[0].site if cause.cures and is_telling else None
        return Facts(
            cause.first.kind,
            failure.result,
            failure.target,
            self.location,
            self.place,
            (self.setup.suspect.vendor, other.vendor),
            cure=site.phrase if site else "",
            is_cure_elsewhere=bool(site and line and spaced(site.node.text) not in spaced(line.text)),
            origin=self.origin,
            flags=[*flags, *(PRAGMA.findall(self.shader.source) if cause.reproducer else ())],
            own_names=declared_names(self.shader.source),
            is_reduced=bool(cause.reproducer),
            calls=cause.description.calls,
            only_on_driver=bool(self.original.passes_without_driver),
            promise=self.promise,
        )

    @cached_property
    def is_public(self) -> bool:
        return may_be_published(self.original, self.cause.reproducer)

    @cached_property
    def shader(self) -> Shader:
        return self.failure.shaders[0] if self.cause.reproducer else stripped(self.setup, self.failure)

    @cached_property
    def others(self) -> list[Compiler]:
        """A prebuilt folder has no binary of a reproducer."""
        compilers = {each.name: each for each in (self.setup.baseline, *self.setup.others)}
        compilers.pop(self.setup.suspect.name, None)
        return [each for each in compilers.values() if each.from_source or not self.cause.reproducer]

    def ir_files(self) -> dict[str, str]:
        if not (self.cause.reproducer or self.location.is_pass or self.location.in_back_end):
            return {}
        files = stage_ir(self.setup, self.failure, self.location)
        if reduced := self.reduced:
            files["reduced.ll"] = reduced.module
            if reduced.around_pass.get(BEFORE) == reduced.module and AFTER in reduced.around_pass:
                files["reduced-after.ll"] = reduced.around_pass[AFTER]
        return files

    def regression(self) -> RegressionTest | None:
        with contained("a regression test"):
            if self.is_worth_study:
                return regression_test(
                    self.setup, self.failure, self.location, self.setup.others, self.reduced
                )
        return None

    def unfolded(self) -> RunTimeForm | None:
        with contained("the form with run-time inputs"):
            if self.is_worth_study and self.place.is_folded and not self.location.in_back_end:
                return run_time_form(self.setup, self.failure, self.location)
        return None

    def warnings(self) -> str:
        """Those about the line that goes wrong may point at the cause."""
        suspect, line = self.setup.suspect, self.place.line
        if not (isinstance(suspect, Staged) and runs_wrongly(self.failure) and line and self.has_time):
            return ""
        with suppress(Fault, Died):
            text = suspect.warnings(self.shader, self.failure.target, self.setup.runner.limits)
            warnings = re.split(r"(?m)^(?=\S+: warning: )", text)
            return "".join(each for each in warnings if line.text in each).rstrip()
        return ""

    def stage_evidence(self) -> Iterator[str]:
        setup, failure, location, suspect = self.setup, self.failure, self.location, self.setup.suspect
        yield location.evidence
        if failure.shaders[0].stops_at_ir:
            yield ONLY_IN_IR
        if self.origin:
            yield f"The instruction below comes from {code(self.origin)}."
        if isinstance(suspect, Staged) and location.passes and self.is_worth_study:
            skipping = suspect.without_pass(failure.target, location.runs[0])
            if setup.retry(failure, skipping).verdict is Verdict.PASS:
                yield f"The test passes with `-mllvm -opt-disable={location.stage}`."
        if self.promise:
            yield (
                f"The test passes if the front end's IR is optimised without its {self.promise}."
                " If the IR is wrong in that, the front end is at fault and this pass is not."
            )
        with suppress(Fault, Died):
            if isinstance(suspect, Borrowing) and (
                names := suspect.borrowed_intrinsics(self.shader, failure.target, setup.runner.limits)
            ):
                yield f"The code of {join(map(code, names))} is from borrowed headers, not from this build."

    def expected_from(self, verdicts: Mapping[str, Verdict]) -> str:
        """The compiler that gives the expected values may have the bug too, in another of its builds."""
        if not runs_wrongly(self.failure):
            return ""
        if self.original.passes_without_driver:
            return "The same binary passes where no driver runs it, so the driver may be at fault."
        if not (trusted := self.failure.trusted):
            return "The expected values are the test's own. No other build at hand gives them."
        target: Target = self.setup.runner.info(trusted.device).target
        compiler = code(
            " ".join([trusted.compiler.version, *getattr(trusted.compiler, "options", ()), *trusted.flags])
        )
        build = " ".join(filter(None, [compiler, trusted.stage]))
        values = "expected" if self.is_blamed else "other"
        sentence = (
            f"The {values} values are those of {build}, for {FORMATS[target]} on {code(trusted.device.name)}."
        )
        if verdicts.get(trusted.compiler.name, Verdict.PASS) is not Verdict.PASS:
            plain = f"{FORMATS[self.failure.target]} on {code(self.failure.device.name)}"
            sentence += f" For {plain}, with the test's own options, that compiler fails too."
        if not self.is_blamed:
            sentence += " No experiment shows which build is wrong, or that the language allows both."
        return sentence

    def details(self) -> FindingDetails:
        cause, setup, failure, location = self.cause, self.setup, self.failure, self.location
        suspect, names = setup.suspect, declared_names(self.shader.source)
        found, compilers = self.place, {suspect.name: failure.result.verdict}
        flags, headline, evidence, ir = list[str](), "", location.evidence, dict[str, str]()
        # A bug of ours in these experiments must not cost the finding, or the other findings of the run.
        with contained("the write-up of a finding"):
            evidence, ir = " ".join(self.stage_evidence()).strip(), self.ir_files()
            compilers |= verdicts(setup, failure, location, (each for each in self.others if self.has_time))
            flags = needed_flags(setup, failure) if self.has_time else []
            headline = self.facts(flags).title()
        ran_on_driver = failure.builds and not failure.device.is_reference
        finding = Finding(
            kind=cause.first.kind,
            title=headline,
            compiler=suspect.name,
            shaders=[],
            tests=[],
            devices=[],
            passes_on=[],
            stage=location.stage,
            line=found.line,
            instruction=found.instruction,
            signature=cause.first.signature,
            compilers=compilers,
        )
        compiler = (
            suspect.verifying() if isinstance(suspect, Staged) and breaks_verifier(failure) else suspect
        )
        return FindingDetails(
            finding,
            examples={},
            sample_command="",
            sample_log="",
            stage_evidence=evidence,
            reproducer=cause.reproducer,
            ir=ir,
            source=self.shader.source,
            result=failure.result,
            compile_command=compiler.command(self.shader, failure.target),
            warnings=self.warnings(),
            versions={each.name: each.version for each in (suspect, *self.others)},
            driver_is_not_ruled_out=ran_on_driver and self.original.passes_without_driver is None,
            regression_test=self.regression(),
            expected_from=self.expected_from(finding.compilers),
            needed_flags=flags,
            fail_otherwise=frozenset(
                c.name for c in self.others if c.name in compilers and fails_otherwise(setup, failure, c)
            ),
            run_time_form=self.unfolded(),
            private_names=None if self.is_public else names | declared_names(failure.shaders[0].source),
        )
