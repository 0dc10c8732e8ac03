"""Clang's fast path against its plain command.

For each suite it prints a shader's CPU time both ways, ours included, and how often the code is the same.
"""

import argparse
import random
import re
import resource

from shaderblame.api.job import select
from shaderblame.compilers import clang_servers, find_compiler
from shaderblame.compilers.disassembly import disassembly
from shaderblame.isolation import Died, Limits
from shaderblame.model import Fault, Target, Verdict
from shaderblame.suites import shaders_of

NAMES = re.compile(r'(?m)^(;|source_filename).*|(?<=[\w">])(\.\d+)+(?![\de])|"')
"""Comments, and the numbers that LLVM appends to names over a whole process."""


def cpu_seconds():
    clang_servers.POOL.close()  # a child's time counts once it has ended
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def measured(compile, shaders):
    start, outcomes = cpu_seconds(), []
    for shader in shaders:
        try:
            outcomes.append(compile(shader, Target.DXIL, Limits()))
        except Fault as fault:
            outcomes.append(fault.verdict)
        except Died:
            outcomes.append(Verdict.COMPILER_CRASH)
    return outcomes, (cpu_seconds() - start) * 1000 / len(shaders)


def comparable(outcome):
    if isinstance(outcome, Verdict):
        return outcome
    return NAMES.sub("", disassembly(outcome, Limits())).split()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=["operators", "random"])
    parser.add_argument("--compiler", default="clang-snapshot")
    parser.add_argument("--shaders", type=int, default=100)
    arguments = parser.parse_args()
    clang = find_compiler(arguments.compiler)
    for suite in arguments.suites:
        cases = list(select([suite], {"count": arguments.shaders}))
        cases = random.Random(0).sample(cases, min(len(cases), arguments.shaders))
        shaders = shaders_of(cases, Target.DXIL, clang.features)[: arguments.shaders]
        (plain, slow), (quick, fast) = (
            measured(way, shaders) for way in (clang.compile, clang.compile_quickly)
        )
        same = sum(comparable(one) == comparable(other) for one, other in zip(plain, quick, strict=True))
        times = f"plain {slow:.0f} ms, fast {fast:.0f} ms, {slow / fast:.1f}x"
        print(f"{suite}: {times}; {same} of {len(shaders)} the same")


if __name__ == "__main__":
    main()
