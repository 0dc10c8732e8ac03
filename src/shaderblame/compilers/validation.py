"""Validators stand between a compiler and a driver."""

import re
import tempfile
from pathlib import Path

from shaderblame.compilers.signatures import invalid
from shaderblame.isolation import Cause, Died, Limits, Workers, run_program
from shaderblame.model import Binary, Fault, Form, Verdict
from shaderblame.toolchains import dxcompiler, pinned

DXC_WORKERS = Workers()
# What an older validator says of a newer compiler's container is not the compiler's fault.
TOO_NEW = re.compile(
    r"(?i)validator version|unknown shader model|dxil version|PSVRuntimeInfo|Pipeline State Validation"
)


def validated(binary: Binary, limits: Limits) -> Binary:
    try:
        if binary.form is Form.SPIRV:
            validate_spirv(binary.code, limits)
        elif binary.form is Form.DXIL:
            DXC_WORKERS.call(limits, validate_dxil, dxcompiler.reader_path(), binary.code)
    except Died as death:
        if death.cause is Cause.KILLED:
            raise
        raise Fault(Verdict.UNSUPPORTED, f"the validator {death}") from None
    return binary


def validate_spirv(code: bytes, limits: Limits) -> None:
    with tempfile.TemporaryDirectory(prefix="shaderblame-") as scratch:
        (Path(scratch) / "shader.spv").write_bytes(code)
        options = "--target-env", "vulkan1.3", "--scalar-block-layout", "shader.spv"
        status, messages = run_program([pinned.spirv_val(), *options], limits, Path(scratch))
    if status:
        raise invalid(messages)


def validate_dxil(library: Path, container: bytes) -> None:
    output = dxcompiler.load(library).validate(container)
    if output.status and not TOO_NEW.search(output.messages):
        raise invalid(output.messages)
