"""Measure shaderblame on a folder of bare shaders: python benchmarks/collection.py FOLDER [--lavapipe]"""

import argparse
import os
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from statistics import median

from shaderblame import api
from shaderblame.compilers import find_compiler
from shaderblame.compilers.base import run_in_scratch
from shaderblame.devices import find_device
from shaderblame.isolation import Limits
from shaderblame.model import Fault, FixedCase, Target, Verdict
from shaderblame.oracle.literal import strict
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases
from shaderblame.suites.bare.cases import BareCase
from shaderblame.suites.bare.search import STEP_LIMITS, InputSearch
from shaderblame.toolchains.store import toolchain_root


def cost(folder, compiler):
    """Cold, with one job, against the plain command for each entry point."""
    started = time.monotonic()
    results = api.run(folder, compiler, jobs=1)
    ours, clang = time.monotonic() - started, find_compiler(compiler)
    shaders = [case.shader for case in load_cases([folder]) if isinstance(case, BareCase)]
    started = time.monotonic()
    for shader in shaders:
        run_in_scratch(clang.driver_job(shader, Target.DXIL), shader.source, Limits())
    plain = time.monotonic() - started
    built = [result for result in results if result.shaders and result.verdict is not Verdict.COMPILE_ERROR]
    print(dict(Counter(str(result.verdict) for result in results)))
    print(f"both build {len(built)}; compared {sum(result.coverage is not None for result in built)}")
    print(f"median coverage {median([r.coverage for r in built if r.coverage] or [0]):.0%}")
    print(f"{ours:.1f} s against {plain:.1f} s: {ours / plain:.1f}x")
    for result in built:
        if result.coverage is None:
            print(f"  {result.test}: {result.detail.splitlines()[0]}")


def agreement(folder):
    """DXC's SPIR-V on lavapipe, against expected values from its DXIL on the reference device."""
    dxc, lavapipe, counts = find_compiler("dxc"), find_device("lavapipe"), Counter()
    with closing(Runner(1)) as runner:
        reference = find_device(f"reference:wave={runner.info(lavapipe).wave_size}")
        limited = replace(reference, step_limit=STEP_LIMITS[0])
        for case in (case for case in load_cases([folder]) if isinstance(case, BareCase)):
            verdict = "no usable inputs"
            with suppress(Fault):
                test, _ = InputSearch(
                    runner, case, dxc, dxc, reference, limited, strict(on_vulkan=True)
                ).run()
                result = runner.run(Trial(FixedCase(case.name, test), dxc, lavapipe))
                if (verdict := str(result.verdict)) != "pass":
                    lines = [line for m in result.mismatches[:1] for line in m.log.splitlines()[3:]]
                    shown = lines[:1] + [line for line in lines if "above" in line]
                    print(f"  {case.name}: {verdict}: {result.detail[:200]}", *shown)
            counts[verdict] += 1
    print(dict(counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--compiler", default="clang-23")
    parser.add_argument("--lavapipe", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"SHADERBLAME_TOOLCHAINS": str(toolchain_root()), "SHADERBLAME_CACHE": cache}
        agreement(options.folder) if options.lavapipe else cost(options.folder, options.compiler)
