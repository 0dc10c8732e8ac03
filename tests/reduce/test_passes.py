"""Single passes of the reducer and its renaming, with no compiler."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from shaderblame.hlsl.source.tokens import spaced
from shaderblame.model import Binding, Dispatch, Fault, Kind, Shader, Verdict
from shaderblame.model.resources import Extent, stage_binding
from shaderblame.reduce.candidate import Candidate
from shaderblame.reduce.doubts import UNASSIGNED_OUTPUT, doubts_in_source
from shaderblame.reduce.judge import Judge, is_same_bad_access
from shaderblame.reduce.naming import is_renamed, with_first_slots, with_plain_names
from shaderblame.reduce.passes import data, declarations, expressions, shapes, statements, threads
from shaderblame.reduce.presentation import in_usual_order, with_initialisers, with_needed_options

MAIN = "[numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex)"


def candidate(source, bindings=(), buffers=None, groups=(1, 1, 1), **shader):
    return Candidate(Dispatch(Shader("s", source, **shader), tuple(bindings), groups), buffers or {})


def results(propose, current):
    return [current.changed(change) for change in propose(current)]


def test_a_shader_that_is_only_compiled_keeps_having_no_groups():
    observer = SimpleNamespace(wrong_elements=lambda current: [], fails_to_compile=True)
    current = candidate(MAIN + " {}", groups=(0, 0, 0))
    smaller, *_ = results(lambda each: threads.keep_one_thread(observer, each), current)
    assert (smaller.threads, smaller.dispatch.groups) == ((1, 1, 1), (0, 0, 0))


def test_a_textures_data_always_fits_its_extent():
    extent = Extent(4, 2, layers=2, mips=2)
    binding = Binding(Kind.TEXTURE_2D_ARRAY, ("T",), 0, format="int32", channels=4, extent=extent)
    texels = np.arange(4 * extent.texels, dtype=np.int32)
    source = f"Texture2DArray<int4> T : register(t0); {MAIN} {{ int a = T[0].x; }}"
    current = candidate(source, [binding], {"T": texels.tobytes()})
    passes = (
        data.compact_buffers,
        data.truncate_buffers,
        data.shrink_textures,
        partial(shapes.shrink_dimensions, True),
    )
    found = [smaller for propose in passes for smaller in results(propose, current)]
    for smaller in found:
        (new,) = smaller.dispatch.bindings
        assert len(smaller.buffers["T"]) == 4 * new.channels * new.extent.texels
        assert new.channels != 3
    halved = next(s for s in found if s.dispatch.bindings[0].extent == extent._replace(width=2))
    assert np.frombuffer(halved.buffers["T"], np.int32)[:20:4].tolist() == [0, 4, 16, 20, 32]


def test_a_library_keeps_its_exports_and_what_attributes_name():
    source = """static const uint N = 2; int unused() { return 1; } int used() { return 2; }
    export int f() { return used(); } [shader("compute")] [numthreads(N, 1, 1)] void g() {}"""
    assert [node.text for node in candidate(source, profile="lib_6_3").dead] == [
        "int unused ( ) { return 1 ; }"
    ]


def test_one_step_keeps_only_the_last_uncalled_function_and_its_callees():
    source = f"int a() {{ return 1; }} int b() {{ return 2; }} int c() {{ return a(); }} {MAIN} {{}}"
    second = results(statements.drop_dead_code, candidate(source))[1]
    assert [function.name for function in second.program.functions()] == ["a", "c", "main"]


def test_renaming_leaves_none_of_the_users_names():
    source = """static const uint secret_size = 1;
    namespace secret_space { struct secret_type { float x : secret_use2; }; }
    cbuffer secret_block : register(b3) { float2 secret_scale; } SamplerState secret_sampler : register(s7);
    [numthreads(secret_size, 1, 1)] void secret_entry() {
        secret_space::secret_type secret_local; secret_local.x = secret_scale.x; }"""
    bindings = [
        Binding(Kind.CONSTANT, ("secret_data",), 3),
        Binding(Kind.SAMPLER, ("secret_state",), 7),
        stage_binding(Kind.STAGE_INPUT, "secret_use2"),
    ]
    buffers = {binding.buffers[0]: b"" for binding in bindings}
    current = candidate(source, bindings, buffers, entry="secret_entry")
    renamed = with_first_slots(with_plain_names(current))
    assert "secret" not in repr((renamed.dispatch, renamed.buffers)).lower()
    assert ": A2" in renamed.source and renamed.dispatch.bindings[-1].semantic == "A2"
    assert is_renamed(renamed.source) and not is_renamed(source)
    assert renamed.threads == (1, 1, 1)
    assert renamed.source.count(". x") == 1, "a swizzle is not the member of that name"
    assert [binding.register for binding in renamed.dispatch.bindings] == [0, 1, None]


def test_only_options_that_the_failure_or_the_data_needs_are_kept():
    observer = SimpleNamespace(still_fails=lambda new, old: "2018" in new.dispatch.shader.flags)
    flags = "-O1", "-HV", "2018", "-enable-16bit-types", "-Zpr"

    def kept(body):
        current = candidate(f"{MAIN} {{ {body} }}", flags=flags)
        return with_needed_options(observer, current, current).dispatch.shader.flags

    assert kept("int halfway;") == ("-HV", "2018")
    assert kept("half h;") == ("-HV", "2018", "-enable-16bit-types")


def test_a_derivative_must_keep_an_operand_that_varies():
    def is_doubted(body):
        return any("derivative" in doubt for doubt in doubts_in_source(candidate(f"{MAIN} {{ {body} }}")))

    assert is_doubted("float a = 2; float b = ddx(a);")
    assert not is_doubted("float a = i; float b = ddx(a);")


def test_a_crash_may_move_within_the_same_callers_only():
    def crash(*names):
        frames = "\n".join(
            f"{i}  clang 0x00007f000000{i}050 {name}(int) + 57" for i, name in enumerate(names)
        )
        return Fault(Verdict.COMPILER_CRASH, f"Stack dump:\n{frames}", f"crash in {names[0]}")

    callers = "Load", "Cast", "Visit", "Statement", "Function"
    assert is_same_bad_access(crash("setName", "Create", *callers), crash("Convert", *callers))
    assert not is_same_bad_access(
        crash("setName", "Create", *callers), crash("Store", "Assign", *callers[2:])
    )


def test_the_original_may_crash_elsewhere_in_the_same_pass():
    judge = Judge(SimpleNamespace(verdict=Verdict.COMPILER_CRASH, signature="Flattener: crash in erase"))
    signatures = "Flattener: crash in run", "Embedder: crash in erase", "Flattener: bad operand"
    found = [judge.is_same_fault(Fault(Verdict.COMPILER_CRASH, "", each)) for each in signatures]
    assert found == [True, False, False]


def shader(text):
    """The declarations, a bar, and the entry point's body."""
    declarations, _, body = text.rpartition("|")
    return candidate(spaced(f"{declarations} [numthreads(1, 1, 1)] void main() {{ {body} }}"))


SHRINK = partial(shapes.shrink_dimensions, True)


@pytest.mark.parametrize(
    ("propose", "before", "after"),
    [
        (SHRINK, "int a[4] = {1, 2, 3, 4}; a[3] = a[1];", "int a[2] = {2, 4}; a[1] = a[0];"),
        (SHRINK, "int a[2][2] = {{1, 2}, {3, 4}}; a[1][0];", "int a[2] = {{3, 4}}; a[0];"),
        (SHRINK, "int2 a[2] = {1, 2, int2(3, 4)}; a[1].y;", "int a[2] = {2, int(4)}; a[1];"),
        (SHRINK, "void f(int p[8]) {} | f((int[8])0);", "void f(int p[2]) {} | f((int[2])0);"),
        (SHRINK, "int2x3 m = int2x3(1, 2, 3, 4, 5, 6); m._m12;", "int2x2 m = int2x2(1, 3, 4, 6); m._m11;"),
        (SHRINK, "int3 a = 0; a.zyx[0] = 1;", "int2 a = 0; a.yx[0] = 1;"),
        (SHRINK, "int2x2 m = {1, 2, 3, 4}; m._21 + m[1].y;", "int2 m = {3, 4}; m.x + m.y;"),
        (
            shapes.drop_members,
            "struct S { int2 a; int b; }; | S s[2] = {1, 2, 3, 4, 5, 6}; s[0].a = 0; s[1].b;",
            "struct S { int b; }; | S s[2] = {3, 6}; s[1].b;",
        ),
        (shapes.flatten_structs, "struct S { int a[3]; }; | S s[2]; s[1].a[2];", "int s[2][3]; s[1][2];"),
        (
            shapes.flatten_structs,
            "struct S { int a; int b; }; struct T : S { int c; }; | T t;",
            "struct S { int a; int b; }; struct T { int a; int b; int c; }; | T t;",
        ),
        (
            shapes.flatten_structs,
            "struct S { int a; int b; }; struct T { S s; int c; }; | T t; t.s.b + t.s.a + t.s.a;",
            "struct S { int a; int b; }; struct T { int a; int b; int c; }; | T t; t.b + t.a + t.a;",
        ),
        (declarations.drop_results, "int f() { return 0; } | f();", "void f() {} | f();"),
        (declarations.localise_globals, "static int a = 1; | a++;", "int a = 1; a++;"),
        (expressions.drop_punctuation, "int a = ((1 + (2)) * 3); { a++; }", "int a = (1 + 2) * 3; a++;"),
        (expressions.plain_spellings, "switch ((uint)1) { case int(2): 3u; }", "switch (1) { case 2: 3; }"),
        (expressions.plain_spellings, "int2 a = int2(-0, -1);", "int2 a = int2(0, -1);"),
        (expressions.replace_with_sums, "int a = 0; a = 3 ^ a;", "int a = 0; a = a + 3;"),
        (expressions.simplify_literals, "uint a = 99999u < 99999;", "uint a = 2u < 2u;"),
        (expressions.simplify_types, "struct S { half a; half b; }; |", "struct S { int a; half b; }; |"),
    ],
)
def test_a_pass_proposes_a_smaller_shader_that_is_still_consistent(propose, before, after):
    current, wanted = shader(before), shader(after)
    assert wanted.source in [smaller.source for smaller in results(propose, current)]
    assert wanted.size < current.size


def test_buffers_of_one_type_become_one_with_the_values_that_are_used():
    declarations = "StructuredBuffer<int> A : register(t0); StructuredBuffer<int> B : register(t1);"
    bindings = [Binding(Kind.STRUCTURED, (name,), slot, stride=4) for slot, name in enumerate("AB")]
    buffers = {"A": np.int32([5, 6, 7]).tobytes(), "B": np.int32([8, 9]).tobytes()}
    merged = results(
        data.compact_buffers, candidate(f"{declarations} {MAIN} {{ B[1] - A[2]; }}", bindings, buffers)
    )[0]
    assert "A [ 0 ] - A [ 1 ]" in merged.source
    assert np.frombuffer(merged.buffers["A"], np.int32).tolist() == [9, 7]


@pytest.mark.parametrize(
    ("doubtful", "sound", "doubt"),
    [
        ("for (int j = 0; j < 16; ++j) m[0][j]++;", "for (int j = 0; j < 4; ++j) m[0][j]++;", "out of range"),
        ("for (int j = 0; 0 < i; ++j) m++;", "for (int j = 0; j < i; ++j) m++;", "never changes"),
        ("while (true) m++;", "while (true) if (m[0][0]++) break;", "never changes"),
        ("m /= 0;", "m /= 2;", "division by zero"),
        ("g[0] = i;", "if (i == 0) g[0] = i;", "same element"),
        ("int a[2] = {1, 2, 3};", "int a[3] = {1, int2(2, 3)};", "another size"),
        ("int a[3] = g;", "int a[4] = g;", "another size"),
    ],
)
def test_the_source_shows_what_is_undefined_even_if_it_never_runs(doubtful, sound, doubt):
    def doubts(body):
        return list(doubts_in_source(candidate(f"groupshared int g[4]; {MAIN} {{ int4x4 m = 0; {body} }}")))

    (found,) = doubts(doubtful)
    assert doubt in found
    assert doubts(sound) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("void f(inout int p[2]) {} | int a[2]; a[0] = 1; f(a);", "{0, 0}; a[0] = 1; f(a);"),
        ("void f(out int p[2]) {} | int a[2]; f(a);", "int a[2]; f(a);"),
        ("int a; a = 1; a++;", "int a; a = 1;"),
    ],
)
def test_a_reproducer_copies_no_variable_that_is_only_partly_set(before, after):
    assert spaced(after) in with_initialisers(shader(before)).source


def test_declarations_take_one_order_unless_a_use_would_come_first():
    parts = ["struct S { int a; };", "Buffer<int> In;", "RWBuffer<int> Out;", "static S s;"]
    shuffled = " ".join(parts[i] for i in (2, 0, 3, 1))
    assert in_usual_order(shader(f"{shuffled} |")).source == shader(" ".join([*parts, "|"])).source
    dependent = shader("static const int n = 2; struct S { int a[n]; }; |")
    assert in_usual_order(dependent).source == dependent.source


@pytest.mark.parametrize(
    ("function", "is_doubted"),
    [("f(out int a) {}", True), ("f(out int a) { a = 1; }", False), ("f(inout int a) {}", False)],
)
def test_an_output_parameter_must_keep_its_assignment(function, is_doubted):
    doubts = list(doubts_in_source(candidate(f"void {function} {MAIN} {{ int b = 0; f(b); }}")))
    assert doubts == [UNASSIGNED_OUTPUT] * is_doubted
