"""Reads DXIL and Clang's LLVM IR, and runs it on the CPU with checks for undefined behaviour.

    load(text).run(Launch(groups, resources, buffers))

`text` parses, `translate` and `dialects` make a `Kernel` of scalar ops, and `machine` runs it with the
functions of `semantics`.
"""

from shaderblame.ir.dialects.clang import Clang
from shaderblame.ir.dialects.dxil import Dxil
from shaderblame.ir.errors import CONFUSION, IRError, Malformed, StepLimit, UndefinedBehaviour, Unsupported
from shaderblame.ir.machine.executor import DEFAULT_STEP_LIMIT, Executable, Launch
from shaderblame.ir.machine.resources import HEAP, PUSH, VULKAN, BoundResource, Place
from shaderblame.ir.machine.threads import WAVE_SIZES
from shaderblame.ir.text.parser import parse
from shaderblame.ir.translate.functions import translate

__all__ = [
    "DEFAULT_STEP_LIMIT",
    "HEAP",
    "PUSH",
    "VULKAN",
    "WAVE_SIZES",
    "BoundResource",
    "Executable",
    "IRError",
    "Launch",
    "Malformed",
    "Place",
    "StepLimit",
    "UndefinedBehaviour",
    "Unsupported",
    "load",
]


def load(text: str) -> Executable:
    """From disassembled DXIL, or from Clang's IR."""
    try:
        module = parse(text)
        dialect = Dxil(module) if module.metadata("!dx.entryPoints") else Clang(module)
        return Executable(translate(module, dialect))
    except RecursionError:
        raise Unsupported("types, constants or loops nested too deeply") from None
    except CONFUSION as error:
        raise Unsupported("unreadable IR", f"its declarations or metadata gave {error!r:.200}") from error
