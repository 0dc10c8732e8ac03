"""What every compiler offers, what some do, and what those that are programs share."""

import os
import tempfile
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

from shaderblame.compilers.passes import PassRun, Step, Stop
from shaderblame.compilers.signatures import compile_failure
from shaderblame.hlsl.source.directives import sealed
from shaderblame.isolation import Limits, run_program
from shaderblame.model import Binary, Features, Shader, Target

SOURCE, OUTPUT = "shader.hlsl", "shader.out"
SPIRV_OPTIONS = ("-spirv", "-fspv-target-env=vulkan1.3")


class Compiler(Hashable, Protocol):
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

    @property
    def from_source(self) -> bool:
        """False if it only has binaries of shaders that it knows by name."""

    def command(self, shader: Shader, target: Target) -> list[str]:
        """A command that compiles `shader.hlsl` in the same way on any machine; empty if there is none."""

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        """Raises a `Fault`, or `Died`."""


@runtime_checkable
class Quick(Protocol):
    def compile_quickly(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        """The same code as from `compile`, by a way that users cannot repeat. Its failures prove nothing."""


@runtime_checkable
class Staged(Compiler, Protocol):
    """A compiler that can stop at a stage, and give LLVM IR."""

    def after_front_end(self, target: Target) -> Self: ...

    def without_optimiser(self) -> Self: ...

    def after_passes(self, target: Target, count: int) -> Self:
        """Of the optimiser's optional passes, only the first `count` run."""

    def before_back_end(self, target: Target) -> Self: ...

    def stopped(self, target: Target, stop: Stop) -> Self:
        """At a pass of the optimiser or the back end, wherever that comes in each shader's pipeline."""

    def verifying(self) -> Self:
        """A stopped compiler, too, refuses IR that LLVM's verifier rejects."""

    def with_lines(self) -> Self:
        """Instructions say which line they come from."""

    def from_ir(self) -> Self:
        """A shader's source is IR, which takes the place of the front end's."""

    def passes(self, shader: Shader, target: Target, limits: Limits) -> list[PassRun]:
        """The optimiser's optional passes, in the order in which they run on this shader."""

    def back_end_steps(self, shader: Shader, target: Target, limits: Limits) -> list[Step]:
        """Each of the back end's passes over IR, and the module that it leaves."""

    def failing_back_end_pass(self, shader: Shader, target: Target, limits: Limits) -> str | None:
        """The one that is running when the back end crashes or gives an error."""

    def complaint_about(self, module: str, shader: Shader, target: Target, limits: Limits) -> str:
        """Why LLVM's parser or verifier rejects some IR of this shader. Empty if neither does."""

    def breaking_pass(self, shader: Shader, target: Target, limits: Limits) -> str | None:
        """The optimiser's first pass whose output the IR verifier rejects."""

    def warnings(self, shader: Shader, target: Target, limits: Limits) -> str: ...

    def expand(self, shader: Shader, target: Target, limits: Limits) -> str:
        """The output of its preprocessor."""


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


def environment(scratch: Path) -> dict[str, str]:
    return os.environ | {"TMPDIR": str(scratch), "LLVM_DISABLE_SYMBOLIZATION": "1"}


def run_in_scratch(command: Sequence[str], source: str, limits: Limits) -> tuple[int, bytes | None, str]:
    """The exit status, the output file and the messages. The folder takes whatever a crash leaves behind."""
    with tempfile.TemporaryDirectory(prefix="shaderblame-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / SOURCE).write_text(sealed(source), encoding="utf-8")
        status, messages = run_program(command, limits, folder, environment(folder))
        if "No space left on device" in messages:  # our trouble, and no fault of the compiler
            raise OSError(f"no space left on the device that holds {folder.parent}")
        return status, (folder / OUTPUT).read_bytes() if (folder / OUTPUT).exists() else None, messages


def run_compiler(command: Sequence[str], source: str, limits: Limits) -> tuple[bytes, str]:
    """The output file and the messages."""
    status, output, messages = run_in_scratch(command, source, limits)
    if status or output is None:
        raise compile_failure(status, messages)
    return output, messages
