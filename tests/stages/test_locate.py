import re
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import chain_case, map_shader

from shaderblame.api.job import select
from shaderblame.compilers import find_compiler
from shaderblame.compilers.clang import Clang
from shaderblame.compilers.passes import PassRun, Stop, read_failing_pass, read_runs, read_steps
from shaderblame.model import Binary, FixedCase, Form, Target, Verdict
from shaderblame.search.boundary import boundary
from shaderblame.triage.locate.location import guilty_build, sound_build
from shaderblame.triage.locate.stage import locate
from shaderblame.triage.locate.stage_ir import reduced_ir, stage_ir
from shaderblame.triage.locate.versions import needed_flags, verdicts
from shaderblame.triage.regression.writing import regression_test

RECORDED = (Path(__file__).parents[1] / "inputs" / "back-end-passes.txt").read_text()
CBUFFER = "public/cbuffer-array-thread-index"


@dataclass(frozen=True, slots=True)
class Recorded(Clang):
    """Clang 21, with what its DirectX back end printed for one shader."""

    printed: str = ""

    def back_end_steps(self, shader, target, limits):
        return read_steps(self.printed)

    def verified(self, shader, target, limits, quickly):
        if self.ir_target:
            return Clang.verified(self, shader, target, limits, quickly)
        # The reference device reads DXIL's text as well, so the last module stands for the binary.
        return Binary(Form.LLVM_IR, read_steps(self.printed)[-1].module.encode())


def recorded(failing, printed=RECORDED):
    clang = find_compiler("clang-21")
    same = {field.name: getattr(clang, field.name) for field in fields(clang)}
    setup, failure = failing(CBUFFER, Recorded(**same | {"build": str(hash(printed))}, printed=printed))
    return setup, replace(failure, result=replace(failure.result, form=Form.DXIL))


@given(st.lists(st.sampled_from([True, False, None]), max_size=40), st.lists(st.integers(-5, 50), max_size=3))
def test_the_boundary_has_only_unjudged_steps_inside(middle, guesses):
    bad = [False, *middle, True]
    before, after = boundary(len(bad) - 1, bad.__getitem__, guesses, patience=len(bad))
    assert bad[before] is False and bad[after] and set(bad[before + 1 : after]) <= {None}


def test_the_back_ends_first_bad_pass_is_named(failing):
    setup, failure = recorded(failing)
    location = locate(setup, failure)
    assert location.stage == "dxil-cbuffer-access" and "driver" not in location.evidence
    assert locate(setup, failure, like=location) == location
    builds = sound_build(setup, failure, location), guilty_build(setup, failure, location)
    assert [setup.retry(failure, build).verdict for build in builds] == ["pass", "wrong"]
    ir = stage_ir(setup, failure, location)
    assert "cbufferrow" not in ir["before.ll"] and "cbufferrow" in ir["after.ll"]
    assert verdicts(setup, failure, location, [find_compiler("clang-22")]) == {"clang-22": "unsupported"}


def test_a_fault_in_dxil_lowering_is_found_there(failing):
    earlier, later = re.split(r"(?=\*\*\* IR Dump After DXIL Op Lowering)", RECORDED)
    right = read_steps(earlier)[0].module
    printed = f"*** IR Dump After First (first) ***\n{right}{later}"
    assert locate(*recorded(failing, printed)).stage == "dxil-op-lower"


def test_a_step_that_cannot_be_run_is_never_blamed(failing):
    before, after = re.split(r"(?=\*\*\* IR Dump After DXIL CBuffer)", RECORDED)
    location = locate(*recorded(failing, before + after.replace("add nsw", "unheard_of", 1)))
    assert (
        location.stage == "backend" and "cannot run the IR after `dxil-cbuffer-access`" in location.evidence
    )


def test_a_pass_is_found_again_in_another_shader(failing):
    setup, failure = failing("barrier", 21)
    location = locate(setup, failure)
    assert location.stage == "jump-threading"
    (dispatch,) = (test := failure.case.build(failure.case.features)).dispatches
    source = "export int f(int x) { return x * x; }\n" + dispatch.shader.source
    longer = replace(dispatch, shader=replace(dispatch.shader, source=source))
    _, similar = failing(FixedCase("longer", replace(test, dispatches=(longer,))), 21)
    builds = sound_build(setup, failure, location), guilty_build(setup, failure, location)
    assert [setup.retry(similar, build).verdict for build in builds] == ["pass", "undefined"]
    again = locate(setup, similar, like=location)
    assert again.stage == location.stage and again.passes > location.passes

    # The numbers in the evidence hold for the plain command too.
    plain = replace(setup, runner=setup.runner.afresh())
    limited = (setup.suspect.after_passes(Target.DXIL, location.passes - step) for step in (1, 0))
    assert [plain.retry(failure, build).verdict for build in limited] == ["pass", "undefined"]


def test_our_step_limit_blames_no_stage(failing):
    slow = "static uint f(uint x) { uint s = 0; for (uint i = 0; i < 500; i++) s += 1; return s + x; }"
    case = chain_case("slow", [map_shader("slow", "f(x)", prelude=slow)], [1, 2, 3, 4], [0, 0, 0, 0])
    setup, failure = failing(case, 22)
    failure = replace(failure, device=replace(failure.device, step_limit=200))
    assert setup.retry(failure, setup.suspect.after_front_end(Target.DXIL)).verdict is Verdict.TIMEOUT
    assert locate(setup, failure).stage is None
    assert (
        locate(setup, replace(failure, result=replace(failure.result, verdict=Verdict.TIMEOUT))).stage is None
    )


def test_a_back_ends_fatal_error_is_a_crash_with_a_pass_and_a_small_module(failing):
    setup, failure = failing("saturating-subtraction", 23, "lavapipe")
    location = locate(setup, failure)
    assert (failure.result.verdict, location.stage) == ("compiler-crash", "instruction-select")
    silent = replace(failure, result=replace(failure.result, detail=""))
    assert locate(setup, silent).stage == "instruction-select"
    module = reduced_ir(setup, failure, location, 60).module
    assert "usub.sat" in module and " = load " not in module


def test_invalid_output_comes_with_the_output(failing):
    setup, failure = failing("nested-loops", 23, "lavapipe")
    ir = stage_ir(setup, failure, location := locate(setup, failure))
    assert (
        location.stage == "backend" and "OpLoopMerge" in ir["output.spvasm"] and "phi" in ir["optimised.ll"]
    )


def test_the_spirv_back_ends_ir_runs_past_the_structurizer(failing):
    setup, failure = failing("nested-loops", 23, "lavapipe")
    stop = Stop(PassRun("spirv-structurizer", in_back_end=True), after=True)
    build = setup.suspect.stopped(Target.SPIRV, stop)
    assert b"spv.loop.merge" in setup.runner.compile(build, failure.shaders[0], Target.SPIRV).code
    assert setup.retry(failure, build, setup.reference).verdict is Verdict.PASS


def test_versions_are_judged_at_the_guilty_stage(failing):
    setup, failure = failing("matrix-splat", 23)
    others = [find_compiler(name) for name in ("clang-21", "clang-22", "dxc")]
    assert setup.retry(failure, others[1]).verdict is Verdict.PASS
    found = verdicts(setup, failure, locate(setup, failure), others)
    assert found == {"clang-21": "compile-error", "clang-22": "undefined", "dxc": "pass"}


@pytest.mark.parametrize(("after", "count"), [(True, 4), (False, 2)])
def test_a_pass_over_loops_stops_round_all_its_runs(after, count):
    units = [
        "sroa on f",
        "sroa on main",
        "licm on loop %a in function main",
        "licm on loop %b in function main",
    ]
    runs = read_runs("".join(f"BISECT: running pass (1) {unit}\n" for unit in [*units, "gvn on main"]))
    assert Stop(PassRun("LICMPass", "main", 1), after).passes_to_run(runs) == count
    assert Stop(PassRun("absent"), after).passes_to_run(runs) is None


def test_the_failing_pass_is_the_one_before_the_first_error():
    log = "Executing Pass 'A' on Module\nerror: in function main: no\nExecuting Pass 'B' on Module\n"
    assert read_failing_pass(log) == "A"


def test_the_pass_that_breaks_the_verifier_is_named_and_tested(failing):
    case = select("core", {"names": ["RoiAlignMax_float32_native_Packed_256_BILINEAR"]})[0]
    setup, failure = failing(case, 23)
    location = locate(setup, failure)
    assert (failure.result.verdict, location.stage) == ("invalid", "gvn")
    builds = sound_build(setup, failure, location), guilty_build(setup, failure, location)
    assert [setup.retry(failure, build).verdict for build in builds] == ["pass", "invalid"]
    assert "RUN: %clang_cc1" in regression_test(setup, failure, location, []).text


def test_a_pass_that_leaves_invalid_ir_is_blamed_for_a_later_crash(failing):
    setup, failure = recorded(failing)
    crash = replace(failure.result, verdict=Verdict.COMPILER_CRASH, detail="Running pass 'Later' on module")
    failure = replace(failure, result=crash, builds=False)
    assert locate(setup, failure).stage == "Later"
    before, after = re.split(r"(?=\*\*\* IR Dump After DXIL Legalizer)", RECORDED)
    broken = replace(setup.suspect, printed=before + re.sub(r"(add nsw i32) %\S+,", r"\1 <badref>,", after))
    assert locate(replace(setup, suspect=broken), failure).stage == "dxil-legalize"


def test_a_required_pass_that_breaks_the_verifier_is_not_taken_for_the_front_end(failing):
    setup, failure = failing("stages/stage-od", 23)
    location = locate(setup, failure)
    assert location.stage == "always-inline" and "AlwaysInlinerPass" in location.evidence
    ir = stage_ir(setup, failure, location)
    assert ir["before.ll"].count("define ") > ir["after.ll"].count("define ")
    assert needed_flags(setup, failure) == ["-Od"]


def test_dxc_is_placed_by_its_unoptimised_build(failing):
    assert locate(*failing("dxc-static-row-major", find_compiler("dxc"))).stage == "frontend"
    assert locate(*failing("stages/dxc-stage", find_compiler("dxc"))).stage == "optimiser"


def test_a_pass_of_the_back_end_has_the_name_that_llc_knows():
    log = (
        "*** IR Dump Before DXIL Op Lowering (dxil-op-lower) ***\nExecuting Pass '{}' on Module\nerror: no\n"
    )
    names = ["dxil-op-lower", "dxil-embed"]
    found = [
        read_failing_pass(log.format(each), log, names) for each in ("DXIL Op Lowering", "DXIL Embedder")
    ]
    assert found == names


def test_steps_end_at_the_first_error():
    earlier, later = re.split(r"(?=\*\*\* IR Dump After DXIL Op Lowering)", RECORDED)
    assert read_steps(f"{earlier}error: no\n{later}") == read_steps(earlier) != read_steps(RECORDED)


def test_a_pass_that_only_a_stack_dump_describes_gets_its_name():
    names = ["dxil-flatten-arrays", "dxil-shader-flag-analysis", "dxil-legalize"]
    assert read_failing_pass("", "", names, "DXIL Array Flattener") == "dxil-flatten-arrays"


@pytest.mark.parametrize(("row", "compiler"), [("indvars-float-loop", 23), ("barrier", 21)])
def test_the_stage_does_not_depend_on_the_entry_point_or_the_root_signature(failing, row, compiler):
    """Clang refuses the options for those when its input is IR."""
    setup, failure = failing(row, compiler)
    (shader,) = failure.shaders
    flags = (*shader.flags, "-force-rootsig-ver", "rootsig_1_0")
    renamed = replace(shader, source=shader.source.replace("main", "Blur"), entry="Blur", flags=flags)
    expected, found = (
        locate(setup, failure),
        locate(setup, failure.with_test(failure.test.with_shaders([renamed]))),
    )
    assert expected.passes and (found.stage, bool(found.passes)) == (expected.stage, True)
