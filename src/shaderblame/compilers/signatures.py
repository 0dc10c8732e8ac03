"""Turn a compiler's or validator's messages into a fault whose signature survives renaming and reduction."""

import re

from shaderblame.isolation import Died, Ending
from shaderblame.model import Fault, Verdict

DETAIL_LINES = 40
CRASH = re.compile(
    r"Stack dump:|PLEASE submit a bug report|error in backend|LLVM ERROR|[Ii]nternal [Cc]ompiler [Ee]rror"
    r"|^(?:<unknown>:0:0: )?(?:fatal )?error: (?:<unknown>:0:0: )?in function ",
    re.MULTILINE,
)
CRASH_REASON = re.compile(
    r"(?:error in backend|LLVM ERROR|[Ii]nternal [Cc]ompiler [Ee]rror|in function \S+ .*?\)): *(.+)"
    r"|(Assertion .+ failed)|^(.+)\nUNREACHABLE executed",
    re.MULTILINE,
)
RUNNING_PASS = re.compile(r"""Running pass (?:'([^'\n]+)'|"([^"\n]+)")""")
FRAME = re.compile(r"^ *#?\d+ +(?:(\S+) +)?(0x[0-9a-f]+) *([A-Za-z_][\w:~]*)?", re.MULTILINE)
HANDLER_FRAMES = 10
CRASH_HANDLING = re.compile(
    r"llvm::sys::|llvm::report_|llvm::CrashRecovery|llvm::llvm_unreachable"
    r"|abort|g?signal|raise|pthread_kill|libc\.so"
)
BAD_OPTION_STATUSES = (1, 0x80070057)  # of DXC's program and library, which then do not say "error"
VERIFIER = "IR verifier: "
BROKEN_IR = re.compile(r"Broken (?:module|function) found")
DRIVER_WARNING = re.compile(r"(?m)^[\w.+-]+: warning: .*\n")
SHORT_OF_MEMORY = re.compile(r"(?i)out of memory|bad_alloc|cannot allocate memory|allocation failed")
KILLED = re.compile(r"(?m)\bKilled\b|\bTerminated$")
KILLED_STATUSES = (128 + 9, 128 + 15)
"""What a shell script gives where its compiler got SIGKILL or SIGTERM."""
INVALID = re.compile(r"generated SPIR-V is invalid|validation errors")


def generalise(message: str) -> str:
    """Without the names, numbers and registers that differ between shaders with one cause."""
    message = re.sub(r"""'[^']*'|"[^"]*"|%[\w.]+(?::\w+)?|\[%[^\]]*\]""", "_", message)
    message = re.sub(r"(?<![\w.-])-?(?:0x[0-9a-fA-F]+|\d+)\b(?!\.\d)", "N", message)
    return " ".join(message.split())[:200]


def first_error(messages: str) -> str:
    found = re.search(r"error: *(?:line \d+: *)?(?!validation errors)(\S.*)", messages)
    return found[1] if found else next(iter(messages.strip().splitlines()), "no message")


def crashing_pass(messages: str) -> str | None:
    """The innermost pass in a stack dump."""
    passes = RUNNING_PASS.findall(messages)
    return "".join(passes[-1]).partition("<")[0] if passes else None


def own_frames(messages: str) -> list[tuple[str, str, str]]:
    """Each one's module, address and name, after those that handle the crash."""
    frames = FRAME.findall(messages)
    handling = [
        depth
        for depth, (module, _, name) in enumerate(frames[:HANDLER_FRAMES])
        if CRASH_HANDLING.match(module) or CRASH_HANDLING.match(name)
    ]
    return frames[max(handling, default=-1) + 1 :]


def crash_site(messages: str) -> str | None:
    """By names alone, since addresses differ between runs and builds."""
    names = dict.fromkeys(name for _, _, name in own_frames(messages) if name)
    return f"crash in {' from '.join(list(names)[:2])}" if names else None


def crash_address(messages: str) -> str:
    """Where a crash with no message happened in a function with no name: the digits that loading keeps."""
    frames = own_frames(messages)
    return frames[0][1][-3:] if frames and not frames[0][2] and not CRASH_REASON.search(messages) else ""


def crash_signature(messages: str, ending: str) -> str:
    if reason := CRASH_REASON.search(messages):
        what = generalise(re.split(r": +%|\(in function", "".join(reason.groups("")))[0])
        what += "".join(
            f" {opcode}" for opcode in re.findall(r"\bG_[A-Z_]+|intrinsic\(@[\w.]+\)", reason[0])[:2]
        )
    else:
        what = crash_site(messages) or ending
    where = crashing_pass(messages)
    return f"{where}: {what}" if where else what


def abridge(messages: str) -> str:
    """From the first error on, without the lines that hold this machine's paths."""
    lines = [
        line[:300]
        for line in messages.splitlines()
        if not re.search("Program arguments:|^InstalledDir:|^PLEASE", line)
    ]
    start = next(
        (i for i, line in enumerate(lines) if re.search("error|ERROR|Assertion|Stack dump", line)), 0
    )
    return "\n".join(lines[start : start + DETAIL_LINES])


def crash(messages: str, ending: str) -> Fault:
    messages = DRIVER_WARNING.sub("", messages)
    if broken := BROKEN_IR.search(messages):
        complaint = next(iter(messages[: broken.start()].strip().splitlines()), "")
        detail = "\n".join([*messages[: broken.start()].splitlines()[:DETAIL_LINES], broken[0]])
        return Fault(Verdict.INVALID, detail, f"{VERIFIER}{generalise(complaint)}")
    detail = abridge(messages) or f"the compiler {ending}"
    signature = "out of memory" if SHORT_OF_MEMORY.search(messages) else crash_signature(messages, ending)
    return Fault(Verdict.COMPILER_CRASH, detail, signature)


def invalid(messages: str) -> Fault:
    return Fault(Verdict.INVALID, abridge(messages), generalise(first_error(messages)))


def compile_failure(status: int, messages: str) -> Fault | Died:
    if status in KILLED_STATUSES or (KILLED.search(messages) and "shader.hlsl:" not in messages):
        return Died(Ending.KILLED, "was killed", messages)
    refused = "error" in messages.lower() or (status in BAD_OPTION_STATUSES and messages.strip())
    if CRASH.search(messages) or SHORT_OF_MEMORY.search(messages) or not refused:
        return crash(messages, f"exited with status {status} and no output")
    if INVALID.search(messages):
        return invalid(messages)
    # The name that an error is about tells one missing feature from another.
    error = first_error(messages).partition("; did you mean")[0]
    subject = re.match(r"([^']*'[\w:.-]+')(.*)", error)
    signature = f"{subject[1]} {generalise(subject[2])}".strip() if subject else generalise(error)
    return Fault(Verdict.COMPILE_ERROR, abridge(messages), signature)
