"""Validate each binary before a driver gets it: SPIR-V with `spirv-val`, and DXIL with DXC's library."""

import functools
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from shaderblame.compilers.identity import file_digest
from shaderblame.compilers.signatures import invalid
from shaderblame.isolation import Died, Ending, Limits, Workers, run_program
from shaderblame.model import Binary, Fault, Form, Verdict
from shaderblame.toolchains import dxcompiler, pinned

DXC_WORKERS = Workers()
# An older validator makes these complaints about a newer compiler's container, which is not at fault.
TOO_NEW = re.compile(
    r"(?i)validator version|unknown shader model|dxil version|PSVRuntimeInfo|Pipeline State Validation"
)
MESSAGE_START = re.compile(r"(?m)^(?=.*\berror: )|^Validation failed.*")


@functools.cache
def validator_identity(form: Form) -> str:
    return file_digest(pinned.spirv_val() if form is Form.SPIRV else dxcompiler.reader_path())


def validated(binary: Binary, limits: Limits, is_library: bool = False) -> Binary:
    """The same binary, marked as checked, and with the validator's complaint if it is invalid."""
    if binary.checked or binary.form is Form.LLVM_IR:
        return binary
    try:
        if binary.form is Form.SPIRV:
            complaints = check_spirv(binary.code, limits, is_library)
        else:
            complaints = DXC_WORKERS.call(limits, check_dxil, dxcompiler.reader_path(), binary.code)
    except Died as death:
        if death.ending is Ending.KILLED:
            raise
        raise Fault(Verdict.UNSUPPORTED, f"the validator {death}") from None
    return replace(binary, checked=True, flaw=invalid(complaints).args[1:] if complaints else None)


def is_unreadable(binary: Binary, limits: Limits) -> bool:
    """Whether it is DXIL whose bitcode DXC cannot parse."""
    if binary.form is not Form.DXIL or not binary.flaw:
        return False
    try:
        return not DXC_WORKERS.call(limits, of_dxil, dxcompiler.reader_path(), binary.code)
    except Died:
        return True


def of_dxil(library: Path, container: bytes) -> str:
    """Its disassembly, or nothing if it cannot be read."""
    output = dxcompiler.load(library).disassemble(container)
    return "" if output.status else output.data.decode(errors="replace")


def check_spirv(code: bytes, limits: Limits, is_library: bool) -> str:
    """A library may export functions, which Vulkan forbids, so only SPIR-V's own rules apply to it."""
    environment = "spv1.6" if is_library else "vulkan1.3"
    with tempfile.TemporaryDirectory(prefix="shaderblame-") as scratch:
        (Path(scratch) / "shader.spv").write_bytes(code)
        options = "--target-env", environment, "--scalar-block-layout", "shader.spv"
        status, messages = run_program([pinned.spirv_val(), *options], limits, Path(scratch))
    return messages or "no message" if status else ""


def check_dxil(library: Path, container: bytes) -> str:
    output = dxcompiler.load(library).validate(container)
    return without_too_new(output.messages or "no message") if output.status else ""


def without_too_new(messages: str) -> str:
    return "".join(
        message for message in MESSAGE_START.split(messages) if not TOO_NEW.search(message)
    ).strip()
