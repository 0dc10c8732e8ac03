"""Clang in its DXC-compatible mode, whole or stopped at a stage."""

import functools
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from shaderblame import cache
from shaderblame.compilers import clang_servers
from shaderblame.compilers.base import OUTPUT, SOURCE, run_compiler, run_in_scratch, shader_options
from shaderblame.compilers.identity import build_identity, shared_libraries
from shaderblame.compilers.passes import (
    PassRun,
    Step,
    Stop,
    read_failing_pass,
    read_ir_passes,
    read_runs,
    read_steps,
)
from shaderblame.compilers.signatures import BROKEN_IR, first_error
from shaderblame.isolation import Died, Limits, run_program
from shaderblame.model import Binary, Fault, Features, Form, Shader, Target, UsageError, Verdict
from shaderblame.toolchains import pinned

FIRST_WITH_EXTENSION_OPTION = 22
VERIFY = "-fverify-intermediate-code"
QUIET = ("-Xclang", "-w", "-fno-crash-diagnostics")
FRONT_END_ONLY = ("-Xclang", "-disable-llvm-passes")
REMEMBERED = 16


@dataclass(frozen=True, slots=True)
class Clang:
    name: str
    version: str
    build: str
    path: Path
    major: int
    back_ends: frozenset[Target]
    headers: Path
    """Its HLSL headers. Those in `borrowed_headers` are not its own, and it must be told of them."""
    borrowed_headers: bool
    is_launcher: bool = False
    """Whether the path is a script or a launcher, which must see every compile."""
    options: tuple[str, ...] = ()
    ir_target: Target | None = None
    """If set, the output is the IR for this target, whichever device will run it."""
    stop: Stop | None = None
    pass_limit: int | None = None
    reads_ir: bool = False
    features: ClassVar[Features] = frozenset({"Clang"})
    from_source: ClassVar[bool] = True

    @property
    def identity(self) -> str:
        stage = self.options, self.ir_target, self.stop, self.pass_limit, self.reads_ir
        return cache.key(self.build, repr(stage)) if any(stage) else self.build

    def with_options(self, *options: str) -> Self:
        return replace(self, options=self.options + options)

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

    def verifying(self) -> Self:
        if FRONT_END_ONLY[1] in self.options:  # that would turn the verifier off too
            at = self.options.index(FRONT_END_ONLY[1])
            return replace(
                self, options=(*self.options[: at - 1], *self.options[at + 1 :], VERIFY), pass_limit=0
            )
        return self.with_options(VERIFY)

    def with_lines(self) -> Self:
        return self.with_options("-Xclang", "-debug-info-kind=line-tables-only")

    def from_ir(self) -> Self:
        return replace(self, reads_ir=True)

    def form(self, target: Target) -> Form:
        return Form.LLVM_IR if self.ir_target or target not in self.back_ends else Form(target)

    @property
    def limit_option(self) -> list[str]:
        return [] if self.pass_limit is None else ["-mllvm", f"-opt-bisect-limit={self.pass_limit}"]

    def arguments(self, shader: Shader, target: Target) -> list[str]:
        options = [*shader_options(shader, self.ir_target or target), *self.options, *self.limit_option]
        if (self.ir_target or target) is Target.SPIRV and self.major >= FIRST_WITH_EXTENSION_OPTION:
            options.append("-fspv-extension=DXC")  # else it uses extensions that drivers lack
        output = ["-Xclang", "-emit-llvm", "-Fc"] if self.form(target) is Form.LLVM_IR else ["-Fo"]
        return [*options, SOURCE, *output, OUTPUT]

    def command(self, shader: Shader, target: Target) -> list[str]:
        return ["clang", "--driver-mode=dxc", *self.arguments(shader, target)]

    def driver_job(self, shader: Shader, target: Target, *options: str) -> list[str]:
        headers = ["-Xclang", "-internal-isystem", "-Xclang", str(self.headers)] * self.borrowed_headers
        return [str(self.path), "--driver-mode=dxc", *headers, *self.arguments(shader, target), *options]

    def inner_job(self, shader: Shader, target: Target, *options: str) -> tuple[str, ...]:
        """What the driver would run, without defines, input and output. Empty if it does not say."""
        return dry_run(tuple(self.driver_job(replace(shader, defines=()), target, *options)), self.build)

    def invocation(self, shader: Shader, target: Target, *options: str) -> list[str]:
        if not self.reads_ir:
            return self.driver_job(shader, target, *QUIET, *options)
        if not (job := replace(self, pass_limit=None).inner_job(shader, target, *QUIET, *options)):
            raise Fault(Verdict.UNSUPPORTED, f"{self.name} does not say how it calls its front end")
        return [str(self.path), *job[1:], *self.limit_option, "-o", OUTPUT, "-x", "ir", SOURCE]

    def messages(self, shader: Shader, target: Target, limits: Limits, *options: str) -> str:
        """Whether or not it finishes."""
        try:
            return run_in_scratch(self.invocation(shader, target, *options), shader.source, limits)[2]
        except Died as death:
            return death.output

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        return self.verified(shader, target, limits, quickly=False)

    def compile_quickly(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        return self.verified(shader, target, limits, quickly=True)

    def verified(self, shader: Shader, target: Target, limits: Limits, quickly: bool) -> Binary:
        """A release build does not check its own IR unless it is asked to."""

        def code(*options: str) -> bytes:
            if quickly and self.can_serve(shader):
                job = self.inner_job(shader, target, *QUIET, *options)
                if job and (output := clang_servers.compile_with(job, self.build, shader, limits)):
                    return output
            return run_compiler(self.invocation(shader, target, *options), shader.source, limits)[0]

        if self.ir_target and self.stop:
            return self.up_to(self.stop, shader, self.ir_target, limits, quickly)
        if quickly and self.ir_target and self.pass_limit is not None and not self.reads_ir:
            compiler, shader = self.past_front_end(shader, self.ir_target, limits)
            return compiler.compile(shader, target, limits)
        if self.ir_target:
            return Binary(Form.LLVM_IR, code())
        if target is Target.SPIRV and target not in self.back_ends:
            raise Fault(Verdict.UNSUPPORTED, f"{self.name} was built without the SPIR-V back end")
        try:
            return Binary(self.form(target), code(VERIFY))
        except Fault as fault:
            if not BROKEN_IR.search(fault.detail):
                raise
            with suppress(Fault, Died):  # a pass that crashes on invalid IR is not at fault
                return Binary(self.form(target), code(), True, (fault.detail, fault.signature))
            raise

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
        front_end = replace(self, ir_target=target, stop=None, pass_limit=None)
        if self.reads_ir or self.is_launcher or not (ir := front_end_ir(front_end, shader, target, limits)):
            return self, shader
        return self.from_ir(), replace(shader, source=ir, defines=())

    def can_serve(self, shader: Shader) -> bool:
        """A define could change the headers, and LLVM counts bisected passes over a whole process."""
        in_headers = words_in(self.headers, self.build)
        return not (
            self.is_launcher
            or self.reads_ir
            or any(name.partition("(")[0] in in_headers for name, _ in shader.defines)
            or self.pass_limit is not None
        )

    def messages_past_front_end(self, shader: Shader, target: Target, limits: Limits, *options: str) -> str:
        compiler, shader = self.past_front_end(shader, target, limits)
        return compiler.messages(shader, target, limits, *options)

    @functools.lru_cache(REMEMBERED)  # noqa: B019
    def passes(self, shader: Shader, target: Target, limits: Limits) -> list[PassRun]:
        return read_runs(self.after_passes(target, -1).messages_past_front_end(shader, target, limits))

    @functools.lru_cache(REMEMBERED)  # noqa: B019
    def back_end_steps(self, shader: Shader, target: Target, limits: Limits) -> list[Step]:
        if target not in self.back_ends:
            return []
        listing = self.messages_past_front_end(shader, target, limits, "-mllvm", "-debug-pass=Arguments")
        options = f"-print-after={','.join(read_ir_passes(listing))}", "-mllvm", "-print-module-scope"
        return read_steps(self.messages_past_front_end(shader, target, limits, "-mllvm", *options))

    def failing_back_end_pass(self, shader: Shader, target: Target, limits: Limits) -> str | None:
        options = "-mllvm", "-debug-pass=Executions"
        return read_failing_pass(self.messages_past_front_end(shader, target, limits, *options))

    def complaint_about(self, module: str, shader: Shader, target: Target, limits: Limits) -> str:
        reader = self.from_ir().after_passes(target, 0).verifying()
        try:
            reader.compile(replace(shader, source=module), target, limits)
        except Fault as fault:
            return first_error(fault.detail) if fault.verdict.failed else ""
        return ""

    def breaking_pass(self, shader: Shader, target: Target, limits: Limits) -> str | None:
        options = VERIFY, "-Xclang", "-llvm-verify-each"
        messages = self.before_back_end(target).messages(shader, target, limits, *options)
        found = re.search(r'Broken \w+ found after pass "([^"<]+)', messages)
        return found[1] if found else None

    def warnings(self, shader: Shader, target: Target, limits: Limits) -> str:
        job = self.after_front_end(target).driver_job(shader, target, "-fno-crash-diagnostics")
        messages = run_in_scratch(job, shader.source, limits)[2]
        return "\n".join(re.findall(rf"^{SOURCE}:\d+:\d+: warning: .*(?:\n .*)*", messages, re.MULTILINE))

    def expand(self, shader: Shader, target: Target, limits: Limits) -> str:
        job = self.before_back_end(target).invocation(shader, target, "-hlsl-no-stdinc")
        job[job.index("-emit-llvm")] = "-E"
        return run_compiler(job, shader.source, limits)[0].decode(errors="replace")


@functools.lru_cache(REMEMBERED)
def front_end_ir(clang: Clang, shader: Shader, target: Target, limits: Limits) -> str:
    """With the order of each value's uses, on which some passes depend. Empty if it cannot be had."""
    if not clang.inner_job(shader, target, *QUIET):
        return ""
    options = *FRONT_END_ONLY, "-Xclang", "-emit-llvm-uselists"
    try:
        ir = clang.with_options(*options).compile_quickly(shader, target, limits).code.decode()
    except (Fault, Died, UnicodeError):
        return ""
    return re.sub(r"(?m)^source_filename = .*", f'source_filename = "{SOURCE}"', ir)


@functools.lru_cache
def dry_run(driver_job: tuple[str, ...], build: str) -> tuple[str, ...]:
    answer = run_in_scratch([*driver_job, "-###"], "", Limits())[2]
    words = next((shlex.split(line) for line in answer.splitlines() if '"-cc1"' in line), [])
    if words[-3:] != ["-x", "hlsl", SOURCE] or "-o" not in words:
        return ()
    words = [re.sub(r"(?<=-compilation-dir=).*", ".", word) for word in words]  # it was a scratch folder
    output = words.index("-o")
    return (*words[:output], *words[output + 2 : -3])


@functools.cache
def words_in(headers: Path, build: str) -> frozenset[str]:
    texts = (file.read_text(encoding="utf-8") for file in header_files(headers))
    return frozenset(word for text in texts for word in re.findall(r"\w+", re.sub(r"//.*", "", text)))


def header_files(folder: Path) -> list[Path]:
    return [file for pattern in ("hlsl*", "hlsl/*") for file in folder.glob(pattern) if file.is_file()]


def pinned_clang(name: str) -> Clang:
    pin, (path, headers) = pinned.CLANGS[name], pinned.clang(name)
    version = f"clang {pin.version} (conda-forge; HLSL headers of {pin.headers_version})"
    major = int(pin.version.partition(".")[0])
    return Clang(name, version, cache.key(pin), path, major, frozenset({Target.SPIRV}), headers, True)


def own_clang(name: str, path: Path, version: str, major: int) -> Clang:
    def ask(*question: str) -> str:
        return run_program([path, "--driver-mode=gcc", *question], Limits())[1]

    targets = ask("--print-targets").split()
    headers = Path(ask("-print-resource-dir").strip()) / "include"
    if borrowed := not (headers / "hlsl.h").exists():
        if f"clang-{major}" not in pinned.CLANGS:
            raise UsageError(f"{name} has no hlsl.h in {headers}. Build it with -DCLANG_ENABLE_HLSL=ON.")
        headers = pinned.clang(f"clang-{major}")[1]
    # The path may be a script or a launcher. The driver's dry run names the real program.
    named = re.findall(r'^ *"([^"]+)" "-cc1"', ask("-###", "-E", "-x", "c", "-"), re.MULTILINE)
    programs = [path, *map(Path, named)]
    libraries = [library for program in programs for library in shared_libraries(program)]
    build = build_identity(version, [*programs, *libraries, *header_files(headers)])
    back_ends = frozenset(target for target in Target if target in targets)
    is_launcher = not (named and Path(named[0]).exists() and path.samefile(named[0]))
    return Clang(name, version, build, path, major, back_ends, headers, borrowed, is_launcher)
