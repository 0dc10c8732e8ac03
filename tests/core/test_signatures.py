"""Crashes with one cause share a signature, and others do not, in each form that LLVM and DXC print."""

import pytest

from shaderblame.compilers.signatures import (
    back_end_failure,
    compile_failure,
    crash,
    crash_address,
    invalid,
    may_be_from_back_end,
)
from shaderblame.isolation import Ending
from shaderblame.isolation.watchdog import death, is_abnormal
from shaderblame.model import Verdict

CAST = 'isa<To>(Val) && "cast<Ty>() argument of incompatible type!"'


def on_linux(condition, file, callers, base=0x7F0000000000):
    names = ["llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 57", ""]
    frames = [("clang", 0x100 + i, name) for i, name in enumerate(names)]
    frames += [("libc.so.6", 0x200, name) for name in ("", "gsignal + 18", "abort + 211", "")]
    frames += [("clang", offset, name and f"{name}(llvm::Value*) + 9") for name, offset in callers]
    frames += [("libc.so.6", 0x300, ""), ("libc.so.6", 0x400, "__libc_start_main + 133")]
    lines = [
        f"{i:<2} {module} {base + offset:#018x} {name}" for i, (module, offset, name) in enumerate(frames)
    ]
    assertion = f"clang: /src/llvm/{file}:578: void f(): Assertion `{condition}' failed."
    return "\n".join([assertion, "PLEASE submit a bug report", "Stack dump:", *lines])


def on_macos(condition, file, callers, base=0x100000000):
    frames = [("clang", 0x100, "llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 56")]
    frames += [("libsystem_platform.dylib", 0x200, "_sigtramp + 56"), ("libsystem_c.dylib", 0x300, "err + 0")]
    frames += [("clang", offset, name and f"{name}(llvm::Value*) + 9") for name, offset in callers]
    lines = [
        f"{i:<2} {module:<24} {base + offset:#018x} {name}" for i, (module, offset, name) in enumerate(frames)
    ]
    return "\n".join(
        [f"Assertion failed: ({condition}), function f, file {file}, line 578.", "Stack dump:", *lines]
    )


def on_windows(condition, file, callers, base=0x7FF600000000):
    frames = [
        ("C:\\b\\clang.exe", 0x100, "HandleAbort"),
        ("C:\\Windows\\System32\\ucrtbase.dll", 0x200, "raise"),
    ]
    frames += [("C:\\Windows\\System32\\ucrtbase.dll", 0x300, "_get_wpgmptr")]
    frames += [("C:\\my build\\clang.exe", offset, name) for name, offset in callers]
    lines = [
        f"0x{base + offset:016X}, {module}(0x{base:016X}) + 0x{offset:X} byte(s)"
        + (f", {name}() + 0x9 byte(s), C:\\src\\a.cpp, line 12" if name else "")
        for module, offset, name in frames
    ]
    assertion = f"Assertion failed: {condition}, file C:\\src\\llvm\\{file}, line 578"
    return "\n".join([assertion, "Stack dump:", "Exception Code: 0x80000003", *lines])


SYSTEMS = on_linux, on_macos, on_windows


def identity(messages):
    fault = compile_failure(1, messages)
    assert fault.verdict is Verdict.COMPILER_CRASH
    return fault.signature, crash_address(fault.detail)


@pytest.mark.parametrize("dump", SYSTEMS)
@pytest.mark.parametrize("has_names", [True, False])
def test_the_common_cast_assertion_is_told_apart_by_its_callers(dump, has_names):
    def of(number, **base):
        callers = [("llvm::cast", 0x500), (f"llvm::lower{number}", 0x1010 * number), ("llvm::run", 0x9000)]
        return identity(dump(CAST, "Casting.h", [(name * has_names, at) for name, at in callers], **base))

    assert len({of(1), of(2), of(3)}) == 3
    assert of(1) == of(1, base=0x7E0012340000)


def test_an_assertion_has_one_signature_on_every_system():
    callers = [("llvm::lower", 0x1000), ("llvm::run", 0x2000)]
    for condition, file in (CAST, "Casting.h"), ('false && "Unhandled type"', "DXILOpLowering.cpp"):
        assert len({identity(dump(condition, file, callers)) for dump in SYSTEMS}) == 1


@pytest.mark.parametrize("dump", SYSTEMS)
def test_assertions_of_false_differ_by_their_message_and_not_by_their_callers(dump):
    def of(message, caller):
        return identity(dump(f'false && "{message}"', "CGExpr.cpp", [(caller, 0x1000)]))

    assert of("Unhandled type", "a") == of("Unhandled type", "b") != of("Unhandled cast", "a")


def test_an_assertion_is_a_crash_even_with_no_stack_dump():
    assert "i < 4" in identity('Assertion failed: i < 4 && "index error", file C:\\src\\a.cpp, line 1')[0]


def test_a_crash_on_windows_is_known_by_its_frames():
    dump = on_windows("", "", [("llvm::getDef", 0x1000), ("llvm::run", 0x2000)]).partition("\n")[2]
    assert crash(dump, "").signature == "crash in llvm::getDef from llvm::run"


def test_an_hresult_is_an_exit_status_and_an_exception_is_not():
    assert not any(map(is_abnormal, (0, 1, 0x80004005, 0x80070057, 0x80AA001D)))
    assert all(map(is_abnormal, (-11, 0xC0000005, 0x80000003, 0xE06D7363)))
    assert (death(0xC0000005, "").ending, death(0xC000013A, "").ending) == (Ending.CRASH, Ending.KILLED)


@pytest.mark.parametrize(
    ("status", "messages", "verdict"),
    [
        (0x80AA001D, "error: an internal error in new words", Verdict.COMPILER_CRASH),
        (29, "error: cast<X>() argument of incompatible type!", Verdict.COMPILER_CRASH),
        (0x80004005, "error: llvm::cast<X>() argument of incompatible type!", Verdict.COMPILER_CRASH),
        (5, "fatal error: failed to legalize SPIR-V: bad id", Verdict.COMPILER_CRASH),
        (0x80004005, "shader.hlsl:1:2: error: cannot cast<X>() argument of mine", Verdict.COMPILE_ERROR),
    ],
)
def test_dxcs_internal_errors_are_crashes(status, messages, verdict):
    assert compile_failure(status, messages).verdict is verdict


def test_the_back_ends_own_diagnoses_stay_refusals():
    assert may_be_from_back_end(
        "error: Cannot create UMin operation: Invalid overload type", has_places=False
    )
    assert not may_be_from_back_end(
        "error: resource A at register 0 overlaps with resource B", has_places=False
    )
    assert not may_be_from_back_end("shader.hlsl:1:1: error: expected ';'", has_places=False)


def test_an_intrinsic_that_the_back_end_lacks_has_one_signature_for_all_its_types():
    def signature(name):
        return back_end_failure(
            compile_failure(1, f"error: Unsupported intrinsic llvm.{name} for DXIL")
        ).signature

    assert signature("fshl.i32") == signature("fshl.v4i16") != signature("umul.with.overflow.i32")


def test_a_machine_instruction_is_known_by_its_opcode_and_not_by_its_operands():
    def signature(instruction):
        return identity(f"fatal error: error in backend: cannot select: {instruction} (in function: main)")[0]

    copy = "G_MEMCPY %1:pid(p0), %2:pid(p0), %3:iid(s64), 0 :: (store (s8) into %ir.4, {})"
    assert (
        signature(copy.format("align 4"))
        == signature(copy.format("addrspace 11"))
        == "cannot select G_MEMCPY"
    )
    assert signature("%5:iid(s64) = G_USUBSAT %3:iid, %4:iid") == "cannot select G_USUBSAT"


def test_a_crash_after_an_error_of_the_back_end_is_that_error():
    error = 'error: Load of "" is not a global resource handle\n'
    later = crash(
        f"{error}PLEASE submit a bug report\nStack dump:\n3.\tRunning pass 'Later' on module 'm'.", "died"
    )
    assert later.args == back_end_failure(compile_failure(1, error)).args


def test_invalid_bitcode_is_known_by_the_verifiers_complaint():
    heading = "error: Module bitcode is invalid.\n"
    assert (
        invalid(f"{heading}error: PHI nodes not grouped!\n  %30 = phi").signature == "PHI nodes not grouped!"
    )
    assert invalid(heading).signature == "Module bitcode is invalid."


def test_a_warning_is_not_taken_for_the_verifiers_complaint():
    messages = "warning: support for hlsl2018 is incomplete\nBad loop.\nerror: Broken function found"
    assert crash(messages, "died").signature == "IR verifier: Bad loop."


def test_a_templates_arguments_are_no_part_of_a_signature():
    error = "shader.hlsl:1:1: error: constraints not satisfied for class template 'Buffer'"
    assert compile_failure(1, f"{error} [with T = S<int>]").signature == compile_failure(1, error).signature


def test_an_apostrophe_does_not_start_a_quotation():
    error = "error: OpPhi's result type <id> '28[%v4float]' does not match incoming value <id> '79[%79]'"
    assert invalid(error).signature == "OpPhi's result type <id> _ does not match incoming value <id> _"


@pytest.mark.parametrize(
    ("declared", "actual", "words"),
    [
        (84, 20, "needlessly sets the shader flag `EnableDoubleExtensions`"),
        (16, 16 | 1 << 19 | 1 << 20, "omits the shader flag `WaveOps`"),
        (1 << 33, 0, "needlessly sets the shader flag `ResMayNotAlias`"),
        (0, 1 << 50, "omits the shader flag in bit 50"),
    ],
)
def test_each_wrong_shader_flag_has_its_own_signature(declared, actual, words):
    messages = f"error: Flags must match usage.\nnote: Flags declared={declared}, actual={actual}\n"
    assert invalid(messages).signature == f"Flags must match usage. It {words}."
