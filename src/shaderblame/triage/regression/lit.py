"""The text of a test for lit, and what comes of running it."""

import re
import shlex
from dataclasses import dataclass

from shaderblame.compilers.llvm_tools import DRIVER, LLC, OPT, Command, Tools
from shaderblame.compilers.validation import validated
from shaderblame.formats.offload.errors import Malformed
from shaderblame.formats.offload.patterns import Patterns
from shaderblame.isolation import Died
from shaderblame.model import Binary, Fault, Form, Verdict
from shaderblame.runner.builds import fault_of
from shaderblame.triage.regression.checks import Checks

SPIRV_VAL = "spirv-val --target-env vulkan1.3 --scalar-block-layout %t"
BACK_ENDS = {"spirv": "spirv-registered-target", "dxil": "directx-registered-target"}
DRAFT = "A draft: it fails with the guilty compiler, and no fixed compiler has run it."


@dataclass(frozen=True, slots=True)
class LitTest:
    folder: str
    command: Command
    source: str
    checks: Checks | None = None
    """If there are none, the test passes when the command succeeds."""
    validates_spirv: bool = False
    then: Command | None = None
    """A second command, through which the output goes before it is checked."""

    @property
    def suffix(self) -> str:
        return ".ll" if self.command.tool in (OPT, LLC) else ".hlsl"

    def directives(self) -> list[str]:
        tool, arguments = self.command
        option = ("-Fc" if "-emit-llvm" in arguments else "-Fo") if tool == DRIVER else "-o"
        run = f"RUN: {tool} {shlex.join(arguments)} %s {option}"
        if self.checks:
            then = f" | {self.then.tool} {shlex.join(self.then.arguments)}" if self.then else ""
            return [f"{run} -{then} | FileCheck %s"]
        # Clang's tests run in any build of LLVM. Those of a back end run only in one that has it.
        needs = [name for word, name in BACK_ENDS.items() if "-emit-obj" in arguments and word in run]
        needs += ["spirv-tools"] if self.validates_spirv else []
        requires = [f"REQUIRES: {', '.join(needs)}"] if needs else []
        return [*requires, f"{run} %t", *([f"RUN: {SPIRV_VAL}"] if self.validates_spirv else [])]

    def text(self, is_draft: bool = False) -> str:
        def comments(lines: list[str] | tuple[str, ...]) -> str:
            return "".join(f"{';' if self.suffix == '.ll' else '//'} {line}\n" for line in lines)

        groups, functions = self.checks[:2] if self.checks else ((), ())
        parts = [comments(self.directives()), comments([DRAFT] if is_draft else [])]
        if functions:
            parts += [self.source, *(comments(lines) + f for lines, f in zip(groups, functions, strict=True))]
        else:
            parts += [*map(comments, groups), self.source]
        return "\n".join(filter(None, parts))

    def output(self, tools: Tools) -> bytes:
        """Raises `Died` or a `Fault`."""
        output = tools.run(self.command, self.text())
        return tools.run(self.then, output.decode(errors="replace")) if self.then else output

    def fault(self, tools: Tools) -> Fault | None:
        """How the test fails with these tools, or None if it passes. A failure of FileCheck is `wrong`."""
        text = self.text()
        try:
            output = self.output(tools)
            if self.validates_spirv and (flaw := validated(Binary(Form.SPIRV, output), tools.limits).flaw):
                return Fault(Verdict.INVALID, *flaw)
            complaint = self.checks and Patterns(text).complaint(output.decode(errors="replace"))
        except Fault as fault:
            return fault
        except Died as death:
            return fault_of(death)
        except Malformed as error:
            return Fault(Verdict.UNSUPPORTED, str(error))
        return Fault(Verdict.WRONG, complaint) if complaint else None

    def accepts(self, output: str) -> bool:
        return not Patterns(self.text()).complaint(output)

    def why_it_can_pass(self, guilty: Tools) -> str:
        """Why a right compiler passes it, where no fixed one is at hand. Empty if that is not known."""
        if not self.checks:
            return "It only requires the command to succeed."
        if self.checks.folded:
            output = self.output(guilty).decode(errors="replace")
            ends = re.findall(r"(?ms)^define [^\n]*test_.*?^  ([^\n]*)\n}", output)
            if not ends or not all(re.match(self.checks.folded, end) for end in ends):
                return ""
        return self.checks.can_pass
