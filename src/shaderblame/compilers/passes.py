"""Read what LLVM says of its passes, and find the same place in another shader's pipeline."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

BISECTED = re.compile(r"^BISECT: running pass \(\d+\) (.+?) on (.*)", re.MULTILINE)
DUMP = re.compile(r"^(?:# )?\*\*\* IR Dump After .*?\(([\w-]+)\) \*\*\*.*\n", re.MULTILINE)
MODULE = re.compile(r"(?m)^; ModuleID.*\n(?:(?!\S*(?:error|warning): |PLEASE|Stack dump|LLVM ERROR).*\n)*")
EXECUTING = re.compile(r"Executing Pass '(.+?)' on ")
FIRST_ERROR = re.compile(r"(?m)^\S*(?:fatal )?error: |^LLVM ERROR|^PLEASE|^Stack dump")
FIRST_MACHINE_PASS = "irtranslator"


class PassRun(NamedTuple):
    """One run of a pass. Unlike its number, this changes little from one shader to the next."""

    name: str
    function: str = ""
    position: int = 0
    """How many passes have run over that whole function before it."""
    in_back_end: bool = False


class Step(NamedTuple):
    run: PassRun
    module: str
    """What it leaves."""


class Stop(NamedTuple):
    run: PassRun
    after: bool
    """Else just before it."""

    def passes_to_run(self, runs: Sequence[PassRun]) -> int | None:
        """How many of these to run. A pass over loops counts with all its runs at one position."""
        named = [run for run in runs if plain_name(run.name) == plain_name(self.run.name)]
        if not named:
            return None
        nearest = min(
            reversed(named),
            key=lambda run: (run.function != self.run.function, abs(run.position - self.run.position)),
        )
        counts = [count for count, run in enumerate(runs, 1) if run == nearest]
        return counts[-1] if self.after else counts[0] - 1


def plain_name(name: str) -> str:
    """Equal for `JumpThreadingPass`, as Clang 21 says, and `jump-threading`."""
    return re.sub(r"<.*|Pass$|[-_ ]", "", name).lower()


def read_runs(messages: str) -> list[PassRun]:
    runs: list[PassRun] = []
    done: Counter[str] = Counter()
    for name, unit in BISECTED.findall(messages):
        loop, _, function = unit.rpartition(" in function ")
        runs.append(PassRun(name, function, done[function]))
        done[function] += not loop
    return runs


def read_ir_passes(listing: str) -> list[str]:
    """From the output of `-debug-pass=Arguments`."""
    arguments = " ".join(re.findall(r"Pass Arguments:(.*)", listing)).partition(FIRST_MACHINE_PASS)[0]
    return list(dict.fromkeys(re.findall(r" -([\w-]+)", arguments)))


def read_steps(messages: str) -> list[Step]:
    """A pass over functions prints the module after each of them, and the last print in a row counts."""
    _, *parts = DUMP.split(messages)
    steps: list[Step] = []
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        if module := MODULE.search(text):
            if steps and steps[-1].run.name == name:
                steps.pop()
            steps.append(Step(PassRun(name, "", len(steps), in_back_end=True), module[0]))
    return steps


def read_failing_pass(messages: str) -> str | None:
    """From the output of `-debug-pass=Executions`."""
    error = FIRST_ERROR.search(messages)
    started = EXECUTING.findall(messages[: error.start()] if error else messages)
    return started[-1] if started else None
