"""Turn a compiler's or validator's messages into a fault whose signature survives renaming and reduction."""

import re
from itertools import dropwhile

from shaderblame.compilers.shader_flags import wrong_flag
from shaderblame.compilers.stack_dumps import (
    Assertion,
    crash_site,
    crashing_pass,
    failed_assertion,
    page_offsets,
)
from shaderblame.isolation import Died, Ending
from shaderblame.model import Fault, Verdict

__all__ = [
    "BROKEN_IR",
    "OVERLOAD",
    "VERIFIER",
    "abridge",
    "back_end_failure",
    "compile_failure",
    "crash",
    "crash_address",
    "crashing_pass",
    "first_error",
    "generalise",
    "invalid",
    "may_be_from_back_end",
]

DETAIL_LINES = 40
CRASH = re.compile(
    r"Stack dump:|PLEASE submit a bug report|error in backend|LLVM ERROR|[Ii]nternal [Cc]ompiler [Ee]rror"
    r"|^(?:<unknown>:0:0: )?(?:fatal )?error: (?:<unknown>:0:0: )?in function "
    r"|^Exception Code: |^Assertion failed: |: Assertion [`'].*' failed|^UNREACHABLE executed"
    r"|^(?:fatal )?error: (?:[\w:]*cast\w*<\w+>\(\) argument of|failed to (?:legalize|optimize) SPIR-V)",
    re.MULTILINE,
)
CRASH_REASON = re.compile(
    r"(?:error in backend|LLVM ERROR|[Ii]nternal [Cc]ompiler [Ee]rror|in function \S+ .*?\)): *(.+)"
    r"|^(.+)\nUNREACHABLE executed|(\w*cast\w*<X>\(\) argument of .+)"
    r"|(failed to (?:legalize|optimize) SPIR-V.*)",
    re.MULTILINE,
)
QUOTED_INSTRUCTION = re.compile(r": +(?=%|G_)|\(in function")
OPCODE = re.compile(r"\bG_[A-Z_]+|intrinsic\(@[\w.]+\)")
INTERNAL_ERROR_STATUSES = (0x80AA0018, 0x80AA001B, 0x80AA001C, 0x80AA001D)
"""DXC's results for a general internal error, a fatal error of LLVM, unreachable code and a failed cast."""
BACK_END_DIAGNOSIS = re.compile(
    r"(?i)overlaps with resource|increment or decrement their counters|to a unique global resource"
    r"|resource cannot be allocated|root ?signature|root bindings|invalid stage|for DXIL version"
    r"|shader model \d\.\d"
)
"""Rules of the language that only the DirectX back end checks. Its other errors are failures of its own."""
BAD_OPTION_STATUSES = (1, 0x80070057)  # of DXC's program and library, which then do not say "error"
VERIFIER = "IR verifier: "
BROKEN_IR = re.compile(r"Broken (?:module|function) found")
OVERLOAD = re.compile(r"\b(llvm\.[\w.]+?)\.(?:tdx\.|tspirv\.|(?:v\d+)?[ifp]\d+\b)[\w.]*")
"""An intrinsic, followed by the types for which it is overloaded."""
DRIVER_WARNING = re.compile(r"(?m)^(?:[\w.+-]+: )?warning: .*\n")
SHORT_OF_MEMORY = re.compile(r"(?i)out of memory|bad_alloc|cannot allocate memory|allocation failed")
KILLED = re.compile(r"(?m)\bKilled\b|\bTerminated$")
KILLED_STATUSES = (128 + 9, 128 + 15)
"""The exit statuses of a shell script whose compiler got SIGKILL or SIGTERM."""
ERROR_ASIDE = re.compile(r"; did you mean.*| \[with .*")
"""Clang's suggestion, or a template's arguments. Both hold the shader's own names."""
INVALID = re.compile(r"generated SPIR-V is invalid|validation errors")


def generalise(message: str) -> str:
    """The message without the names, numbers and registers that differ between shaders with one cause."""
    message = OVERLOAD.sub(r"\1", message)
    message = re.sub(r"""(?<!\w)'[^']*'|"[^"]*"|%[\w.]+(?::\w+)?|\[%[^\]]*\]""", "_", message)
    message = re.sub(r"(?<![\w.-])-?(?:0x[0-9a-fA-F]+|\d+)\b(?!\.\d)", "N", message)
    return " ".join(message.split())[:200]


def first_error(messages: str) -> str:
    """The first error that says what is wrong, skipping the general headings of DXC's validator."""
    errors = re.findall(r"error: *(?:line \d+: *)?(?!validation errors)(\S.*)", messages)
    specific = [error for error in errors if not error.startswith("Module bitcode is invalid")]
    return next(iter(specific or errors or messages.strip().splitlines()), "no message")


def crash_address(messages: str) -> str:
    """Tells apart crashes of one build that have the same signature. Empty if the signature suffices."""
    if assertion := failed_assertion(messages):
        return page_offsets(messages, 2) if assertion.is_shared else ""
    return "" if CRASH_REASON.search(messages) else page_offsets(messages, 1)


def assertion_signature(assertion: Assertion, messages: str) -> str:
    """The condition is the compiler's own text, so its strings and numbers are kept."""
    parts = [f"Assertion {assertion.condition[:200]} failed in {assertion.file}"]
    if assertion.cast_to:
        parts.append(f"for {assertion.cast_to}")
    if assertion.is_shared and (site := crash_site(messages)):
        parts.append(f"called by {site}")
    return " ".join(parts)


def reason_signature(reason: str) -> str:
    """If the reason quotes a machine instruction, only its opcode is kept, since its operands vary."""
    complaint, *quoted = QUOTED_INSTRUCTION.split(reason, maxsplit=1)
    return " ".join([generalise(complaint), *OPCODE.findall("".join(quoted))[:2]])


def crash_signature(messages: str, ending: str) -> str:
    if assertion := failed_assertion(messages):
        what = assertion_signature(assertion, messages)
    elif reason := CRASH_REASON.search(messages):
        what = reason_signature("".join(reason.groups("")))
    else:
        site = crash_site(messages)
        what = f"crash in {site}" if site else ending
    where = crashing_pass(messages)
    return f"{where}: {what}" if where else what


def may_be_from_back_end(messages: str, has_places: bool) -> bool:
    """Whether an error can be a failure of the back end. Those of the front end always have a place."""
    line = next((line for line in messages.splitlines() if "error: " in line), "")
    return (has_places or line.startswith(("error: ", "<unknown>"))) and not BACK_END_DIAGNOSIS.search(line)


def back_end_failure(error: Fault) -> Fault:
    """An error of the back end counts as a crash, since the front end has accepted the shader."""
    return Fault(Verdict.COMPILER_CRASH, error.detail, generalise(first_error(error.detail)))


def abridge(messages: str) -> str:
    """The messages from the first error on, without the lines that hold this machine's paths."""
    lines = [
        line[: 2000 if "Assertion" in line else 300]
        for line in messages.splitlines()
        if not re.search("Program arguments:|^InstalledDir:|^PLEASE", line)
    ]
    start = next(
        (i for i, line in enumerate(lines) if re.search("error|ERROR|Assertion|Stack dump", line)), 0
    )
    return "\n".join(lines[start : start + DETAIL_LINES])


def crash(messages: str, ending: str) -> Fault:
    """The fault of a compiler that died. `ending` says how, for when the messages give no reason."""
    messages = DRIVER_WARNING.sub("", messages)
    if broken := BROKEN_IR.search(messages):
        # An earlier pass may have reported an error of its own, and gone on.
        said = list(
            dropwhile(
                lambda line: line.startswith(("error: ", "BISECT: ")), messages[: broken.start()].splitlines()
            )
        )
        complaint = next(filter(str.strip, said), "")
        detail = "\n".join([*said[:DETAIL_LINES], broken[0]])
        return Fault(Verdict.INVALID, detail, f"{VERIFIER}{generalise(complaint)}")
    before, _, dump = messages.partition("Stack dump:")
    if (
        crashing_pass(dump)
        and may_be_from_back_end(before, has_places=False)
        and not CRASH_REASON.search(before)
    ):
        # The back end goes on after an error, and a later pass may crash on what the failed one has left.
        return back_end_failure(Fault(Verdict.COMPILE_ERROR, abridge(before)))
    detail = abridge(messages) or f"the compiler {ending}"
    signature = "out of memory" if SHORT_OF_MEMORY.search(messages) else crash_signature(messages, ending)
    return Fault(Verdict.COMPILER_CRASH, detail, signature)


def invalid(messages: str) -> Fault:
    signature = generalise(error := first_error(messages))
    if error.startswith("Flags") and (flag := wrong_flag(messages)):
        signature += f" It {flag}."
    return Fault(Verdict.INVALID, abridge(messages), signature)


def compile_failure(status: int, messages: str) -> Fault | Died:
    """Decides whether a compiler that gave no output was killed, crashed or refused the shader."""
    if status in KILLED_STATUSES or (KILLED.search(messages) and "shader.hlsl:" not in messages):
        return Died(Ending.KILLED, "was killed", messages)
    refused = "error" in messages.lower() or (status in BAD_OPTION_STATUSES and messages.strip())
    is_internal = status in INTERNAL_ERROR_STATUSES or CRASH.search(messages)
    if is_internal or SHORT_OF_MEMORY.search(messages) or not refused:
        return crash(messages, f"exited with status {status} and no output")
    if INVALID.search(messages):
        return invalid(messages)
    # The name that an error is about tells one missing feature from another.
    error = ERROR_ASIDE.sub("", first_error(messages))
    subject = re.match(r"([^']*'[\w:.-]+')(.*)", error)
    signature = f"{subject[1]} {generalise(subject[2])}".strip() if subject else generalise(error)
    return Fault(Verdict.COMPILE_ERROR, abridge(messages), signature)
