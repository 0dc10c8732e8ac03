import sys
from contextlib import closing

import pytest
from support import chain_case, map_shader, posix_only

from shaderblame import cache
from shaderblame.compilers import find_compiler
from shaderblame.compilers.identity import BuildFiles
from shaderblame.compilers.signatures import crash, crashing_pass
from shaderblame.devices import find_device
from shaderblame.isolation import Limits
from shaderblame.model import Fault, Shader, Target, UsageError, Verdict
from shaderblame.runner import Runner, Trial
from shaderblame.toolchains import pinned

CASE = chain_case("step", [map_shader("step", "x + STEP")], [1, 2, 3, 4], [2, 3, 4, 5])


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def own_clang(path, before="", options=""):
    real = pinned.clang("clang-22")[0]
    return find_compiler(
        script(path, f'case "$*" in *shader.hlsl*) {before} ;; esac\nexec {real} "$@" {options}')
    )


@posix_only
def test_a_compiler_rebuilt_at_the_same_path_is_not_served_stale(runner, tmp_path):
    def verdict(step):
        compiler = own_clang(tmp_path / "clang", f"echo >> {tmp_path}/calls", f"-DSTEP={step}")
        return runner.run(Trial(CASE, compiler, find_device("lavapipe"))).verdict

    assert [verdict(1), verdict(2), verdict(1)] == [Verdict.PASS, Verdict.WRONG, Verdict.PASS]
    assert (tmp_path / "calls").read_text() == "\n\n"


@posix_only
def test_a_compiler_rebuilt_during_a_run_stops_it_and_poisons_nothing(tmp_path):
    def verdict(compiler):
        with closing(Runner(1)) as runner:
            return runner.run(Trial(CASE, compiler, find_device("reference"))).verdict

    first = own_clang(tmp_path / "clang", ":", "-DSTEP=1")
    own_clang(tmp_path / "clang", ":", "-DSTEP=2")
    with pytest.raises(UsageError, match="changed during the run"):
        verdict(first)
    restored = own_clang(tmp_path / "clang", ":", "-DSTEP=1")
    assert restored.identity == first.identity
    assert [verdict(first), verdict(restored)] == [Verdict.PASS] * 2


def test_work_that_another_build_may_have_done_is_done_again(tmp_path):
    (program := tmp_path / "clang").write_text("A")
    files, builds = BuildFiles("clang", [program]), iter("BA")

    def work():
        if (build := next(builds)) == "B":  # swapped in and out again during this one compile
            (tmp_path / "new").write_text("A")
            (tmp_path / "new").replace(program)
        return build

    assert files.unchanged_during(work) == "A"


def test_dxc_gets_vulkans_options_only_for_spirv():
    flags = "-fvk-use-dx-layout", "-fvk-b-shift", "4", "0", "-Zpr", "-fspv-reflect"
    dxil, spirv = (
        find_compiler("dxc").command(Shader("s", "", flags=flags), target)
        for target in (Target.DXIL, Target.SPIRV)
    )
    assert dxil == ["dxc", "-T", "cs_6_0", "-Zpr", "shader.hlsl", "-Fo", "shader.out"]
    assert set(flags) < set(spirv)


@pytest.mark.parametrize("name", ["dxc", "clang-22"])
@pytest.mark.parametrize(
    ("profile", "source"),
    [
        ("ps_6_0", "float4 shade(float4 p : SV_Position) : SV_Target { return p; }"),
        ("lib_6_3", "export float twice(float x) { return 2 * x; }"),
    ],
)
def test_any_profile_compiles(runner, name, profile, source):
    shader = Shader("s", source, profile=profile, entry="shade")
    assert runner.compile(find_compiler(name), shader, Target.DXIL).code


def test_dxcs_front_end_gives_text_and_its_internal_error_is_a_crash(runner):
    dxc = find_compiler("dxc")
    assert (
        b"dx.hl." in runner.compile(dxc.after_front_end(Target.DXIL), map_shader("s", "x"), Target.DXIL).code
    )
    source = "RWByteAddressBuffer O; [numthreads(1, 1, 1)] void main() { O.Store<min16uint>(4, O.Load(0)); }"
    with pytest.raises(Fault) as caught:
        runner.compile(dxc, Shader("s", source, profile="cs_6_2"), Target.DXIL)
    assert caught.value.verdict is Verdict.COMPILER_CRASH


@posix_only
@pytest.mark.parametrize(
    ("when", "verdict"), [("*-Fo*", Verdict.COMPILER_CRASH), ("*", Verdict.COMPILE_ERROR)]
)
def test_an_error_that_only_the_back_end_gives_is_its_failure(runner, tmp_path, when, verdict):
    error = f'case "$*" in {when}) echo "error: Cannot create UMin operation"; exit 1 ;; esac'
    with pytest.raises(Fault, match="Cannot create UMin") as caught:
        runner.compile(own_clang(tmp_path / "clang", error), map_shader("s", "x"), Target.SPIRV)
    assert caught.value.verdict is verdict


@posix_only
def test_the_users_own_dxc(runner, tmp_path):
    (tmp_path / "dxc.py").write_text("""
import sys, pathlib
from shaderblame.toolchains import dxcompiler
if "--version" in sys.argv:
    sys.exit(print("libdxcompiler.so: 1.8"))
*options, source, _, output = sys.argv[1:]
built = dxcompiler.load().compile(pathlib.Path(source).read_text(), [*options, "-DSTEP=1"])
pathlib.Path(output).write_bytes(built.data)
""")
    dxc = find_compiler(script(tmp_path / "dxc", f'exec {sys.executable} {tmp_path}/dxc.py "$@"'))
    assert dxc.version == "libdxcompiler.so: 1.8"
    assert runner.run(Trial(CASE, dxc, find_device("lavapipe"))).verdict is Verdict.PASS


@posix_only
@pytest.mark.parametrize(
    ("misdeed", "verdict", "words"),
    [
        ("kill -SEGV $$", Verdict.COMPILER_CRASH, "SIGSEGV"),
        ("sleep 1000", Verdict.TIMEOUT, "did not finish"),
        (
            f"{sys.executable} -c 'import time; a = b\"x\" * 2**29; time.sleep(99)'",
            Verdict.COMPILER_CRASH,
            "memory",
        ),
        ("echo garbage > shader.out; exit 0", Verdict.INVALID, "SPIR-V"),
    ],
)
def test_a_compiler_that_fails_costs_one_verdict(tmp_path, misdeed, verdict, words):
    with closing(Runner(1, Limits(seconds=5, memory=256 << 20))) as runner, pytest.raises(Fault) as caught:
        runner.compile(own_clang(tmp_path / "clang", misdeed), map_shader("any", "x"), Target.SPIRV)
    assert caught.value.verdict is verdict and words in caught.value.detail


def test_a_real_crash_names_its_pass_and_keeps_its_signature_under_renaming(runner):
    def crash(name, size):
        source = f"""
        RWStructuredBuffer<uint> Out;
        groupshared uint {name}[{size}];
        [numthreads({size}, 1, 1)] void main(uint i : SV_GroupIndex) {{
            {name}[i] = i;
            for (uint step = 1; step < {size}; step *= 2) {{
                GroupMemoryBarrierWithGroupSync();
                if (i >= step) {name}[i] += {name}[i - step];
            }}
            Out[i] = {name}[{size} - 1];
        }}"""
        with pytest.raises(Fault) as caught:
            runner.compile(find_compiler("clang-23"), Shader(name, source), Target.SPIRV)
        return caught.value

    first, second = crash("sums", 256), crash("partial", 64)
    assert first.verdict is Verdict.COMPILER_CRASH and crashing_pass(first.detail)
    assert first.signature == second.signature


def test_a_damaged_cache_entry_heals():
    key = cache.key("damaged")
    cache.save(key, b"value")
    assert cache.load(key) == b"value"
    for damage in (b"", cache.entry(key).read_bytes()[:-1] + b"?"):
        cache.entry(key).write_bytes(damage)
        assert cache.load(key) is None


def test_a_cache_that_cannot_be_written_only_costs_time(runner, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SHADERBLAME_CACHE", str(tmp_path / "file"))
    assert runner.compile(
        find_compiler("dxc"), map_shader("uncached", "x * 77"), Target.DXIL
    ).code.startswith(b"DXBC")


def test_things_that_are_not_compilers(tmp_path):
    for name, words in [
        ("gcc-99", "unknown compiler"),
        (str(tmp_path), "holds no"),
        (sys.executable, "neither"),
    ]:
        with pytest.raises(UsageError, match=words):
            find_compiler(name)


def stack_dump(base, *frames):
    handler = [(0, "llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 57"), (0x40, "")]
    lines = [f"0 libLLVM.so {base + offset:#018x} {name}" for offset, name in handler]
    lines += ["2 libc.so.6 0x00007f0000001050"]
    lines += [f"3 libLLVM.so {base + offset:#018x} {name}" for offset, name in frames]
    return "\n".join(["Stack dump:", "4.\tRunning pass 'Select' on function '@main'", *lines])


def test_a_crash_is_known_by_its_place_wherever_the_library_is_loaded():
    def signature(*dump):
        return crash(stack_dump(*dump), "").signature

    helper, runner = (0x9000, "llvm::getDef() + 37"), (0x8000, "llvm::run() + 1")
    here = signature(0x7F0000000000, helper, (0x5066, ""), runner)
    assert here == signature(0x7E0000123000, helper, (0x5083, ""), runner)
    assert here != signature(0x7F0000000000, (0x5066, ""), runner)
    assert signature(0x7F0000000000, helper, runner) == "Select: crash in llvm::getDef from llvm::run"
