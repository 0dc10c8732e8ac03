"""Reads DXIL and Clang's LLVM IR, and runs it on the CPU with checks for undefined behaviour.

    load(text).run(Launch(groups, resources, buffers))

`text` parses, `translate` and `dialects` make a `Kernel` of scalar ops, and `machine` runs it with the
functions of `semantics`.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shaderblame.ir.dialects.clang import ClangDialect
from shaderblame.ir.dialects.dxil import DxilDialect
from shaderblame.ir.errors import CONFUSION, IRError, MalformedIR, StepLimit, UndefinedBehaviour, Unsupported
from shaderblame.ir.machine.executor import DEFAULT_STEP_LIMIT, Executable, Launch
from shaderblame.ir.machine.resources import HEAP, NAMED, PUSH, VULKAN, BoundResource, Place
from shaderblame.ir.machine.threads import WAVE_SIZES
from shaderblame.ir.needs import Needs, needs_of
from shaderblame.ir.signature import Signature, read_signature
from shaderblame.ir.text.parser import parse
from shaderblame.ir.translate.functions import translate

__all__ = [
    "DEFAULT_STEP_LIMIT",
    "HEAP",
    "NAMED",
    "PUSH",
    "VULKAN",
    "WAVE_SIZES",
    "BoundResource",
    "Executable",
    "IRError",
    "Launch",
    "MalformedIR",
    "Needs",
    "Place",
    "Signature",
    "StepLimit",
    "UndefinedBehaviour",
    "Unsupported",
    "load",
    "needs_of",
    "signature_of",
]

SPIRV_MERGE = re.compile(r"@llvm\.spv\.\w+\.merge")
CALL_OF_CLANG = re.compile(r"(?m)^  .*call .*@\"?llvm\.dx\.")


def load(
    text: str,
    marked_lines: frozenset[int] | None = None,
    keeps_denormals: bool = False,
    declared: Callable[[], Signature] = Signature,
) -> Executable:
    """Translates disassembled DXIL or Clang's IR.

    With a set of lines, even an empty one, the result is instrumented for `inspect`. `declared` gives the
    source's signature, and is called only for a vertex or pixel shader whose IR does not record one.
    """
    if SPIRV_MERGE.search(text) and "@llvm.spv.wave" in text and "convergencectrl" not in text:
        raise Unsupported("waves that reconverge at merge blocks", "the convergence tokens are gone")
    with _reading():
        module = parse(text)
        # The DirectX back end writes DXIL's metadata some passes before it lowers Clang's intrinsics.
        is_lowered = "@dx.op." in text or not CALL_OF_CLANG.search(text)
        is_dxil = is_lowered and module.metadata("!dx.entryPoints")
        dialect = DxilDialect(module, text) if is_dxil else ClangDialect(module, declared)
        return Executable(translate(module, dialect, marked_lines, keeps_denormals))


def signature_of(text: str) -> Signature | None:
    """None if the module does not record one."""
    with _reading():
        return read_signature(parse(text))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise Unsupported("types, constants or loops nested too deeply") from None
    except CONFUSION as error:
        raise Unsupported("unreadable IR", f"its declarations or metadata gave {error!r:.200}") from error
