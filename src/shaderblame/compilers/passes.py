"""Parse LLVM's reports of the passes that it runs, and find a pass again in another shader's pipeline."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

BISECTED = re.compile(r"^BISECT: running pass \(\d+\) (.+?) on (.*)", re.MULTILINE)
DUMP = re.compile(r"^(?:# )?\*\*\* IR Dump After .*?\(([\w-]+)\) \*\*\*.*\n", re.MULTILINE)
MODULE = re.compile(r"(?m)^; ModuleID.*\n(?:(?!\S*(?:error|warning): |PLEASE|Stack dump|LLVM ERROR).*\n)*")
BANNER = re.compile(r"\*\*\* IR Dump Before (.+?) \(([\w-]+)\) \*\*\*")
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
    """The IR after that run."""


class Stop(NamedTuple):
    run: PassRun
    after: bool
    """Whether to stop just after that run, or just before it."""

    def passes_to_run(self, runs: Sequence[PassRun]) -> int | None:
        """How many of `runs` come before the stop. All runs of a loop pass at one position count as one."""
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
    """The same for a pass's class and its name, if they differ only in spelling: `GVNPass` and `gvn`."""
    return re.sub(r"<.*|Pass$|[-_ ]", "", name).lower()


def read_runs(messages: str) -> list[PassRun]:
    runs: list[PassRun] = []
    done: Counter[str] = Counter()
    for name, unit in BISECTED.findall(messages):
        loop, _, function = unit.rpartition(" in function ")
        runs.append(PassRun(name, function, done[function]))
        done[function] += not loop
    return runs


def read_arguments(listing: str) -> list[str]:
    """The names of the back end's passes, from the output of `-debug-pass=Arguments`."""
    arguments = " ".join(re.findall(r"Pass Arguments:(.*)", listing))
    return list(dict.fromkeys(re.findall(r" -([\w-]+)", arguments)))


def before_first_error(messages: str) -> str:
    """A back end goes on after an error, and what it does then means nothing."""
    error = FIRST_ERROR.search(messages)
    return messages[: error.start()] if error else messages


def read_steps(messages: str) -> list[Step]:
    """From the output of `-print-after`. Of several prints of one pass in a row, the last counts."""
    _, *parts = DUMP.split(before_first_error(messages))
    steps: list[Step] = []
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        if module := MODULE.search(text):
            if steps and steps[-1].run.name == name:
                steps.pop()
            steps.append(Step(PassRun(name, "", len(steps), in_back_end=True), module[0]))
    return steps


def read_modules(messages: str) -> list[str]:
    """The modules that the optimiser prints for `-print-before` and `-print-after`."""
    return [found[0] for dump in re.split(r"; \*\*\* IR Dump .*", messages) if (found := MODULE.search(dump))]


def read_failing_pass(
    executions: str, banners: str = "", names: Sequence[str] = (), from_stack_dump: str | None = None
) -> str | None:
    """The pass that is running at the first error, from `-debug-pass=Executions` and `-print-before`.

    The first option gives its description, "DXIL Op Lowering", and the second its name, `dxil-op-lower`.
    A stack dump has the last word, since a crash that comes from bad memory can move with these options.
    A pass that prints no IR is matched with `names` by its words, or else keeps its description.
    """
    started = EXECUTING.findall(before_first_error(executions))
    if not (description := from_stack_dump or next(reversed(started), None)):
        return None
    similar = (name for name in names if all(word[:5] in description.lower() for word in name.split("-")))
    name = dict(BANNER.findall(banners)).get(description) or max(similar, key=len, default=description)
    return None if name.startswith("Unnamed pass") else name
