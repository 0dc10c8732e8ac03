"""No command removes its input, another command's output, or a reproducer that it has not replaced."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest
from support import posix_only, shaderblame, verdicts, write_test_file

RELEASED = Path(__file__).parents[1] / "compatibility/released/cbd27e9"
REPRODUCER = "shaderblame-out/findings/01-miscompile/reproducer.test"
RUN = "run", "suite/right.test", "--compiler", "dxc"
LOG = "StartGroup: a\nEndGroup: a [Failed]\n"


@pytest.fixture(autouse=True)
def with_earlier_outputs(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("report").rename("shaderblame-out")
    Path("a.log").write_text(LOG)
    Path("b.log").write_text(LOG)


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("command", ["triage", "reduce"])
def test_a_report_that_holds_the_input_stays_as_it_is(command):
    before = contents()
    assert shaderblame(command, REPRODUCER, "--compiler", "clang-23").returncode == 0
    assert before.items() <= contents().items() and Path("shaderblame-out/follow-up/triage.json").exists()


def test_a_replaced_report_is_kept_once():
    before = contents("shaderblame-out")
    for _ in range(2):
        assert shaderblame("triage", *RUN[1:]).returncode == 0
    (earlier,) = Path("shaderblame-out/earlier").iterdir()
    assert sorted(contents(earlier).values()) == sorted(before.values())
    assert not Path("shaderblame-out/findings").exists()


def test_commands_share_a_folder():
    binaries = contents("binaries")
    assert (
        shaderblame("triage", "suite/right.test", "--compiler", "binaries", "--out", "binaries").returncode
        == 0
    )
    assert binaries.items() <= contents().items()
    report = contents("shaderblame-out")
    assert shaderblame("compile", *RUN[1:], "--target", "dxil", "--out", "shaderblame-out").returncode == 0
    assert report.items() <= contents().items()


@pytest.mark.parametrize(
    "arguments",
    [
        "logs --json a.log b.log",
        "logs --json shard-1.json b.log",
        "merge --json shard-1.json shard-2.json",
        "merge --json shard-1.json shard-1.json shard-2.json",
        "merge --junit shard-1.json shard-2.json",
        "run --json suite/wrong.test suite/right.test",
        "run --junit suite/wrong.test suite/right.test",
        "run --json shaderblame-out/triage.json suite/right.test",
        "run --json new --junit new suite/right.test",
        "triage --junit suite/wrong.test suite/right.test",
        "compile suite --compiler binaries --target dxil --out binaries",
    ],
)
def test_a_target_that_is_an_input_or_another_kind_of_file_is_refused(arguments):
    before, done = contents(), shaderblame(*arguments.split())
    assert done.returncode == 2 and ("would overwrite" in done.stderr or "the same file" in done.stderr)
    assert contents() == before and "Running" not in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "run suite/right.test --compiler dxc --json out.json --junit out.xml",
        "merge shard-1.json shard-2.json --json out.json --junit out.xml",
        "logs a.log --json out.json",
    ],
)
def test_an_empty_or_earlier_file_is_rewritten(arguments):
    Path("out.json").touch()
    assert [shaderblame(*arguments.split()).returncode in (0, 1) for _ in range(2)] == [True, True]
    assert json.loads(Path("out.json").read_text())["results"]


@posix_only
def test_output_goes_through_a_link_and_a_fifo():
    Path("link.json").symlink_to("only.json")
    os.mkfifo("fifo")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("fifo").read_text()), daemon=True)
    reader.start()
    assert shaderblame(*RUN, "--json", "link.json", "--junit", "fifo").returncode == 0
    assert Path("link.json").is_symlink() and verdicts("only.json") == {("right.test", "reference"): "pass"}
    reader.join(10)
    assert Path("fifo").is_fifo() and 'name="right.test"' in received[0]


def test_result_files_do_not_name_the_home_folder(tmp_path):
    home = tmp_path / "a user"
    write_test_file(home / "suite/new.test")
    shutil.copytree("binaries", home / "binaries")
    job = home / "suite", "suite", "--compiler", home / "binaries", "--junit", "out.xml"
    environment = os.environ | {"HOME": str(home), "USERPROFILE": str(home)}
    shaderblame("run", *job, "--json", "out.json", env=environment)
    shaderblame("triage", *job, "--no-reduce", "--out", "out", env=environment)
    for name in ("out.json", "out.xml", "out/triage.json"):
        assert "a user" not in (text := Path(name).read_text()) and "binaries" in text
