"""Faults that a compiler's own checks, or ours, could hide."""

from dataclasses import replace

import pytest
from faults import Sabotaged
from support import chain_case, findings_of, investigate, map_shader

from shaderblame.compilers import find_compiler
from shaderblame.compilers.signatures import crash, crashing_pass
from shaderblame.compilers.validation import without_too_new
from shaderblame.compilers.vendors import UNKNOWN
from shaderblame.devices import find_device
from shaderblame.formats.spirv_layout import needs_scalar_layout
from shaderblame.model import Shader, Target

DATA = [1, 2, 3, 4]


def test_only_the_message_of_a_validator_that_is_too_old_is_discarded():
    too_new = "error: Container part 'Pipeline State Validation' does not match expected for module.\n"
    real = "shader:3: error: Assignment of undefined values to UAV.\nnote: at 'call void @store'\n"
    assert without_too_new(f"{too_new}{real}Validation failed.\n") == real.strip()
    assert without_too_new(f"{too_new}Validation failed.\n") == ""


def test_broken_ir_is_invalid_and_its_command_shows_it(runner):
    prelude = "uint f(uint x) { bool2x2 m = x > 1; return m[0][0] ? 1 : 2; }"
    case = chain_case("case", [map_shader("s", "f(x)", prelude=prelude)], DATA, [2, 1, 1, 1])
    (details,) = investigate(runner, find_compiler("clang-23"), [case]).all_details
    assert details.finding.kind == "invalid" and details.finding.signature.startswith("IR verifier")
    assert "-fverify-intermediate-code" in details.compile_command


def test_a_pass_that_crashes_on_invalid_ir_is_not_blamed(runner):
    prelude = "uint f(uint x) { uint2x2 m = uint2x2(x, 1, 2, 3); return m[1].x = x; }"
    case = chain_case("case", [map_shader("s", "f(x)", prelude=prelude)], DATA, DATA)
    found = investigate(runner, find_compiler("clang-23"), [case])
    assert [(f.kind, f.stage) for f in findings_of(found)] == [("invalid", "frontend")]


def test_the_crashing_pass_is_found_after_a_line_that_was_cut_short():
    dump = f'Stack dump:\n3. Running pass "function<{"x" * 400}>"\n4. Running pass "sroa<>" on function "f"'
    assert crashing_pass(crash(dump, "died").detail) == "sroa"


class Flawed:
    """DXC, but it miscompiles, and a validator has rejected the result for another reason."""

    name = version = identity = "flawed"
    features, from_source, vendor = frozenset(), True, UNKNOWN

    def command(self, shader, target):
        return []

    def compile(self, shader, target, limits):
        binary = find_compiler("dxc").compile(
            replace(shader, source=shader.source.replace("* 2", "* 3")), target, limits
        )
        return replace(binary, checked=True, flaw=("error: a flag is missing", "a flag is missing"))


@pytest.mark.parametrize(
    ("device", "kinds"), [("reference", ["miscompile", "invalid"]), ("lavapipe", ["invalid"])]
)
def test_wrong_code_behind_an_invalid_binary_is_found_but_no_driver_sees_it(runner, device, kinds):
    case = chain_case("case", [map_shader("s", "x * 2")], DATA, [2, 4, 6, 8])
    assert [f.kind for f in findings_of(investigate(runner, Flawed(), [case], [device]))] == kinds


@pytest.mark.parametrize(("flags", "needed"), [((), False), (("-fvk-use-dx-layout",), True)])
def test_scalar_layout_is_asked_for_only_where_a_module_needs_it(runner, flags, needed):
    source = """struct S { float a, b; float3 c; }; RWStructuredBuffer<S> Out;
        [numthreads(1, 1, 1)] void main() { Out[0].c = Out[1].a; }"""
    binary = runner.compile(find_compiler("dxc"), Shader("s", source, flags=flags), Target.SPIRV)
    assert needs_scalar_layout(binary.code) is needed


@pytest.mark.parametrize(("turns", "is_endless"), [(30_000, False), (3, True)])
def test_a_slow_build_is_no_finding_but_an_endless_one_is(runner, turns, is_endless):
    prelude = f"uint f(uint x) {{ for (uint k = 0; k < {turns} + In0; k += 1) x ^= x >> 9; return x; }}"
    shader = map_shader("s", "f(x)", prelude=f"static uint In0;\n{prelude}")
    shader = replace(shader, source=shader.source.replace("Out[i] =", "In0 = In[0] - 1; Out[i] ="))
    slower = (
        ("k += 1", "k += In0") if is_endless else ("x >> 9", "x >> 9 | x >> 10 | x >> 11 | (x + k) >> 30")
    )
    device = replace(find_device("reference"), step_limit=300_000)
    found = investigate(
        runner, Sabotaged(find_compiler("dxc"), slower), [chain_case("case", [shader], DATA, DATA)], [device]
    )
    assert found.results[0].verdict == "timeout"
    assert [(f.kind, f.stage) for f in findings_of(found)] == [("timeout", None)] * is_endless
