"""The reducer against C-Vise, on real Clang bugs.

python benchmarks/cvise.py [--multiple M] [--jobs N] [CASE...]

Both start from the same preprocessed shader and an empty compile cache, on the same cores, and ask the same
`Judge`. It serves C-Vise from this process, so that C-Vise does not pay for starting Python and the devices.
C-Vise is stopped at M times our time, or once its result is as small as ours. Sizes are in tokens, since
bytes would measure names and white space.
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
from contextlib import closing, suppress
from pathlib import Path

import psutil

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.hlsl.formatting import formatted
from shaderblame.hlsl.tokens import tokens
from shaderblame.reduce import Goal, reduce_failure
from shaderblame.reduce.candidate import Candidate
from shaderblame.reduce.judge import Judge
from shaderblame.reduce.reduction import guilty_dispatches
from shaderblame.runner import Runner, Trial
from shaderblame.suites import load_cases
from shaderblame.toolchains.store import toolchain_root

SAMPLES = str(Path(__file__).parents[1] / "tests/reduce/samples")
CASES = {
    "roi-align": ("core", "OperatorTests::RoiAlign#*", "clang-21", "reference"),
    "cumulative": ("core", "OperatorTests::CumulativeOperation#*", "clang-21", "reference"),
    "blur": (SAMPLES, "blur.test", "clang-21", "reference"),
    "particles": (SAMPLES, "particles.test", "clang-22", "reference"),
    "machine": (SAMPLES, "machine.test", "clang-22", "reference"),
    "sprites": (SAMPLES, "sprites.test", "clang-23", "lavapipe"),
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


def first_failure(runner: Runner, suite: str, glob: str, compiler_name: str, device_name: str) -> Goal:
    compiler, baseline, device = find_compiler(compiler_name), find_compiler("dxc"), find_device(device_name)
    for case in load_cases([suite], [glob]):
        for shader in case.plan(features := runner.features(compiler, device)).shaders:
            result = runner.run(Trial(case, compiler, device, baseline, frozenset({shader.name})))
            if result.verdict.failed:
                test = case.build(features)
                return Goal(test, shader.name, result.verdict, result.signature, compiler, baseline, device)
    sys.exit(f"no test of {glob} fails with {compiler_name} on {device_name}")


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


def run_cvise(
    runner: Runner, goal: Goal, folder: Path, cap: float, tokens_to_beat: int
) -> tuple[float, str, str]:
    """The seconds, the result, and why it ended."""
    judge = Judge(runner, goal)
    start = next(current for current in guilty_dispatches(runner, goal) if judge.admits(current))
    shader, test, address = folder / "shader.hlsl", folder / "interesting", folder / "judge"
    shader.write_text(formatted(start.source))
    test.write_text(CLIENT.format(python=sys.executable, address=str(address)))
    test.chmod(0o755)
    command = ["cvise", "--not-c", "--tidy", "--skip-key-off", "--n", str(runner.jobs), test, shader.name]
    with serve(address, judge, start, runner.jobs) as server, (folder / "log").open("w") as log:
        started, result, ending = time.monotonic(), shader.read_text(), ""
        environment = os.environ | {"TMPDIR": str(folder)}
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            while not ending:
                time.sleep(0.25)
                finished, seconds = process.poll() is not None, time.monotonic() - started
                with suppress(OSError):
                    result = shader.read_text() or result  # it may be half way through a write
                if finished or seconds > cap or len(tokens(result)) <= tokens_to_beat:
                    ending = "finished" if finished else "stopped" if seconds > cap else "caught up"
        finally:
            with suppress(psutil.Error):
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.Error):
                        member.kill()
            server.shutdown()
    if ending == "finished" and process.returncode:
        sys.exit(f"C-Vise failed:\n{(folder / 'log').read_text()[-2000:]}")
    return seconds, result, ending


def size(source: str) -> str:
    return f"{len(tokens(source)):4} tokens {len(formatted(source).splitlines()):3} lines"


def compare(runner: Runner, name: str, multiple: float, folder: Path) -> bool:
    os.environ["SHADERBLAME_CACHE"] = str(folder / "search")
    goal = first_failure(runner, *CASES[name])
    print(f"{name}: {goal.verdict} with {goal.compiler.name} on {goal.device.name}")
    print(f"  start       {size(next(guilty_dispatches(runner, goal)).source)}", flush=True)

    os.environ["SHADERBLAME_CACHE"] = str(folder / "ours")
    started = time.monotonic()
    reduction = reduce_failure(runner, goal, OUR_BUDGET_SECONDS, explain=sys.exit)
    our_seconds, ours = time.monotonic() - started, reduction.test.dispatches[0].shader.source
    print(f"  shaderblame {size(ours)} {our_seconds:6.1f} s, {reduction.attempts} compiles", flush=True)

    os.environ["SHADERBLAME_CACHE"] = str(folder / "theirs")
    seconds, theirs, ending = run_cvise(runner, goal, folder, multiple * our_seconds, len(tokens(ours)))
    print(f"  C-Vise      {size(theirs)} {seconds:6.1f} s, {ending} at {seconds / our_seconds:.1f}x our time")
    return len(tokens(theirs)) > len(tokens(ours)) and seconds >= multiple * our_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--multiple", type=float, default=5)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)!r}")
    if not shutil.which("cvise"):
        parser.error("cvise is not installed")
    os.environ["SHADERBLAME_TOOLCHAINS"] = str(toolchain_root())
    wins = []
    with closing(Runner(options.jobs)) as runner:
        for name in options.cases or CASES:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                wins.append(compare(runner, name, options.multiple, Path(folder)))
    print(
        f"In {sum(wins)} of {len(wins)} cases C-Vise's result is still the larger "
        f"after {options.multiple:g}x our time, with {runner.jobs} jobs."
    )


if __name__ == "__main__":
    main()
