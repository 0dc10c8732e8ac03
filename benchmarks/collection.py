"""How far a folder of shaders gets, and whether its patch holds: python benchmarks/collection.py FOLDER"""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from shaderblame.api.job import prepare
from shaderblame.compilers import find_compiler
from shaderblame.compilers.base import run_in_scratch
from shaderblame.devices import find_device
from shaderblame.isolation import Died, Limits
from shaderblame.model import Target
from shaderblame.model.porting import PATCHED
from shaderblame.porting import port
from shaderblame.porting.bench import Bench, Outcome
from shaderblame.porting.summary import RUNNABLE
from shaderblame.reports.porting import funnel_section
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases
from shaderblame.suites.bare.cases import BareCase
from shaderblame.suites.preparation import prepared
from shaderblame.toolchains.store import toolchain_root


def cpu_seconds():
    """Of this process and all below it, whether or not they have ended."""
    seconds = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def timed(function):
    start = cpu_seconds()
    return function(), cpu_seconds() - start


def plain_commands(cases, clang):
    for case in cases:
        with suppress(Died):
            run_in_scratch(clang.driver_job(case.shader, Target.DXIL), case.shader.source, Limits())


def funnel(job, cases):
    """Port and run with one job. The times are compared with the plain command for each entry point."""
    setting = job.runner, job.compiler, job.baseline, job.devices[0]

    def run():
        ready = job.ready([*cases, *derived], for_suspect_alone=True)
        return [job.runner.run(Trial(case, job.compiler, job.devices[0])) for case in ready]

    (porting, derived), cold = timed(lambda: port(cases, *setting))
    _, again = timed(lambda: port(cases, *setting))
    results, running = timed(run)
    _, plain = timed(lambda: plain_commands(cases, job.compiler))
    print(*funnel_section(results, porting), sep="\n\n")
    for refusal in porting.refusals:
        if stuck := len(refusal.tests) - refusal.patched:
            print(f"blocks {stuck}: {refusal.kind}: {refusal.cause}, as at {refusal.line}")
    for result in results:
        if result.verdict != "pass" and not porting.explains(result):
            print(f"{result.verdict}: {result.test}: {result.signature or result.detail[:200]}")
    print(f"CPU-seconds: porting {cold:.1f}, again {again:.1f}, running {running:.1f}, plain {plain:.1f}")
    return porting.patch, {case.name for case in derived}


def check_patch(job, cases, patch, derived):
    """Apply it to the files and read them afresh. Returns whether all that the patch promises is true."""
    subprocess.run(["git", "apply"], input=patch, cwd=job.inputs[0], check=True)
    after = {case.name: case for case in load_cases(job.suites, [case.name for case in cases])}
    bench, counts = Bench(job.runner, job.compiler, job.baseline, job.devices[0]), Counter()
    for case in (case for case in cases if not bench.fault(job.baseline, case.shader)):
        # A build keeps its options, even if the patched shader no longer needs `-HV 2018`.
        shader = replace(after[case.name].shader, flags=case.shader.flags)
        if bench.program(shader) == bench.program(case.shader):
            facts = ["DXC gives the same binary"]
        elif bench.compare(case, shader) is Outcome.SAME:
            facts = ["DXC gives the same outputs"]
        else:
            facts = ["BROKEN: DXC's results change"]
        if case.name + PATCHED in derived or not bench.refusal(case.shader):
            facts.append("BROKEN: Clang refuses it" if bench.refusal(shader) else "Clang takes it")
        counts.update(facts)
        if "BROKEN" in str(facts):
            print(f"{case.name}: {facts}")
    print(f"After git apply: {dict(counts)}")
    return "BROKEN" not in str(counts)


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


def main(options, scratch):
    if not options.warm:
        os.environ |= {
            "SHADERBLAME_TOOLCHAINS": str(toolchain_root()),
            "SHADERBLAME_CACHE": f"{scratch}/cache",
        }
    folder = options.folder
    if options.apply:
        folder = shutil.copytree(folder, Path(scratch, "checkout"), ignore=shutil.ignore_patterns(".git"))
    with prepare(str(folder), options.compiler, "dxc", {"names": options.name, "jobs": 1}) as job:
        cases = [case for case in job.cases if isinstance(case, BareCase) and case.given.stage in RUNNABLE]
        print(f"{len(cases)} compute, vertex and pixel entry points")
        if options.sample < len(cases):
            chosen = random.Random(options.seed).sample(range(len(cases)), options.sample)
            cases = [cases[index] for index in sorted(chosen)]
        if options.lavapipe:
            return agreement(cases)
        patch, derived = funnel(job, cases)
        if options.patch:
            options.patch.write_bytes(patch)
        if options.apply and patch and not check_patch(job, cases, patch, derived):
            raise SystemExit(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--compiler", default="clang-snapshot")
    parser.add_argument("--name", action="append", help="as for `shaderblame run`")
    parser.add_argument("--sample", type=int, default=1 << 30, help="how many entry points to draw")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--apply", action="store_true", help="apply the patch to a copy, and check it there")
    parser.add_argument("--patch", type=Path, help="a file for the patch")
    parser.add_argument("--warm", action="store_true", help="use the usual cache, not an empty one")
    parser.add_argument("--lavapipe", action="store_true", help="run DXC's SPIR-V against its DXIL instead")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), scratch)
