"""The module after every pass of the DirectX back end gives what DXC's build gives."""

import re
import subprocess

import numpy as np
import pytest
from ir.kit import bind, build, execute, run_ir
from snapshot import clang_snapshot

from shaderblame.model import Binary, Extent, Form, Kind, Sampler, Shader, Target

SOURCE = """
struct Record { float3 a; int b[2]; };
RWStructuredBuffer<Record> Records : register(u0);
RWBuffer<int> Typed : register(u1);
RWByteAddressBuffer Raw : register(u2);
RWTexture2D<float2> Image : register(u3);
RWTexture2D<uint> Counts : register(u4);
TextureCube<float4> Sky : register(t5);
SamplerState Smooth : register(s6);
cbuffer Constants : register(b7) { float4 rows[2]; uint row; };
groupshared uint bits;
[numthreads(2, 2, 1)]
void main(uint3 t : SV_DispatchThreadID, uint i : SV_GroupIndex) {
    if (i == 0) bits = 0;
    GroupMemoryBarrierWithGroupSync();
    InterlockedMax(Typed[t.x], int(i) + 3);
    InterlockedAdd(Records[1].b[1], int(i));
    Raw.InterlockedAdd(4, i + 1);
    InterlockedCompareStore(Counts[t.xy], 1u, i + 20);
    InterlockedOr(bits, 1u << i);
    GroupMemoryBarrierWithGroupSync();
    Image[t.xy] = rows[row].xy + Sky.SampleLevel(Smooth, float3(t) - 0.25, 0).zw + float(bits);
    Records[i].a = rows[1].xyz;
}"""
BINDINGS = (
    bind(Kind.RW_STRUCTURED, "Records", 0, stride=20),
    bind(Kind.RW_TYPED, "Typed", 1, format="int32"),
    bind(Kind.RW_BYTE_ADDRESS, "Raw", 2),
    bind(Kind.RW_TEXTURE_2D, "Image", 3, format="float32", channels=2, extent=Extent(2, 2)),
    bind(Kind.RW_TEXTURE_2D, "Counts", 4, extent=Extent(2, 2)),
    bind(Kind.TEXTURE_CUBE, "Sky", 5, format="float32", channels=4, extent=Extent(2, 2, layers=6)),
    bind(Kind.SAMPLER, "Smooth", 6, sampler=Sampler(False, False)),
    bind(Kind.CONSTANT, "Constants", 7),
)
BUFFERS = {
    **{
        name: np.arange(size, dtype="u4") % 3 for name, size in [("Records", 20), ("Typed", 2), ("Counts", 4)]
    },
    **{"Raw": np.zeros(2, "u4"), "Image": np.zeros(8, "f4"), "Sky": np.arange(96, dtype="f4"), "Smooth": b""},
    "Constants": np.concatenate([np.arange(8, dtype="f4").view("u4"), np.ones(4, "u4")]),
}


def test_every_module_of_the_back_end_runs(tmp_path):
    (tmp_path / "shader.hlsl").write_text(SOURCE)
    options = "-Vd", "-Fo", "shader.out", "-mllvm", "-print-after-all", "-mllvm", "-print-module-scope"
    command = clang_snapshot().invocation(Shader("test", SOURCE, profile="cs_6_6"), Target.DXIL, *options)
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    # Only the back end's pass manager starts its banners in the first column.
    modules = dict.fromkeys(re.split(r"(?m)^\*\*\* IR Dump.*\n", log)[1:])
    assert len(modules) >= 5 and "@dx.op." in list(modules)[-1]
    wanted = execute(build(SOURCE), BINDINGS, BUFFERS)
    for text in modules:
        assert execute(Binary(Form.LLVM_IR, text.encode()), BINDINGS, BUFFERS) == wanted


RAW = 'target("dx.RawBuffer", i32, 1, 0)'
CALL = "call i32 @llvm.dx.resource.atomic"


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (f"{CALL}.binop.i32({RAW} %out.h, i32 0, i32 1, i32 0, i32 poison, i32 %i)", [0, 6, 0, 0]),
        (f"{CALL}.binop.i32({RAW} %out.h, i32 7, i32 0, i32 8, i32 poison, i32 %i)", [0, 0, 3, 0]),
        (f"{CALL}.compare.exchange.i32({RAW} %out.h, i32 %i, i32 0, i32 poison, i32 0, i32 9)", [9] * 4),
    ],
)
def test_atomics_after_resource_access(body, wanted):
    assert run_ir(f"%old = {body}", threads=4) == wanted


def test_an_intrinsic_that_was_not_lowered_runs_among_dxil():
    text = f"""target datalayout = "e-m:e-ve-p:32:32-i1:32-i8:8-i16:16-i32:32-i64:64-f16:16-f32:32-f64:64"
%dx.types.Handle = type {{ ptr }}
define void @main() {{
  %i = call i32 @dx.op.threadId.i32(i32 93, i32 0)
  %h = call %dx.types.Handle @dx.op.createHandle(i32 57, i8 1, i32 0, i32 1, i1 false)
  %typed = call {RAW} @llvm.dx.resource.casthandle(%dx.types.Handle %h)
  call void @llvm.dx.resource.store.rawbuffer({RAW} %typed, i32 %i, i32 0, i32 %i)
  %h2 = call %dx.types.Handle @llvm.dx.resource.casthandle({RAW} %typed)
  %o = call i32 @dx.op.atomicBinOp.i32(i32 78, %dx.types.Handle %h2, i32 0, i32 %i, i32 0, i32 undef, i32 5)
  ret void
}}
!dx.shaderModel = !{{!0}}
!dx.entryPoints = !{{!1}}
!0 = !{{!"cs", i32 6, i32 0}}
!1 = !{{ptr @main, !"main", null, !{{null, !{{!2}}, null, null}}, !{{i32 4, !{{i32 4, i32 1, i32 1}}}}}}
!2 = !{{i32 0, ptr @O, !"O", i32 0, i32 1, i32 1, i32 12, i1 false, i1 false, i1 false, !{{i32 1, i32 4}}}}
"""
    bindings, buffers = [bind(Kind.RW_STRUCTURED, "Out", 1, stride=4)], {"Out": np.zeros(4, "u4")}
    for binary in (
        Binary(Form.LLVM_IR, text.encode()),
        Binary(Form.DXIL, b"broken", last_module=text.encode()),
    ):
        assert np.frombuffer(execute(binary, bindings, buffers)["Out"], "u4").tolist() == [5, 6, 7, 8]
