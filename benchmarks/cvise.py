"""The reducer against C-Vise, on real Clang bugs that were not used to develop it.

python benchmarks/cvise.py FOLDER [CASE]... [--minutes M] [--jobs N]

FOLDER holds the tests of offload-test-suite. Both tools start from the same preprocessed shader with an empty
compile cache, on the same cores, and ask the same `Judge`. It serves C-Vise from this process, so that C-Vise
does not pay for starting Python and the devices. Sizes are in tokens, since bytes would measure names.
"""

import argparse
import os
import shutil
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from shaderblame.compilers import clang_servers, find_compiler
from shaderblame.devices import find_device
from shaderblame.evidence import Build
from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.tokens import tokens
from shaderblame.oracle.difference import Oracle
from shaderblame.reduce import Goal, reduce_failure
from shaderblame.reduce.candidate import Candidate
from shaderblame.reduce.judge import Judge
from shaderblame.reduce.reduction import first_candidate
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases
from shaderblame.toolchains.store import toolchain_root

CASES = {
    "matrix": ("Feature/CBuffer/Matrix/SingleSubscript/mat_cbuffer.f32.test", "clang-22", "reference"),
    "vectors": ("Feature/CBuffer/vectors.test", "clang-22", "reference"),
    "firstbithigh": ("Feature/HLSLLib/firstbithigh.64.test", "clang-21", "reference"),
    "push-constants": ("Feature/PushConstant/multiple_values_offset.test", "clang-22", "lavapipe"),
}
OUR_BUDGET_SECONDS = 600
CLIENT = """#!{python} -IS
import _socket
connection = _socket.socket(_socket.AF_UNIX)
connection.connect({address!r})
connection.sendall(open("shader.hlsl", "rb").read())
connection.shutdown(_socket.SHUT_WR)
raise SystemExit(connection.recv(1) != b"y")
"""


def goal_of(runner: Runner, path: Path, compiler_name: str, device_name: str) -> Goal:
    compiler, dxc, device = find_compiler(compiler_name), find_compiler("dxc"), find_device(device_name)
    (case,) = load_cases([str(path)])
    result = runner.run(Trial(case, compiler, device))
    if not result.verdict.failed:
        sys.exit(f"{path} is {result.verdict} with {compiler_name} on {device_name}")
    oracle, test = (
        Oracle(runner, dxc, find_device("reference")),
        case.build(runner.features(compiler, device)),
    )
    return Goal(oracle, test, Build(compiler, device), Build(dxc, device), result.verdict, result.signature)


def serve(address: Path, judge: Judge, start: Candidate, jobs: int) -> socketserver.BaseServer:
    cores = threading.Semaphore(jobs)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            source = self.rfile.read().decode(errors="replace")
            with cores, suppress(OSError):
                self.request.send(b"")  # raises if C-Vise has lost interest in this candidate
                self.wfile.write(b"y" if judge.still_fails(start.with_source(source), start) else b"n")

    server = socketserver.ThreadingUnixStreamServer(str(address), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def run_cvise(goal: Goal, folder: Path, most_seconds: float) -> tuple[float, str, bool]:
    """The seconds, the result, and whether it finished."""
    runner, judge, start = goal.oracle.runner, Judge(goal), first_candidate(goal)
    assert judge.admits(start)
    shader, test, address = folder / "shader.hlsl", folder / "interesting", folder / "judge"
    shader.write_text(formatted(start.source))
    test.write_text(CLIENT.format(python=sys.executable, address=str(address)))
    test.chmod(0o755)
    command = ["cvise", "--not-c", "--tidy", "--skip-key-off", "--n", str(runner.jobs), test, shader.name]
    with serve(address, judge, start, runner.jobs) as server, (folder / "log").open("w") as log:
        started, environment = time.monotonic(), os.environ | {"TMPDIR": str(folder)}
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            with suppress(psutil.TimeoutExpired):
                process.wait(most_seconds)
            seconds, status = time.monotonic() - started, process.returncode
        finally:
            with suppress(psutil.Error):
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.Error):
                        member.kill()
            server.shutdown()
    if status:
        sys.exit(f"C-Vise failed:\n{(folder / 'log').read_text()[-2000:]}")
    return seconds, shader.read_text(), status is not None


def size(source: str) -> str:
    return f"{len(tokens(source)):4} tokens {len(formatted(source).splitlines()):3} lines"


def compare(name: str, options: argparse.Namespace, folder: Path) -> None:
    path, compiler, device = CASES[name]

    @contextmanager
    def cold_goal(tool: str) -> Iterator[Goal]:
        os.environ["SHADERBLAME_CACHE"] = str(folder / tool)
        with closing(Runner(options.jobs)) as runner:
            yield goal_of(runner, options.folder / path, compiler, device)
        clang_servers.POOL.close()

    with cold_goal("ours") as goal:
        print(f"{name}: {goal.verdict} with {compiler} on {device}")
        print(f"  start       {size(first_candidate(goal).source)}", flush=True)
        started = time.monotonic()
        reduction = reduce_failure(goal, OUR_BUDGET_SECONDS, explain=lambda why: print(f"  gave up: {why}"))
        ours = time.monotonic() - started
        result = size(reduction.test.dispatches[0].shader.source) if reduction else "no reproducer"
        print(f"  shaderblame {result} {ours:6.1f} s", flush=True)
    with cold_goal("theirs") as goal:
        seconds, result, finished = run_cvise(goal, folder, 60 * options.minutes)
        ending = "finished" if finished else "stopped"
        print(f"  C-Vise      {size(result)} {seconds:6.1f} s, {ending} at {seconds / ours:.1f}x our time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--minutes", type=float, default=30, help="when to stop C-Vise")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)!r}")
    if not shutil.which("cvise"):
        parser.error("cvise is not installed")
    os.environ["SHADERBLAME_TOOLCHAINS"] = str(toolchain_root())
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            compare(name, options, Path(folder))


if __name__ == "__main__":
    main()
