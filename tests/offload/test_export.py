from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from offload.samples import DIRECTX, SUITE, VULKAN, case_of, run

from shaderblame.formats.offload.export import export_test
from shaderblame.formats.offload.lowering import lower
from shaderblame.formats.offload.reader import read_pipeline
from shaderblame.model import Binding, Dispatch, Extent, Fault, Kind, Sampler, Shader, Target, Test, Verdict
from shaderblame.model.compare import ExpectedTensor, Tolerance, out_of_tolerance
from shaderblame.model.resources import stage_binding
from shaderblame.suites import load_cases, offload

SHADER = Shader("any", "void main() {}")
TYPES = ["uint8", "int8", "int16", "uint32", "int64", "float16", "float32", "float64"]


def writing(tensor, initial, kind=Kind.RW_STRUCTURED, shader=SHADER):
    dtype = tensor.values.dtype
    binding = Binding(kind, ("out",), 0, vulkan_binding=0, stride=dtype.itemsize, format=dtype.name)
    return Test({"out": initial}, (Dispatch(shader, (binding,)),), (tensor,))


def read_back(test, **options):
    return case_of(export_test(test, **options)).build(VULKAN | {"Half", "Int16", "Int64", "Double"})


def accepts(test, output):
    return not any(check.mismatches({**test.buffers, "out": output.tobytes()}) for check in test.checks)


@given(st.sampled_from(TYPES), st.binary(min_size=32, max_size=32), st.binary(min_size=32, max_size=32))
def test_any_bytes_survive_and_the_expected_output_passes(dtype, initial, wanted):
    values = np.frombuffer(wanted, dtype)
    again = read_back(writing(ExpectedTensor("out", values), initial))
    with np.errstate(invalid="ignore"):
        assert again.buffers["out"] == initial or np.isnan(np.frombuffer(initial, dtype)).any()
    assert accepts(again, values)
    spoilt = values.copy()
    spoilt[0] = 2 if values[0] == 1 else 1
    assert not accepts(again, spoilt)


@given(
    st.sampled_from(["float16", "float32", "float64"]).flatmap(lambda dtype: arrays(dtype, 6)),
    st.builds(
        Tolerance,
        st.sampled_from([None, 0.0, 1e-3, np.array([0, 1e-7, 1e-3, 0, 1, 0])]),
        st.sampled_from([None, 1e-3]),
        st.integers(0, 4),
    ),
    st.randoms(),
)
@np.errstate(all="ignore")
def test_the_rule_admits_all_that_the_tolerance_admits(values, tolerance, random):
    again = read_back(writing(ExpectedTensor("out", values, tolerance), bytes(values.nbytes)))
    spacing = np.spacing(np.abs(values))
    for error in (spacing * tolerance.ulps, values * 0.00099, 0.00099, 1e-7, 1, -2 * values):
        actual = (values + np.array(random.choices([-1, 1], k=6)) * error).astype(values.dtype)
        assert accepts(again, np.where(out_of_tolerance(values, actual, tolerance), values, actual))


@pytest.mark.parametrize(
    ("values", "tolerance", "lines"),
    [
        ([0.1, 2.5], Tolerance(), ["Rule: BufferExact", "Data: [ 0.1, 2.5 ]"]),
        ([1, 1000], Tolerance(ulps=3), ["ULPT: 3"]),
        ([0.001, 0.002, 1], Tolerance(absolute=0.25), ["Rule: BufferFloatEpsilon", "Epsilon: 0.25000003"]),
        (
            [0, 1, 1024],
            Tolerance(absolute=np.array([2**-20, 2**-24, 2**-14])),
            ["ULPT: 1", "ZeroTolerance: 9.5"],
        ),
    ],
)
def test_the_rule_is_tight(values, tolerance, lines):
    text = export_test(writing(ExpectedTensor("out", np.float32(values), tolerance), bytes(4 * len(values))))
    assert all(line in text for line in lines), text


def test_padding_is_initial_unless_a_reference_gives_it():
    test = writing(ExpectedTensor("out", np.int32([1, 2]), strides=(2,)), np.int32([7, 7, 7]).tobytes())
    assert accepts(read_back(test), np.int32([1, 7, 2]))
    assert accepts(
        read_back(test, reference_outputs={"out": np.int32([0, 5, 0]).tobytes()}), np.int32([1, 5, 2])
    )


def test_narrow_views_are_widened():
    signed = read_back(writing(ExpectedTensor("out", np.int8([-3, 4])), bytes(2), Kind.RW_TYPED))
    assert signed.dispatches[0].bindings[0].format == "int32" and accepts(signed, np.int32([-3, 4]))
    half = read_back(writing(ExpectedTensor("out", np.float16([1 / 3])), bytes(2), Kind.RW_TYPED))
    assert accepts(half, np.float32([1 / 3]))
    assert not accepts(half, np.float32([np.nextafter(np.float16(1 / 3), np.float16(1))]))


def test_text_stays_text():
    source = "// RUN: false\n//--- end\n// UNSUPPORTED: true END.\nvoid start() {}"
    shader = Shader("any", source, (("A", "x % 'y' | \"z\""), ("B", "")), ("-HV", "2021"), "cs_6_2", "start")
    test = writing(ExpectedTensor("out", np.int32([1])), bytes(4), shader=shader)
    again = read_back(test, comments=["two\nRUN: lines"]).dispatches[0].shader
    assert replace(again, name="any", source=source) == shader
    assert "".join(again.source.split()) == "".join(source.split())


def test_requirements_follow_the_types_in_use():
    shader = Shader("any", "// half\n#if WIDE\ndouble d;\n#endif\nT x;", (("T", "uint64_t"),))
    assert "# REQUIRES: Int64\n" in export_test(
        writing(ExpectedTensor("out", np.int32([1])), bytes(4), shader=shader)
    )


def test_several_dispatches_are_refused():
    test = writing(ExpectedTensor("out", np.int32([1])), bytes(4))
    with pytest.raises(Fault, match="one dispatch"):
        export_test(replace(test, dispatches=test.dispatches * 2))


@pytest.mark.parametrize("case", offload.load(SUITE), ids=lambda case: case.name)
def test_a_test_file_exports_as_one_that_passes(runner, case):
    features, device = (VULKAN, "lavapipe") if case.name == "constants.test" else (DIRECTX, "reference")
    text = export_test(case.build(features | {"SM_6_0", "Int64"}))
    assert run(runner, case_of(text), device).verdict is Verdict.PASS


@pytest.mark.parametrize(("count", "verdict"), [(2, Verdict.PASS), (22, Verdict.WRONG)])
def test_a_counter_is_checked_by_filecheck(runner, count, verdict):
    test = offload.load(SUITE / "array-and-counter.test")[0].build(DIRECTX | {"SM_6_0", "Int64"})
    text = export_test(replace(test, checks=(ExpectedTensor("Out.counter", np.uint32([count])),)))
    assert run(runner, case_of(text)).verdict is verdict


def test_built_in_tests_export_as_files_that_pass(runner):
    cases = load_cases(["operators"])
    tests = [case.build(DIRECTX) for case in cases[:: len(cases) // 24]]
    verdicts = {
        run(runner, case_of(export_test(test))).verdict for test in tests if len(test.dispatches) == 1
    }
    assert verdicts == {Verdict.PASS}


def test_a_pixel_shaders_inputs_and_outputs_survive():
    bindings = (
        stage_binding(Kind.STAGE_INPUT, "TexCoord1", "float16", 2),
        stage_binding(Kind.STAGE_OUTPUT, "SV_Target", "float32", 4),
    )
    buffers = {"in.TEXCOORD1": np.arange(8, dtype="f2").tobytes(), "out.SV_TARGET0": bytes(64)}
    check = ExpectedTensor("out.SV_TARGET0", np.arange(16, dtype="f4"))
    test = Test(buffers, (Dispatch(replace(SHADER, profile="ps_6_0"), bindings),), (check,))
    text = export_test(test)
    again = lower(read_pipeline(text.partition("pipeline.yaml\n")[2]), SHADER, Target.DXIL)
    (dispatch,) = again.dispatches
    assert "-T ps_6_0" in text and "Stage: Pixel" in text and "It uses: Semantics." in text
    for old, new in zip(bindings, dispatch.bindings, strict=True):
        assert (
            replace(new, buffers=old.buffers) == old
            and again.buffers[new.buffers[0]] == buffers[old.buffers[0]]
        )


@pytest.mark.parametrize(
    ("kind", "extent", "note"),
    [
        (Kind.TEXTURE_2D, Extent(2, 2), None),
        (Kind.TEXTURE_2D, Extent(2, 2, mips=2), "MipFilter"),
        (Kind.TEXTURE_3D, Extent(2, 2), "Texture3D"),
    ],
)
def test_an_export_names_what_upstream_cannot_read(kind, extent, note):
    bindings = (
        Binding(kind, ("image",), 0, vulkan_binding=0, format="float32", extent=extent),
        Binding(Kind.SAMPLER, ("smooth",), 1, vulkan_binding=1, sampler=Sampler(linear_mip=True)),
    )
    text = export_test(
        Test({"image": bytes(4 * extent.texels), "smooth": b""}, (Dispatch(SHADER, bindings),), ())
    )
    assert f"It uses: {note}." in text if note else "It uses" not in text and "MipFilter" not in text
