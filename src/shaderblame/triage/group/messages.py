"""A failure's message, without the parts that differ between shaders with one bug."""

import re

from shaderblame.compilers.signatures import VERIFIER, crash_address, generalise
from shaderblame.hlsl.types import NUMERIC_NAME
from shaderblame.ir.errors import NO_BODY
from shaderblame.model import Verdict
from shaderblame.model.porting import RefusalKind
from shaderblame.oracle.refusals import classify
from shaderblame.triage.failures import Failure

FIRST_WORD = re.compile(r"(the type|the intrinsic|the method) (?:RW)?([A-Z][a-z]+)[A-Z\d]\w+(::\w+)?")
ASIDE = re.compile(r" \((?:aka|vector of)[^)]*\)| \[with .*")
TWINS = {
    r"\b(?:in|de)crement\b": "increment or decrement",
    r"\ban [lr]value\b": "a value",
    r"(?<=cannot initialize )[a-z ]+?(?= of type)": "a variable",
    r"(?<=[a-z])[XY]\b": "",
}
"""Words between which one piece of a compiler's code chooses. The last is the axis in an operation's name."""
INTRINSIC_FAMILIES = {
    "vector reduction": r"vector\.reduce\.\w+|VECREDUCE_\w+",
    "saturating arithmetic": r"[su](?:add|sub|shl)\.?sat",
    "arithmetic with overflow": r"[su](?:add|sub|mul)(?:\.with\.overflow|O)",
    "three-way comparison": r"[su]cmp",
    "high half of a product": r"[su]mulh",
    "funnel shift": r"fsh[lr]|ROT[LR]",
    "count of zeros": r"ct[lt]z\w*",
}
"""LLVM's intrinsics and GlobalISel's opcodes that differ only in the operator, the sign or the direction.
A back end lowers a family in one place."""
ATOMIC = re.compile(r"\batomicrmw \w+|\bcmpxchg(?=:)|\bG_ATOMIC\w+")
TWO_OPERANDS = re.compile(r"`(?:f?add|f?sub|f?mul|.cmp|.div|.rem|and|x?or|shl|.shr)` of `(.+)` and `(.+)`")
UNINFORMATIVE = re.compile(r"(?:^|: )(?:was ended by|exited with status|the compiler hangs|out of memory$)")
"""A signature that says only that the compiler stopped."""


def missing_feature(failure: Failure) -> str:
    """For a compile error, the feature that the compiler is known to lack. Otherwise it is empty."""
    if failure.result.verdict is not Verdict.COMPILE_ERROR:
        return ""
    kind, cause, _ = classify(failure.result.detail, failure.result.signature)
    return cause if kind is RefusalKind.MISSING else ""


def signature_of(failure: Failure) -> str:
    """A miscompile has none, as it shows as wrong values in one test and undefined behaviour in the next."""
    result = failure.result
    if missing := missing_feature(failure):
        return feature_of(missing)
    if result.verdict is Verdict.COMPILE_ERROR:
        return without_types(classify(result.detail, result.signature)[1], failure.shaders[0].source)
    is_miscompile = result.verdict in (Verdict.WRONG, Verdict.UNDEFINED) and result.signature != NO_BODY
    return "" if is_miscompile else by_families(result.signature)


def by_families(signature: str) -> str:
    for family, names in INTRINSIC_FAMILIES.items():
        signature = re.sub(rf"\b(llvm\.|G_)(?i:{names})\b", rf"\1<{family}>", signature)
    return ATOMIC.sub("<atomic operation>", signature)


def without_twins(signature: str) -> str:
    for words, either in TWINS.items():
        signature = re.sub(words, either, signature)
    return signature


def address_of(failure: Failure) -> str:
    return crash_address(failure.result.detail) if failure.result.verdict is Verdict.COMPILER_CRASH else ""


def message_of(failure: Failure) -> str:
    """The signature, if it says something about the cause. A driver's message does not."""
    signature = signature_of(failure)
    if failure.builds and failure.result.verdict is not Verdict.INVALID:
        return signature if signature == NO_BODY else ""
    return "" if UNINFORMATIVE.search(signature) and not address_of(failure) else signature


def complaint_message(complaint: str) -> str:
    """If a pass gives a value the wrong type, the operation that then uses that value is incidental."""
    if (found := TWO_OPERANDS.fullmatch(complaint)) and found[1] != found[2]:
        complaint = "operands of `{}` and `{}`".format(*sorted(found.groups()))
    return VERIFIER + generalise(complaint)


def feature_of(missing: str) -> str:
    """Names that start with one word, such as `Texture1D` and `RWTexture3D`, belong to one feature."""
    found = FIRST_WORD.fullmatch(missing)
    return f"{found[1]}s {found[2]}*{found[3] or ''}" if found else missing


def without_types(signature: str, source: str) -> str:
    """One bug gives the same error for many types and variables, so their names are left out."""

    def blank(quoted: re.Match[str]) -> str:
        name = re.escape(quoted[1])
        declarator = rf"\w(?<!return) +{name} *(?:\([^(){{}};]*\)\s*{{|[=;\[])"
        is_own = re.search(rf"\b(?:struct|class|enum) +{name}\b|{declarator}", source)
        return "_" if is_own or NUMERIC_NAME.fullmatch(quoted[1]) else quoted[0]

    return re.sub(r"'([^']*)'", blank, ASIDE.sub("", without_twins(signature)))
