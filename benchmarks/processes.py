"""`core` on lavapipe, against a process for each compile and each dispatch: python benchmarks/processes.py

The baseline is simulated, and errs in its own favour. Clang is the real program. DXC and the offloader are
Python processes, of which only the work after the imports is timed. No time is counted for lit, FileCheck,
the validator or reading a test, and the jobs are taken to scale perfectly.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from measuring import Version, sample_of

from shaderblame.compilers import find_compiler
from shaderblame.compilers.base import SOURCE, shader_options
from shaderblame.devices import find_device
from shaderblame.isolation import Died, Limits
from shaderblame.model import Fault, Target
from shaderblame.runner import Runner
from shaderblame.runner.splitting import single_dispatches
from shaderblame.suites import load_cases
from shaderblame.toolchains.store import toolchain_root

ONE_SHOT = sys.executable, Path(__file__).with_name("one_shot.py")


def one_shot(job, folder, *inputs):
    """The seconds that it worked. A driver's crash or refusal counts as none."""
    (folder / job).write_bytes(pickle.dumps(inputs))
    environment = os.environ | {
        "SHADERBLAME_CACHE": str(folder),
        "SHADERBLAME_TOOLCHAINS": str(toolchain_root()),
    }
    done = subprocess.run([*ONE_SHOT, job, folder], env=environment, capture_output=True, text=True)
    assert done.returncode <= 0 or "Fault" in done.stderr or "DeviceLost" in done.stderr, done.stderr
    return float(done.stdout or 0)


def step_seconds(runner, compiler, device, step, folder):
    shader = step.dispatches[0].shader
    if compiler.name == "dxc":
        options = [*shader_options(shader, Target.SPIRV), SOURCE]
        seconds = one_shot("compile", folder, compiler.path, shader.source, options)
    else:
        started = time.perf_counter()
        with suppress(Fault, Died):
            compiler.compile(shader, Target.SPIRV, Limits())
        seconds = time.perf_counter() - started
    with suppress(Fault):
        seconds += one_shot("dispatch", folder, device, step, runner.compile(compiler, shader, Target.SPIRV))
    return seconds


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument(
        "--every", type=int, default=13, metavar="N", help="the baseline runs every Nth shader"
    )
    options = parser.parse_args()
    cases, device, dxc = load_cases(["core"]), find_device("lavapipe"), find_compiler("dxc")
    sample, version = sample_of("core", options.every), Version.current(scratch / "new")
    with closing(Runner(1)) as runner:
        tests = [case.build(runner.features(dxc, device)) for case in sample]
        steps = [step for test in tests for step, _ in single_dispatches(runner, test, dxc, device)]
        for compiler in dxc, find_compiler("clang-23"):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            work = sum(step_seconds(runner, compiler, device, step, folder) for step in steps)
            theirs = work / options.jobs * len(cases) / len(sample)
            print(
                f"{compiler.name}: a process a step, scaled from {len(sample)} tests: {theirs:.1f} s",
                flush=True,
            )
            ours = version.run(
                "run", "--compiler", compiler.name, "--device", "lavapipe", "--jobs", options.jobs
            )
            print(f"  shaderblame: {ours}; {theirs / ours.wall:.1f}x faster")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
