"""Run a command of one version of shaderblame, cold, and measure all its processes. It needs Linux."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from shaderblame.suites import load_cases
from shaderblame.toolchains.store import toolchain_root

CHECKOUT = Path(__file__).parents[1]
PROGRAMS = {"shaderblame": "shaderblame.cli", "shaderblame-offloader": "shaderblame.cli.offloader"}
SECONDS_BETWEEN_SAMPLES = 0.5


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mib: int
    """The largest sum over its processes, in which a shared page counts once."""

    def __str__(self):
        return f"{self.wall:.2f} s, CPU {self.cpu:.2f} s" + (
            f", {self.peak_mib} MiB" if self.peak_mib else ""
        )

    def against(self, old):
        memory = f", memory {self.peak_mib / old.peak_mib:.2f}x" if self.peak_mib and old.peak_mib else ""
        return f"{old.wall / self.wall:.1f}x faster, by CPU time {old.cpu / self.cpu:.1f}x{memory}"


@dataclass
class Version:
    name: str
    folder: Path
    """It holds `src`, and is where commands run."""

    @classmethod
    def at(cls, revision, folder):
        folder.mkdir()
        archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=CHECKOUT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        return cls(revision, folder).compiled()

    @classmethod
    def current(cls, folder):
        shutil.copytree(CHECKOUT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
        return cls("this checkout", folder).compiled()

    def compiled(self):
        """As pip leaves an installed package."""
        compileall.compile_dir(self.folder / "src", quiet=1)
        return self

    def run(self, *arguments, program="shaderblame", cache=None, statuses=(0, 1), memory=True):
        """Without a `cache` folder, the compile and pipeline caches are empty."""
        command = [
            sys.executable,
            "-c",
            f"from {PROGRAMS[program]} import main; main()",
            *map(str, arguments),
        ]
        with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as log:
            environment = os.environ | {
                "PYTHONPATH": str(self.folder / "src"),
                "SHADERBLAME_CACHE": str(cache or empty),
                "SHADERBLAME_TOOLCHAINS": str(toolchain_root()),
            }
            started, sizes, ended = time.perf_counter(), [0], threading.Event()
            process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)
            if memory:
                threading.Thread(target=watch_memory, args=(process.pid, sizes, ended), daemon=True).start()
            _, status, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
            ended.set()
            log.seek(0)
            assert process.returncode in statuses, f"{self.name}: {arguments}: {log.read()[-2000:]}"
        return Cost(wall, usage.ru_utime + usage.ru_stime, max(sizes) >> 20)


def sample_of(suite, every):
    """All the tests of every so many shaders, so that they share builds as in the whole suite."""
    cases = load_cases([suite])
    chosen = set(list(dict.fromkeys((case.origin, case.variant) for case in cases))[::every])
    return [case for case in cases if (case.origin, case.variant) in chosen]


def watch_memory(pid, sizes, ended):
    while not ended.wait(SECONDS_BETWEEN_SAMPLES):
        total = 0
        with suppress(psutil.Error):
            for process in (root := psutil.Process(pid), *root.children(recursive=True)):
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss
        sizes.append(total)
