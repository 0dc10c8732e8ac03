from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from shaderblame.reduce.ir import reduce_module
from shaderblame.triage.locate.location import guilty_build, sound_build
from shaderblame.triage.locate.runs import accused_dispatches, observe, with_source
from shaderblame.triage.locate.stage import locate
from shaderblame.triage.locate.stage_ir import reduced_ir


def diamonds(count):
    blocks = "".join(
        f"""  %c{i} = icmp eq i32 %v{i}, {i}
  br i1 %c{i}, label %then{i}, label %join{i}

then{i}:
  call void @effect{i}(i32 %v{i})
  br label %join{i}

join{i}:
  %v{i + 1} = phi i32 [ 7, %then{i} ], [ %v{i}, %{f"join{i - 1}" if i else "0"} ]
"""
        for i in range(count)
    )
    declarations = "".join(f"declare void @effect{i}(i32)\n" for i in range(count))
    return f"define void @main(i32 %v0) {{\n{blocks}  ret void\n}}\n{declarations}"


@settings(max_examples=20)
@given(st.sets(st.integers(0, 4), min_size=1))
def test_only_what_the_failure_needs_is_left(needed):
    def fails(module):
        return all(f"call void @effect{i}" in module for i in needed)

    reduced = reduce_module(diamonds(5), fails, 60)
    assert fails(reduced) and reduced.count("@effect") == 2 * len(needed)
    assert reduced.count("\n  ") == len(needed) + 1


def test_the_reduced_module_of_a_pass_is_right_and_the_pass_spoils_it(failing):
    setup, failure = failing("barrier", 21)
    location = locate(setup, failure)
    module = reduced_ir(setup, failure, location, 1.5).module
    assert "memory.barrier" in module and "!tbaa" not in module
    test = with_source(next(accused_dispatches(setup, failure)), module)
    reading_ir = replace(setup, suspect=setup.suspect.from_ir())
    before, after = (
        observe(setup.runner, test, build(reading_ir, failure, location), setup.reference).ended_by
        for build in (sound_build, guilty_build)
    )
    assert before is None and "barrier" in after.kind


def test_the_front_end_has_no_ir_to_reduce(failing):
    setup, failure = failing("vector-select", 21)
    assert reduced_ir(setup, failure, locate(setup, failure), 1) is None
