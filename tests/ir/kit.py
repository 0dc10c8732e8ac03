"""Runs a few lines of HLSL, or of LLVM IR, on a device in this process."""

import functools

import numpy as np

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Binding, Dispatch, Form, Kind, Shader, Target
from shaderblame.runner.builds import Builds

BUILDS = Builds(Limits())


@functools.cache
def compiler_named(name):
    """`clang-23`, or with a stage: `clang-23/frontend`, `clang-23/spirv`, `clang-23/40` (passes)."""
    release, _, stage = name.partition("/")
    compiler = find_compiler(release)
    if stage == "frontend":
        return compiler.after_front_end(Target.DXIL)
    if stage == "spirv":
        return compiler.before_back_end(Target.SPIRV)
    return compiler.after_passes(Target.DXIL, int(stage)) if stage else compiler


def build(source, compiler="dxc", target=Target.DXIL, profile="cs_6_6", flags=("-enable-16bit-types",)):
    return BUILDS.binary(compiler_named(compiler), Shader("test", source, (), flags, profile), target)


def bind(kind, buffer, number, **options):
    """The register and Vulkan's binding have the same number."""
    return Binding(kind, (buffer,), register=number, vulkan_binding=number, **options)


def execute(binary, bindings, buffers, groups=1, device="reference"):
    device = find_device(device).open() if isinstance(device, str) else device
    dispatch = Dispatch(Shader("test", ""), tuple(bindings), (groups, 1, 1))
    return device.run(dispatch, binary, {name: np.asarray(x).tobytes() for name, x in buffers.items()})


def in_to_out(binary, data, size, **options):
    """`In` is t0 and `Out` is u1. Both are structured buffers of the data's type."""
    bindings = (
        bind(Kind.STRUCTURED, "In", 0, stride=data.itemsize),
        bind(Kind.RW_STRUCTURED, "Out", 1, stride=data.itemsize),
    )
    buffers = {"In": data, "Out": np.zeros(size, data.dtype)}
    return np.frombuffer(execute(binary, bindings, buffers, **options)["Out"], data.dtype)


def hlsl(body, prelude="", threads=8, type_="uint"):
    return f"""typedef {type_} T;
StructuredBuffer<T> In : register(t0);
RWStructuredBuffer<T> Out : register(u1);
{prelude}
[numthreads({threads}, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint lane : SV_GroupIndex) {{
uint i = id.x;
{body}
}}
"""


def run_hlsl(body, prelude="", compiler="dxc", threads=8, groups=1, device="reference", **options):
    """`In` holds 0, 1, 2, ..., and `Out` has an element for each thread."""
    binary = build(hlsl(body, prelude, threads), compiler, **options)
    data = np.arange(threads * groups, dtype=np.uint32)
    return in_to_out(binary, data, len(data), groups=groups, device=device).tolist()


def module(body, prelude="", threads=8, type_="i32"):
    """The body starts with `%i`, and with `%in` and `%out`, which point to the thread's elements."""

    def pointer(name, writable):
        handle = f'target("dx.RawBuffer", {type_}, {writable}, 0)'
        return f"""
  %{name}.h = call {handle} @llvm.dx.resource.handlefrombinding(i32 0, i32 {writable}, i32 1, i32 0, ptr null)
  %{name} = call ptr @llvm.dx.resource.getpointer({handle} %{name}.h, i32 %i)"""

    text = f"""target datalayout = "e-m:e-ve-p:32:32-i1:32-i8:8-i16:16-i32:32-i64:64-f16:16-f32:32-f64:64"
target triple = "dxilv1.6-unknown-shadermodel6.6-compute"
{prelude}
define void @main() #0 {{
entry:
  %i = call i32 @llvm.dx.thread.id(i32 0){pointer("in", 0)}{pointer("out", 1)}
{body}
  ret void
}}
attributes #0 = {{ "hlsl.numthreads"="{threads},1,1" "hlsl.shader"="compute" }}
"""
    return Binary(Form.LLVM_IR, text.encode())


def run_ir(body, prelude="", threads=8, **options):
    data = np.arange(threads, dtype=np.uint32)
    return in_to_out(module(body, prelude, threads), data, threads, **options).tolist()
