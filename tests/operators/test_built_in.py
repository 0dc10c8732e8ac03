"""The built-in suites: what they hold, that they replay, and that they notice a broken shader."""

import hashlib
import os
import pickle
import re
import subprocess
import sys

import pytest
from faults import Sabotaged
from support import SHARED, needs_shared

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.model import Verdict
from shaderblame.runner import Trial
from shaderblame.suites import SuiteOptions, load_cases
from shaderblame.suites.operators.templates import FAMILIES

NONE = frozenset()
# For each template: a shader, and a slip that leaves it well defined.
BREAKAGES = {
    "activation": ("Activation_Gelu_64x4_Strided4D_float16_native", "x * x * x", "x * x"),
    "arg_reduce": ("ReduceArgMax_Arrays_64_float32", "preferLast != 0", "true"),
    "cast": ("Cast_256_int32_native_to_int64_emulated", "(int)x >> 31", "0"),
    "convolution": ("ConvolutionForward_256_float16_native_accum16", "tap * window.dilation", "tap"),
    "cumulative": (
        "CumulativeOperationSummation_256_float16_native_accum16_4",
        "Combine(carry, value)",
        "value",
    ),
    "fill": ("FillValueSequence_256_uint64_emulated_8", "sum.x < a.x", "false"),
    "float_math": ("ElementWise_Truncate_64x4_Strided4D_float16_native", "trunc(", "floor("),
    "gemm": ("GemmBias_3x3_Matrix2x3_float32_native", "(upper, lower)", "(lower, upper)"),
    "identity": ("ElementWise_Identity_256_Strided8D_uint64_emulated", "q = 0", "q = 1"),
    "integer_math": ("ElementWise_ShiftRight_64x4_Strided4D_int64_native", "x >> y", "x >> (y & 31)"),
    "matrix_multiply_integer_to_float": ("MatrixMultiplyIntegerToFloat_8x8", "row * left.zeroStride", "0"),
    "pooling": ("PoolingMaxIndices_256_float32_native", "value > result", "value >= result"),
    "quantized_gemm": ("QuantizedGemm_8x8_Vector_int4_packed32_float16", "k / blockSize", "k / 8"),
    "reduce": ("ReduceSum_Tree_64_float32_native_8", "i += workers", "i += 2 * workers"),
    "resample": ("ResampleLinear_256_float16_native_accum16", "(Accum)y.fraction", "(Accum)x.fraction"),
    "resample_grad": ("UpsampleGradLinear_256_float32_native", "sum += down", "sum = down"),
    "reverse_subsequences": ("ReverseSubsequences_256_Mask_uint16", "count - 1 - position", "position"),
    "roi_align": ("RoiAlignMax_float16_native_accum16_Strided_256_NN", "position += 0.5f", ""),
    "roi_align_grad": ("RoiAlignGradMax_float32_native_Atomic_64_BILINEAR", "winner = index", ""),
}


@pytest.fixture(scope="module")
def core():
    return load_cases(["core"])


@pytest.fixture(scope="module")
def operators():
    return load_cases(["operators"])


def own_shader(case):
    return case.family.shaders[case.variant].name


def test_the_suites_are_large_enough(core, operators):
    assert len(core) >= 1500 and len(set(map(own_shader, core))) >= 200
    assert len(operators) >= 10_000 and len(set(map(own_shader, operators))) >= 1000


def test_a_name_means_one_test_and_one_shader(core, operators):
    assert set(core) < set(operators)
    shaders = {shader for case in operators for shader in case.plan(NONE).shaders}
    assert len({shader.name.casefold() for shader in shaders}) == len(shaders)


def test_names_are_stable(core):
    """Users keep these names in reports and in `--known` files. New variants go after the old ones."""
    listing = "".join(f"{case.name} {own_shader(case)}\n" for case in core)
    assert hashlib.sha256(listing.encode()).hexdigest()[:16] == "34628f9aa3c6dfa9"


@needs_shared
def test_core_exercises_every_shader_of_the_reports(core):
    text = "".join(path.read_text("utf-8") for path in (SHARED / "reports").glob("*.txt"))
    reported = set(re.findall(r"\b[A-Z]\w+_256_\w+", text))
    assert len(reported) == 18
    assert reported <= set(map(own_shader, core))


def test_a_plan_names_the_shaders_that_the_test_dispatches(operators):
    tests = [(case.plan(NONE), case.build(NONE)) for case in operators[::23]]
    for plan, test in tests:
        assert plan.shaders == tuple(dict.fromkeys(dispatch.shader for dispatch in test.dispatches))
    assert {len(test.dispatches) for _, test in tests} == {1, 2, 3}


def test_a_test_that_writes_nothing_fails(operators):
    for case in operators[::29]:
        test = case.build(NONE)
        assert any(check.mismatches(test.buffers) for check in test.checks), case.name


def test_a_test_replays_from_its_name_and_seed_in_another_process():
    cases = load_cases(["operators"], options=SuiteOptions(seed=7))[::400]
    script = (
        "import pickle, sys; from shaderblame.suites import SuiteOptions, load_cases; "
        "cases = load_cases(['operators'], sys.argv[1:], SuiteOptions(7))[::-1]; "
        "pickle.dump([case.build(frozenset()).buffers for case in cases][::-1], sys.stdout.buffer)"
    )
    command = [sys.executable, "-c", script, *(case.name for case in cases)]
    replayed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert pickle.loads(replayed) == [case.build(NONE).buffers for case in cases]


def test_another_seed_draws_other_data_for_the_same_shaders(operators):
    for usual, other in zip(
        operators[::400], load_cases(["operators"], options=SuiteOptions(seed=1))[::400], strict=True
    ):
        assert (usual.name, usual.plan(NONE)) == (other.name, other.plan(NONE))
        assert usual.digest != other.digest
        assert usual.build(NONE).buffers != other.build(NONE).buffers


@pytest.mark.parametrize("template", sorted(path.stem for path in FAMILIES.glob("*.hlsl")))
def test_a_broken_template_is_caught(runner, operators, template):
    prefix, old, new = BREAKAGES[template]
    shader = next(
        own_shader(c) for c in operators if c.origin == template and own_shader(c).startswith(prefix)
    )
    cases = [case for case in operators if own_shader(case) == shader]
    dxc, device = find_compiler("dxc"), find_device("reference")

    def verdicts(compiler):
        return {runner.run(Trial(case, compiler, device)).verdict for case in cases}

    assert verdicts(dxc) == {Verdict.PASS}
    assert Verdict.WRONG in verdicts(Sabotaged(dxc, (old, new), shaders=(shader,)))


def failures(runner, cases, compiler, device):
    trials = [Trial(case, find_compiler(compiler), find_device(device)) for case in cases]
    return {r.test: (r.verdict, r.detail) for _, r in runner.run_all(trials) if r.verdict is not Verdict.PASS}


@pytest.mark.parametrize("device", ["reference", "lavapipe"])
def test_dxc_passes_a_sample_with_fresh_data(runner, device):
    assert (
        failures(runner, load_cases(["operators"], options=SuiteOptions(seed=3))[::101], "dxc", device) == {}
    )


@pytest.mark.parametrize("wave", [4, 128])
def test_wave_variants_suit_any_wave_size(runner, operators, wave):
    cases = [case for case in operators if "Wave" in own_shader(case)][::19]
    assert len(cases) > 20
    assert failures(runner, cases, "dxc", f"reference:wave={wave}") == {}
