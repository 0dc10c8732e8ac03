"""How far a folder of shaders gets: python benchmarks/collection.py FOLDER [--every N] [--lavapipe]"""

import argparse
import os
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from shaderblame.api.job import prepare
from shaderblame.compilers import find_compiler
from shaderblame.compilers.base import run_in_scratch
from shaderblame.devices import find_device
from shaderblame.isolation import Limits
from shaderblame.model import Target
from shaderblame.reports.porting import funnel_section
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases
from shaderblame.suites.bare.cases import BareCase
from shaderblame.suites.preparation import prepared
from shaderblame.toolchains.store import toolchain_root


def funnel(cases, options):
    """Port and run, cold and with one job, against the plain command for each entry point."""
    started = time.monotonic()
    chosen = {"names": [case.name for case in cases], "jobs": 1}
    with prepare(options.folder, options.compiler, "dxc", chosen) as job:
        trials = [Trial(case, job.compiler, job.devices[0]) for case in job.ready(job.cases, port=True)]
        results = [job.runner.run(trial) for trial in trials]
    ours = time.monotonic() - started
    shaders = [case.shader for case in cases]
    started = time.monotonic()
    for shader in shaders:
        run_in_scratch(job.compiler.driver_job(shader, Target.DXIL), shader.source, Limits())
    plain = time.monotonic() - started
    print(*funnel_section(results, job.porting), sep="\n\n")
    for refusal in job.porting.refusals:
        if stuck := len(refusal.tests) - refusal.patched:
            print(f"blocks {stuck}: {refusal.kind}: {refusal.cause}, as at {refusal.line}")
    for result in results:
        if result.verdict.failed and not job.porting.explains(result):
            print(f"{result.verdict}: {result.test}: {result.signature or result.detail[:200]}")
    if options.patch:
        options.patch.write_bytes(job.porting.patch)
    print(f"{ours:.1f} s against {plain:.1f} s: {ours / plain:.1f}x")


def agreement(cases):
    """DXC's SPIR-V on lavapipe, against expected values from its DXIL on the reference device."""
    dxc, lavapipe, counts = find_compiler("dxc"), find_device("lavapipe"), Counter()
    with closing(Runner(1)) as runner:
        reference = find_device(f"reference:wave={runner.info(lavapipe).wave_size}")
        for case in prepared(cases, runner, dxc, lambda: dxc, [reference]):
            result = runner.run(Trial(case, dxc, lavapipe))
            counts[str(result.verdict)] += 1
            if result.verdict.failed:
                print(f"  {case.name}: {result.verdict}: {result.detail[:200]}")
    print(dict(counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--compiler", default="clang-snapshot")
    parser.add_argument("--every", type=int, default=1, help="take a sample: every Nth entry point")
    parser.add_argument("--start", type=int, default=0, help="the sample's first entry point")
    parser.add_argument("--patch", type=Path, help="a file for the patch")
    parser.add_argument("--lavapipe", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"SHADERBLAME_TOOLCHAINS": str(toolchain_root()), "SHADERBLAME_CACHE": cache}
        found = [case for case in load_cases([options.folder]) if isinstance(case, BareCase)]
        sample = found[options.start :: options.every]
        agreement(sample) if options.lavapipe else funnel(sample, options)
