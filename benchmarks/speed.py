"""Speed against the released version, as ratios within one run: python benchmarks/speed.py [ROW]..."""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
from measuring import Cost, Version, sample_of

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.runner import Runner, Trial
from shaderblame.toolchains.pinned import CLANGS

SHORT_REPEATS = 11
LARGE_ELEMENTS = 1_000_000  # in the input, and again in the expected output
SOURCE = """StructuredBuffer<uint> In : register(t0);
RWStructuredBuffer<uint> Out : register(u1);
[numthreads(64, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { Out[id.x] = In[id.x] + 1; }
"""
PIPELINE = """Shaders: [{{Stage: Compute, Entry: main}}]
DispatchParameters: {{DispatchGroupCount: [{groups}, 1, 1]}}
Buffers:
  - {{Name: In, Format: UInt32, Stride: 4, Data: {data}}}
  - {{Name: Out, Format: UInt32, Stride: 4, FillSize: {size}}}
  - {{Name: Want, Format: UInt32, Stride: 4, Data: {expected}}}
Results: [{{Result: Same, Rule: BufferExact, Actual: Out, Expected: Want}}]
DescriptorSets:
  - Resources:
    - {{Name: In, Kind: StructuredBuffer,
       DirectXBinding: {{Register: 0, Space: 0}}, VulkanBinding: {{Binding: 0}}}}
    - {{Name: Out, Kind: RWStructuredBuffer,
       DirectXBinding: {{Register: 1, Space: 0}}, VulkanBinding: {{Binding: 1}}}}
"""
SCRIPT = """#--- end
# RUN: split-file %s %t
# RUN: %dxc_target -T cs_6_0 -Fo %t.o %t/source.hlsl
# RUN: %offloader %t/pipeline.yaml %t.o
"""


def write_test(path, elements):
    data = np.random.default_rng(0).integers(1 << 20, size=elements)
    pipeline = PIPELINE.format(
        groups=elements // 64, data=data.tolist(), size=4 * elements, expected=(data + 1).tolist()
    )
    path.with_suffix(".yaml").write_text(pipeline)
    path.write_text(f"#--- source.hlsl\n{SOURCE}#--- pipeline.yaml\n{pipeline}{SCRIPT}")
    return path


def read(version, name):
    return json.loads((version.folder / name).read_bytes())


class Rows:
    """Each public method is a row."""

    def __init__(self, scratch, jobs, every):
        self.scratch, self.jobs, self.every = scratch, jobs, every
        self.old, self.new = Version.released(scratch / "old"), Version.current(scratch / "new")

    def _compare(self, *arguments, repeats=1, **how):
        runs = [[version.run(*arguments, **how) for version in (self.old, self.new)] for _ in range(repeats)]
        old, new = (Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True))
        print(f"  {self.old.name}: {old}\n  {self.new.name}: {new}\n  {new.against(old)}")

    def _compare_runs(self, *arguments, **how):
        self._compare("run", *arguments, "--jobs", self.jobs, "--json", "run.json", **how)
        old, new = (
            {r["test"]: r["verdict"] for r in read(v, "run.json")["results"]} for v in (self.old, self.new)
        )
        changes = Counter(f"{old[test]} to {new[test]}" for test in old if old[test] != new[test])
        print(f"  {len(new)} tests; changed verdicts: {dict(changes) or 'none'}")

    def _selection(self, suite):
        return [suite, *(f"--name={case.name}" for case in sample_of(suite, self.every) if self.every > 1)]

    def triage(self):
        self._compare("triage", *self._selection("core"), "--jobs", self.jobs, "--out", "report")
        blamed = []
        for version in (self.old, self.new):
            findings = read(version, "report/triage.json")["findings"]
            blamed.append({test for finding in findings for test in finding["tests"]})
            print(f"  findings of {version.name}:")
            for finding in findings:
                size = "no reproducer"
                if finding["reproducer"]:
                    shader = (version.folder / "report" / finding["reproducer"]).with_name("shader.hlsl")
                    size = str(len(re.findall(r"\w+|\S", re.sub("//.*", "", shader.read_text())))) + " tokens"
                print(
                    f"    {finding['kind']}, {len(finding['tests'])} tests, {size}: {finding['shaders'][0]}"
                )
        print(f"  tests that only {self.old.name} puts in a finding: {len(blamed[0] - blamed[1])}")

    def operators(self):
        self._compare_runs(*self._selection("operators"), "--compiler", "clang-23")

    def exported(self):
        self.old.run(
            "export", *self._selection("core"), "--out", folder := self.scratch / "exported", statuses=[0]
        )
        self._compare_runs(folder, "--compiler", "dxc", "--device", "lavapipe", statuses=[0])

    def large_file(self):
        test = write_test(self.scratch / "large.test", LARGE_ELEMENTS)
        self._compare_runs(test, "--compiler", "dxc", "--timeout", 600, statuses=[0])

    def offloader(self):
        test = write_test(self.scratch / "small.test", 64)
        for target, suffix in ("spirv", ".spv"), ("dxil", ".dxil"):
            self.new.run(
                "compile", test, "--compiler", "dxc", "--target", target, "--out", self.scratch / "built"
            )
            print(f"  {target}, the median of {SHORT_REPEATS} calls")
            files = test.with_suffix(".yaml"), self.scratch / f"built/small{suffix}"
            self._compare(
                *files, program="shaderblame-offloader", repeats=SHORT_REPEATS, statuses=[0], memory=False
            )

    def start_up(self):
        test = write_test(self.scratch / "small.test", 64)
        for arguments in (
            ["--help"],
            ["run", test, "--compiler", "dxc"],
            ["run", test, "--compiler", "clang-23"],
        ):
            print(" ", *(getattr(word, "name", word) for word in arguments))
            self._compare(*arguments, repeats=SHORT_REPEATS, statuses=[0], memory=False)

    def scaling(self):
        job = "run", *self._selection("operators"), "--compiler", "clang-23", "--jobs"
        tenth, whole = (self.new.run(*job, self.jobs, "--shard", shard) for shard in ("1/10", "1/1"))
        alone = self.new.run(*job, 1, "--shard", "1/10")
        print(f"  a tenth: {tenth}\n  all: {whole}\n  a tenth with one job: {alone}")
        time, memory = whole.wall / tenth.wall, whole.peak_mib / tenth.peak_mib
        print(f"  ten times the tests: {time:.1f}x the time, {memory:.2f}x the memory")
        print(f"  {self.jobs} jobs against one: {alone.wall / tenth.wall:.2f}x")

    def verdicts(self):
        """Those of the quick way to compile, against those of the plain command."""
        cases, device, differing = sample_of("operators", self.every), find_device("reference"), []
        for name in CLANGS:
            compiler = find_compiler(name)
            with closing(Runner(self.jobs, on_disk=False)) as runner:
                trials = [Trial(case, compiler, device) for case in cases]
                quick, plain = (
                    {r.test: r.verdict for _, r in one.run_all(trials)} for one in (runner, runner.afresh())
                )
            own = [
                f"{name}: {test} is {quick[test]}, not {plain[test]}"
                for test in plain
                if quick[test] != plain[test]
            ]
            print(f"  {name}: {len(plain) - len(own)} of {len(plain)} verdicts are equal")
            differing += own
        assert not differing, "\n".join(differing)


def main():
    names = [name.replace("_", "-") for name in vars(Rows) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(names)}; by default, all")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="use every Nth shader, for a quick look"
    )
    options = parser.parse_args()
    if unknown := set(options.rows) - set(names):
        parser.error(f"there is no row {min(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        rows = Rows(Path(scratch), options.jobs, options.every)
        for name in options.rows or names:
            print(name)
            getattr(rows, name.replace("-", "_"))()


if __name__ == "__main__":
    main()
