"""Run the commands of LLVM's own tests with one build of Clang."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from shaderblame.compilers.base import OUTPUT, SOURCE, Compiler, run_compiler
from shaderblame.compilers.clang import QUIET, Clang
from shaderblame.compilers.passes import plain_name, read_steps
from shaderblame.isolation import Limits, run_program
from shaderblame.model import Fault, Shader, Target, Verdict

FRONT_END, DRIVER, OPT, LLC = "%clang_cc1", "%clang_dxc", "opt", "llc"
WITH_VALUE = ("-triple", "-hlsl-entry", "-mllvm")
MEANINGFUL = re.compile(r"-O\d|-std=|-fnative-|-f(?:matrix|spv|vk|dx|hlsl)-|-finclude-default-header")


class Command(NamedTuple):
    """Without its input and output."""

    tool: str
    arguments: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Tools:
    clang: Clang
    limits: Limits

    def front_end_arguments(self, shader: Shader, target: Target) -> tuple[str, ...]:
        """Those of the driver's that decide the code. Empty if it does not say."""
        job = self.clang.inner_job(shader, target, *QUIET)
        options = (pair if pair[0] in WITH_VALUE else pair[:1] for pair in pairwise((*job, "")))
        kept = dict.fromkeys(each for each in options if each[1:] or MEANINGFUL.match(each[0]))
        return tuple(word for option in kept for word in option)

    def program(self, name: str) -> Path | None:
        folders = self.clang.path.parent, self.clang.path.resolve().parent
        paths = (folder / (name + ".exe" * (self.clang.path.suffix == ".exe")) for folder in folders)
        return next((path for path in paths if path.is_file()), None)

    def run(self, command: Command, text: str) -> bytes:
        """Its output. Raises `Died`, or a `Fault`, which is `unsupported` if the tool is not at hand."""
        clang, arguments = self.clang, command.arguments
        local = ["-internal-isystem", str(clang.headers), "-w"]
        if command.tool == FRONT_END:
            words = [str(clang.path), "-cc1", *local, *arguments, "-o", OUTPUT, SOURCE]
        elif command.tool == DRIVER:
            passed_on = [word for option in local for word in ("-Xclang", option)]
            output = "-Fc" if "-emit-llvm" in arguments else "-Fo"
            words = [str(clang.path), "--driver-mode=dxc", *passed_on, *arguments, SOURCE, output, OUTPUT]
        elif program := self.program(command.tool):
            words = [str(program), *arguments, "-o", OUTPUT, SOURCE]
        else:
            return self.in_back_end(command, text)
        return run_compiler(words, text, self.limits)[0]

    def in_back_end(self, command: Command, module: str) -> bytes:
        """Clang has the passes that `llc` runs, and can show the IR after one of them."""
        settings = dict(word.partition("=")[::2] for word in command.arguments)
        if "-mtriple" not in settings:
            raise Fault(Verdict.UNSUPPORTED, f"there is no {command.tool} beside {self.clang.name}")
        level = next((word for word in settings if re.fullmatch(r"-O\d", word)), "-O2")
        options = [word for word in command.arguments if word.startswith("-spirv-")]
        if command.tool == OPT:
            options += [f"-print-after={settings['-passes']}", "-print-module-scope"]
        words = [str(self.clang.path), "-cc1", "-triple", settings["-mtriple"], level, "-disable-llvm-passes"]
        words += [word for option in options for word in ("-mllvm", option)]
        code, messages = run_compiler(
            [*words, "-emit-obj", "-o", OUTPUT, "-x", "ir", SOURCE], module, self.limits
        )
        if command.tool == LLC:
            return code
        if not (steps := read_steps(messages)):
            raise Fault(Verdict.UNSUPPORTED, f"{self.clang.name} does not run {settings['-passes']}")
        return steps[-1].module.encode()

    def spelling(self, name: str) -> str | None:
        """Of an optimiser's pass, for `opt -passes`. None without an `opt` that knows it."""
        if not (opt := self.program(OPT)):
            return None
        known = re.findall(r"(?m)^ +([\w-]+)", run_program([opt, "--print-passes"], self.limits)[1])
        return next((each for each in known if plain_name(each) == plain_name(name)), None)


def tools_of(compiler: Compiler, limits: Limits) -> Tools | None:
    return Tools(compiler, limits) if isinstance(compiler, Clang) else None
