"""DXC: the pinned library in a worker process, or the user's own program."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from shaderblame import cache
from shaderblame.compilers.base import OUTPUT, SOURCE, run_compiler, shader_options
from shaderblame.compilers.disassembly import disassembly
from shaderblame.compilers.identity import build_identity, shared_libraries
from shaderblame.compilers.signatures import compile_failure
from shaderblame.compilers.validation import DXC_WORKERS
from shaderblame.compilers.vendors import DXC, Vendor
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Fault, Features, Form, Shader, Target, Verdict
from shaderblame.toolchains import dxcompiler, pinned

FRONT_END_ONLY = "-fcgl"


@dataclass(frozen=True, slots=True)
class Dxc:
    name: str
    version: str
    build: str
    path: Path
    is_library: bool
    options: tuple[str, ...] = ()
    vendor: ClassVar[Vendor] = DXC
    features: ClassVar[Features] = DXC.features
    from_source: ClassVar[bool] = True

    @property
    def identity(self) -> str:
        return cache.key(self.build, self.options) if self.options else self.build

    def with_options(self, *options: str) -> Self:
        return replace(self, options=self.options + options)

    def unoptimised(self) -> Self:
        return self.with_options(*self.vendor.unoptimised_flags)

    def after_front_end(self, target: Target) -> Self:
        return self.with_options(FRONT_END_ONLY, "-Vd")

    def arguments(self, shader: Shader, target: Target) -> list[str]:
        return [*shader_options(shader, target), *self.options]

    def command(self, shader: Shader, target: Target) -> list[str]:
        return ["dxc", *self.arguments(shader, target), SOURCE, "-Fo", OUTPUT]

    def output(self, shader: Shader, target: Target, limits: Limits, *more: str) -> bytes:
        options = [*self.arguments(shader, target), *more, SOURCE]
        if self.is_library:
            return DXC_WORKERS.call(limits, compile_with_library, self.path, shader.source, options)
        return run_compiler([str(self.path), *options, "-Fo", OUTPUT], shader.source, limits)[0]

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        if FRONT_END_ONLY in self.options:
            # Neither high-level DXIL nor SPIR-V before legalisation is valid, so both are given as text.
            binary = Binary(Form(target), self.output(shader, target, limits))
            return Binary(Form.LLVM_IR, disassembly(binary, limits).encode())
        try:
            # DXC validates its own DXIL.
            return Binary(Form(target), self.output(shader, target, limits), checked=target is Target.DXIL)
        except Fault as fault:
            if fault.verdict is not Verdict.INVALID or target is Target.SPIRV:
                raise
            return Binary(Form.DXIL, self.output(shader, target, limits, "-Vd"), True, fault.args[1:])


def compile_with_library(library: Path, source: str, options: list[str]) -> bytes:
    output = dxcompiler.load(library).compile(source, options)
    if output.status or not output.data:
        raise compile_failure(output.status, output.messages)
    return output.data


def pinned_dxc() -> Dxc:
    return Dxc("dxc", f"DXC {pinned.DXC_VERSION}", pinned.DXC_WHEEL[1], pinned.dxc_library(), is_library=True)


def own_dxc(name: str, path: Path, version: str) -> Dxc:
    return Dxc(
        name, version, build_identity(version, [path, *shared_libraries(path)]), path, is_library=False
    )
