"""Naming the instruction that a back end mishandles, from IR alone."""

import pytest

from shaderblame.triage.locate.changes import convergent_moves
from shaderblame.triage.locate.instructions import instructions_of
from shaderblame.triage.locate.triggers import triggers

GLOBALS = """@table = internal constant [2 x %struct.T] zeroinitializer
@tile = external addrspace(3) global [4 x [2 x i32]]"""
TEXEL = '%p = call ptr @llvm.dx.resource.getpointer(target("dx.TypedBuffer", <2 x i32>, 0, 0, 1) %h, i32 0)'


def module(*lines):
    return "\n".join([GLOBALS, "define void @main() {", *(f"  {line}" for line in lines), "  ret void", "}"])


@pytest.mark.parametrize(
    ("lines", "phrase"),
    [
        (["%p = select i1 %c, ptr %a, ptr %b"], "a `select` of pointers"),
        (['%h = phi target("dx.Texture", float) [ %a, %0 ]'], "a `phi` of resource handles"),
        (["%b = trunc i32 %a to i8", "%c = udiv i8 %b, 7"], "`trunc` to `i8`"),
        (["%b = call i2 @llvm.umax.i2(i2 %a, i2 1)"], "`llvm.umax` on `i2`"),
        (
            ["call void @llvm.memset.p3.i32(ptr addrspace(3) noundef align 4 @tile, i8 0, i32 32, i1 false)"],
            "`llvm.memset` on `groupshared` memory",
        ),
        ([TEXEL, "%v = load i32, ptr %p"], "`load i32` from a typed resource with `<2 x i32>` elements"),
        (
            ["%a = alloca [2 x i32]", "store i64 0, ptr %a"],
            "`store i64` to a local variable with `i32` elements",
        ),
        (["%p = getelementptr i8, ptr @table, i32 -12"], "a negative offset into a global"),
        (["%x = extractelement <2 x i32> %v, i32 %i"], "`extractelement` with a variable index"),
        (
            ["%p = getelementptr inbounds [28 x i8], ptr @table, i32 %i"],
            "a `getelementptr` by a variable number of bytes into an array of structs",
        ),
    ],
)
def test_what_a_shader_target_cannot_express_is_named(lines, phrase):
    assert triggers(module(*lines))[0].phrase == phrase


def test_ordinary_code_has_no_trigger():
    lines = [
        "%a = alloca [2 x <2 x i32>]",
        "call void @llvm.lifetime.start.p0(ptr %a)",
        "%p = getelementptr [8 x i8], ptr %a, i32 %i",
        "%x = load i32, ptr %p",
        "%y = extractelement <2 x i32> %v, i64 1",
        "store i32 %x, ptr getelementptr inbounds (i8, ptr addrspace(3) @tile, i32 4)",
    ]
    assert not triggers(module(*lines))


def test_an_instruction_that_the_pass_leaves_alone_is_not_its_trigger():
    kept, changed = "%b = trunc i32 %a to i8", "%p = getelementptr i8, ptr @table, i32 4"
    (found,) = triggers(module(kept, changed), module(kept))
    assert found.instruction.text == changed


def test_a_call_that_loses_its_loops_token_has_left_the_loop():
    def loop(token):
        return instructions_of(f"""define void @main() {{
  br label %1
1:
  %t = call token @llvm.experimental.convergence.loop()
  br i1 %c, label %2, label %1
2:
  %s = call i32 @llvm.dx.wave.reduce.sum.i32(i32 1){token}
  ret void
}}""")

    (move,) = convergent_moves(loop(' [ "convergencectrl"(token %t) ]'), loop(""))
    assert move.action == "moves {} out of its loop"
