"""One Markdown issue a finding: first what a compiler engineer needs, then the form of the manual reports."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from shaderblame.formats.markdown import block, code
from shaderblame.formats.results import TriageFile
from shaderblame.formats.taef_writer import explanation
from shaderblame.model import Form
from shaderblame.model.findings import Finding, FindingDetails, FindingKind, Reproducer
from shaderblame.reports.ir_excerpts import excerpts
from shaderblame.wording import count, join

MOST_NAMES = 200


def name_block(names: Sequence[str]) -> str:
    rest = [f"... and {len(names) - MOST_NAMES} more in triage.json"] if names[MOST_NAMES:] else []
    return block("\n".join([*names[:MOST_NAMES], *rest]))


def shell(words: Sequence[str]) -> str:
    """An issue is public, so the home folder is written `~`."""
    home = f"{Path.home()}/"
    return " ".join(
        "~/" + shlex.quote(w.removeprefix(home)) if w.startswith(home) else shlex.quote(w) for w in words
    )


def minimal_case(reproducer: Reproducer, command: Sequence[str]) -> Iterator[str]:
    result = reproducer.result
    yield (
        "## Minimal shader"
        if reproducer.finished
        else "## Reduced shader (the time budget ended the reduction)"
    )
    yield block(reproducer.source, "hlsl")
    yield block(shell(command), "sh")
    values = (
        " `Ref` is the expected value, from the baseline's build, and `DML` the actual one."
        if result.mismatches
        else ""
    )
    outcome = f"passes with the baseline, and is `{result.verdict}` on {code(result.device)}"
    yield f"`reproducer.test`, beside this file, {outcome}.{values}"
    yield block("\n".join(explanation(result)).replace(f"{Path.home()}/", "~/"))


def stage(details: FindingDetails) -> Iterator[str]:
    finding = details.finding
    if details.stage_evidence:
        yield f"## Stage: {code(finding.stage)}" if finding.stage else "## Stage"
        yield details.stage_evidence if finding.stage else block(details.stage_evidence)
    if finding.stage == "backend" and finding.kind in (
        FindingKind.MISCOMPILE,
        FindingKind.DEVICE_ERROR,
        FindingKind.TIMEOUT,
    ):
        yield "The binary is valid, so a driver bug that only this binary meets would look the same."
    for caption, language, text in excerpts(details.ir):
        yield f"<details><summary>{caption}</summary>\n\n{block(text, language)}\n\n</details>"


def versions(finding: Finding, run: TriageFile) -> Iterator[str]:
    yield "## Versions"
    lines = [
        f"- {code(compiler.name)}, {code(compiler.version)}: `{finding.compilers[compiler.name]}`"
        for compiler in run.compilers
        if compiler.name in finding.compilers
    ]
    lines += [
        f"- {code(d.name)}: {code(d.description)}"
        for d in run.devices
        if d.name in finding.devices + finding.passes_on
    ]
    yield "\n".join([*lines, f"- {run.tool}"])
    ran_ir = (r.form is Form.LLVM_IR for r in run.under_test() if r.device in finding.devices)
    if any(ran_ir):
        yield "This Clang has no DirectX back end. What ran is the IR that the back end would get."


def where(finding: Finding) -> str:
    devices = join(map(code, finding.devices))
    if finding.passes_on:
        return f"specific to {devices} (they pass on {join(map(code, finding.passes_on))})"
    return f"consistent across the devices {devices}" if finding.devices[1:] else f"on {devices}"


def failures(details: FindingDetails) -> Iterator[str]:
    finding = details.finding
    verb = "is" if len(finding.tests) == 1 else "are"
    shaders = "shaders" if finding.shaders[1:] else "shader"
    yield "## Failures"
    subject = f"{count(len(finding.tests), 'test failure')} {where(finding)}"
    yield f"{subject} {verb} confirmed to be caused by the following {shaders}:"
    yield name_block(finding.shaders)
    if finding.together:
        yield "These fail a test only together:"
        yield name_block([" + ".join(names) for names in finding.together])
    if finding.signature:
        yield f"Signature: {code(finding.signature)}"
    if finding.evidence:
        yield "Why this is one finding:"
        yield "\n".join(f"- {line}" for line in finding.evidence)
    yield "One failed test per shader:"
    yield name_block([details.examples[shader] for shader in finding.shaders])
    yield "## Sample Reproduction"
    yield block(f"> {details.sample_command}\n{details.sample_log.replace(f'{Path.home()}/', '~/')}")


def issue(details: FindingDetails, run: TriageFile) -> str:
    finding = details.finding
    parts = [f"# {finding.title}"]
    if details.reproducer:
        parts += minimal_case(details.reproducer, details.compile_command)
    parts += [*stage(details), *versions(finding, run), *failures(details)]
    return "\n\n".join(parts) + "\n"
