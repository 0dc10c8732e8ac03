"""How many seeded mutations of the operator templates the `operators` suite catches.

python benchmarks/mutations.py [--mutants N] [--seed N] [--family FILE_STEM]... [--list]

A mutant is one small edit to the source of one shader, built by DXC and run on the reference device. Edits
that do not compile, or that leave the binary as it was, are drawn again. Only the mutated shader's own tests
may catch it, although an edit to the template would face those of every other variant too.

A mutant that passes them still changes behaviour if any output element differs from the original's, by
however little, in those tests or in the same tests with other seeds. That cannot see an input that no seed
draws, so the last line gives the share caught if every mutant changed behaviour.
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.model import Buffers, Fault, Shader, Target, Test, Verdict
from shaderblame.runner import Runner
from shaderblame.suites.operators.cases import OperatorCase, cases_of
from shaderblame.suites.operators.family import Family, load_family
from shaderblame.suites.operators.templates import FAMILIES

OTHER_SEEDS = 5
STEP_LIMIT = 200_000  # ends an endless loop soon, and by a count, which a busy machine cannot change
SWAPS = {
    "+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "+=": "=", "-=": "+=", "*=": "+=", "/=": "*=",
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||", "||": "&&",
    "<<": ">>", ">>": "<<", "&": "|", "|": "&", "^": "|", "~": "", "!": "", "true": "false", "false": "true",
    ".x": ".y", ".y": ".x", ".z": ".w", ".w": ".z", ".xy": ".yx", ".yx": ".xy", ".zw": ".wz", ".wz": ".zw",
    "min": "max", "max": "min", "all": "any", "abs": "", "floor": "ceil", "ceil": "floor", "exp": "exp2",
    "log": "log2", "sqrt": "rsqrt", "sin": "cos", "cos": "sin", ".low": ".high", ".high": ".low",
}  # fmt: skip
TOKEN = re.compile(r"//.*|^#(?!define).*|\d+\.\d+f|\.?\w+|\+\+|<<|>>|&&|\|\||[-+*/<>=!]=|\S", re.MULTILINE)
STATEMENT = re.compile(r"(?<=    )(?:[\w.\[\]]+ [-+*/]?= .*|\w+\(.*\)|return|continue)(?=;$)", re.MULTILINE)

WRONG, FAULTED, MISSED, UNCHANGED, UNSUPPORTED = "wrong", "faulted", "missed", "unchanged", "unsupported"


@dataclass(frozen=True, slots=True)
class Edit:
    start: int
    end: int
    text: str

    def applied(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]

    def shown(self, source: str) -> str:
        before, after = source[: self.start].rpartition("\n")[2], source[self.end :].partition("\n")[0]
        return f"{before}[[{source[self.start : self.end]} -> {self.text}]]{after}".strip()


def edits(source: str) -> Iterator[Edit]:
    """Swap an operator, a component or an intrinsic; add 1 to a literal; drop a statement."""
    for token in TOKEN.finditer(source):
        if token[0] in SWAPS:
            yield Edit(*token.span(), SWAPS[token[0]])
        elif re.fullmatch(r"\d+(u|\.\d+f)?", token[0]):
            yield Edit(*token.span(), f"({token[0]} + 1)")
    for statement in STATEMENT.finditer(source):
        yield Edit(*statement.span(), "")


class Setup:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.dxc = runner, find_compiler("dxc")
        self.device = replace(find_device("reference"), arguments=(32, STEP_LIMIT))
        self.features = runner.features(self.dxc, self.device)

    def draw(self, family: Family, generator: random.Random, count: int) -> list[tuple[int, Edit]]:
        possible = list(edits(family.shaders[0].source))
        drawn: list[tuple[int, Edit]] = []
        while len(drawn) < count:
            variant, edit = generator.randrange(len(family.shaders)), generator.choice(possible)
            if (variant, edit) not in drawn and self.changes_binary(family.shaders[variant], edit):
                drawn.append((variant, edit))
        return drawn

    def changes_binary(self, shader: Shader, edit: Edit) -> bool:
        original = self.runner.compile(self.dxc, shader, Target.DXIL)
        try:
            return self.runner.compile(self.dxc, mutated(shader, edit), Target.DXIL) != original
        except Fault:
            return False

    def outputs(self, test: Test, shader: Shader) -> Buffers:
        dispatches = (
            replace(d, shader=shader) if d.shader.name == shader.name else d for d in test.dispatches
        )
        return self.runner.outputs(replace(test, dispatches=tuple(dispatches)), self.dxc, self.device)

    def verdict(self, case: OperatorCase, shader: Shader) -> Verdict:
        test = case.build(self.features)
        try:
            buffers = self.outputs(test, shader)
        except Fault as fault:
            return fault.verdict
        return Verdict.WRONG if any(check.mismatches(buffers) for check in test.checks) else Verdict.PASS

    def differs(self, case: OperatorCase, shader: Shader, mutant: Shader) -> bool:
        test = case.build(self.features)
        before = self.outputs(test, shader)
        try:
            after = self.outputs(test, mutant)
        except Fault:
            return True
        return not all(np.array_equal(check.actual(before), check.actual(after)) for check in test.checks)

    def fate(self, shader: Shader, edit: Edit, cases: list[OperatorCase]) -> str:
        mutant = mutated(shader, edit)
        for case in cases:
            if (verdict := self.verdict(case, mutant)) is Verdict.PASS:
                continue
            if self.verdict(case, shader) is not Verdict.PASS:
                raise SystemExit(f"{case.name} fails with no mutation")
            return {Verdict.WRONG: WRONG, Verdict.UNSUPPORTED: UNSUPPORTED}.get(verdict, FAULTED)
        reseeded = (replace(case, seed=seed) for seed in range(1 + OTHER_SEEDS) for case in cases)
        return MISSED if any(self.differs(case, shader, mutant) for case in reseeded) else UNCHANGED

    def fates(self, family: Family, seed: int, count: int) -> list[tuple[str, str]]:
        cases, found = list(cases_of(family, 0)), []
        for variant, edit in self.draw(family, random.Random(f"{family.name} {seed}"), count):
            shader = family.shaders[variant]
            fate = self.fate(shader, edit, [case for case in cases if case.variant == variant])
            found.append((fate, f"{shader.name}: {edit.shown(shader.source)}"))
        return found


def mutated(shader: Shader, edit: Edit) -> Shader:
    return replace(shader, source=edit.applied(shader.source))


def main() -> None:
    stems = sorted(template.stem for template in FAMILIES.glob("*.hlsl"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mutants", type=int, default=30, help="for each family")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--family", action="append", choices=stems)
    parser.add_argument("--list", action="store_true", help="also show the mutants that seem unchanged")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    total: Counter[str] = Counter()
    with closing(Runner(options.jobs)) as runner:
        setup, families = Setup(runner), map(load_family, options.family or stems)
        for family, fates in runner.map(lambda f: setup.fates(f, options.seed, options.mutants), families):
            counts = Counter(fate for fate, _ in fates)
            total += counts
            print(
                f"{family.name}: {', '.join(f'{n} {fate}' for fate, n in counts.most_common())}", flush=True
            )
            for fate, description in sorted(fates):
                if fate in (MISSED, UNSUPPORTED) or (options.list and fate == UNCHANGED):
                    print(f"    {fate} {description}", flush=True)
    caught, changed = total[WRONG] + total[FAULTED], total.total() - total[UNCHANGED]
    print(f"Caught {caught} of the {changed} mutants that change behaviour: {caught / changed:.1%}")
    print(f"  {total[WRONG]} by a wrong result, {total[FAULTED]} by undefined behaviour or an endless loop")
    print(
        f"  {total[UNCHANGED]} more changed no output. Of all {total.total()}: {caught / total.total():.1%}"
    )


if __name__ == "__main__":
    main()
