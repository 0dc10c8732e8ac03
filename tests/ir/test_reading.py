"""Odd, damaged and oversized input."""

import random
import struct

import numpy as np
import pytest
from ir.kit import build, hlsl, in_to_out, module, run_hlsl, run_ir

from shaderblame import ir
from shaderblame.devices import find_device
from shaderblame.devices.reference import ReferenceDevice
from shaderblame.formats.container import check
from shaderblame.model import Binary, Fault, Form, UsageError, Verdict
from shaderblame.toolchains import dxcompiler

SOURCE = hlsl(
    """uint t[3] = {1, 2, i}; g[lane] = In[i]; GroupMemoryBarrierWithGroupSync();
    switch (g[7 - lane]) { case 1: t[i % 3] = 5; break; case 4: t[1] = WaveActiveSum(i); break; }
    Out[i] = t[In[i] % 3] + sqrt((float)i);""",
    "groupshared uint g[8];",
)
DATA = np.arange(8, dtype=np.uint32)


def fault_of(binary, **options):
    with pytest.raises(Fault) as caught:
        in_to_out(binary, DATA, 8, **options)
    return caught.value


@pytest.mark.parametrize("compiler", ["dxc", "clang-23"])
def test_an_empty_shader_runs(compiler):
    assert run_hlsl("", compiler=compiler) == [0] * 8


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_line_ends_and_blank_lines_change_nothing(encoding):
    text = build(SOURCE, "clang-23").code.decode().replace("\n", "\r\n\r\n")
    results = in_to_out(Binary(Form.LLVM_IR, text.encode(encoding)), DATA, 8)
    assert results.tolist() == in_to_out(build(SOURCE), DATA, 8).tolist()


def test_unknown_flags_and_attributes_are_skipped():
    body = "%x = add nuw brandnew i32 %i, 1\n%y = tail call shiny(1, 2) i32 @llvm.umin.i32(i32 odd %x, i32 3)"
    assert run_ir(f"{body}\nstore i32 %y, ptr %out, align 4, !new !9") == [1, 2, 3, 3, 3, 3, 3, 3]


def test_every_truncation_of_a_container_is_invalid():
    container = build(SOURCE).code
    for size in range(0, len(container), 7):
        fault = fault_of(Binary(Form.DXIL, container[:size]))
        assert (fault.verdict, fault.signature) == (Verdict.INVALID, "corrupt DXIL container")


def test_damaged_container_headers_raise_only_our_errors():
    container, draw, refused = build(SOURCE).code, random.Random(0), 0
    for _ in range(2000):
        damaged, place = bytearray(container), draw.choice([0, container.rindex(b"DXIL") - 16])
        struct.pack_into("<I", damaged, place + 4 * draw.randrange(16), draw.getrandbits(draw.randint(1, 32)))
        try:
            check(bytes(damaged))
        except Fault:
            refused += 1
    assert refused > 500


def mutated(text, draw):
    lines = text.split("\n")
    at = draw.choice([n for n, line in enumerate(lines) if line.strip() and line[0] != ";"])
    words, spare = lines[at].split(), text.split()
    place = draw.randrange(len(words))
    words[place : draw.choice([place, place + 1, 99])] = draw.sample(spare, draw.randrange(2))
    lines[at] = " ".join(words)
    return "\n".join(lines)


@pytest.mark.parametrize("compiler", ["dxc", "clang-23"])
def test_damaged_ir_loads_or_raises_one_of_our_errors(compiler):
    binary, draw, refused = build(SOURCE, compiler), random.Random(0), 0
    text = (dxcompiler.load().disassemble(binary.code).data if compiler == "dxc" else binary.code).decode()
    for _ in range(300):
        try:
            ir.load(mutated(text, draw))
        except ir.IRError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "it defines no function"),
        (module("br label %nowhere\nnext:").code.decode(), "has no block %nowhere"),
        (module("store i32 %missing, ptr %out").code.decode(), "%missing is not defined"),
        (module("").code.decode().partition("  ret")[0], "it ends inside @main"),
    ],
)
def test_malformed_ir_is_invalid(text, reason):
    fault = fault_of(Binary(Form.LLVM_IR, text.encode()))
    assert fault.verdict is Verdict.INVALID
    assert reason in fault.detail


TWO_ENTRIES = """%c = icmp eq i32 %i, 0\nbr i1 %c, label %a, label %b
    a:\nbr label %b\nb:\nbr i1 %c, label %end, label %a\nend:"""


@pytest.mark.parametrize(
    ("binary", "reason"),
    [
        (module("%x = call i32 @llvm.dx.brand.new.i32(i32 %i)"), "llvm.dx.brand.new"),
        (module("%x = va_arg ptr %in, i32"), "instruction va_arg"),
        (module("%x = add i32 %i"), "`%x = add i32 %i`"),
        (module("%x = icmp odd i32 %i, 1"), "`%x = icmp odd i32 %i, 1`"),
        (module(TWO_ENTRIES), "irreducible control flow"),
        (module("call void @main()"), "calls nested too deeply"),
        (module(f"%x = alloca {'[1 x ' * 5000}i8{']' * 5000}"), "nested too deeply"),
        (module("%x = alloca [99999999999 x i32]"), "oversized variable"),
        (module("%x = alloca [4000000 x i32]", threads=64), "too many bytes"),
        (module("store <9999999999 x i32> splat (i32 1), ptr %out"), "oversized value"),
        (module("%x = load [9999999999 x i32], ptr %in"), "oversized value"),
        (module("", threads=1025), "too many threads in a group"),
        (module("", threads=0), "empty group"),
        (Binary(Form.SPIRV, b""), "run it on a Vulkan device"),
    ],
    ids=lambda argument: argument if isinstance(argument, str) else "",
)
def test_what_is_unknown_or_beyond_a_limit_is_unsupported_and_named(binary, reason):
    fault = fault_of(binary)
    assert fault.verdict is Verdict.UNSUPPORTED
    assert reason in fault.detail


def test_too_large_a_dispatch_is_refused():
    assert "too many threads in a dispatch" in fault_of(module("", threads=1024), groups=1 << 20).detail


def test_a_resource_that_is_used_must_be_bound():
    binary = build(hlsl("Out[i] = Image[id.xy];", "Texture2D<uint> Image : register(t2);"))
    assert fault_of(binary).signature == "use of an unbound resource"


def test_a_bug_of_the_engine_is_unsupported(monkeypatch):
    monkeypatch.setattr(ir.Executable, "run", lambda *_: 1 / 0)
    assert fault_of(module(""), device=ReferenceDevice()).verdict is Verdict.UNSUPPORTED


def test_a_bad_wave_size_is_refused():
    with pytest.raises(UsageError, match="reference:wave=N"):
        find_device("reference:wave=5")
