"""Bad input: exit status 2, a message that names the cause, and no traceback."""

import pytest
from support import posix_only, shaderblame, write_test_file


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --compiler gcc-99", "unknown compiler 'gcc-99'"),
        ("run --compiler empty", "holds no .spv, .dxil or .ll file"),
        ("run --device warp", "unknown device 'warp'"),
        ("run --device reference:wave=3", "reference:wave=N"),
        ("run --device offloader:missing", "missing is not a program"),
        ("run nightly", "unknown suite 'nightly'"),
        ("run empty", "no .test file"),
        ("triage --name Nothing*", "--name 'Nothing*' matches no test"),
        ("run a.test --shard 3/2", "--shard '3/2'"),
        ("run a.test --only absent", "--only absent"),
        ("run a.test --known missing.json", "missing.json"),
        ("run a.test --known a.test", "is not a result file"),
        ("run a.test --json a.test/results.json", "cannot write"),
        ("triage a.test --out a.test/out", "cannot write"),
        ("run a.test --scheduler tls://127.0.0.1:1", "TLS__CA_FILE"),
        ("locate", "takes one test"),
        ("merge future.json", "has format 3"),
    ],
)
def test_bad_input_is_named(tmp_path, arguments, message):
    write_test_file(tmp_path / "a.test")
    (tmp_path / "empty").mkdir()
    (tmp_path / "future.json").write_text('{"format": 3}')
    done = shaderblame(*arguments.split(), cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


@posix_only
def test_a_full_disk_is_named_and_leaves_the_old_results_whole(tmp_path):
    import resource

    for number in range(40):
        write_test_file(tmp_path / f"suite/{number}.test")
    (results := tmp_path / "results.json").write_text(old := '{"suite": {}}')
    arguments = "run", "suite", "--compiler", "dxc", "--json", results
    done = shaderblame(
        *arguments, cwd=tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    )
    assert done.returncode == 2 and f"{results}: File too large" in done.stderr
    assert results.read_text() == old and sorted(p.name for p in tmp_path.iterdir()) == [
        "results.json",
        "suite",
    ]
    assert shaderblame(*arguments, cwd=tmp_path).returncode == 0
