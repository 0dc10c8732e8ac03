"""DXC: the pinned library in a worker process, or the user's own program."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from shaderblame.compilers.base import OUTPUT, SOURCE, run_compiler, shader_options
from shaderblame.compilers.identity import build_identity, shared_libraries
from shaderblame.compilers.signatures import compile_failure
from shaderblame.compilers.validation import DXC_WORKERS
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Fault, Features, Form, Shader, Target, Verdict
from shaderblame.toolchains import dxcompiler, pinned


@dataclass(frozen=True, slots=True)
class Dxc:
    name: str
    version: str
    identity: str
    path: Path
    is_library: bool
    features: ClassVar[Features] = frozenset({"DXC"})
    from_source: ClassVar[bool] = True

    def command(self, shader: Shader, target: Target) -> list[str]:
        return ["dxc", *shader_options(shader, target), SOURCE, "-Fo", OUTPUT]

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        def code(*more: str) -> bytes:
            if self.is_library:
                options = [*shader_options(shader, target), *more, SOURCE]
                return DXC_WORKERS.call(limits, compile_with_library, self.path, shader.source, options)
            return run_compiler(
                [str(self.path), *self.command(shader, target)[1:], *more], shader.source, limits
            )[0]

        try:
            return Binary(Form(target), code(), checked=target is Target.DXIL)  # DXC validates its own DXIL
        except Fault as fault:
            if fault.verdict is not Verdict.INVALID or target is Target.SPIRV:
                raise
            return Binary(Form.DXIL, code("-Vd"), True, (fault.detail, fault.signature))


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
