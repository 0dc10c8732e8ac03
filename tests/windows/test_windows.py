"""What works differently on Windows. Most of these tests run on Linux too, where they must also hold."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    GALLERY,
    SHADERBLAME,
    map_shader,
    posix_only,
    shaderblame,
    start,
    verdicts,
    wait_until,
    windows_only,
    write_test_file,
)
from windows.programs import write_dxc, write_program

from shaderblame.compilers import find_compiler
from shaderblame.files import without_home
from shaderblame.isolation import (
    Died,
    Ending,
    Limits,
    Workers,
    command_line,
    processes,
    run_program,
    split_command_line,
)
from shaderblame.isolation.command_lines import pasted_word
from shaderblame.model import Target
from shaderblame.toolchains import pinned

HANGING_DXC = """
import os, pathlib, sys, time
if "--version" in sys.argv:
    sys.exit(print("dxcompiler: it hangs"))
pathlib.Path({mark!r}).write_text(str(os.getpid()))
time.sleep(1000)
"""


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def pid_in(mark):
    return int(wait_until(lambda: mark.exists() and mark.read_text()))


def test_a_time_limit_ends_a_grandchild_whose_parent_has_exited(tmp_path):
    sleeper = (
        f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(1000)"
    )
    parent = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {sleeper!r}], stdout=1)"
    with pytest.raises(Died) as caught:
        run_program([sys.executable, "-c", parent], Limits(seconds=4))
    assert caught.value.ending is Ending.TIMEOUT
    if (tmp_path / "pid").exists():  # on a busy machine the limit may come first
        wait_until(lambda: has_ended(pid_in(tmp_path / "pid")))


def test_a_busy_worker_ends_with_its_killed_parent(tmp_path):
    busy = f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(1000)"
    script = f"from shaderblame.isolation import *; Workers().call(Limits(1000), exec, {busy!r})"
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        worker = pid_in(tmp_path / "pid")
        parent.kill()
    wait_until(lambda: has_ended(worker))


def test_a_crash_in_a_library_ends_its_worker():
    with closing(Workers()) as workers, pytest.raises(Died) as caught:
        workers.call(Limits(), eval, "__import__('ctypes').memset(8, 0, 1)")
    assert caught.value.ending is Ending.CRASH


@pytest.fixture
def hanging_run(tmp_path):
    """The arguments of a run whose compiler writes its id to `pid`, and then hangs."""
    dxc = write_program(tmp_path / "dxc", HANGING_DXC.format(mark=str(tmp_path / "pid")))
    test = write_test_file(tmp_path / "a.test")
    return "run", str(test), "--compiler", str(dxc), "--timeout=1000", "--json", str(tmp_path / "run.json")


def test_a_compiler_ends_with_a_killed_run(hanging_run, tmp_path):
    with start(*hanging_run) as run:
        compiler = pid_in(tmp_path / "pid")
        run.kill()
    wait_until(lambda: has_ended(compiler))


@windows_only
def test_ctrl_c_stops_a_run_and_is_no_crash_of_the_compiler(hanging_run, tmp_path):
    # Ctrl-C goes to every process of a console, so the run gets a console of its own.
    user = f"""
import ctypes, os, signal, subprocess, sys, time
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
signal.signal(signal.SIGINT, lambda *_: None)
run = subprocess.Popen({[*SHADERBLAME, *hanging_run]!r}, stdout=1, stderr=1)
while not os.path.exists({str(tmp_path / "pid")!r}) and run.poll() is None:
    time.sleep(0.1)
os.kill(0, signal.CTRL_C_EVENT)
sys.exit(run.wait())
"""
    flags = subprocess.CREATE_NO_WINDOW
    done = subprocess.run([sys.executable, "-c", user], capture_output=True, creationflags=flags, timeout=120)
    assert done.returncode == 130 and b"Traceback" not in done.stdout and b"crash" not in done.stdout
    assert not (tmp_path / "run.json").exists()
    wait_until(lambda: has_ended(pid_in(tmp_path / "pid")))


def test_a_users_dxc_works_offline_and_its_errors_are_refusals(tmp_path, monkeypatch):
    library = pinned.dxc_library()
    dxc = write_dxc(tmp_path / "sdk folder/dxc", library)
    shutil.copy(library, dxc.with_name("dxcompiler.dll"))
    write_test_file(tmp_path / "tests/good.test")
    write_test_file(tmp_path / "tests/refused.test", "misspelt")
    monkeypatch.setenv("SHADERBLAME_TOOLCHAINS", str(tmp_path / "toolchains"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    done = shaderblame(
        "run", "tests", "--compiler", "sdk folder/dxc", "--name", "*", "--json=run.json", cwd=tmp_path
    )
    assert done.returncode == 1, done.stderr
    assert sorted(verdicts(tmp_path / "run.json").values()) == ["compile-error", "pass"]


def test_every_compiler_that_is_listed_as_pinned_can_be_had():
    listed = shaderblame("list", "compilers").stdout.split()
    expected = ["dxc", "clang-22"] if os.name == "nt" else ["dxc", "clang-21", "clang-22", "clang-23"]
    assert [name for name in listed if name in ("dxc", *pinned.CLANGS)] == expected
    assert all(find_compiler(name).version for name in expected)


def test_clangs_fast_path_is_on(monkeypatch):
    monkeypatch.setattr("shaderblame.compilers.clang.Clang.invocation", None)
    assert (
        b"777"
        in find_compiler("clang-22").compile_quickly(map_shader("s", "777"), Target.DXIL, Limits()).code
    )


def test_a_command_line_keeps_its_paths():
    words = [str(Path("O'Brien", "my dxc", "dxc.exe").absolute()), "-I", str(Path("a", "b"))]
    assert split_command_line(command_line(words)) == words


def test_single_quotes_group_a_word():
    assert split_command_line(r"'C:\Program Files\te.exe' {test}") == [r"C:\Program Files\te.exe", "{test}"]


@given(st.lists(st.text(" \\\"'a&é.-", max_size=6), max_size=4))
def test_a_command_line_keeps_any_words(words):
    assert split_command_line(command_line(words)) == words


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\llvm\bin\clang.exe", r"C:\llvm\bin\clang.exe"),
        ("--device=d3d12:warp", "--device=d3d12:warp"),
        ("-DT=vector<float,4>", '"-DT=vector<float,4>"'),
        ("-fspv-target-env=vulkan1.3", '"-fspv-target-env=vulkan1.3"'),
        ("it's $(calc)", "'it''s $(calc)'"),
        ("my folder\\", '"my folder\\\\"'),
    ],
)
def test_what_a_windows_shell_would_interpret_is_quoted(word, quoted):
    assert pasted_word(word) == quoted


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell 7 is not installed")
def test_powershell_passes_each_word_on_unchanged():
    words = [
        "a b",
        "#x",
        "[A=1,B=2]",
        "-a=1.3",
        "$(echo run)",
        "a`nb",
        "it's $x",
        'a "b"',
        "\u201cq\u2019",
        "a&b;c",
    ]
    program = [sys.executable, "-c", "import sys; print(ascii(sys.argv[1:]))"]
    line = " ".join(["&", *map(pasted_word, [*program, *words])])
    done = subprocess.run(["pwsh", "-NoProfile", "-Command", line], capture_output=True, text=True)
    assert done.stdout.strip() == ascii(words)


def test_a_grandchilds_memory_counts():
    hoarder = "import time; hoard = b'x' * (200 << 20); time.sleep(1000)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {hoarder!r}])"
    with pytest.raises(Died) as caught:
        run_program([sys.executable, "-c", parent], Limits(120, 150 << 20))
    assert caught.value.ending is Ending.MEMORY


@windows_only
def test_the_home_folder_is_hidden_in_any_letter_case():
    assert without_home(f"{str(Path.home()).swapcase()}\\a.hlsl") == "~\\a.hlsl"


@windows_only
def test_triage_needs_no_set_up(tmp_path):
    done = shaderblame("triage", GALLERY / "vector-comparison.test", "--jobs=1", "--out", tmp_path)
    assert done.returncode == 1, done.stderr
    (finding,) = json.loads((tmp_path / "triage.json").read_text(encoding="utf-8"))["findings"]
    assert (finding["kind"], finding["stage"]) == ("miscompile", "frontend") and finding["reproducer"]


@windows_only
@pytest.mark.slow_under_wine
def test_fuzz_runs_programs(tmp_path):
    done = shaderblame("fuzz", "--minutes=0.3", "--reduce-seconds=1", "--jobs=1", "--out", tmp_path)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr and any(tmp_path.glob("*.json")), (
        done.stderr
    )


@windows_only
@pytest.mark.slow_under_wine
def test_bisect_builds_with_cmd_and_finds_the_commit(tmp_path):
    def git(*words):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", repo, *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    (repo := tmp_path / "repo").mkdir()
    git("init", "-q")
    commits = []
    for edit in [("", ""), ("", ""), ("x + 1", "x + 2"), ("x + 1", "x + 2")]:
        write_dxc(repo / "prebuilt", pinned.dxc_library(), edit)
        git("add", "-A")
        git("commit", "-q", "--allow-empty", "-m", f"Change {len(commits)}")
        commits.append(git("rev-parse", "HEAD"))
    folder = r"build\Release\bin"
    build = rf"(if not exist {folder} mkdir {folder}) & copy /y prebuilt.exe {folder}\dxc.exe"
    ends = "--good", commits[0], "--bad", commits[-1]
    test = write_test_file(tmp_path / "a.test")
    done = shaderblame(
        "bisect", test, "--repo", repo, *ends, "--build", build, "--compiler", r"build\bin\dxc"
    )
    assert commits[2][:10] in done.stdout and "Change 2" in done.stdout, done.stdout + done.stderr


@posix_only
def test_the_guard_kills_only_the_groups_that_have_not_ended():
    sleepers = [subprocess.Popen(["sleep", "1000"], start_new_session=True) for _ in range(3)]
    events = [f"started {sleeper.pid}" for sleeper in sleepers] + [f"ended {sleepers[1].pid}"] * 2
    subprocess.run(["sh", "-c", processes.GUARD], input="\n".join([*events, ""]), text=True, check=True)
    assert [sleepers[0].wait(), sleepers[2].wait(), sleepers[1].poll()] == [-9, -9, None]
    sleepers[1].kill()
    sleepers[1].wait()
