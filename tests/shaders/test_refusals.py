from dataclasses import replace

import pytest
from support import map_shader

from shaderblame.compilers import find_compiler
from shaderblame.model import Fault, Target
from shaderblame.oracle.refusals import BUG, INTENDED, MISSING, classify


@pytest.mark.parametrize(
    ("prelude", "expression", "kind", "cause"),
    [
        ("", "clamp(x, 0, 1.5)", INTENDED, "ambiguous overload"),
        ("technique10 T { pass P {} }", "x", INTENDED, "Effects"),
        ("uniform int unused;", "x", INTENDED, "the keyword uniform"),
        ("shared int unused;", "x", INTENDED, "the keyword shared"),
        ("interface I { int f(); };", "x", INTENDED, "the keyword interface"),
        ("struct H { int a; int f() { return a; } }; static const H h = { 1 };", "h.f()", INTENDED, "const"),
        (
            "struct A { int i; }; int f(inout A a) { return 1; } static A b;",
            "f((A)b)",
            INTENDED,
            "a cast as an out",
        ),
        ("globallycoherent RWBuffer<uint> G;", "x", MISSING, "the keyword globallycoherent"),
        ("Texture3D<float> T;", "x", MISSING, "the type Texture3D"),
        ("static matrix m;", "x", MISSING, "matrix with no template arguments"),
        ("", "WaveMatch(x).x", MISSING, "the intrinsic WaveMatch"),
        ("static float f = 1.#INF;", "x", MISSING, "1.#INF"),
        (
            "#ifndef __hlsl_dx_compiler\nint a = b;\n#endif",
            "clamp(x, 0, 1.5)",
            BUG,
            "undeclared identifier 'b'",
        ),
    ],
)
def test_real_refusals_are_told_apart_by_their_first_error(runner, prelude, expression, kind, cause):
    shader = replace(map_shader("s", expression, prelude=prelude), profile="cs_6_6")
    runner.compile(find_compiler("dxc"), shader, Target.DXIL)
    with pytest.raises(Fault) as refusal:
        runner.compile(find_compiler("clang-23"), shader, Target.DXIL)
    found = classify(refusal.value.detail, refusal.value.signature)
    assert found[0] is kind and cause in found[1]
