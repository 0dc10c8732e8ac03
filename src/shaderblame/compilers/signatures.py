"""Turn a compiler's or validator's messages into a fault whose signature survives renaming and reduction."""

import re

from shaderblame.model import Fault, Verdict

DETAIL_LINES = 40
CRASH = re.compile(
    r"Stack dump:|PLEASE submit a bug report|error in backend|LLVM ERROR|[Ii]nternal [Cc]ompiler [Ee]rror"
)
CRASH_REASON = re.compile(
    r"(?:error in backend|LLVM ERROR|[Ii]nternal [Cc]ompiler [Ee]rror): *(.+)"
    r"|(Assertion .+ failed)|(.+)\nUNREACHABLE executed"
)
RUNNING_PASS = re.compile(r"""Running pass (?:'([^']+)'|"([^"]+)")""")
FRAME = re.compile(r"^ *#?\d+ +(?:(\S+) +)?(0x[0-9a-f]+) *([A-Za-z_][\w:~]*)?", re.MULTILINE)
HANDLER_FRAMES = 10
PAGE = 0x1000
CRASH_HANDLING = re.compile(
    r"llvm::sys::|llvm::report_|llvm::CrashRecovery|llvm::llvm_unreachable"
    r"|abort|g?signal|raise|pthread_kill|libc\.so"
)
BAD_OPTION_STATUSES = (1, 0x80070057)  # of DXC's program and library, which then do not say "error"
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


def crash_site(messages: str) -> str | None:
    """A release build names little but small helpers, so the code that calls one says more, even unnamed."""
    frames = FRAME.findall(messages)
    handling = [
        depth
        for depth, (module, _, name) in enumerate(frames[:HANDLER_FRAMES])
        if CRASH_HANDLING.match(module) or CRASH_HANDLING.match(name)
    ]
    innermost = frames[max(handling, default=-1) + 1 :][:2]
    for _, address, name in innermost:
        if not name:  # addresses move from run to run, and their distance from the first frame does not
            return f"crash near {(int(address, 16) - int(frames[0][1], 16)) // PAGE * PAGE:+#x}"
    return f"crash in {innermost[0][2]}" if innermost else None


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
    return Fault(
        Verdict.COMPILER_CRASH,
        abridge(messages) or f"the compiler {ending}",
        crash_signature(messages, ending),
    )


def invalid(messages: str) -> Fault:
    return Fault(Verdict.INVALID, abridge(messages), generalise(first_error(messages)))


def compile_failure(status: int, messages: str) -> Fault:
    refused = "error" in messages.lower() or (status in BAD_OPTION_STATUSES and messages.strip())
    if CRASH.search(messages) or not refused:
        return crash(messages, f"exited with status {status} and no output")
    if INVALID.search(messages):
        return invalid(messages)
    # The name that an error is about tells one missing feature from another.
    error = first_error(messages).partition("; did you mean")[0]
    subject = re.match(r"([^']*'[\w:.-]+')(.*)", error)
    signature = f"{subject[1]} {generalise(subject[2])}".strip() if subject else generalise(error)
    return Fault(Verdict.COMPILE_ERROR, abridge(messages), signature)
