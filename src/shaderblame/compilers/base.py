"""What every compiler offers, and what those that are programs share."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from shaderblame.compilers.signatures import compile_failure
from shaderblame.isolation import Limits, run_program
from shaderblame.model import Binary, Features, Shader, Target

SOURCE, OUTPUT = "shader.hlsl", "shader.out"
SPIRV_OPTIONS = ("-spirv", "-fspv-target-env=vulkan1.3")


class Compiler(Protocol):
    @property
    def name(self) -> str:
        """As the user gave it."""

    @property
    def version(self) -> str: ...

    @property
    def identity(self) -> str:
        """Equal on every machine for the same build, and different once any part of it changes."""

    @property
    def features(self) -> Features: ...

    def command(self, shader: Shader, target: Target) -> list[str]:
        """A command line for people that compiles `shader.hlsl` in the same way; empty if there is none."""

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        """A validated binary. Raises a `Fault`, or `Died`."""


def shader_options(shader: Shader, target: Target) -> list[str]:
    entry = [] if shader.entry == "main" else ["-E", shader.entry]
    defines = [f"-D{name}={value}" for name, value in shader.defines]
    return [
        "-T",
        shader.profile,
        *entry,
        *shader.flags,
        *defines,
        *(SPIRV_OPTIONS if target is Target.SPIRV else ()),
    ]


def run_compiler(command: Sequence[str], shader: Shader, limits: Limits) -> tuple[bytes, str]:
    """The output file and the messages. A scratch folder takes whatever a crash leaves behind."""
    with tempfile.TemporaryDirectory(prefix="shaderblame-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / SOURCE).write_text(shader.source, encoding="utf-8")
        environment = os.environ | {"TMPDIR": scratch, "LLVM_DISABLE_SYMBOLIZATION": "1"}
        status, messages = run_program(command, limits, folder, environment)
        if "No space left on device" in messages:  # our trouble, and no fault of the compiler
            raise OSError(f"no space left on the device that holds {folder.parent}")
        if status or not (folder / OUTPUT).exists():
            raise compile_failure(status, messages)
        return (folder / OUTPUT).read_bytes(), messages
