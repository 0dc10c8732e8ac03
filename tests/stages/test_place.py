from dataclasses import replace

import numpy as np
import pytest
from support import chain_case, map_shader

from shaderblame.compilers import find_compiler
from shaderblame.model import Dispatch, FixedCase, Kind, Shader, Test
from shaderblame.model.compare import ExpectedTensor
from shaderblame.model.resources import stage_binding
from shaderblame.triage.locate.line import place
from shaderblame.triage.locate.run_time_inputs import run_time_form
from shaderblame.triage.locate.stage import locate


@pytest.mark.parametrize(
    ("name", "clang", "text", "instruction"),
    [
        ("guilty/beside-harmless-overflow", 23, "int3 positive =", "sext <3 x i1>"),
        ("public/bool-from-buffer-even-value", 21, "In[t].live", "trunc i32"),
        ("inout-array", 21, "f(b);", "byval"),
        ("firstbithigh", 21, "if (0 < firstbithigh(1))", "firstbitshigh.i32(i32 1)"),
        ("matrix-splat", 23, "(half4x2)0.0", "store <8 x float>"),
        ("barrier", 21, "GroupMemoryBarrierWithGroupSync", "memory.barrier"),
        ("causes/02", 23, "v1--", ""),
    ],
)
def test_the_first_wrong_value_has_its_line_and_instruction(failing, name, clang, text, instruction):
    setup, failure = failing(name, clang)
    line, found, *_ = place(setup, failure, locate(setup, failure))
    assert text in line.text and instruction in found and "!dbg" not in found


def test_a_value_of_one_thread_in_a_later_dispatch_behind_macros(failing):
    prelude = """// A comment
#define IS_BIG(v) ((v) > LIMIT)
static uint count(uint x) {
    uint total = x * 3;
    for (uint k = 0; k < 2; k++)
        total += k;
    int2 big = IS_BIG(uint2(x, 0));
    return total + big.x;
}"""
    second = replace(map_shader("count", "count(x) + 1", prelude=prelude), defines=(("LIMIT", "7u"),))
    case = chain_case("two", [map_shader("double", "x * 2"), second], [1, 2, 3, 4], [8, 14, 20, 27])
    setup, failure = failing(case, 23)
    line, instruction, *_ = place(setup, failure, locate(setup, failure))
    assert (line.file, line.line) == ("count", 7) and "sext <2 x i1>" in instruction


def test_the_order_of_a_calls_arguments_is_not_taken_for_a_wrong_value(failing):
    prelude = """static uint twice(uint a) { return a * 2; }
static uint both(uint x) {
    uint sum = max(twice(x), twice(x + 5));
    int2 big = uint2(sum, 0) > 0u;
    return sum + big.x;
}"""
    case = chain_case(
        "order", [map_shader("order", "both(x)", prelude=prelude)], [1, 2, 3, 4], [13, 15, 17, 19]
    )
    setup, failure = failing(case, 23)
    assert place(setup, failure, locate(setup, failure))[0].line == 4


@pytest.mark.parametrize(
    ("name", "compiler", "stage", "text", "action"),
    [
        ("sunk-ddx", "clang-23", "instcombine", "ddx_fine(", "moves `ddx_fine` into a branch"),
        (
            "sunk-sample",
            "clang-23",
            "instcombine",
            ".Sample(",
            "moves `Sample` on a `Texture2D<float4>` into a branch",
        ),
        ("dxc-stage", "dxc", "optimiser", "WaveReadLaneAt(", "duplicates `WaveReadLaneAt` into branches"),
        ("vague-title", "dxc", "optimiser", "WaveActiveSum(", "moves `WaveActiveSum` out of its loop"),
    ],
)
def test_a_convergent_operation_that_a_stage_moves_is_the_cause(failing, name, compiler, stage, text, action):
    setup, failure = failing(f"stages/{name}", find_compiler(compiler))
    found = place(setup, failure, location := locate(setup, failure))
    assert location.stage == stage and text in found.line.text
    assert found.action.format(found.construct) == action


def test_a_crash_of_the_front_end_is_put_at_its_expression(failing):
    setup, failure = failing("stages/crash-line", 22)
    found = place(setup, failure, locate(setup, failure))
    assert (found.line.text, found.construct) == ("Out[0] = (int4)grid;", "a cast of `int2x2` to `int4`")


def test_a_crash_has_its_line_in_any_profile(failing):
    setup, failure = failing("stages/crash-line", 22)
    source = "export int f(int x) { return x + 1; }\nexport int4 g(int2x2 m) {\n  return (int4)m;\n}"
    failure = replace(failure, shaders=(Shader("library", source, profile="lib_6_3"),))
    location = locate(setup, failure)
    assert location.stage == "frontend" and place(setup, failure, location).line.line == 3


def test_a_pixel_shaders_first_wrong_value_has_its_line(failing):
    source = """float main(float2 uv : TEXCOORD0) : SV_Target {
    float scaled = uv.x * 2;
    int2 far = uv > 2.5;
    return scaled + far.x;
}"""
    bindings = (
        stage_binding(Kind.STAGE_INPUT, "TEXCOORD0", "float32", 2),
        stage_binding(Kind.STAGE_OUTPUT, "SV_Target", "float32"),
    )
    buffers = {"in.TEXCOORD0": np.arange(8, dtype="f4").tobytes(), "out.SV_TARGET0": bytes(16)}
    check = ExpectedTensor("out.SV_TARGET0", np.array([0, 4, 9, 13], "f4"))
    dispatch = Dispatch(Shader("pixel", source, profile="ps_6_0"), bindings)
    setup, failure = failing(FixedCase("pixel", Test(buffers, (dispatch,), (check,))), 23)
    found = place(setup, failure, locate(setup, failure))
    assert found.line.line == 3 and "sext <2 x i1>" in found.instruction


def test_a_folded_mechanism_is_shown_with_a_run_time_input(failing):
    setup, failure = failing("vector-select", 21)
    failure = replace(failure, trusted=failure.build(setup.baseline))
    form = run_time_form(setup, failure, locate(setup, failure))
    assert "In[0]" in form.source and "select i1" in form.module
