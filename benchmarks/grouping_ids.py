"""Checks that each bug of the gallery keeps one id across three shaders that are triaged one at a time.

python benchmarks/grouping_ids.py [ROW...] [--sample N] [--seed N]

The first shader is the row's reproducer. The others come from grouping_shaders.txt where it has the row.
Otherwise they are the reproducer after a few random rewrites, if it still fails in that way and DXC does not.
A further finding in such a shader is another bug that a rewrite has met, and does not count.
"""

import argparse
import random
import re
import tempfile
from collections import Counter
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from grouping import CHECKOUT, gallery_shaders

from shaderblame.api.job import prepare
from shaderblame.compilers import fetched_clangs, find_compiler
from shaderblame.devices import find_device
from shaderblame.fuzz.rewriting import AtRandom, RewrittenCase
from shaderblame.isolation import Limits
from shaderblame.model import Fault, FixedCase
from shaderblame.progress import quietly
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases
from shaderblame.triage.failures import Setup
from shaderblame.triage.pipeline import Budget, Investigation

COMPILERS = ["clang-snapshot", "clang-23", "clang-22", "clang-21"]
REWRITES_IN_A_SHADER, MOST_DRAWS = 3, 12


class WithoutIssues(Investigation):
    def announce(self, cause):
        pass


def causes_of(runner, trials):
    """The trials are of one compiler, and are added one at a time."""
    suspect, dxc = trials[0].compiler, find_compiler("dxc")
    others = tuple(clang for clang in fetched_clangs() if clang.identity != suspect.identity)
    setup = Setup(runner, suspect, dxc, find_device("reference"), others)
    investigation = WithoutIssues(setup, Budget(40, float("inf")))
    for trial in trials:
        investigation.add([(trial, runner.run(trial))])
    return investigation.grouping.registry.causes()


def gallery_rows():
    """The name of each row's device."""
    lines = re.findall(
        r"(?m)^\| \[([\w-]+)\]\(gallery/.*", text := (CHECKOUT / "docs/gallery.md").read_text()
    )
    on_vulkan = re.findall(r"(?m)^\| \[([\w-]+)\]\(gallery/.*\| lavapipe \|", text)
    return {row: "lavapipe" if row in on_vulkan or row.startswith("spirv-") else "reference" for row in lines}


def first_failing(runner, row, device):
    (case,) = load_cases([str(CHECKOUT / f"docs/gallery/{row}.test")])
    names = ["dxc"] if row.startswith("dxc-") else COMPILERS
    trials = (Trial(case, find_compiler(name), device) for name in names)
    return next(trial for trial in trials if runner.run(trial).verdict.accuses)


def written_shaders(files, original):
    with prepare(files, original.compiler.name, "dxc", {"jobs": 1}) as job:
        return job.ready(job.cases, add_checks=True)


def rewritten_shaders(runner, original, seed):
    features, dxc = runner.features(original.compiler, original.device), find_compiler("dxc")
    for number in range(MOST_DRAWS):
        steps = tuple(AtRandom(f"{seed} {number} {step}") for step in range(REWRITES_IN_A_SHADER))
        with suppress(Fault):
            case = FixedCase(
                f"rewritten {number}", RewrittenCase("", original.case, 0, steps).build(features)
            )
            if original.compiler == dxc or runner.run(Trial(case, dxc, original.device)).verdict == "pass":
                yield case


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*")
    parser.add_argument("--sample", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options, devices, totals = parser.parse_args(), gallery_rows(), Counter()
    rows = options.rows or random.Random(options.seed).sample(list(devices), options.sample or len(devices))
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Runner(1, Limits(6, 1 << 30))) as runner,
        quietly(),
    ):
        written = gallery_shaders(Path(scratch))
        for row in rows:
            original = first_failing(runner, row, find_device(devices[row]))
            if row in written:
                cases = written_shaders(written[row][1:], original)
            else:
                cases = rewritten_shaders(runner, original, options.seed)
            verdict = runner.run(original).verdict
            others = (Trial(case, original.compiler, original.device) for case in cases)
            failing = (
                each
                for each in others
                if (v := runner.run(each).verdict).accuses and (row in written or v is verdict)
            )
            found = [causes_of(runner, [trial]) for trial in (original, *islice(failing, 2))]
            is_stable = set.intersection(*({cause.id for cause in causes} for causes in found))
            outcome = "several ids" if not is_stable else "one id" if len(found) == 3 else "too few shaders"
            outcome = outcome if found[0] else "no finding"
            totals[outcome] += 1
            print(
                f"{row}: {outcome}",
                *(",".join(c.id for c in causes) or "none" for causes in found),
                flush=True,
            )
            for cause in () if is_stable else (cause for causes in found for cause in causes):
                print("   ", cause.description)
    print(dict(totals))


if __name__ == "__main__":
    main()
