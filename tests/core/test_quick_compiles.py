"""The quick way to compile gives the plain command's IR, and no error of its own becomes a verdict."""

import re

import pytest

from shaderblame.compilers import clang_servers, find_compiler
from shaderblame.isolation import Limits
from shaderblame.model import Fault, Shader, Target
from shaderblame.runner.builds import Builds

SOURCE = """
StructuredBuffer<float> A;
StructuredBuffer<uint2> B;
RWBuffer<float> Out;
[numthreads(1, 1, 1)] void main() { vector<float, 2> v = B[0] * A[1]; Out[0] = v.x - v.y; }
"""


@pytest.fixture(autouse=True)
def with_a_header_at_once(monkeypatch):
    monkeypatch.setattr(clang_servers, "PLAIN_COMPILES", 0)


def without_names(binary):
    return re.sub(r'(?m)^(; ModuleID|source_filename).*|(?<=[A-Za-z_"])(\.\d+)+', "", binary.code.decode())


@pytest.mark.parametrize("name", ["clang-21", "clang-22", "clang-23"])
def test_built_in_types_survive_the_precompiled_header(name, monkeypatch):
    clang, job = find_compiler(name), (Shader("types", SOURCE), Target.DXIL, Limits())
    plain = without_names(clang.compile(*job))
    monkeypatch.setattr("shaderblame.compilers.clang_driver.run_compiler", None)
    assert [without_names(clang.compile_quickly(*job)) for _ in range(2)] == [plain, plain]


def test_a_real_error_does_not_vouch_for_one_of_the_quick_way_in_the_same_words():
    builds, clang = Builds(Limits(), on_disk=False), find_compiler("clang-23")
    twice = "namespace a { int vector; } namespace b { int vector; } using namespace a; using namespace b;"
    with pytest.raises(Fault, match="reference to 'vector' is ambiguous"):
        builds.binary(clang, Shader("real", f"{twice}\nint f() {{ return vector; }}{SOURCE}"), Target.DXIL)
    hidden = "#define V vector\n" + SOURCE.replace("vector", "V")
    assert builds.binary(clang, Shader("right", hidden), Target.DXIL).code
