"""`compile` and `export`: files for other machines and other tools."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from shaderblame.cli.run import print_some
from shaderblame.cli.setup import Job, check_writable
from shaderblame.compilers import find_compiler
from shaderblame.compilers.prebuilt import (
    MANIFEST,
    SUFFIXES,
    BuildRecord,
    Manifest,
    read_manifest,
    source_digest,
)
from shaderblame.formats.offload.export import export_test
from shaderblame.formats.results import FORMAT, to_json
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Case, Fault, Form, Shader, Target, UsageError
from shaderblame.progress import say, track
from shaderblame.reports.folder import publish
from shaderblame.runner import Runner
from shaderblame.runner.splitting import single_dispatches
from shaderblame.suites import load_cases, shaders_of
from shaderblame.wording import count


def compile_suite(
    suites: Sequence[str],
    globs: Sequence[str],
    seed: int,
    name: str,
    target: Target,
    out: Path,
    jobs: int | None,
    timeout: float,
) -> int:
    cases, compiler = load_cases(suites, globs, seed), find_compiler(name)
    shaders = shaders_of(cases, target, compiler.features)
    check_writable(out / MANIFEST)
    manifest = read_manifest(out)
    adding = bool(manifest and manifest.identity == compiler.identity)  # another build's binaries must go
    if not (manifest and adding):
        manifest = Manifest(FORMAT, compiler.version, compiler.identity, compiler.features, {})
    entries = manifest.shaders.setdefault(target, {})

    def build(shader: Shader) -> Binary | Fault:
        try:
            return runner.compile(compiler, shader, target)
        except Fault as fault:
            return fault

    files: dict[str, bytes] = {}
    with closing(Runner(jobs, Limits(timeout))) as runner:
        outcomes = dict(track(f"Compiling with {name}", runner.map(build, shaders), len(shaders)))
    for shader in shaders:
        if isinstance(outcome := outcomes[shader], Fault):
            entries[shader.name] = BuildRecord(source_digest(shader), fault=outcome.args)
        else:
            entries[shader.name] = BuildRecord(
                source_digest(shader), hashlib.sha256(outcome.code).hexdigest()
            )
            files[shader.name + SUFFIXES[outcome.form]] = outcome.code
    publish(out, files | {MANIFEST: to_json(manifest)}, replace_all=not adding)

    faults = [outcome for shader in shaders if isinstance(outcome := outcomes[shader], Fault)]
    print_some(
        "Not built",
        [f"{fault.shader}: {fault.verdict}: {fault.signature or fault.detail}" for fault in faults],
    )
    if any(file.endswith(SUFFIXES[Form.LLVM_IR]) for file in files):
        say(f"{name} has no DirectX back end, so these are .ll files: the IR that the back end would get.")
    counts = Counter(fault.verdict for fault in faults)
    print(
        ", ".join(
            [f"{len(files)} shaders built in {out}", *(f"{n} {verdict}" for verdict, n in counts.items())]
        )
    )
    return 1 if faults else 0


def export_suite(job: Job, out: Path) -> int:
    check_writable(out / "any.test")
    (device,) = job.devices

    def export(case: Case) -> dict[str, str] | Fault:
        stem = re.sub(r"[^\w.-]+", "_", case.name.removesuffix(".test"))
        try:
            test = case.build(job.runner.features(job.compiler, device))
            steps = enumerate(single_dispatches(job.runner, test, job.compiler, device), 1)
            return {
                f"{stem}-{number}.test": export_test(
                    step, [f"{case.name}: {step.dispatches[0].shader.name}"], outputs
                )
                for number, (step, outputs) in steps
            }
        except Fault as fault:
            return fault

    files: dict[str, str] = {}
    refusals = []
    for case, outcome in track("Exporting", job.runner.map(export, job.cases), len(job.cases)):
        if isinstance(outcome, Fault):
            refusals.append(f"{case.name}: {outcome.verdict}: {outcome.signature or outcome.detail}")
        elif clash := files.keys() & outcome.keys():
            raise UsageError(f"two tests would both be written as {min(clash)}. Choose one with --name.")
        else:
            files |= outcome
    publish(out, files, replace_all=False)
    print_some("Not exported", sorted(refusals))
    print(f"{count(len(files), 'file')} written in {out}")
    return 1 if refusals else 0
