"""Speed and memory, as ratios within one run: python benchmarks/speed.py [ROW]... [--against REVISION]"""

import argparse
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

from measuring import CHECKOUT, Cost, Version, sample_of

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.isolation import Died, Limits
from shaderblame.model import Fault, Target
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases, shaders_of
from shaderblame.suites.options import SuiteOptions

SHORT_REPEATS = 11
PLAIN_SAMPLE = 100
FRONT_END_MISCOMPILES = 20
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

    def _plain_rate(self, name, cases):
        """How many of these tests' shaders the plain command compiles in a second, and how many there are."""
        compiler = find_compiler(name)
        shaders = shaders_of(cases, Target.DXIL, compiler.features)
        sample = shaders[:: max(len(shaders) // PLAIN_SAMPLE, 1)]

        def build(shader):
            with suppress(Fault, Died):
                compiler.compile(shader, Target.DXIL, Limits())

        build(sample[0])
        started = time.perf_counter()
        with ThreadPoolExecutor(self.options.jobs) as pool:
            list(pool.map(build, sample))
        return len(sample) / (time.perf_counter() - started), len(shaders)

    def _against_plain(self, cost, name, cases):
        rate, shaders = self._plain_rate(name, cases)
        print(
            f"  the plain command: {shaders / rate:.1f} s; we are {shaders / rate / cost.wall:.1f}x as fast"
        )

    def triage(self):
        self._measure("triage", *self.jobs, "--out", "report")
        for version in self.versions:
            sizes = [len(finding["tests"]) for finding in read(version, "report/triage.json")["findings"]]
            print(f"  {version.name} has findings of {sizes} tests")

    def operators(self):
        cost = self._measure("run", "operators", "--compiler", "clang-23", *self.jobs)
        self._against_plain(cost, "clang-23", load_cases(["operators"]))

    def snapshot(self):
        print(f"  {(cost := self.new.run('run', 'operators', '--compiler', 'clang-snapshot', *self.jobs))}")
        self._against_plain(cost, "clang-snapshot", load_cases(["operators"]))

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

    def fuzz(self):
        """With Clang 23: the time to its first miscompiles, and then a run that knows all that it found."""
        hunt = "fuzz", "--compiler", "clang-23", *self.jobs, "--out", "hunt"
        for version in self.versions:
            cache = version.folder / "fuzz"
            first = version.run(
                *hunt, "--minutes", self.options.minutes, "--seed", self.options.seed, cache=cache
            )
            findings = read(version, "hunt/triage.json")["findings"]
            times = sorted(
                f["found_after"] for f in findings if (f["kind"], f["compiler"]) == ("miscompile", "clang-23")
            )
            print(f"  {version.name}: {first}; miscompiles after {times[:FRONT_END_MISCOMPILES]} s")
            version.run("accept", "--all", "--from", "hunt", statuses=[0])
            known = *hunt, "--known", "known-bugs.yaml", "--seed", self.options.seed + 1, "--minutes"
            starts = [version.run(*known, 1e-6, cache=cache, statuses=[0, 1, 2]).wall for _ in range(2)]
            print(f"  with {len(findings)} known, it starts in {starts[0]:.1f} s, then in {starts[1]:.1f} s")
            version.run(*known, 2, cache=cache)
            record = read(version, "hunt/triage.json")["fuzz"]
            print(f"  and runs {record['programs'] / record['seconds']:.1f} programs a second")
        rate, _ = self._plain_rate(
            "clang-23", load_cases(["random"], options=SuiteOptions(count=PLAIN_SAMPLE))
        )
        print(f"  the plain command compiles {rate:.1f} short programs a second")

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
        job = "run", "operators", "--compiler", "clang-23", "--jobs"
        tenth, whole = (self.new.run(*job, self.options.jobs, "--shard", shard) for shard in ("1/10", "1/1"))
        alone = self.new.run(*job, 1, "--shard", "1/10")
        print(f"  a tenth: {tenth}\n  all: {whole}\n  a tenth with one job: {alone}")
        slower, larger = whole.wall / tenth.wall, whole.peak_mib / tenth.peak_mib
        print(f"  ten times the tests: {slower:.1f}x the time, {larger:.2f}x the memory")
        print(f"  {self.options.jobs} jobs against one: {alone.wall / tenth.wall:.2f}x")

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
    parser.add_argument("--minutes", type=float, default=5, help="for the first run of the row `fuzz`")
    parser.add_argument("--seed", type=int, default=1)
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
