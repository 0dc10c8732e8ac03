"""What an issue and the page say of a finding, ready to be laid out, and fit to be published."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from shaderblame.compilers import PINNED
from shaderblame.formats.results import TriageFile
from shaderblame.isolation import command_line
from shaderblame.model import Form, Result, SourceLine, Verdict
from shaderblame.model.details import FindingDetails
from shaderblame.model.findings import Finding, FindingKind
from shaderblame.reports import links, values
from shaderblame.reports.ir_excerpts import Excerpt, excerpts
from shaderblame.reports.privacy import public, public_code

SPIRV_VALIDATOR = ("spirv-val", "--target-env", "vulkan1.3", "--scalar-block-layout")
RUNS = (FindingKind.MISCOMPILE, FindingKind.DEVICE_ERROR, FindingKind.TIMEOUT)
"""The kinds that inputs can matter to."""


class Version(NamedTuple):
    name: str
    version: str
    verdict: Verdict
    rank: int
    outcome: str


def version_of(name: str, version: str, verdict: Verdict, kind: FindingKind) -> Version:
    """A compiler that fails in another way says nothing of this bug."""
    if verdict is Verdict.PASS:
        return Version(name, version, verdict, 1, "Passes")
    if verdict.failed and verdict is not Verdict.FLAKY and FindingKind.of(verdict) is kind:
        return Version(name, version, verdict, 0, "Has the bug")
    return Version(name, version, verdict, 2, f"Cannot tell ({verdict})")


@dataclass(frozen=True, slots=True)
class Presentation:
    finding: Finding
    project: links.Project
    version: str
    """Of the compiler at fault."""
    of_baseline: bool
    source: str
    source_is: str
    guilty_line: int | None
    """In `source`."""
    groups: tuple[int, int, int] | None
    inputs: list[values.Input]
    outputs: list[values.Output]
    message: str
    """What went wrong, where the outputs do not say it."""
    warnings: str
    compile_command: str
    run_command: str
    test_file: str
    explorer_link: str
    search_link: str
    stage_evidence: str
    driver_may_be_at_fault: bool
    ran_ir: bool
    ir: list[Excerpt]
    versions: list[Version]
    devices: list[tuple[str, str]]
    examples: list[tuple[str, str]]
    sample_command: str
    sample_log: str
    details: FindingDetails


def published(value: Any) -> Any:
    """The same plain data, with no path in any of its strings."""
    if isinstance(value, str):
        return public(value) if type(value) is str else value
    if isinstance(value, list):
        return list(map(published, value))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(published, value))
    if isinstance(value, SourceLine):
        return replace(value, file=public(value.file), text=public_code(value.text))
    if isinstance(value, msgspec.Struct):
        return type(value)(
            **{name: published(field) for name, field in msgspec.structs.asdict(value).items()}
        )
    return {published(k): published(v) for k, v in value.items()} if isinstance(value, dict) else value


def number_in(source: str, line: SourceLine | None) -> int | None:
    """Included files shift the author's numbers."""
    texts = enumerate(source.split("\n"), 1)
    same = [number for number, text in texts if line and line.text and text.strip()[:300] == line.text]
    return min(same, key=lambda number: abs(number - line.line), default=None) if line else None


def message(result: Result) -> str:
    logs = (mismatch.log for mismatch in result.mismatches if not mismatch.expected)
    heading = "Undefined behaviour in the compiled shader:" if result.verdict is Verdict.UNDEFINED else ""
    return "\n".join(filter(None, (heading, result.detail.strip(), *logs)))


def compile_command(words: list[str], finding: Finding) -> str:
    """Clang itself does not say that a binary is invalid."""
    lines = [command_line(words)]
    if finding.kind is FindingKind.INVALID and words[:1] == ["clang"] and words[-2:-1] == ["-Fo"]:
        lines.append(command_line([*(SPIRV_VALIDATOR if "-spirv" in words else ["dxv"]), words[-1]]))
    return "\n".join(lines)


def run_command(details: FindingDetails, suspect: str) -> str:
    """Another machine has the pinned compilers, and its own build in place of any other."""
    finding, reproducer = details.finding, details.reproducer
    if not reproducer:
        return ""
    compiler = finding.compiler or suspect
    if compiler not in PINNED:
        compiler = f"path/to/{details.compile_command[0] if details.compile_command else 'compiler'}"
    device = ["--device", reproducer.result.device] * (reproducer.result.device != "reference")
    return command_line(["shaderblame", "run", "reproducer.test", "--compiler", compiler, *published(device)])


def present(details: FindingDetails, run: TriageFile) -> Presentation:
    finding, reproducer, suspect = details.finding, details.reproducer, run.compilers[0].name
    versions = {compiler.name: compiler.version for compiler in run.compilers} | dict(details.versions)
    version = public(versions.get(finding.compiler or suspect, finding.compiler or ""))
    shown, command = published(finding), published(list(details.compile_command))
    project = links.project_of(command, version)
    source = public_code(details.source or (reproducer.source if reproducer else "")).strip("\n")
    result = reproducer.result if reproducer else details.result
    outputs = [values.output(m) for m in result.mismatches if m.expected] if result else []
    runs = finding.kind in RUNS
    devices = finding.devices + finding.passes_on if runs or finding.passes_on else []
    reduction = "minimal" if reproducer and reproducer.finished else "partly reduced"
    return Presentation(
        finding=shown,
        project=project,
        version=version,
        of_baseline=finding.compiler not in (None, "", suspect),
        source=source,
        source_is=reduction if reproducer else "not reduced",
        guilty_line=number_in(source, shown.line),
        groups=reproducer.test.dispatches[0].groups if reproducer else None,
        inputs=published(values.inputs(reproducer.test)) if reproducer and runs else [],
        outputs=published(outputs),
        message=public(message(result)) if result else "",
        warnings=public(details.warnings),
        compile_command=compile_command(command, finding),
        run_command=run_command(details, suspect),
        test_file=public_code(reproducer.test_file) if reproducer else "",
        explorer_link=links.explorer_link(project, source, command),
        search_link=links.search_link(project, shown),
        stage_evidence=public(details.stage_evidence),
        driver_may_be_at_fault=runs and details.ran_on_driver and finding.stage in (None, "backend"),
        ran_ir=runs and bool(result and result.form is Form.LLVM_IR),
        ir=published(excerpts(details.ir, finding.instruction)),
        versions=published(
            [version_of(n, versions.get(n, ""), v, finding.kind) for n, v in finding.compilers.items()]
        ),
        devices=published([(d.name, d.description) for d in run.devices if d.name in devices]),
        examples=published(sorted(details.examples.items())),
        sample_command=public(details.sample_command),
        sample_log=public(details.sample_log),
        details=details,
    )
