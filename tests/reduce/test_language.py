"""The model of the language: layout, constants and the declarations of real shaders."""

import pytest

from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.resources import declared_resources


def layout(source, *flags):
    program = Program.of(source, flags)
    return declared_resources(program)[0].layout(program, flags)


def test_a_base_keeps_its_tail_padding():
    found = layout("struct B { double d; int i; }; struct D : B { int j; }; StructuredBuffer<D> In;")
    assert (found.offsets, found.size) == ([0, 8, 16], 24)


@pytest.mark.parametrize(
    ("source", "flags", "offsets"),
    [
        ("cbuffer C { float3 a; float2 b; float c[2]; float d; }", [], [0, 4, 8, 16, 20, 32, 48, 52]),
        ("cbuffer C { float2x2 m; }", [], [0, 16, 4, 20]),
        ("cbuffer C { float2x2 m; }", ["-Zpr"], [0, 4, 16, 20]),
        ("#pragma pack_matrix(row_major)\ncbuffer C { float2x2 m; }", [], [0, 4, 16, 20]),
        ("cbuffer C { float a : packoffset(c1.z); float b : packoffset(c0); }", [], [24, 0]),
        ("struct S { half a; half b; }; StructuredBuffer<S> In;", [], [0, 4]),
        ("struct S { half a; half b; }; StructuredBuffer<S> In;", ["-enable-16bit-types"], [0, 2]),
    ],
)
def test_offsets_follow_direct3d(source, flags, offsets):
    assert layout(source, *flags).offsets == offsets


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("N * 2 + 0", 6),
        ("(uint)N << 1", 6),
        ("Half / 2", None),
        ("Uniform", None),
        ("2 - N", None),
        ("p", None),
    ],
)
def test_a_constant_is_known_only_where_its_value_is_certain(expression, value):
    program = Program.of(f"""static const uint N = 3; static const float Half = 3; const uint Uniform = 3;
        void f(const uint p = 3) {{ {expression}; }}""")
    assert program.constant(program.root.find("expression_statement")[0].children[0]) == value


GRAPHICS = """
struct Vertex {
    float4 at : SV_Position; nointerpolation uint id : ID; sample centroid float2 uv[2] : TEXCOORD1;
};
struct [raypayload] Path { float t : read(caller) : write(miss, closesthit); };
struct Bits { uint low : 3; };
Texture2D Plain; Texture2D<int2> Ints; SamplerState Linear; matrix World;
[outputtopology("triangle")] [numthreads(1, 1, 1)]
void mesh(out vertices Vertex v[3], out indices uint3 t[1], in payload Bits p) {}
[maxvertexcount(3)] void geometry(triangle Vertex v[3], inout TriangleStream<Vertex> stream) {}
[earlydepthstencil] float4 pixel(Vertex v, min16float2 m : COLOR0, InputPatch<Vertex, 3> patch) : COLOR {
    float sample = v.id ? v.at.x : m.y;
    sample = 1;
    if (sample < 0) discard;
    EXPRESSION;
}"""


@pytest.mark.parametrize(
    ("expression", "type"),
    [
        ("Plain.Sample(Linear, v.uv[0])", "float4"),
        ("Ints.GatherRed(Linear, v.uv[1])", "int4"),
        ("Ints.mips[1][v.id]", "int2"),
        ("ddx(m) * sample", "float2"),
        ("m * 2", "min16float2"),
        ("mul(v.at, World)", "float4"),
        ("patch[1].id", "uint"),
    ],
)
def test_the_declarations_of_graphics_shaders_parse(expression, type):
    program = Program.of(GRAPHICS.replace("EXPRESSION", expression))
    assert not program.root.find("ERROR")
    assert [clause.text for clause in program.root.find("bitfield_clause")] == [": 3"]
    assert str(program.type_of(program.root.find("expression_statement")[-1].children[0])) == type
