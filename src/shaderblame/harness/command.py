"""Run one test through the user's command, and read its verdict."""

import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass

import msgspec

from shaderblame.formats.taef_log import LogReader
from shaderblame.isolation import Died, Ending, Limits, command_line, run_program
from shaderblame.model import UsageError, Verdict

PLACEHOLDER = "{test}"
OUTPUT_KEPT = 6000


class Run(msgspec.Struct, frozen=True):
    verdict: Verdict
    output: str = ""


@dataclass(frozen=True, slots=True)
class Harness:
    device: str
    words: tuple[str, ...]

    def arguments(self, test: str) -> list[str]:
        return [word.replace(PLACEHOLDER, test) for word in self.words]

    def command(self, test: str) -> str:
        return command_line(self.arguments(test))

    def run(self, test: str, seconds: float) -> Run:
        try:
            status, output = run_program(self.arguments(test), Limits(seconds, sys.maxsize))
        except Died as death:
            verdict = Verdict.TIMEOUT if death.ending is Ending.TIMEOUT else Verdict.DEVICE_ERROR
            return Run(verdict, f"{death.output[-OUTPUT_KEPT:]}\nThe command {death.reason}.".lstrip())
        verdict = judge(status, output)
        return Run(verdict, "" if verdict is Verdict.PASS else output.replace("\0", "")[-OUTPUT_KEPT:])


def judge(status: int, output: str) -> Verdict:
    """TAEF's word counts before the exit status, which wrappers often lose."""
    reader = LogReader(output.splitlines())
    verdicts = [entry.verdict for entry in reader]
    if failed := [verdict for verdict in verdicts if verdict.failed]:
        return failed[0]
    if reader.totals.get("Failed"):
        return Verdict.WRONG
    if Verdict.PASS in verdicts or reader.totals.get("Passed"):
        return Verdict.PASS
    if verdicts or reader.totals or "No test cases were executed" in output:
        return (
            Verdict.SKIPPED
            if Verdict.SKIPPED in verdicts or reader.totals.get("Skipped")
            else Verdict.UNSUPPORTED
        )
    return Verdict.WRONG if status else Verdict.PASS


def parse_command(text: str, number: int) -> Harness:
    """`[DEVICE=]PROGRAM ARGUMENT...`, split as a shell would, and never given to one."""
    label = re.match(r"([\w.-]+)=", text)
    lexer = shlex.shlex(text[label.end() if label else 0 :], posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""
    try:
        words = tuple(lexer)
    except ValueError as error:
        raise UsageError(f"--command {text!r}: {str(error).lower()}") from None
    if not any(PLACEHOLDER in word for word in words[1:]):
        raise UsageError(f"--command {text!r} has no {PLACEHOLDER} among its arguments")
    if not shutil.which(words[0]):
        raise UsageError(f"--command: {words[0]} is not a program")
    return Harness(label[1] if label else f"device-{number}", words)
