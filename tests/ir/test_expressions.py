"""HLSL's operators and intrinsics give what lavapipe gives for DXC's SPIR-V, which shares no code with us."""

import functools

import numpy as np
import pytest
from ir.expressions import BY_TYPE, expressions
from ir.kit import build, hlsl, in_to_out, run_hlsl

from shaderblame.model import Target

THREADS = 32
DTYPES = dict(zip(BY_TYPE, ("f2", "f4", "f8", "i2", "u2", "i4", "u4", "i8", "u8"), strict=True))
TOLERANCES = {2: 2e-2, 4: 1e-3, 8: 1e-6}
OPERANDS = """T a = In[i], b = In[i + 32], c = In[i + 64], spare;
vector<T, 3> u = {a, b, c}, v = {In[i + 96], c, a}, w = {b, In[i + 128], In[i + 160]};
matrix<T, 2, 3> m = {a, b, c, v.x, w.y, w.z};
"""
HALVES = "uint2 halves(double x) { uint low, high; asuint(x, low, high); return uint2(low, high); }"


def operands(dtype):
    random, count = np.random.default_rng(1), 6 * THREADS
    if dtype.kind == "f":
        return random.uniform(-3.9, 3.9, count).astype(dtype)
    shifts = random.integers(0, dtype.itemsize * 8, count) * random.integers(0, 2, count)
    return np.frombuffer(random.bytes(count * dtype.itemsize), dtype) >> shifts.astype(dtype)


def evaluate(type_, compiler, device):
    chosen = [text for text in expressions(type_) if compiler == "dxc" or not text.startswith("dxc:")]
    lines = (f"Out[{n * THREADS} + i] = (T)({text.removeprefix('dxc:')});" for n, text in enumerate(chosen))
    source = hlsl(OPERANDS + "\n".join(lines), HALVES, THREADS, type_)
    binary = build(source, compiler, Target.SPIRV if device == "lavapipe" else Target.DXIL)
    results = in_to_out(binary, operands(np.dtype(DTYPES[type_])), len(chosen) * THREADS, device=device)
    return dict(zip(chosen, results.reshape(-1, THREADS), strict=True))


@functools.cache
def on_lavapipe(type_):
    return evaluate(type_, "dxc", "lavapipe")


def agree(ours, theirs):
    tolerance = TOLERANCES[ours.itemsize]
    return np.allclose(ours, theirs, tolerance, tolerance) if ours.dtype.kind == "f" else all(ours == theirs)


@pytest.mark.parametrize("compiler", ["dxc", "clang-23", "clang-23/frontend", "clang-23/spirv"])
@pytest.mark.parametrize("type_", BY_TYPE)
def test_expressions_agree_with_lavapipe(type_, compiler):
    theirs = on_lavapipe(type_)
    ours = evaluate(type_, compiler, f"reference:wave={int(theirs['WaveGetLaneCount()'][0])}")
    assert [text for text in ours if not agree(ours[text], theirs[text])] == []


def test_msad4_gives_the_example_of_its_documentation():
    body = "Out[i] = msad4(0xA100B2C3 + In[0], uint2(0xD7B0C372, 0x4F57C2A3), uint4(1, 2, 3, 4))[i];"
    assert run_hlsl(body, threads=4) == [153, 6, 92, 113]


@pytest.mark.parametrize("compiler", ["dxc", "clang-23"])
def test_add_uint64_carries(compiler):
    body = "Out[i] = AddUint64(uint2(0xFFFFFFFE, 5), uint2(In[i], 1)).y;"
    assert run_hlsl(body, compiler=compiler, threads=4) == [6, 6, 7, 7]
