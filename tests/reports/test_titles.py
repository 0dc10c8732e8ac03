import pytest

from shaderblame.compilers.vendors import CLANG, DXC
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.tokens import spaced
from shaderblame.model import Form, Mismatch, Result, Target, Verdict
from shaderblame.model.findings import FindingKind
from shaderblame.triage.locate.complaints import what_is_wrong
from shaderblame.triage.locate.instructions import Instruction
from shaderblame.triage.locate.location import Location
from shaderblame.triage.locate.phrases import context_of, describe
from shaderblame.triage.locate.source import Place
from shaderblame.triage.titles import Facts, title


@pytest.mark.parametrize(
    ("families", "subject"),
    [
        ([["Gemm_half"]], "the `Gemm_half` shader"),
        ([["ScanSum_4", "ScanSquare_4"], ["RoiMax", "RoiMean"]], "`Scan.*` and `Roi.*` shaders"),
        ([["Resample", "Upsample"]], "2 shaders"),
    ],
)
def test_a_title_names_the_families_and_the_count(families, subject):
    text = title(FindingKind.MISCOMPILE, families, ["T::a", "T::b"])
    assert text == f"[HLSL] Miscompilation of {subject} directly causes 2 operator test failures"


def title_of(kind, detail, stage="frontend", signature="", location=None, place=None, **facts):
    result = Result("a", "clang", "reference", Verdict(kind), detail=detail, signature=signature)
    location = location or Location(stage, "")
    place = place or Place(construct="a call of a function")
    return Facts(FindingKind(kind), result, Target.DXIL, location, place, (CLANG, DXC), **facts).title()


def test_a_title_has_the_trigger_and_the_options_and_none_of_the_shaders_names():
    error = "shader.hlsl:9:3: error: no matching function for call to 'f19'"
    assert title_of("compile-error", error, own_names={"f19"}, flags=["-Zpr"]) == (
        "[HLSL] Clang rejects a call of a function with `-Zpr`: `no matching function for call`"
    )


def test_a_title_quotes_the_message_and_not_its_signature():
    text = title_of(
        "invalid", "Branch condition is not 'i1' type!\n  br", signature="IR verifier: ... _ type!"
    )
    assert text.endswith("makes invalid IR for a call of a function: `Branch condition is not 'i1' type`")


def test_a_long_message_is_cut_between_words():
    assert title_of("compile-error", "error: " + "unmistakable " * 30).endswith(" unmistakable ...`")


def test_unreadable_bitcode_says_what_is_wrong():
    location = Location("dxil-resource-access", "", complaint="`xor` of `<2 x i32>` and `i32`")
    assert title_of("invalid", "Invalid record", location=location) == (
        "[HLSL] `dxil-resource-access` makes invalid IR for a call of a function: "
        "`xor` of `<2 x i32>` and `i32`"
    )


def test_a_back_ends_bug_is_named_by_its_ir_and_not_by_an_incidental_operator():
    place = Place(
        instruction="%2 = phi ptr [ %0, %a ]", construct="`<` on `int`", trigger="a `phi` of pointers"
    )
    location = Location("dxil-resource-access", "", in_back_end=True)
    text = title_of("compiler-crash", "Stack dump:", location=location, place=place)
    assert text == "[HLSL] `dxil-resource-access` crashes on a `phi` of pointers"


def test_where_the_message_names_the_instruction_the_title_names_the_pass_that_made_it():
    place = Place(
        instruction="%2 = call i32 @llvm.cttz.i32(i32 %1)", construct="`++` on `int`", trigger="`llvm.cttz`"
    )
    location, error = (
        Location("dxil-op-lower", "", in_back_end=True),
        "error: Unsupported intrinsic llvm.cttz.i32",
    )
    assert title_of("compiler-crash", error, location=location, place=place, origin="loop-idiom") == (
        "[HLSL] `dxil-op-lower` fails on the output of `loop-idiom`: `Unsupported intrinsic llvm.cttz`"
    )


def wrong_value(place, vendors=(CLANG, DXC), **facts):
    mismatch = Mismatch("Out", "", 1, 1, (0,), "", ("2",), ("5",))
    result = Result("a", "clang", "reference", Verdict.WRONG, mismatches=(mismatch,), form=Form.DXIL)
    location = Location("frontend", "")
    return Facts(
        FindingKind.MISCOMPILE, result, Target.DXIL, location, place, vendors, is_reduced=True, **facts
    ).title()


def test_a_title_has_what_wrong_code_needs_on_other_lines_and_around_its_own():
    reading = Place(construct="reading a member of a `ConstantBuffer`")
    assert wrong_value(reading, cure="A derived struct", is_cure_elsewhere=True) == (
        "[HLSL] Given a derived struct, reading a member of a `ConstantBuffer` gives 5 instead of 2"
    )
    shift = Place(construct="`<<` on `int`", context="in a constant initialiser")
    assert wrong_value(shift, (DXC, CLANG), cure="`<<` by 32 or more") == (
        "[DXC] `<<` by 32 or more in a constant initialiser gives 5 instead of 2"
    )


@pytest.mark.parametrize(
    ("source", "context"),
    [
        ("static int a = int(1) << 33;", "in a constant initialiser"),
        ("static int b; static int a = b << 33;", ""),
        ("template<typename T> int f(int b) { return b << 33; }", "in a function template"),
        ("struct S { int f(int b) { return b << 33; } };", "in a method"),
        ("int f(int b) { return b << 33; }", ""),
        ("void f(int b) { while (b) { if (b) { b = b << 33; break; } } }", "before a `break` in a loop"),
    ],
)
def test_the_context_of_code_is_told_where_it_is_special(source, context):
    program = Program(spaced(source))
    assert context_of(program, program.root.find("binary_expression")[0]) == context


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("(Light)1", "a cast of `int` to a struct"),
        ("flag + flag", "`+` on `bool`"),
        ("tile[i]", "reading an element of a `groupshared` array of `float2` at a variable index"),
        ("Lights[i].tint", "reading a member of a `StructuredBuffer` of structs"),
        ("tile[0].yx = 1", "assigning `int` to a swizzle of an element of a `groupshared` array of `float2`"),
        ("tile[0].x + 1", "`+` on a swizzle of an element of a `groupshared` array of `float2`"),
        ("light().tint", "reading a member of a struct that a function returns"),
        ("WaveActiveBallot(flag).x", "`WaveActiveBallot` on `bool`"),
        ("tile[0].x = scale", "reading a `cbuffer` variable of type `float`"),
        ("mix(tile[0])", "a call of a function with an `inout` parameter of type `float2`"),
        ("WaveActiveSum(tile[0])", "`WaveActiveSum` on `float2`"),
    ],
)
def test_code_is_described_by_its_types(statement, words):
    source = f"""struct Light {{ float3 tint; }}; StructuredBuffer<Light> Lights; groupshared float2 tile[4];
        Light light() {{ return Lights[0]; }} void mix(inout float2 v) {{}}
        cbuffer C {{ float scale; }} void main(uint i, bool flag) {{ {statement}; }}"""
    program = Program(spaced(source))
    assert describe(program, program.root.find("expression_statement")[-1]) == words


@pytest.mark.parametrize(
    ("message", "instruction", "words"),
    [
        ("expected type", "%8 = add i32 %5, <2 x i32> %7", "`add` of `i32` and `<2 x i32>`"),
        ("expected type", "switch i8 <badref>, label %10 [", "`switch` uses a deleted value"),
        ("invalid cast from '<2 x float>'", "%1 = fptoui", "invalid cast from `<2 x float>`"),
    ],
)
def test_a_parsers_complaint_is_put_in_terms_of_the_instruction(message, instruction, words):
    assert what_is_wrong(message, Instruction(instruction)) == words


def test_a_difference_in_the_signature_names_its_field():
    mismatch = Mismatch("signature.UV0", "", 1, 12, (3,), "", ("9", "2", "0", "1"), ("9", "2", "0", "4"))
    result = Result("a", "clang", "reference", Verdict.WRONG, mismatches=(mismatch,))
    facts = Facts(FindingKind.DISAGREEMENT, result, Target.DXIL, Location(None, ""), Place(), (CLANG, DXC))
    assert facts.title() == "[HLSL] Clang and DXC disagree on the interpolation mode for the input `UV0`"
