"""Speed and memory, as ratios within one run: python benchmarks/speed.py [ROW]... [--against REVISION]"""

import argparse
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

from measuring import CHECKOUT, Cost, Version, sample_of

from shaderblame.compilers import find_compiler
from shaderblame.compilers.base import run_in_scratch
from shaderblame.devices import find_device
from shaderblame.isolation import Died, Limits
from shaderblame.model import Target
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases, shaders_of

SHORT_REPEATS = 11
PLAIN_SAMPLE = 100
FEW_SHADERS, FEW_PROGRAMS = 20, 50
SMALL_SHADER = """StructuredBuffer<uint> In; RWStructuredBuffer<uint> Out;
[numthreads(64, 1, 1)] void main(uint i : SV_DispatchThreadID) {{
  Out[i] = In[i] & 1 ? In[i] * {number} : In[i] >> ({number} & 31);
}}
"""
HEAVY_LOOP = """cbuffer Settings {{ uint steps; float rate; }};
StructuredBuffer<float> In; RWStructuredBuffer<float> Out;
[numthreads(64, 1, 1)] void main(uint i : SV_DispatchThreadID) {{
  float sum = In[i];
  for (uint a = 0; a < {outer}; a++) for (uint b = 0; b < steps + 16; b++)
    sum = sum * 0.5 + In[(a + b) & 63] * rate;
  Out[i] = sum;
}}
"""


def read(version, name):
    return json.loads((version.folder / name).read_bytes())


class Rows:
    """Each public method is a row. It measures this checkout and, before it, any revision to compare with."""

    def __init__(self, scratch, options):
        self.scratch, self.options, self.jobs = scratch, options, ("--jobs", options.jobs)
        self.new = Version.current(scratch / "new")
        self.versions = [Version.at(options.against, scratch / "old")] if options.against else []
        self.versions.append(self.new)

    def _measure(self, *arguments, repeats=1, warm=None, **how):
        """The cost for this checkout. Runs with the same `warm` name share a cache."""

        def run(version):
            return version.run(*arguments, cache=warm and version.folder / warm, **how)

        runs = [list(map(run, self.versions)) for _ in range(repeats)]
        costs = [Cost(*map(median, zip(*each, strict=True))) for each in zip(*runs, strict=True)]
        for version, cost in zip(self.versions, costs, strict=True):
            print(f"  {version.name}: {cost}")
        if len(costs) > 1:
            print(f"  {costs[1].against(costs[0])}")
        return costs[-1]

    def _plain_cost(self, name, cases):
        """What the plain command would take for all these tests' shaders, judged by a sample."""
        compiler = find_compiler(name)
        shaders = shaders_of(cases, Target.DXIL, compiler.features)
        sample = shaders[:: max(len(shaders) // PLAIN_SAMPLE, 1)]

        def build(shader):
            with suppress(Died):
                run_in_scratch(compiler.invocation(shader, Target.DXIL), shader.source, Limits())

        build(sample[0])
        started, before = time.perf_counter(), os.times()
        with ThreadPoolExecutor(self.options.jobs) as pool:
            list(pool.map(build, sample))
        wall, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
        return Cost(wall * len(shaders) / len(sample), cpu * len(shaders) / len(sample), 0)

    def _against_plain(self, cost, name):
        plain = self._plain_cost(name, load_cases(["operators"]))
        print(f"  the plain command: {plain}; we are {cost.against(plain)}")

    def triage(self):
        self._measure("triage", *self.jobs, "--out", "report")
        for version in self.versions:
            sizes = [len(finding["tests"]) for finding in read(version, "report/triage.json")["findings"]]
            print(f"  {version.name} has findings of {sizes} tests")

    def operators(self):
        cost = self._measure("run", "operators", "--compiler", "clang-23", *self.jobs)
        self._against_plain(cost, "clang-23")

    def snapshot(self):
        print(f"  {(cost := self.new.run('run', 'operators', '--compiler', 'clang-snapshot', *self.jobs))}")
        self._against_plain(cost, "clang-snapshot")

    def since(self):
        """A copy of Clang 23 with one more byte stands for a new build with the same output."""
        cache, clang = self.scratch / "since", find_compiler("clang-23")
        patched = self.scratch / "patched" / "bin" / "clang"
        patched.parent.mkdir(parents=True)
        (self.scratch / "patched" / "lib").symlink_to(clang.path.parents[1] / "lib")
        patched.write_bytes(clang.path.read_bytes() + b"\0")
        patched.chmod(0o755)
        job = "operators", *self.jobs, "--compiler"
        self.new.run("run", *job, "clang-23", cache=cache)
        cost = self.new.run("triage", *job, patched, "--since", "clang-23", cache=cache, statuses=[0])
        built = self.new.run("compile", *job, patched, "--target", "dxil", "--out", "built")
        print(f"  triage --since: {cost}\n  compile: {built}")
        print(f"  {cost.wall / built.wall:.2f}x the time to compile")

    def heavy_loops(self):
        (folder := self.scratch / "loops").mkdir()
        for number in range(10):
            (folder / f"loop{number}.hlsl").write_text(HEAVY_LOOP.format(outer=40 + 9 * number))
        for state in ("cold", "again"):
            print(f"  {state}")
            self._measure("run", folder, "--compiler", "clang-23", *self.jobs, warm="loops", statuses=[0])

    def start_up(self):
        test = CHECKOUT / "docs" / "gallery" / "bool-sum.test"
        for arguments in (
            ["--help"],
            ["run", test, "--compiler", "dxc"],
            ["triage", test, "--compiler", "clang-23"],
        ):
            print(" ", *(getattr(word, "name", word) for word in arguments))
            self._measure(*arguments, repeats=SHORT_REPEATS, memory=False)

    def scaling(self):
        job = "run", "operators", "--compiler", "clang-23", *self.jobs
        tenth, whole = (self.new.run(*job, "--shard", shard) for shard in ("1/10", "1/1"))
        self._compare_sizes("tests", tenth, whole)
        costs = []
        for count in (FEW_SHADERS, 10 * FEW_SHADERS):
            (folder := self.scratch / f"shaders{count}").mkdir()
            for number in range(count):
                (folder / f"s{number}.hlsl").write_text(SMALL_SHADER.format(number=number))
            costs.append(self.new.run("run", folder, "--compiler", "clang-23", *self.jobs, statuses=[0]))
        self._compare_sizes("bare shaders", *costs)
        job = "run", "random", "--compiler", "clang-23", *self.jobs, "--count"
        self._compare_sizes("programs", *(self.new.run(*job, n) for n in (FEW_PROGRAMS, 10 * FEW_PROGRAMS)))

    def _compare_sizes(self, what, tenth, whole):
        times = f"{whole.wall / tenth.wall:.1f}x the time, {whole.cpu / tenth.cpu:.1f}x the CPU time"
        print(f"  a tenth: {tenth}\n  all: {whole}")
        print(f"  ten times the {what}: {times}, {whole.peak_mib / tenth.peak_mib:.2f}x the memory")

    def verdicts(self):
        """Those of the quick way to compile, against those of the plain command, on every tenth shader."""
        cases, device = sample_of("operators", 10), find_device("reference")
        for name in ("clang-21", "clang-22", "clang-23", "clang-snapshot"):
            with closing(Runner(self.options.jobs, on_disk=False)) as runner:
                trials = [Trial(case, find_compiler(name), device) for case in cases]
                quick, plain = (
                    {r.test: r.verdict for _, r in one.run_all(trials)} for one in (runner, runner.afresh())
                )
            assert quick == plain, [test for test in plain if quick[test] != plain[test]]
            print(f"  {name}: all {len(plain)} verdicts are equal")


def main():
    names = [name.replace("_", "-") for name in vars(Rows) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(names)}; by default, all")
    parser.add_argument("--against", metavar="REVISION", help="also measure this commit")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(names):
        parser.error(f"there is no row {min(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        rows = Rows(Path(scratch), options)
        for name in options.rows or names:
            print(name)
            getattr(rows, name.replace("-", "_"))()


if __name__ == "__main__":
    main()
