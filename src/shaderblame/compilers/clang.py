"""Clang, whole or stopped at a stage."""

import functools
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import takewhile
from typing import Self

from shaderblame.compilers.base import OUTPUT, SOURCE, run_in_scratch
from shaderblame.compilers.clang_driver import FRONT_END_ONLY, QUIET, VERIFY, ClangDriver
from shaderblame.compilers.passes import (
    FIRST_MACHINE_PASS,
    PassRun,
    Step,
    Stop,
    plain_name,
    read_arguments,
    read_failing_pass,
    read_modules,
    read_runs,
    read_steps,
)
from shaderblame.compilers.signatures import VERIFIER, crashing_pass, generalise
from shaderblame.isolation import Died, Limits
from shaderblame.model import Binary, Fault, Form, Shader, Target, Verdict

__all__ = ["QUIET", "Clang"]

FIRST_WITH_OPT_DISABLE = 22
NO_LIMIT = -1
"""With this limit, LLVM lists the optional passes and skips none."""
REMEMBERED = 16
READER_ERROR = re.compile(r"error: (?:invalid LLVM IR input: )?(.+)(?:\n(?: *\d+ \|)? +([%a-z].*))?")
"""A message of LLVM's parser or verifier, with the instruction that it quotes."""
ONLY_FOR_HLSL = re.compile(r"(?m)^(?:-hlsl-entry\n|-fdx-rootsignature-).*\n")
"""The options that Clang refuses with IR as its input, in a command that has one word on each line."""
BACK_END_PASSES: dict[Hashable, list[str]] = {}
PASS_NAMES: dict[tuple[str, str], str] = {}
"""By build and class."""


def llvm_options(*options: str) -> list[str]:
    return [word for option in options for word in ("-mllvm", option)]


@dataclass(frozen=True)
class Clang(ClangDriver):
    stop: Stop | None = None
    pass_limit: int | None = None
    reads_ir: bool = False
    skipped: PassRun | None = None

    @property
    def settings(self) -> tuple[object, ...]:
        return *super().settings, self.stop, self.pass_limit, self.reads_ir, self.skipped

    def after_front_end(self, target: Target) -> Self:
        return self.before_back_end(target).without_optimiser()

    def without_optimiser(self) -> Self:
        return self.with_options(*FRONT_END_ONLY)

    def after_passes(self, target: Target, count: int) -> Self:
        return replace(self, ir_target=target, pass_limit=count)

    def before_back_end(self, target: Target) -> Self:
        return replace(self, ir_target=target)

    def stopped(self, target: Target, stop: Stop) -> Self:
        return replace(self, ir_target=target, stop=stop)

    def without_pass(self, target: Target, run: PassRun) -> Self:
        return replace(self, skipped=PassRun(run.name, in_back_end=run.in_back_end))

    def verifying(self) -> Self:
        return self.with_options(VERIFY)

    def with_lines(self) -> Self:
        return self.with_options("-Xclang", "-debug-info-kind=line-tables-only")

    def from_ir(self) -> Self:
        return replace(self, reads_ir=True)

    @property
    def pass_options(self) -> list[str]:
        options = [] if self.pass_limit is None else ["-mllvm", f"-opt-bisect-limit={self.pass_limit}"]
        if self.skipped and not self.skipped.in_back_end:
            options += ["-mllvm", f"-opt-disable={self.skipped.name}"]
        return options

    def invocation(self, shader: Shader, target: Target, *options: str) -> list[str]:
        if not self.reads_ir:
            return super().invocation(shader, target, *options)
        whole = replace(self, pass_limit=None, skipped=None)
        if not (job := whole.inner_job(shader, target, *QUIET, *options)):
            raise Fault(Verdict.UNSUPPORTED, f"{self.name} does not say how it calls its front end")
        for_ir = ONLY_FOR_HLSL.sub("", "\n".join((*job[1:], ""))).splitlines()
        return [str(self.path), *for_ir, *self.pass_options, "-o", OUTPUT, "-x", "ir", SOURCE]

    def verified(self, shader: Shader, target: Target, limits: Limits, quickly: bool) -> Binary:
        if self.skipped and self.skipped.in_back_end:
            return self.around(self.skipped.name, shader, target, limits)
        if self.skipped and self.major < FIRST_WITH_OPT_DISABLE:
            raise Fault(Verdict.UNSUPPORTED, f"{self.name} has no option to skip a pass")
        if self.ir_target and self.stop:
            return self.up_to(self.stop, shader, self.ir_target, limits, quickly)
        if self.ir_target and {FRONT_END_ONLY[1], VERIFY} <= set(self.options):
            # The verifier is a pass too, and so is turned off. Clang does verify the IR that it reads.
            binary = super().verified(shader, target, limits, quickly)
            if complaint := self.complaint_about(
                binary.code.decode(errors="replace"), shader, target, limits
            ):
                raise Fault(Verdict.INVALID, complaint, VERIFIER + generalise(complaint.partition("\n")[0]))
            return binary
        if quickly and self.ir_target and self.pass_limit is not None and not self.reads_ir:
            compiler, shader = self.past_front_end(shader, self.ir_target, limits)
            return compiler.compile(shader, target, limits)
        return super().verified(shader, target, limits, quickly)

    def around(self, name: str, shader: Shader, target: Target, limits: Limits) -> Binary:
        """The last module that the back end makes if it resumes after a pass, from the module before it.

        The result is IR and not a binary, since the target's format needs the work of most passes.
        """
        whole = replace(self, skipped=None)
        steps = whole.back_end_steps(shader, target, limits)
        names = [step.run.name for step in steps]
        if name not in names[1:]:
            raise Fault(Verdict.UNSUPPORTED, f"{self.name} cannot skip {name}")
        position = names.index(name)
        before = steps[position - 1].module
        later = f"-start-after={name}", f"-print-after={','.join(names[position:])}", "-print-module-scope"
        options = llvm_options(*later)
        resumed = whole.from_ir().without_optimiser()
        after = read_steps(resumed.messages(replace(shader, source=before), target, limits, *options))
        if not after or after[-1].run.name != names[-1]:
            raise Fault(Verdict.UNSUPPORTED, f"the back end of {self.name} does not finish without {name}")
        return Binary(Form.LLVM_IR, after[-1].module.encode())

    def up_to(self, stop: Stop, shader: Shader, target: Target, limits: Limits, quickly: bool) -> Binary:
        whole = replace(self, ir_target=None, stop=None)
        steps = whole.back_end_steps(shader, target, limits) if stop.run.in_back_end else ()
        runs = [step.run for step in steps] if stop.run.in_back_end else whole.passes(shader, target, limits)
        if (count := stop.passes_to_run(runs)) is None:
            whole.before_back_end(target).verified(shader, target, limits, quickly)  # it may say why
            raise Fault(Verdict.UNSUPPORTED, f"{self.name} does not get through {stop.run.name}")
        if steps and count:
            return Binary(Form.LLVM_IR, steps[count - 1].module.encode())
        build = whole.before_back_end(target) if steps else whole.after_passes(target, count)
        return build.verified(shader, target, limits, quickly)

    def past_front_end(self, shader: Shader, target: Target, limits: Limits) -> tuple[Self, Shader]:
        """The same job, from the front end's IR where it can be. Parsing the headers is most of a compile."""
        front_end = replace(self, ir_target=target, stop=None, pass_limit=None, skipped=None)
        if self.reads_ir or self.is_launcher or not (ir := front_end_ir(front_end, shader, target, limits)):
            return self, shader
        return self.from_ir(), replace(shader, source=ir, defines=())

    def can_serve(self, shader: Shader) -> bool:
        """LLVM counts bisected passes over a whole process."""
        return not self.reads_ir and self.pass_limit in (None, NO_LIMIT) and super().can_serve(shader)

    def messages_past_front_end(self, shader: Shader, target: Target, limits: Limits, *options: str) -> str:
        compiler, shader = self.past_front_end(shader, target, limits)
        return compiler.messages(shader, target, limits, *options)

    @functools.lru_cache(REMEMBERED)  # noqa: B019
    def passes(self, shader: Shader, target: Target, limits: Limits) -> list[PassRun]:
        return read_runs(self.after_passes(target, NO_LIMIT).messages_quickly(shader, target, limits))

    @functools.lru_cache(REMEMBERED)  # noqa: B019
    def back_end_steps(self, shader: Shader, target: Target, limits: Limits) -> list[Step]:
        if target not in self.back_ends:
            return []
        names = self.back_end_passes(shader, target, limits)
        over_ir = takewhile(lambda name: name != FIRST_MACHINE_PASS, names)
        options = llvm_options(f"-print-after={','.join(over_ir)}", "-print-module-scope")
        return read_steps(self.messages_quickly(shader, target, limits, *options))

    def changing_passes(self, shader: Shader, target: Target, limits: Limits) -> frozenset[str]:
        options = llvm_options("-print-changed=quiet", f"-filter-print-funcs={shader.entry}")
        messages = self.before_back_end(target).messages_quickly(shader, target, limits, *options)
        return frozenset(re.findall(r"(?m)^\*\*\* IR Dump After ([\w-]+)", messages))

    def back_end_passes(self, shader: Shader, target: Target, limits: Limits) -> list[str]:
        """Their names, which depend on the options and not on the source."""
        key = self.build, target, shader.flags, self.options
        if not BACK_END_PASSES.get(key):
            listing = self.messages_quickly(shader, target, limits, "-mllvm", "-debug-pass=Arguments")
            BACK_END_PASSES[key] = read_arguments(listing)
        return BACK_END_PASSES[key]

    def failing_back_end_pass(
        self, shader: Shader, target: Target, limits: Limits, dump: str = ""
    ) -> str | None:
        names = self.back_end_passes(shader, target, limits)
        # Two runs, since printing broken IR can crash before the pass that would have.
        options = "-debug-pass=Executions", f"-print-before={','.join(names)}"
        executions, banners = (
            self.messages_past_front_end(shader, target, limits, "-mllvm", each) for each in options
        )
        return read_failing_pass(executions, banners, names, crashing_pass(dump))

    def pass_name(self, printed: str, shader: Shader, target: Target, limits: Limits) -> str:
        if printed.islower():
            return printed

        def messages(option: str) -> str:
            return self.before_back_end(target).messages_past_front_end(
                shader, target, limits, "-mllvm", option
            )

        if (self.build, printed) not in PASS_NAMES:
            # LLVM has no listing of classes with names. Given a name, `-print-before` prints the class.
            names = set(re.findall(r"(?<=[(,])[a-z][\w-]+", messages("-print-pipeline-passes")))
            similar = get_close_matches(plain_name(printed), names, len(names) or 1, cutoff=0)
            fitting = (name for name in similar if f"Before {printed}" in messages(f"-print-before={name}"))
            PASS_NAMES[self.build, printed] = next(fitting, printed)
        return PASS_NAMES[self.build, printed]

    def around_required_pass(self, name: str, shader: Shader, target: Target, limits: Limits) -> list[str]:
        options = llvm_options(f"-print-before={name}", f"-print-after={name}", "-print-module-scope")
        messages = self.before_back_end(target).messages_past_front_end(shader, target, limits, *options)
        return read_modules(messages)[:2]

    def complaint_about(self, module: str, shader: Shader, target: Target, limits: Limits) -> str:
        reader = replace(self, options=FRONT_END_ONLY, ir_target=target, reads_ir=True, pass_limit=None)
        found = READER_ERROR.search(reader.messages(replace(shader, source=module), target, limits))
        return "\n  ".join(filter(None, found.groups())) if found else ""

    def breaking_pass(self, shader: Shader, target: Target, limits: Limits) -> str | None:
        options = VERIFY, "-Xclang", "-llvm-verify-each"
        messages = self.before_back_end(target).messages(shader, target, limits, *options)
        found = re.search(r'Broken \w+ found after pass "([^"<]+)', messages)
        return found[1] if found else None

    def warnings(self, shader: Shader, target: Target, limits: Limits) -> str:
        job = self.after_front_end(target).driver_job(shader, target, "-fno-crash-diagnostics")
        messages = run_in_scratch(job, shader.source, limits).messages
        return "\n".join(re.findall(rf"^{SOURCE}:\d+:\d+: warning: .*(?:\n .*)*", messages, re.MULTILINE))

    def expand(self, shader: Shader, target: Target, limits: Limits) -> str:
        job = self.before_back_end(target).invocation(shader, target, "-hlsl-no-stdinc")
        job[job.index("-emit-llvm")] = "-E"
        return run_in_scratch(job, shader.source, limits).code().decode(errors="replace")


@functools.lru_cache(REMEMBERED)
def front_end_ir(clang: Clang, shader: Shader, target: Target, limits: Limits) -> str:
    """With the order of each value's uses, on which some passes depend. Empty if it cannot be had."""
    if not clang.inner_job(shader, target, *QUIET):
        return ""
    options = *FRONT_END_ONLY, "-Xclang", "-emit-llvm-uselists"
    try:
        return clang.with_options(*options).compile_quickly(shader, target, limits).code.decode()
    except (Fault, Died, UnicodeError):
        return ""
