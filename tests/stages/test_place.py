from dataclasses import replace

import pytest
from support import chain_case, map_shader

from shaderblame.triage.locate.line import place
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
    line, found = place(setup, failure, locate(setup, failure))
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
    line, instruction = place(setup, failure, locate(setup, failure))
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
