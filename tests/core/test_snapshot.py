"""Real DXIL from Debian's snapshot, and the headers that it borrows. Any snapshot must pass these."""

import os
import shutil
from dataclasses import replace

import pytest
from snapshot import clang_snapshot
from support import chain_case, map_shader, posix_only

from shaderblame.compilers import find_compiler, header_probes
from shaderblame.compilers.clang_headers import BORROWED, are_complete
from shaderblame.compilers.disassembly import disassembly
from shaderblame.devices import find_device
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Fault, Form, Target, Verdict
from shaderblame.runner import Trial
from shaderblame.runner.builds import Builds
from shaderblame.toolchains import pinned, snapshot


def test_the_snapshots_dxil_is_valid_and_runs(runner):
    case = chain_case("double", [map_shader("double", "2 * x + 1")], [1, 2, 3, 4], [3, 5, 7, 9])
    result = runner.run(Trial(case, clang_snapshot(), find_device("reference")))
    assert (result.verdict, result.form) == (Verdict.PASS, Form.DXIL)


def test_the_version_names_the_exact_build_and_its_tools_are_beside_it():
    clang = clang_snapshot()
    date, commit = clang.path.parents[1].name.split("-")[2:]
    assert date in clang.version and commit in clang.version
    assert find_compiler(f"clang-snapshot-{date}").identity == clang.identity
    assert all(clang.path.with_name(tool).exists() for tool in ("opt", "llc"))


def test_a_snapshot_works_after_its_folder_has_moved(tmp_path, monkeypatch):
    original = clang_snapshot().path.parents[1]
    (first := tmp_path / "first" / original.name).mkdir(parents=True)
    shutil.copytree(original / "bin", first / "bin")
    for name in ("lib", ".complete", snapshot.DESCRIPTION):
        (first / name).symlink_to(original / name)
    snapshot.link_to_own_loader(first)
    monkeypatch.setenv("SHADERBLAME_TOOLCHAINS", str(first.parent.rename(tmp_path / "second")))
    assert find_compiler("clang-snapshot").compile(map_shader("s", "x"), Target.DXIL, Limits()).code


@pytest.mark.parametrize(
    "call", ["WaveReadLaneFirst(x)", "isfinite((float)x)", "lerp(1.0, 2.0, (float)x)", "step(1.0, (float)x)"]
)
def test_borrowed_headers_never_make_a_refusal(runner, call):
    try:
        assert runner.compile(clang_snapshot(), map_shader("s", call), Target.DXIL, lenient=True).code
    except Fault as fault:
        assert (fault.verdict, fault.signature) == (Verdict.UNSUPPORTED, BORROWED)


def test_an_error_that_no_header_could_cure_stays_a_refusal(runner):
    with pytest.raises(Fault) as caught:
        runner.compile(clang_snapshot(), map_shader("s", "misspelt(x)"), Target.DXIL)
    assert caught.value.verdict is Verdict.COMPILE_ERROR


def test_a_users_clang_with_only_hlsl_h_borrows_the_rest(runner):
    own = find_compiler(str(clang_snapshot().path))
    assert are_complete(own.headers)
    assert runner.compile(own, map_shader("s", "countbits(x)"), Target.DXIL).code


def test_unreadable_bitcode_comes_with_the_module_before_the_writer():
    class Truncating:
        def __init__(self, clang):
            self.clang, self.last_module = clang, clang.last_module
            self.identity, self.from_source = "truncating", True

        def compile(self, *job):
            code = self.clang.compile(*job).code
            start = code.index(b"BC\xc0\xde") + 40
            return Binary(Form.DXIL, code[:start] + b"\xff" * 64 + code[start + 64 :])

    builds, shader = Builds(Limits(), on_disk=False), map_shader("s", "x + 12345")
    binary = builds.runnable(Truncating(clang_snapshot()), shader, Target.DXIL)
    assert binary.flaw and b"@dx.op." in binary.last_module and b"12345" in binary.last_module
    assert not builds.runnable(clang_snapshot(), shader, Target.DXIL).last_module


@posix_only
@pytest.mark.parametrize("target", Target)
def test_a_validator_on_the_path_is_not_run(target, tmp_path, monkeypatch):
    clang = clang_snapshot()
    for name in ("dxv", "spirv-val"):
        (tmp_path / name).write_text("#!/bin/sh\necho 'error: rejected'; exit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for compile in (clang.compile, clang.compile_quickly):
        assert compile(map_shader("s", "x"), target, Limits()).form is Form(target)


def test_dxc_gives_each_probe_the_value_in_the_table(runner):
    for flags in {probe.flags for probe in header_probes.PROBES}:
        probes = [probe for probe in header_probes.PROBES if probe.flags == flags]
        binary = runner.compile(find_compiler("dxc"), header_probes.probe_shader(probes), Target.DXIL)
        values = header_probes.values_from(disassembly(binary, Limits()), len(probes))
        assert values == pytest.approx([probe.value for probe in probes], rel=1e-4)


@pytest.fixture(scope="module")
def with_spoilt_headers(tmp_path_factory):
    """Clang 23, with headers that get `ldexp` wrong and name builtins that it lacks."""
    folder = tmp_path_factory.mktemp("spoilt") / "include"
    shutil.copytree(pinned.clang_headers("clang-23"), folder)
    edits = {
        "exp2(Exp) * X": "exp2(X) * Exp",
        "__builtin_hlsl_lerp": "__builtin_hlsl_gone",
        "__builtin_hlsl_adduint64": "__builtin_hlsl_gone_too",
        "__builtin_hlsl_elementwise_frac": "__builtin_hlsl_mad",
    }
    for file in folder.glob("hlsl/*"):
        text = file.read_text()
        for old, new in edits.items():
            text = text.replace(old, new)
        file.write_text(
            text.replace("frac(abs(div))", "abs(div) - floor(abs(div))").replace("(frac)", "(floor2)")
        )
    compat = folder / "hlsl/hlsl_compat_overloads.h"
    compat.write_text("\n".join(line for line in compat.read_text().split("\n") if "(floor2)" not in line))
    clang = find_compiler("clang-23")
    headers, borrowed = header_probes.with_borrowed_headers(clang, folder, "22.9")
    return replace(clang, build="spoilt", headers=headers, borrowed=borrowed)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("ldexp((float)x, 2.0)", "get ldexp wrong"),
        ("AddUint64(x.xx, x.xx).x", "need a builtin for AddUint64"),
        ("frac((float)x)", "may be why it refuses"),
        ("max((float2x2)x, (float2x2)1)[0][1]", "deleted function 'max'"),
        ("pow(2.0, (float2x2)x)[0][1]", "deleted function 'pow'"),
    ],
)
def test_experiments_find_what_borrowed_headers_lack_or_get_wrong(with_spoilt_headers, call, words):
    with pytest.raises(Fault, match=words) as caught:
        with_spoilt_headers.compile(map_shader("s", call), Target.DXIL, Limits())
    assert caught.value.verdict is Verdict.UNSUPPORTED


def test_an_intrinsic_that_takes_matrices_in_borrowed_headers_is_still_under_test(with_spoilt_headers):
    shader = map_shader("s", "transpose(select(x > 1, (float2x2)x, (float2x2)1))[0][1]")
    assert with_spoilt_headers.compile(shader, Target.DXIL, Limits()).code


def test_a_dropped_builtin_gets_a_body_which_is_not_under_test(runner, with_spoilt_headers):
    shader = map_shader("s", "lerp(0.0, 10.0, (float)x) + max(x, 2u) + asuint(0.0)")
    case = chain_case("lerp", [shader], [1, 2, 3, 4], [12, 22, 33, 44])
    assert runner.run(Trial(case, with_spoilt_headers, find_device("reference"))).verdict is Verdict.PASS
    assert with_spoilt_headers.borrowed_intrinsics(shader, Target.DXIL, Limits()) == ["lerp"]
