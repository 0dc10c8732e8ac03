"""Clang in its DXC-compatible mode, whole or stopped at a stage."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from shaderblame import cache
from shaderblame.compilers.base import OUTPUT, SOURCE, run_compiler, shader_options
from shaderblame.compilers.identity import build_identity, shared_libraries
from shaderblame.compilers.validation import validated
from shaderblame.isolation import Limits, run_program
from shaderblame.model import Binary, Fault, Features, Form, Shader, Target, UsageError, Verdict
from shaderblame.toolchains import pinned

FIRST_WITH_EXTENSION_OPTION = 22


@dataclass(frozen=True, slots=True)
class Clang:
    name: str
    version: str
    identity: str
    path: Path
    major: int
    back_ends: frozenset[Target]
    headers: Path | None
    """HLSL headers, for a build that has none of its own."""
    options: tuple[str, ...] = ()
    ir_target: Target | None = None
    """If set, the output is the IR for this target, whichever device will run it."""
    features: ClassVar[Features] = frozenset({"Clang"})

    def with_options(self, *options: str) -> Self:
        return replace(self, options=self.options + options, identity=cache.key(self.identity, options))

    def before_back_end(self, target: Target) -> Self:
        return replace(self, ir_target=target, identity=cache.key(self.identity, target))

    def after_front_end(self, target: Target) -> Self:
        return self.before_back_end(target).with_options("-Xclang", "-disable-llvm-passes")

    def after_passes(self, target: Target, count: int) -> Self:
        """Of the optional passes, only the first `count` run."""
        return self.before_back_end(target).with_options("-mllvm", f"-opt-bisect-limit={count}")

    def passes(self, shader: Shader, target: Target, limits: Limits) -> list[str]:
        """The optimiser's optional passes, in the order in which they run on this shader."""
        _, messages = run_compiler(self.after_passes(target, -1).invocation(shader, target), shader, limits)
        return re.findall(r"^BISECT: running pass \(\d+\) (.+?) on ", messages, re.MULTILINE)

    def form(self, target: Target) -> Form:
        return Form.LLVM_IR if self.ir_target or target not in self.back_ends else Form(target)

    def arguments(self, shader: Shader, target: Target) -> list[str]:
        options = [*shader_options(shader, self.ir_target or target), *self.options]
        if (self.ir_target or target) is Target.SPIRV and self.major >= FIRST_WITH_EXTENSION_OPTION:
            options.append("-fspv-extension=DXC")  # else it uses extensions that drivers lack
        output = ["-Xclang", "-emit-llvm", "-Fc"] if self.form(target) is Form.LLVM_IR else ["-Fo"]
        return ["--driver-mode=dxc", *options, SOURCE, *output, OUTPUT]

    def command(self, shader: Shader, target: Target) -> list[str]:
        headers = ["-Xclang", "-internal-isystem", "-Xclang", str(self.headers)] if self.headers else []
        mode, *arguments = self.arguments(shader, target)
        return [str(self.path), mode, *headers, *arguments]

    def invocation(self, shader: Shader, target: Target) -> list[str]:
        """The command, less the time that Clang would spend on warnings and crash reports."""
        return [*self.command(shader, target), "-Xclang", "-w", "-fno-crash-diagnostics"]

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        if target is Target.SPIRV and not self.ir_target and target not in self.back_ends:
            raise Fault(Verdict.UNSUPPORTED, f"{self.name} was built without the SPIR-V back end")
        code, _ = run_compiler(self.invocation(shader, target), shader, limits)
        return validated(Binary(self.form(target), code), limits)


def pinned_clang(name: str) -> Clang:
    pin, (path, headers) = pinned.CLANGS[name], pinned.clang(name)
    version = f"clang {pin.version} (conda-forge; HLSL headers of {pin.headers_version})"
    major = int(pin.version.partition(".")[0])
    return Clang(name, version, cache.key(pin), path, major, frozenset({Target.SPIRV}), headers)


def own_clang(name: str, path: Path, version: str, major: int) -> Clang:
    def ask(*question: str) -> str:
        return run_program([path, "--driver-mode=gcc", *question], Limits())[1]

    targets = ask("--print-targets").split()
    own_headers = Path(ask("-print-resource-dir").strip()) / "include"
    headers = None
    if not (own_headers / "hlsl.h").exists():
        if f"clang-{major}" not in pinned.CLANGS:
            raise UsageError(f"{name} has no hlsl.h in {own_headers}. Build it with -DCLANG_ENABLE_HLSL=ON.")
        headers = pinned.clang(f"clang-{major}")[1]
    # The path may be a script or a launcher. The driver's dry run names the real program.
    programs = [
        path,
        *map(Path, re.findall(r'^ *"([^"]+)" "-cc1"', ask("-###", "-E", "-x", "c", "-"), re.MULTILINE)),
    ]
    libraries = [library for program in programs for library in shared_libraries(program)]
    header_files = [
        file for pattern in ("hlsl*", "hlsl/*") for file in (headers or own_headers).glob(pattern)
    ]
    identity = build_identity(version, [*programs, *libraries, *header_files])
    return Clang(name, version, identity, path, major, frozenset(t for t in Target if t in targets), headers)
