"""A workaround keeps a shader's meaning, and leaves none of the construct that it is for."""

from dataclasses import replace

import numpy as np
import pytest
from support import chain_case, map_shader

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.hlsl.rewrites import WORKAROUNDS, sites, without
from shaderblame.hlsl.rewrites.sites import CHANGES
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.tokens import spaced
from shaderblame.model import Binding, Kind
from shaderblame.oracle.literal import with_shader

PRELUDE = """
struct Base { uint a : 20; };
struct Derived : Base { uint b; };
struct Wide { uint c; uint64_t d; bool e; };
struct Pair { uint2 v; row_major uint2x2 m; };
struct Held { uint2x3 n[2]; row_major uint3x2 r; };
ConstantBuffer<Held> Constants : register(b7);
StructuredBuffer<Wide> Unused : register(t5);
uint grow(inout uint2 v, out uint w[2]) { v += 3; w[0] = v.x; w[1] = 7; return v.y; }
void twice(inout float f) { f *= 2; }
template <typename T> uint last(T a) { a[1] += 2; return a[1]; }
uint2 both(uint x) { if (x > 2) return x; return uint2(x, 9); }
uint f(uint x) {
    uint3 v = uint3(uint2(x, 2), 5);
    uint2x2 m = {x, 1, 2, 3};
    Pair p = {v.xy, m}, q = (Pair)x;
    Pair k = {1, 2, uint2x2(3, 4, 5, 6)};
    Derived d; d.a = x; d.b = 4;
    uint w[2];
    uint sum = grow(p.v, w);
    twice(sum);
    q = p;
    m = q.m + m;
    m[1] = max(p.v, w[1]).yx;
    v[x % 3] = (uint)((x > 1) + (x > 2));
    int3 less = v < 3;
    v.zx -= -less.xy;
    sum += (both(x) + both(both(x).y)).y;
    sum += dot(Constants.n[x & 1][1], uint3(1, 10, 100)) * Constants.r[2][1];
    sum++;
    sum += last(w) + last(v) + (x << (x + 30)) + (m * m)[1][0] + v.zx[x & 1] + m._m10_m01[1];
    sum += dot(v, uint3(1, 10, 100)) + (uint)normalize(v).x;
    return sum + 3 * m[x & 1][0] + m._22 + w[0] + d.a * d.b + k.m[0][1];
}"""


def test_every_workaround_has_words():
    assert {find.__name__ for find in WORKAROUNDS} == set(CHANGES)


@pytest.mark.parametrize("workaround", CHANGES)
def test_dxc_gives_the_same_values_without_the_construct(runner, workaround):
    test = chain_case("case", [map_shader("s", "f(x)", prelude=PRELUDE)], [1, 2, 3, 8], np.zeros(4)).test
    (dispatch,), constants = test.dispatches, Binding(Kind.CONSTANT, ("Constants",), register=7)
    dispatch = replace(dispatch, bindings=(*dispatch.bindings, constants))
    buffers = {**test.buffers, "Constants": np.arange(36, dtype=np.uint32).tobytes()}
    test = replace(test, buffers=buffers, dispatches=(dispatch,))
    program = Program(spaced(test.dispatches[0].shader.source))
    dxc, device = find_compiler("dxc"), find_device("reference")
    patterns = {site.pattern for site in sites(program, workaround)}
    assert patterns
    for pattern in patterns:
        changed = without(program, pattern)
        assert runner.outputs(with_shader(test, changed.source), dxc, device) == runner.outputs(
            test, dxc, device
        ), pattern
        assert not any(map(pattern.fits, sites(changed, workaround))), pattern
