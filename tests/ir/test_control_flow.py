"""Branches, loops, calls, local memory, and which lanes meet at a wave operation."""

import random

import pytest
from ir.kit import run_hlsl

STAGES = ["clang-23/frontend", "clang-23/25", "clang-23/120", "clang-23/spirv"]
COMPILERS = ["dxc", "clang-21", "clang-21/frontend", "clang-22", "clang-23", *STAGES]
MASK = 0xFFFFFFFF


class RandomProgram:
    """The same nest of branches and loops, in HLSL and in Python."""

    def __init__(self, seed):
        self.random, self.hlsl, self.python = random.Random(seed), [], []
        for _ in range(4):
            self.statement(1, in_loop=False)

    def emit(self, depth, hlsl, python):
        self.hlsl.append(hlsl)
        self.python.append(" " * depth + python)

    def statement(self, depth, in_loop):
        number = self.random.randrange(3, 99)
        condition = f"(x >> {self.random.randrange(6)}) % 3 == 0"
        kind = self.random.choice(["if", "for", "leave", "step"][2 * (depth > 3) :])
        if kind == "step":
            step = f"t[x % 4] = x = x * {number} + t[(x >> 2) % 4]"
            self.emit(depth, f"{{ uint at = x % 4; {step.replace('x % 4', 'at', 1)}; }}", f"{step} & MASK")
        elif kind == "leave":
            jump = self.random.choice(["break", "continue", "return x"]) if in_loop else "x = x // 2"
            self.emit(depth, f"if ({condition}) {jump.replace('//', '/')};", f"if {condition}: {jump}")
        elif kind == "if":
            self.emit(depth, f"if ({condition}) {{", f"if {condition}:")
            self.block(depth + 1, in_loop)
            self.emit(depth, "else {", "else:")
            self.block(depth + 1, in_loop)
        else:
            self.emit(depth, "for (uint k = 0, n = x % 4; k < n; k++) {", "for k in range(x % 4):")
            self.emit(depth + 1, "x ^= k + 9;", "x ^= k + 9")
            self.block(depth + 1, in_loop=True)

    def block(self, depth, in_loop):
        self.statement(depth, in_loop)
        self.statement(depth, in_loop)
        self.emit(depth, "}", "")

    def function(self, name):
        body = "\n".join(self.hlsl)
        return f"uint {name}(uint x) {{ uint t[4] = {{1, 2, 3, x}};\n{body}\nreturn x + t[1]; }}\n"

    def results(self, count):
        scope = {"MASK": MASK}
        lines = ["def f(x):", " t = [1, 2, 3, x]", *self.python, " return x + t[1] & MASK"]
        exec("\n".join(lines), scope)
        return [scope["f"](x) for x in range(count)]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_random_control_flow_agrees_with_python(compiler):
    programs = [RandomProgram(seed) for seed in range(8)]
    prelude = "".join(kernel.function(f"f{n}") for n, kernel in enumerate(programs))
    cases = "".join(f"case {n}: Out[i] = f{n}(In[i] / 8); break;" for n in range(8))
    results = run_hlsl(f"switch (i % 8) {{ {cases} }}", prelude, compiler, threads=64, groups=8)
    assert [results[n::8] for n in range(8)] == [kernel.results(64) for kernel in programs]


AGGREGATES = """
struct Pair { uint3 v; uint a[2]; bool odd; uint sum() { return v.x + v.z + a[1] + odd; } };
static uint calls = 5;
static const uint primes[4] = {2, 3, 5, 7};
void bump(inout Pair p, out uint old, uint by[2]) { old = p.v.z; p.v.z += by[1]; by[0] = 0; calls++; }
"""


@pytest.mark.parametrize("compiler", COMPILERS)
def test_structs_arrays_statics_and_copy_in_copy_out(compiler):
    body = """Pair p = {i, 0, 10, 0, primes[i % 4], i % 2 == 1}; Pair q = p; uint old, by[2] = {100, i};
        for (uint k = 0; k < i % 3; k++) bump(q, old, by);
        Out[i] = q.sum() + p.v.z * 1000 + by[0] + calls;"""
    expected = [i + 10 + i % 3 * i + (2, 3, 5, 7)[i % 4] + i % 2 + 10100 + 5 + i % 3 for i in range(8)]
    assert run_hlsl(body, AGGREGATES, compiler) == expected


@pytest.mark.parametrize("profile", ["cs_6_0", "cs_6_8"])
def test_unoptimised_dxil_with_debug_information(profile):
    kernel, flags = RandomProgram(3), ("-Od", "-Zi", "-Qembed_debug")
    results = run_hlsl("Out[i] = f(In[i]);", kernel.function("f"), profile=profile, flags=flags)
    assert results == kernel.results(8)


@pytest.mark.parametrize("compiler", ["dxc", "clang-23", "clang-23/frontend", "clang-23/spirv"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "uint n = 0; if (i < 3) n = WaveActiveSum(1u); Out[i] = n + 10 * WaveActiveSum(1u);",
            [83] * 3 + [80] * 5,
        ),
        ("for (uint k = 0; k < i; k++) Out[i] = WaveActiveSum(1u);", [0, 7, 6, 5, 4, 3, 2, 1]),
        ("uint k = 0; while (k < i) k++; Out[i] = WaveActiveSum(k);", [28] * 8),
        (
            "for (uint k = 0; k < 8; k++) if (k == i / 3) { Out[i] = WaveActiveSum(1u); break; }",
            [3] * 6 + [2] * 2,
        ),
        ("if (i % 2) return; Out[i] = WavePrefixSum(1u) + 1;", [1, 0, 2, 0, 3, 0, 4, 0]),
    ],
)
def test_reconvergence(body, expected, compiler):
    assert run_hlsl(body, compiler=compiler) == expected


@pytest.mark.parametrize("size", [4, 32, 128])
def test_the_wave_size_is_selectable_and_the_last_wave_may_be_partial(size):
    body = "Out[i] = WaveActiveSum(1u) + 1000 * WaveGetLaneCount() + countbits(WaveActiveBallot(true).w);"
    active = [min(size, 130 - i // size * size) for i in range(130)]
    expected = [n + 1000 * size + max(n - 96, 0) for n in active] * 2
    assert run_hlsl(body, threads=130, groups=2, device=f"reference:wave={size}") == expected


@pytest.mark.parametrize("compiler", ["dxc", "clang-23"])
@pytest.mark.parametrize(("sizes", "expected"), [("8", 8), ("16, 64", 32), ("4, 16, 8", 8)])
def test_the_wave_size_attribute_overrides_the_device(sizes, expected, compiler):
    results = run_hlsl("Out[i] = WaveGetLaneCount();", f"[WaveSize({sizes})]", compiler, profile="cs_6_8")
    assert results == [expected] * 8


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("WaveMatch(i % 3).x", [0x49, 0x92, 0x24] * 2 + [0x49, 0x92]),
        ("WaveMatch(uint2(i % 2, i / 4)).x", [5, 10, 5, 10, 0x50, 0xA0, 0x50, 0xA0]),
        ("WaveMultiPrefixSum(i, WaveMatch(i % 2))", [0, 0, 0, 1, 2, 4, 6, 9]),
        ("WaveMultiPrefixProduct(i + 1.0, WaveMatch(i % 2))", [1, 1, 1, 2, 3, 8, 15, 48]),
        ("WaveMultiPrefixBitOr(1u << i, WaveMatch(i / 4))", [0, 1, 3, 7, 0, 16, 48, 112]),
        ("WaveMultiPrefixCountBits(i > 0, WaveMatch(i % 2))", [0, 0, 0, 1, 1, 2, 2, 3]),
        ("QuadAny(i == 5) + 2 * QuadAll(i < 7) + 4 * IsHelperLane()", [2] * 4 + [1] * 4),
        (
            "ddx_fine(float(i * i)) + 100 * ddy_coarse(float(i * i))",
            [401, 401, 405, 405, 2009, 2009, 2013, 2013],
        ),
    ],
)
def test_matches_partitions_quads_and_derivatives(expression, expected):
    assert run_hlsl(f"Out[i] = {expression};", profile="cs_6_7") == expected
