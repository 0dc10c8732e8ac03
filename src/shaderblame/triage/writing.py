"""From a cause to all that its issue shows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from shaderblame.compilers import Staged
from shaderblame.formats import taef_writer
from shaderblame.isolation import Died
from shaderblame.model import Fault, Result, SourceLine, Verdict
from shaderblame.model.details import FindingDetails, RegressionTest
from shaderblame.model.findings import Finding
from shaderblame.triage.failures import Failure
from shaderblame.triage.group.causes import Cause
from shaderblame.triage.locate.line import place
from shaderblame.triage.locate.location import breaks_verifier
from shaderblame.triage.locate.stage_ir import reduced_ir, stage_ir
from shaderblame.triage.locate.versions import verdicts
from shaderblame.triage.regression.writing import regression_test
from shaderblame.triage.reproducers import Reducer
from shaderblame.triage.titles import statement, title

MOST_SECONDS_FOR_IR = 5


@dataclass(slots=True)
class FindingWriter:
    reducer: Reducer
    results: Sequence[Result]
    command_for: Callable[[Failure], str]
    written: dict[int, tuple[Failure, FindingDetails]] = field(default_factory=dict)

    def details(self, cause: Cause) -> FindingDetails:
        """The experiments are made once. The lists are as they stand now."""
        if id(cause.shown) not in self.written:
            self.written[id(cause.shown)] = cause.shown, self.of_example(cause)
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
            together=sorted(map(sorted, {failure.names for failure in failures if failure.shaders[1:]})),
            evidence=list(dict.fromkeys(cause.evidence)),
        )
        log = "\n".join(taef_writer.log([failures[0].result]))
        command = "" if cause.shown.of_baseline else self.command_for(failures[0])
        return replace(details, finding=finding, examples=examples, sample_command=command, sample_log=log)

    def of_example(self, cause: Cause) -> FindingDetails:
        setup, shown, location = cause.setup, cause.shown, cause.location
        suspect, shader, is_reduced = setup.suspect, shown.shaders[0], bool(cause.reproducer)
        others = [c for c in (setup.baseline, *setup.others) if c.from_source or not is_reduced]
        seconds = min(self.reducer.seconds, MOST_SECONDS_FOR_IR)

        def of_ir() -> tuple[dict[str, str], RegressionTest | None]:
            if not is_reduced:
                return {}, None
            found = reduced_ir(setup, shown, location, seconds) if seconds else None
            module = found and found.module
            return {"reduced.ll": module} if module else {}, regression_test(
                setup, shown, location, setup.others, module
            )

        def of_source() -> tuple[tuple[SourceLine | None, str], dict[str, str], dict[str, Verdict], str]:
            shows_ir, warnings = is_reduced or location.runs or location.in_back_end, ""
            with suppress(Fault, Died):
                if isinstance(suspect, Staged):
                    warnings = suspect.warnings(shader, shown.target, setup.runner.limits)
            ir = stage_ir(setup, shown, location) if shows_ir else {}
            return place(setup, shown, location), ir, verdicts(setup, shown, location, others), warnings

        done: dict[object, Any] = dict(setup.runner.map(lambda work: work(), [of_ir, of_source]))
        (reduced, regression), ((line, instruction), ir, versions, warnings) = done[of_ir], done[of_source]
        compiler = suspect.verifying() if isinstance(suspect, Staged) and breaks_verifier(shown) else suspect
        finding = Finding(
            id=cause.id,
            kind=cause.first.kind,
            title=statement(cause, line),
            compiler=suspect.name,
            shaders=[],
            tests=[],
            devices=[],
            passes_on=[],
            stage=location.stage,
            line=line,
            instruction=instruction,
            signature=cause.first.signature,
            compilers={suspect.name: shown.result.verdict} | versions,
        )
        return FindingDetails(
            finding,
            {},
            "",
            "",
            location.evidence,
            cause.reproducer,
            ir | reduced,
            shader.source,
            shown.result,
            compiler.command(shader, shown.target),
            warnings,
            {each.name: each.version for each in (suspect, *others)},
            not shown.device.is_reference and shown.builds,
            regression,
        )
