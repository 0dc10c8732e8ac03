"""A compiler that crashes has no excuse, but one that refuses a shader may be right to."""

import re
from contextlib import suppress
from dataclasses import replace

from shaderblame.compilers import Compiler
from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.syntax import arguments, callee, wrapped
from shaderblame.hlsl.source.tokens import TokenLines, edited, spaced
from shaderblame.model import Fault, Result, Shader, Target, Verdict
from shaderblame.model.porting import RefusalKind
from shaderblame.oracle.acquittal import Acquittal
from shaderblame.oracle.difference import Oracle
from shaderblame.oracle.literal import with_flags
from shaderblame.oracle.reasons.headings import INTENDED
from shaderblame.oracle.refusals import classify

AMBIGUOUS = re.compile(r"error: call to (?:member function )?'(?:\w+::)*(\w+)' is ambiguous")


def first_line(messages: str) -> int:
    found = re.search(r"shader\.hlsl:(\d+):\d+: (?:fatal )?error", messages)
    return int(found[1]) if found else 0


def acquittal_of_refusal(
    oracle: Oracle, shader: Shader, target: Target, accused: Compiler, result: Result
) -> Acquittal | None:
    flags = accused.vendor.language_flags
    if result.verdict is not Verdict.COMPILE_ERROR or not flags:
        return None
    kind, cause, *_ = classify(result.detail, result.signature)
    line = shader.line(number) if (number := first_line(result.detail)) else None
    if kind is RefusalKind.INTENDED:
        is_bug = mistypes_arguments(oracle, shader, target, accused, result.detail)
        return None if is_bug else Acquittal(f"{INTENDED}: {cause}", line)
    try:
        if oracle.dxc and number:
            oracle.runner.compile(oracle.dxc, with_flags(shader, flags), target)
    except Fault as fault:
        if fault.verdict is Verdict.COMPILE_ERROR and first_line(fault.detail) == number:
            return Acquittal(f"{INTENDED}: DXC refuses it too with {' '.join(flags)}", line)
    return None


def mistypes_arguments(oracle: Oracle, shader: Shader, target: Target, accused: Compiler, error: str) -> bool:
    """Whether an ambiguous call compiles once each argument is cast to the type that it already has."""
    if not (accused.from_source and (name := AMBIGUOUS.search(error))):
        return False
    with suppress(Fault):
        expanded = preprocess(shader, target, accused)
        program, lines = Program.of(spaced(expanded.source), shader.flags), TokenLines(expanded.source)
        calls = [
            call
            for call in program.root.find("call_expression")
            if callee(call).text == name[1] and lines.line_at(callee(call).start) == first_line(error)
        ]
        typed = ((node, program.type_of(node)) for call in calls for node in arguments(call))
        casts = [(node, f"( {type} ) (", ")") for node, type in typed if type.numeric and not type.literal]
        cast = replace(expanded, source=edited(program.source, wrapped(casts)))
        if casts and oracle.dxc and oracle.runner.compile(oracle.dxc, cast, target):
            return bool(oracle.runner.compile(accused, cast, target, lenient=True))
    return False
