"""shaderblame's speed, as ratios within one run: python benchmarks/speed.py"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from shaderblame.compilers import find_compiler
from shaderblame.compilers.base import SOURCE, shader_options
from shaderblame.devices import find_device
from shaderblame.model import Target
from shaderblame.runner import Runner
from shaderblame.runner.splitting import single_dispatches
from shaderblame.suites import load_cases
from shaderblame.toolchains.store import toolchain_root

JOBS = 2
BASELINE_TAKES_EVERY = 13
SHADERBLAME = Path(sys.executable).with_name("shaderblame")


class Run(NamedTuple):
    tests: int
    seconds: float
    main_mib: int
    all_mib: int

    @property
    def rate(self):
        return self.tests / self.seconds

    def __str__(self):
        memory = f"peak {self.main_mib} MiB, {self.all_mib} MiB with workers"
        return f"{self.tests} tests in {self.seconds:.1f} s ({self.rate:.1f}/s), {memory}"


def run(cache, *arguments, jobs=JOBS):
    results = cache / "results.json"
    command = [SHADERBLAME, "run", *arguments, "--compiler", "dxc", "--jobs", str(jobs), "--json", results]
    started, main, total = time.perf_counter(), 0, 0
    process = psutil.Popen(
        command, env=with_cache(cache), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [member.memory_info().rss >> 20 for member in (process, *process.children())]
            main, total = max(main, sizes[0]), max(total, sum(sizes))
        time.sleep(0.1)
    seconds = time.perf_counter() - started
    verdicts = [result["verdict"] for result in json.loads(results.read_bytes())["results"]]
    assert set(verdicts) == {"pass"}, f"{command} did not pass"
    return Run(len(verdicts), seconds, main, total)


def with_cache(folder):
    return os.environ | {"SHADERBLAME_CACHE": str(folder), "SHADERBLAME_TOOLCHAINS": str(toolchain_root())}


def process_baseline(scratch):
    """Tests a second on a sample of `core`: as measured, and without the time that Python takes to start."""
    dxc, device, cases = (
        find_compiler("dxc"),
        find_device("lavapipe"),
        load_cases(["core"])[::BASELINE_TAKES_EVERY],
    )
    folders = []
    with closing(Runner(JOBS)) as runner:
        for case in cases:
            for step, _ in single_dispatches(runner, case.build(runner.features(dxc, device)), dxc, device):
                folders.append(folder := Path(tempfile.mkdtemp(dir=scratch)))
                shader = step.dispatches[0].shader
                options = [*shader_options(shader, Target.SPIRV), SOURCE]
                (folder / "compile").write_bytes(pickle.dumps((dxc.path, shader.source, options)))
                (folder / "dispatch").write_bytes(pickle.dumps((device, step)))

    def work(folder):
        program = sys.executable, Path(__file__).with_name("one_shot.py")
        environment = with_cache(scratch / "baseline")
        return sum(
            float(subprocess.check_output([*program, job, folder], env=environment))
            for job in ("compile", "dispatch")
        )

    started = time.perf_counter()
    with ThreadPoolExecutor(JOBS) as pool:
        working = sum(pool.map(work, folders))
    return len(cases) / (time.perf_counter() - started), len(cases) * JOBS / working


def help_seconds():
    started = time.perf_counter()
    subprocess.run([SHADERBLAME, "--help"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main(scratch):
    measured, native = process_baseline(scratch)
    print(f"A process a step: {measured:.1f} tests/s, or {native:.1f} less Python's start-up")
    for device in ("lavapipe", "reference"):
        cold, warm = (run(scratch / device, "--device", device) for _ in range(2))
        alone = run(scratch / f"{device}-alone", "--device", device, jobs=1)
        print(f"core on {device}\n  cold:       {cold}\n  unchanged:  {warm}\n  one worker: {alone}")
        print(f"  against the baseline {cold.rate / measured:.1f}x, or {cold.rate / native:.1f}x")
        print(f"  two workers against one {cold.rate / alone.rate:.2f}x")
        print(f"  unchanged against cold {warm.rate / cold.rate:.1f}x")
    tenth, whole = run(scratch / "tenth", "operators", "--shard", "1/10"), run(scratch / "whole", "operators")
    print(f"operators on reference, cold\n  a tenth: {tenth}\n  all:     {whole}")
    print(f"  time {whole.seconds / tenth.seconds:.1f}x, memory {whole.all_mib / tenth.all_mib:.2f}x")
    print(f"--help: {sorted(help_seconds() for _ in range(5))[2]:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
