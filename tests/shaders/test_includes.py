import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from offload.samples import DIRECTX, run
from support import chain_case, map_shader, posix_only, write_test_file

from shaderblame.compilers import find_compiler
from shaderblame.hlsl.source.directives import includes, sealed
from shaderblame.model import Fault, Shader, Target, UsageError, Verdict
from shaderblame.suites import load_cases, offload
from shaderblame.suites.includes import on_disk, with_includes

SECRET = "the private line"
SPELLINGS = [
    '#include "{}"',
    '#define H "{}"\n#include H',
    "#define S(x) #x\n#define T(x) S(x)\n#include T({})",
    '/* a\n comment */ # /* and\n another */ include "{}"',
    '#inc\\\nlude "{}"',
    "#\\ \ninclude <{}>",
    '%:include "{}"',
    '\f#import "{}"',
    '#include_next "{}"',
    'int a;\r#include "{}"',
    '// #/*\n#include "{}"\n// */ include',
    'static const int bytes[] = {{\n#embed "{}"\n}};\n_Static_assert(bytes[0] == 0, "the private line");',
]


def inlined(folder, source, defines=(), **options):
    (folder / "main.hlsl").write_text(source)
    find = on_disk(folder)
    return with_includes(Shader("s", "", defines), find(folder, "main.hlsl"), [], find, **options)


def with_parts(path, prelude, **parts):
    write_test_file(path, "x + STEP", prelude=prelude)
    path.write_text(
        "".join(f"#--- inc/{name}.h\n{text}\n" for name, text in parts.items()) + path.read_text()
    )
    return offload.load(path)[0]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_no_compiler_reads_a_file_for_a_directive(runner, tmp_path, spelling):
    (private := tmp_path / "private.h").write_text(f"#error {SECRET}\n")
    prelude = spelling.format(private.as_posix())
    for builder in (runner, runner.afresh()):
        with pytest.raises(Fault) as refusal:
            builder.compile(find_compiler("clang-23"), map_shader("s", "x", prelude=prelude), Target.DXIL)
        assert "cannot find the included file" in refusal.value.detail
        assert f"error: {SECRET}" not in refusal.value.detail


def test_a_test_file_cannot_name_a_file_outside_it_by_a_macro(runner, tmp_path):
    (private := tmp_path / "private.h").write_text(f"#error {SECRET}\n")
    case = with_parts(tmp_path / "t.test", f'#define H "{private.as_posix()}"\n#include H')
    result = run(runner, case, compiler="clang-23")
    assert (
        result.verdict is Verdict.UNSUPPORTED
        and "outside" in result.detail
        and "private" not in result.detail
    )


@given(
    st.lists(
        st.sampled_from(["#", "%:", "include", "inc", "lude", "\\\n", "\n", "/*", "*/", "//", " ", '"a"'])
    )
)
def test_sealing_leaves_no_include_and_moves_no_line(pieces):
    source = "".join(pieces)
    assert not list(includes(sealed(source))) and sealed(source).count("\n") == source.count("\n")


@pytest.mark.parametrize(
    "prelude",
    [
        '#include "inc\\one.h"',
        '#include "INC/One.H"',
        '#define H "inc/one.h"\n#include H',
        '#include "inc/names.h"\n#include NEXT',
        '/*\n#include "inc/two.h"\n*/\n#include "inc/one.h"',
        '#if 0\n#include <cstdint>\n#include NOTHING\n#endif\n#include "inc/one.h"',
        '#if __has_include("inc/one.h")\n#include "inc/one.h"\n#endif',
    ],
)
@pytest.mark.parametrize("compiler", ["dxc", "clang-23"])
def test_includes_as_a_preprocessor_sees_them(runner, tmp_path, prelude, compiler):
    parts = {"one": "#define STEP 1", "two": "/* two */\n#define STEP 2", "names": '#define NEXT "inc/one.h"'}
    assert (
        run(runner, with_parts(tmp_path / "t.test", prelude, **parts), compiler=compiler).verdict
        is Verdict.PASS
    )


def test_each_compiler_keeps_its_own_side(runner, tmp_path):
    prelude = (
        '#ifdef __hlsl_dx_compiler\n#define H "inc/one.h"\n#else\n#define H "inc/two.h"\n#endif\n#include H'
    )
    case = with_parts(tmp_path / "t.test", prelude, one="#define STEP 1", two="#define STEP 2")
    assert [run(runner, case, compiler=name).verdict for name in ("dxc", "clang-23")] == ["pass", "wrong"]


def test_lines_are_those_of_the_test_file(tmp_path):
    case = with_parts(tmp_path / "t.test", '#include "inc/one.h"', one="// first\n#define STEP 1")
    (shader,), lines = case.plan(DIRECTX).shaders, (tmp_path / "t.test").read_text().split("\n")
    places = [shader.line(number) for number in range(1, shader.source.count("\n"))]
    assert all((p.file, lines[p.line - 1].strip()) == ("t.test", p.text) for p in places if p.text)
    assert {"#define STEP 1", "Out[i] = x + STEP;"} <= {place.text for place in places}


def test_included_files_are_part_of_the_source(runner, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/a.h").write_text(
        '#pragma once\n#include "../b.h"\n#include "a.h"\nuint f() { return STEP; }'
    )
    verdicts = []
    for step in (1, 2):
        (tmp_path / "b.h").write_text(f"#define STEP {step}\r\n", encoding="utf-16")
        prelude = inlined(tmp_path, '#include "inner/a.h"\n#include "inner/a.h"\n').source
        case = chain_case("t", [map_shader("s", "x + f()", prelude=prelude)], [1, 2, 3, 4], [2, 3, 4, 5])
        verdicts.append(run(runner, case).verdict)
    assert verdicts == [Verdict.PASS, Verdict.WRONG]


def test_guarded_headers_that_include_each_other_stay_small(tmp_path):
    for n in range(40):
        below = "".join(f'#include "{m}.h"\n' for m in range(n))
        (tmp_path / f"{n}.h").write_text(f"// header\n#ifndef H{n}\n#define H{n}\n{below}int a{n};\n#endif\n")
    source = '#if A\n#include "0.h"\n#endif\n#include "39.h"\n'
    text = inlined(tmp_path, source, skip_repeats=True).source
    assert (text.count("int a0;"), text.count("int a1;")) == (2, 1)
    with pytest.raises(UsageError, match="8 MiB"):
        inlined(tmp_path, f'#include "big.h"\n{(tmp_path / "big.h").write_text(" " * (9 << 20))}')


def test_a_family_changes_with_a_header_that_a_macro_names(tmp_path):
    (tmp_path / "f.py").write_text(
        "from shaderblame.suites.operators.kit import FLOAT32, Variant\nNAME = 'F'\nbuild = None\n"
        "def variants(): return [Variant(m, FLOAT32, FLOAT32, {'MODE': m}, tests=1) for m in 'AB']"
    )
    (tmp_path / "f.hlsl").write_text(
        '#if MODE_A\n#define H "a.h"\n#else\n#define H "b.h"\n#endif\n#include H\n'
    )
    seen = []
    for version in (1, 2):
        for name in "ab":
            (tmp_path / f"{name}.h").write_text(f"int {name}{version};")
        cases = load_cases([str(tmp_path)])
        seen.append(cases[0].digest)
        for case, name in zip(cases, "ab", strict=True):
            assert case.plan(DIRECTX).shaders[0].source.split("#endif")[1].strip() == f"int {name}{version};"
    assert seen[0] != seen[1]


def test_built_in_suites_load_with_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERBLAME_TOOLCHAINS", str(tmp_path))
    code = "import sys; from shaderblame.suites import *; load_cases(['core']); print(sorted(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "dxcompiler" not in done.stdout and not list(tmp_path.iterdir())


@posix_only
def test_any_letter_case_and_linked_folders_are_found(tmp_path):
    for name in ("suite/b.TEST", "suite/real/c.test", "elsewhere/d.test", "suite/out/findings/old.test"):
        write_test_file(tmp_path / name)
    (tmp_path / "suite/out/triage.json").write_text("{}")
    for link, target in {"linked": "../elsewhere", "again": "real", "real/loop": "..", "up": ".."}.items():
        Path(tmp_path / "suite" / link).symlink_to(target)
    assert [case.name for case in load_cases([str(tmp_path / "suite")])] == [
        "b.TEST",
        "linked/d.test",
        "real/c.test",
    ]
