"""What is made to be published holds no path of the user's."""

import os
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from reports.made_up import TEST, details, explorer_session, finding, run_of, wrong
from support import posix_only, shaderblame, write_test_file

from shaderblame.formats.results import CompilerRecord, DeviceRecord, SuiteRecord, read_results
from shaderblame.model import Mismatch, SourceLine, Verdict
from shaderblame.model.details import RegressionTest, Reproducer
from shaderblame.model.findings import Unblamed
from shaderblame.model.porting import Refusal, RefusalKind
from shaderblame.reports.bundle import write_bundle
from shaderblame.reports.privacy import public, public_code
from shaderblame.triage.private_source import may_be_published


@pytest.mark.parametrize(
    ("text", "published"),
    [
        ("#3 0x1f (/home/jane/.cache/shaderblame/bin/clang+0x2a)", "#3 0x1f (clang+0x2a)"),
        ("/srv/jane/a.hlsl:3:1: error: in '/Users/jane/b.h'", "a.hlsl:3:1: error: in 'b.h'"),
        (
            "clang -I/opt/jane/inc --out=/home/jane PATH=/home/jane/a:/home/jane/b",
            "clang -Iinc --out=~ PATH=a:b",
        ),
        (r"[File: C:\Users\Jane Doe\src\a.cpp, Line: 1]", "[File: a.cpp, Line: 1]"),
        (r'!DIFile(directory: "D:\\jane\\src") \\server\jane\a.h', '!DIFile(directory: "src") a.h'),
        ("see file:///home/jane/a.html and C:/jane/b.h", "see a.html and b.h"),
        (r"LIB=C:\Users\jane, in /home/jane.", "LIB=~, in ~"),
    ],
)
def test_a_path_leaves_only_its_last_name(text, published):
    assert public(text) == published


@pytest.mark.parametrize(
    "text",
    [
        'TE.exe /name:"A::b" /p:X=1 /logOutput:low',
        "https://github.com/llvm/llvm-project/issues/1",
        "%t/source.hlsl llvm/lib/IR/a.cpp ../a/b ~/a/b",
        "x = a /b/c; // 1 / 2, (a)/b/c, and/or </details>",
    ],
)
def test_other_slashes_stay(text):
    assert public(text) == text


def test_code_changes_only_in_comments_and_strings():
    assert public_code("x = a /b/c.x; // /home/jane/a.h") == "x = a /b/c.x; // a.h"


@posix_only
def test_folders_with_spaces_and_the_project(tmp_path, monkeypatch):
    for name in ("Jane Doe (work)/a b", "project/tests"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", f"{tmp_path}/Jane Doe (work)")
    text = f"{Path.home()}/a b/c.h or {Path.home()} or {tmp_path}/project/tests/d.test"
    assert public(text) == "c.h or ~ or tests/d.test"


def test_no_field_carries_a_path(tmp_path):
    path = "/home/jane/private/x.h"
    said, line = f'// "{path}"', SourceLine(path, 1, f"// {path}")
    mismatch = Mismatch(path, said, 1, 1, (1,), "9", ("1",), ("2",))
    result = replace(wrong(path, mismatch, device=path), compiler=path, detail=said, signature=said)
    texts = dict.fromkeys(("title", "stage", "signature", "instruction", "note", "compiler"), path)
    found = finding("1", [path], devices=[path], evidence=[said], together=[[path]], line=line, **texts)
    found.compilers = {path: Verdict.WRONG}
    everything = details(
        found,
        result,
        reproducer=Reproducer(TEST, said, result, True),
        ir={"frontend.ll": said},
        compile_command=["clang", f"-I{path}", "-I", path, f"-DH={path}"],
        regression_test=RegressionTest("clang/test", ".ll", said, path),
        **dict.fromkeys(("source", "warnings", "sample_log", "sample_command", "stage_evidence"), said),
    )
    run = run_of(
        [result],
        [found],
        suite=SuiteRecord((path,), 0, 1, ""),
        compilers=[CompilerRecord(path, f"clang in {path}", "")],
        devices=[DeviceRecord(path, path)],
        unblamed=[Unblamed(path, path, said, line)],
        porting=[Refusal(RefusalKind.BUG, said, said, [path], said, line)],
        gaps=[said],
    )
    write_bundle(tmp_path, run, [everything])
    for file in (tmp_path / "index.html", tmp_path / "triage.json", *tmp_path.glob("findings/*/*")):
        assert "jane" not in (text := file.read_text("utf-8")) and "x.h" in text, file
    assert "jane" not in str(explorer_session((tmp_path / found.issue).read_text("utf-8")))


def test_a_real_report_names_no_home_and_no_cache(tmp_path):
    home = tmp_path / "jane"
    crash = "#ifndef __DXC_VERSION_MAJOR\n#pragma clang __debug llvm_fatal_error\n#endif"
    test = write_test_file(home / "tests/a.test", prelude=crash)
    options = "--compiler", "clang-23", "--no-reduce", "--jobs", 1, "--out", tmp_path / "out"
    assert shaderblame("triage", test, *options, env=os.environ | {"HOME": str(home)}).returncode == 1
    for file in (tmp_path / "out/index.html", tmp_path / "out/findings/01-compiler-crash/issue.md"):
        text = file.read_text("utf-8")
        private = "jane", str(tmp_path), os.environ["SHADERBLAME_TOOLCHAINS"], os.environ["SHADERBLAME_CACHE"]
        assert "a.test" in text and not any(path in text for path in private)


def test_divisions_survive_wherever_source_is_quoted():
    macro = "#define NDC(v) ((v) /size.x/size.y)"
    assert (
        public_code(f'{macro} // /home/jane/a.h\n#include "/home/jane/b.h"')
        == f'{macro} // a.h\n#include "b.h"'
    )
    for text in (f"    3 | {macro}", f"{macro}\n    ^", "-DNDC(v)=((v) /size.x/size.y)"):
        assert public(text) == text


def test_the_result_file_has_no_path_and_keeps_its_compilers_apart(tmp_path):
    names = "/srv/jane/new/clang", "/srv/jane/old/clang"
    found = finding(compiler=names[1], compilers=dict.fromkeys(names, Verdict.WRONG))
    run = run_of(
        [replace(wrong("a"), compiler=name, detail="/srv/jane/a.h:1: error") for name in names],
        [found],
        suite=SuiteRecord(("/srv/jane/shaders",), 0, 1, ""),
        compilers=[CompilerRecord(name, "clang 24", "") for name in names],
    )
    write_bundle(tmp_path, run, [details(found)])
    stored = read_results(tmp_path / "triage.json")
    assert "jane" not in (tmp_path / "triage.json").read_text("utf-8")
    assert (
        [each.name for each in stored.compilers]
        == [r.compiler for r in stored.results]
        == ["clang", "clang (2)"]
    )
    assert stored.findings[0].compiler == "clang (2)"


def test_an_unreduced_shader_is_only_beside_its_issue(tmp_path):
    prelude = """// Copyright Jane's studio
struct SecretLight { float3 tint; };
float unreleased_effect(SecretLight light) { return light.tint.x; }
uint secret_blend(uint amount) {
    int2 hidden = uint2(amount, 0) < 9u; /* the trick */
    return hidden.x;
}"""
    test = write_test_file(tmp_path / "a.test", "secret_blend(x)", expected=[1] * 4, prelude=prelude)
    command = "triage", test, "--compiler", "clang-23", "--no-reduce", "--jobs", 1, "--out"
    assert shaderblame(*command, tmp_path / "out").returncode == 1
    folder = tmp_path / "out/findings/01-miscompile"
    text, source = ((folder / name).read_text("utf-8") for name in ("issue.md", "shader.hlsl"))
    assert not re.search("(?i)secret|hidden|amount|godbolt|DML|Tensor", text) and "`shader.hlsl`" in text
    assert "secret_blend" in source and not re.search("Jane|trick|unreleased|SecretLight", source)
    assert str(tmp_path) not in (tmp_path / "out/triage.json").read_text("utf-8")
    assert shaderblame(*command, tmp_path / "again", "--known", tmp_path / "out/triage.json").returncode == 0


@pytest.mark.parametrize(
    ("source", "finished", "is_public"),
    [
        ("void main() { int a = 1; }", True, True),
        ("void main() { int a = 1; }", False, True),
        ("void main() { int albedo = 1; }", True, False),
        ("void main() {} // why", True, False),
        ("void f() {} void main() {}", False, False),
        ("void main() {" + "\n{}" * 40 + "}", False, False),
    ],
)
def test_only_a_reduced_and_renamed_shader_is_published(source, finished, is_public):
    test = TEST.with_shaders([replace(TEST.dispatches[0].shader, source=source)])
    original = SimpleNamespace(case=SimpleNamespace(case=None), origin=None)
    assert may_be_published(original, Reproducer(test, "", wrong("a"), finished)) is is_public
