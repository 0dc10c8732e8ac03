"""The text of a test for lit, and what comes of running it."""

import re
import shlex
from dataclasses import dataclass

from shaderblame.compilers.llvm_tools import DRIVER, LLC, OPT, Command, Tools
from shaderblame.compilers.validation import validated
from shaderblame.formats.offload.errors import Malformed
from shaderblame.formats.offload.patterns import Patterns
from shaderblame.isolation import Died
from shaderblame.model import Binary, Fault, Form, Target, Verdict
from shaderblame.runner.builds import fault_of
from shaderblame.triage.regression.checks import Checks

VALIDATORS = {
    Target.SPIRV: (["spirv-tools"], "spirv-val --target-env vulkan1.3 --scalar-block-layout %t"),
    Target.DXIL: ([], "dxv %t"),
}
DRAFT = "A draft: it fails with the guilty compiler, and no fixed compiler has passed it."
GUESS = "It forbids the instruction at which the first value goes wrong. Check that a fix removes that."


@dataclass(frozen=True, slots=True)
class LitTest:
    folder: str
    command: Command
    source: str
    checks: Checks | None = None
    """Without any, the command must only succeed."""
    validated: Target | None = None

    @property
    def suffix(self) -> str:
        return ".ll" if self.command.tool in (OPT, LLC) else ".hlsl"

    def directives(self) -> list[str]:
        tool, arguments = self.command
        option = ("-Fc" if "-emit-llvm" in arguments else "-Fo") if tool == DRIVER else "-o"
        run = f"RUN: {tool} {shlex.join(arguments)} %s {option}"
        if self.checks:
            return [f"{run} - | FileCheck %s"]
        targets = {"spirv": "spirv", "dxil": "directx"}
        needs = [f"{name}-registered-target" for word, name in targets.items() if word in " ".join(arguments)]
        needs = needs if "-emit-obj" in arguments else []
        features, validator = VALIDATORS[self.validated] if self.validated else ([], "")
        requires = [f"REQUIRES: {', '.join(needs + features)}"] * bool(needs + features)
        return [*requires, f"{run} %t", *[f"RUN: {validator}"] * bool(validator)]

    def text(self, is_draft: bool = False) -> str:
        def comments(lines: list[str] | tuple[str, ...]) -> str:
            return "".join(f"{';' if self.suffix == '.ll' else '//'} {line}\n" for line in lines)

        groups, functions = self.checks[:2] if self.checks else ((), ())
        notes = [DRAFT, *[GUESS] * bool(self.checks and self.checks.is_guess)]
        parts = [comments(self.directives()), comments(notes * is_draft)]
        if functions:
            parts += [self.source, *(comments(lines) + f for lines, f in zip(groups, functions, strict=True))]
        else:
            parts += [*map(comments, groups), self.source]
        return "\n".join(filter(None, parts))

    def fault(self, tools: Tools) -> Fault | None:
        """It is `wrong` if FileCheck fails."""
        text = self.text()
        try:
            output = tools.run(self.command, text)
            if self.validated and (
                flaw := validated(Binary(Form(self.validated), output), tools.limits).flaw
            ):
                return Fault(Verdict.INVALID, *flaw)
            complaint = self.checks and Patterns(text).complaint(output.decode(errors="replace"))
        except Fault as fault:
            return fault
        except Died as death:
            return fault_of(death)
        except Malformed as error:
            return Fault(Verdict.UNSUPPORTED, str(error))
        return Fault(Verdict.WRONG, complaint) if complaint else None

    def stands_alone(self, guilty: Tools) -> bool:
        """Whether its failure shows the bug, with no fixed compiler to prove that it can pass."""
        if not self.checks:
            return True
        if not self.checks.folded:
            return self.checks.is_guess
        output = guilty.run(self.command, self.text()).decode(errors="replace")
        ends = re.findall(r"(?ms)^define [^\n]*test_.*?^  ([^\n]*)\n}", output)
        return bool(ends) and all(re.match(self.checks.folded, end) for end in ends)
