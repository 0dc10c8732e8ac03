"""DXC: the pinned library in a worker process, or the user's own program."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from shaderblame.compilers.base import OUTPUT, SOURCE, run_compiler, shader_options
from shaderblame.compilers.identity import build_identity, shared_libraries
from shaderblame.compilers.signatures import compile_failure
from shaderblame.compilers.validation import DXC_WORKERS, validated
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Features, Form, Shader, Target
from shaderblame.toolchains import dxcompiler, pinned


@dataclass(frozen=True, slots=True)
class Dxc:
    name: str
    version: str
    identity: str
    path: Path
    is_library: bool
    features: ClassVar[Features] = frozenset({"DXC"})

    def command(self, shader: Shader, target: Target) -> list[str]:
        program = "dxc" if self.is_library else str(self.path)
        return [program, *shader_options(shader, target), SOURCE, "-Fo", OUTPUT]

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        if self.is_library:
            options = [*shader_options(shader, target), SOURCE]
            code = DXC_WORKERS.call(limits, compile_with_library, self.path, shader.source, options)
        else:
            code, _ = run_compiler(self.command(shader, target), shader, limits)
        binary = Binary(Form(target), code)
        return validated(binary, limits) if target is Target.SPIRV else binary  # DXC validates its own DXIL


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
