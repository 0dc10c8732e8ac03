"""`compile` and `export`: files for other machines and other tools."""

import hashlib
import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from shaderblame.api.job import limits_of, prepare, select
from shaderblame.api.options import DEFAULT_BASELINE, DEFAULT_COMPILER, Name, Names, Options, one_compiler
from shaderblame.api.targets import check_writable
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
from shaderblame.model import Binary, Case, Fault, Shader, Target, UsageError
from shaderblame.model.verdicts import Status
from shaderblame.progress import track
from shaderblame.reports.folder import publish
from shaderblame.runner import Runner
from shaderblame.runner.splitting import single_dispatches
from shaderblame.suites import shaders_of
from shaderblame.suites.bare.exporting import exportable


@dataclass(frozen=True, slots=True)
class Artifacts:
    files: list[Path]
    faults: dict[str, Fault]
    """Why a shader or a test gave no file, by its name."""

    @property
    def status(self) -> Status:
        return Status(bool(self.faults))


def compile(
    suites: Names = None,
    compiler: Name = DEFAULT_COMPILER,
    *,
    target: Target | str,
    out: Name,
    **options: Unpack[Options],
) -> Artifacts:
    """Build a folder of binaries, which works as a compiler elsewhere."""
    cases, builder, target, out = (
        select(suites, options),
        find_compiler(str(one_compiler(compiler))),
        Target(target),
        Path(out),
    )
    if not builder.from_source and Path(compiler).expanduser().resolve() == out.resolve():
        raise UsageError(f"--out {out} would overwrite an input. Name another folder.")
    shaders = shaders_of(cases, target, builder.features)
    if not shaders:
        raise UsageError(f"no chosen test has a shader for {target}. `shaderblame run` says why.")
    check_writable(out / MANIFEST)
    manifest = read_manifest(out)
    adding = bool(manifest and manifest.identity == builder.identity)  # another build's binaries must go
    if not (manifest and adding):
        manifest = Manifest(FORMAT, builder.version, builder.identity, builder.features, {})
    entries = manifest.shaders.setdefault(target, {})

    def build(shader: Shader) -> Binary | Fault:
        try:
            return runner.compile(builder, shader, target)
        except Fault as fault:
            return fault

    with closing(Runner(options.get("jobs"), limits_of(options))) as runner:
        outcomes = dict(track(f"Compiling with {compiler}", runner.map(build, shaders), len(shaders)))
    files, faults = {}, {}
    for shader in shaders:
        if isinstance(outcome := outcomes[shader], Fault):
            entries[shader.name] = BuildRecord(source_digest(shader), fault=outcome.args)
            faults[shader.name] = outcome
        else:
            entries[shader.name] = BuildRecord(
                source_digest(shader), hashlib.sha256(outcome.code).hexdigest()
            )
            files[shader.name + SUFFIXES[outcome.form]] = outcome.code
    publish(out, files | {MANIFEST: to_json(manifest)}, replace_all=not adding)
    return Artifacts([out / name for name in files], faults)


def export(
    suites: Names = None, *, out: Name, baseline: Name = DEFAULT_BASELINE, **options: Unpack[Options]
) -> Artifacts:
    """Write each dispatch as an offload-test-suite file."""

    def files_of(case: Case) -> dict[str, str] | Fault:
        stem = re.sub(r"[^\w.-]+", "_", case.name.removesuffix(".test"))
        try:
            test = case.build(job.runner.features(job.compiler, job.devices[0]))
            test = exportable(test, job.runner.info(job.devices[0]).target)
            steps = enumerate(single_dispatches(job.runner, test, job.compiler, job.devices[0]), 1)
            return {
                f"{stem}-{number}.test": export_test(
                    step, [f"{case.name}: {step.dispatches[0].shader.name}"], outputs
                )
                for number, (step, outputs) in steps
            }
        except Fault as fault:
            return fault

    out = Path(out)
    files: dict[str, str] = {}
    faults = {}
    with prepare(suites, baseline, baseline, options) as job:
        check_writable(out / "any.test")
        cases = job.ready(job.cases)
        for case, outcome in track("Exporting", job.runner.map(files_of, cases), len(cases)):
            if isinstance(outcome, Fault):
                faults[case.name] = outcome
            elif clash := files.keys() & outcome.keys():
                raise UsageError(f"two tests would both be written as {min(clash)}. Choose one with --name.")
            else:
                files |= outcome
    publish(out, files, replace_all=False)
    return Artifacts([out / name for name in sorted(files)], dict(sorted(faults.items())))
