"""How many small faults in right IR become findings, for bare shaders like real ones.

python benchmarks/blame.py [FOLDER] [--mutants N] [--seed N] [--compiler CLANG] [--name STEM]...

A mutant is one edit to the optimised IR of a shader that passes. It is handed over as a folder of prebuilt
binaries, so no experiment can rebuild it. It changes an output if, on inputs drawn with any of three seeds,
it faults or some scalar differs from the unedited IR's by more than 1%. The first seed is the judged one.
"""

import argparse
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from shaderblame.compilers import Compiler, Staged, find_compiler
from shaderblame.devices import find_device
from shaderblame.model import Case, Fault, Target, Verdict
from shaderblame.oracle.literal import strict
from shaderblame.oracle.spread import scalars_of
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases
from shaderblame.suites.bare.cases import BareCase
from shaderblame.suites.bare.search import Draw, drawn_inputs
from shaderblame.suites.preparation import prepared
from shaderblame.triage.blame.accusing import accuse
from shaderblame.triage.failures import Setup

SEEDS, STEP_LIMIT = 3, 200_000
FLAGS = r"(?: (?:nuw|nsw|exact|disjoint|reassoc|nnan|ninf|nsz|arcp|contract|afn|fast))*"
OPCODES = {
    "add": "sub", "sub": "add", "mul": "add", "and": "or", "or": "and", "xor": "or", "shl": "lshr",
    "lshr": "shl", "ashr": "lshr", "udiv": "urem", "urem": "udiv", "fadd": "fsub", "fsub": "fadd",
    "fmul": "fadd", "fdiv": "fmul",
}  # fmt: skip
PREDICATES = {"eq": "ne", "ne": "eq", "lt": "le", "le": "lt", "gt": "ge", "ge": "gt"}
EDITS = (
    (rf"(?<== )({'|'.join(OPCODES)})\b({FLAGS})", lambda m: OPCODES[m[1]] + m[2] * m[1].startswith("f")),
    (rf"(= [if]cmp{FLAGS}(?: samesign)? [osu]?)(eq|ne|[lg][te]) ", lambda m: f"{m[1]}{PREDICATES[m[2]]} "),
    (rf"(= (?:f?sub|fdiv){FLAGS} (?:<.*?>|\w+)) (%\w+), (%\w+)$", lambda m: f"{m[1]} {m[3]}, {m[2]}"),
    (r"(= (?:add|mul|and|shl|lshr|icmp) [\w ]*i32 %\w+, )(\d+)$", lambda m: f"{m[1]}{int(m[2]) + 1}"),
    (r"(= extractelement .*, i\d+ )([01])$", lambda m: f"{m[1]}{1 - int(m[2])}"),
    (r"(= select .*i1 %\w+), (\w+ [^,]+), (\w+ [^,]+)$", lambda m: f"{m[1]}, {m[3]}, {m[2]}"),
    (r"(?<== )([su])itofp(?: nneg)?", lambda m: "uitofp" if m[1] == "s" else "sitofp"),
    (r"^  store .*", lambda m: ""),
)
FINDING, UNCHANGED = "finding", "unchanged"


def mutants(text: str) -> Iterator[tuple[str, str]]:
    """Each with the line that was edited, and its new text."""
    for pattern, replacement in EDITS:
        for found in re.finditer(pattern, text, re.MULTILINE):
            start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end())
            new = text[start : found.start()] + replacement(found) + text[found.end() : end]
            brief = re.sub(r" (?:reassoc|nnan|ninf|nsz|arcp|afn)\b", "", f"{text[start:end]} -> {new}")
            yield text[:start] + new + text[end:], " ".join(brief.split())


class Bench:
    def __init__(self, runner: Runner, clang: Compiler, scratch: Path) -> None:
        assert isinstance(clang, Staged)
        self.runner, self.clang, self.scratch = runner, clang.before_back_end(Target.DXIL), scratch
        self.dxc, self.device = find_compiler("dxc"), find_device("reference")

    def as_compiler(self, case: BareCase, text: str) -> Compiler:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / f"{case.shader.name}.ll").write_text(text, encoding="utf-8")
        return find_compiler(str(folder))

    def judge(self, case: Case, suspect: Compiler) -> str:
        (ready,) = prepared([case], self.runner, suspect, lambda: self.dxc, [self.device])
        result = self.runner.run(trial := Trial(ready, suspect, self.device))
        if not result.verdict.accuses:
            return result.verdict
        found = accuse(Setup(self.runner, suspect, self.dxc, self.device), trial, result)
        if any(failure.of_baseline for failure in found.failures):
            return "blames DXC"
        return FINDING if found.failures else f"excused ({found.excuse and found.excuse.reason})"

    def changes_output(self, draws: list[Draw], original: Compiler, mutant: Compiler) -> bool:
        device = replace(self.device, step_limit=STEP_LIMIT)
        for draw in draws:
            try:
                before = self.runner.outputs(draw.test, original, device)
            except Fault:
                continue
            try:
                after = self.runner.outputs(draw.test, mutant, device)
            except Fault as fault:
                return fault.verdict is not Verdict.UNSUPPORTED
            for scalars in scalars_of(draw.test, draw.inspection):
                allowed = 0.01 * (np.abs(scalars.of(before)) + 0.01) if scalars.dtype.kind == "f" else 0
                if (scalars.distance(before, after) > allowed).any():
                    return True
        return False

    def fates(self, case: BareCase, seed: int, count: int) -> Iterator[tuple[str, str]]:
        text = self.runner.compile(self.clang, case.shader, Target.DXIL).code.decode()
        original = self.as_compiler(case, text)
        if (fate := self.judge(case, original)) != Verdict.PASS:
            raise Fault(Verdict.UNSUPPORTED, f"with no fault it is: {fate}")
        draws = [
            draw
            for other in (replace(case, seed=case.seed + n) for n in range(SEEDS))
            for draw in drawn_inputs(self.runner, other, self.dxc, self.device, original, strict(False)).draws
        ]
        possible = list(mutants(text))
        for edited, edit in random.Random(f"{case.name} {seed}").sample(possible, min(count, len(possible))):
            mutant = self.as_compiler(case, edited)
            yield (
                self.judge(case, mutant) if self.changes_output(draws, original, mutant) else UNCHANGED,
                edit,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent / "shaders")
    parser.add_argument("--mutants", type=int, default=10, help="for each shader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--compiler", default="clang-23")
    parser.add_argument("--name", action="append")
    options, total = parser.parse_args(), Counter[str]()
    paths = [p for p in sorted(options.folder.rglob("*.hlsl")) if p.stem in (options.name or [p.stem])]
    with closing(Runner(1)) as runner, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(runner, find_compiler(options.compiler), Path(scratch))
        for case in (case for path in paths for case in load_cases([str(path)])):
            assert isinstance(case, BareCase)
            try:
                for fate, edit in bench.fates(case, options.seed, options.mutants):
                    total[fate.partition(" (")[0]] += 1
                    if fate not in (FINDING, UNCHANGED):
                        print(f"{case.name}: {fate}: {edit}", flush=True)
            except Fault as fault:
                print(f"{case.name} is left out: {fault.detail[:200]}", flush=True)
    changed = total.total() - total[UNCHANGED]
    print(f"Of {changed} mutants that change an output, {total[FINDING] / max(changed, 1):.1%} are findings.")
    print(", ".join(f"{number} {fate}" for fate, number in total.most_common()))


if __name__ == "__main__":
    main()
