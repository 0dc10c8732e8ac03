"""From names on the command line to the things that they name."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shaderblame import cache
from shaderblame.cli.options import DEFAULT_COMPILER, DEFAULT_MEMORY, DEFAULT_TIMEOUT
from shaderblame.compilers import PINNED, Compiler, find_compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.formats.results import CompilerRecord, DeviceRecord, SuiteRecord, read_results
from shaderblame.isolation import Limits, command_line
from shaderblame.model import Case, Result, UsageError
from shaderblame.reports.known import Known
from shaderblame.runner import Runner
from shaderblame.runner.journal import Journal, journal_for
from shaderblame.suites import BUILT_IN, load_cases


@dataclass
class Job:
    runner: Runner
    suites: Sequence[str]
    seed: int
    cases: list[Case]
    compilers: list[Compiler]
    devices: list[DeviceSpec]

    @property
    def compiler(self) -> Compiler:
        return self.compilers[0]

    @cached_property
    def suite_record(self) -> SuiteRecord:
        digest = cache.key(sorted((case.name, case.digest) for case in self.cases))
        return SuiteRecord(tuple(self.suites), self.seed, len(self.cases), digest)

    @property
    def device_records(self) -> list[DeviceRecord]:
        return [DeviceRecord(device.name, self.runner.info(device).description) for device in self.devices]

    def journal(self, *more: object) -> Journal[Result]:
        return journal_for(
            Result, self.suite_record, self.compiler.identity, self.device_records, self.runner.limits, *more
        )

    def only_case(self) -> Case:
        if len(self.cases) != 1:
            raise UsageError(f"this command takes one test, not {len(self.cases)}. Choose one with --name.")
        return self.cases[0]

    def command(self, test: str, device: str, only: Sequence[str], baseline: Compiler) -> str:
        """The command that repeats one trial, from any folder."""
        suites = [suite if suite in BUILT_IN else str(Path(suite).absolute()) for suite in self.suites]
        words = ["shaderblame", "run", *suites, "--compiler", portable(self.compiler), "--device", device]
        words += ["--name", test, *(["--seed", str(self.seed)] if self.seed else [])]
        words += [word for shader in only for word in ("--only", shader)]
        words += ["--baseline", portable(baseline)] if only and baseline.name != "dxc" else []
        return command_line(words)


def portable(compiler: Compiler) -> str:
    path = Path(compiler.name).expanduser()
    return str(path.absolute()) if compiler.name not in PINNED and path.exists() else compiler.name


def compiler_record(compiler: Compiler) -> CompilerRecord:
    return CompilerRecord(
        compiler.name,
        compiler.version,
        compiler.identity,
    )


def read_known(path: Path | None) -> Known:
    return Known(read_results(path).under_test() if path else ())


def check_writable(*files: Path | None) -> None:
    """Before the work, not after it."""
    for file in filter(None, files):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=file.parent).close()
        except OSError as error:
            raise UsageError(f"cannot write {file}: {error.strerror}") from None


@contextmanager
def prepare(
    suites: Sequence[str] | None,
    globs: Sequence[str] | None,
    seed: int,
    compiler_names: Sequence[str] | None,
    device_names: Sequence[str] | None,
    jobs: int | None,
    timeout: float = DEFAULT_TIMEOUT,
    memory: int = DEFAULT_MEMORY,
    scheduler: str | None = None,
) -> Iterator[Job]:
    suites = suites or ["core"]
    cases = load_cases(suites, globs or (), seed)
    names = dict.fromkeys(device_names or ["reference"])
    limits = Limits(timeout, memory << 20)
    runner: Runner
    if scheduler:
        from shaderblame.runner.cluster import REMOTE, ClusterRunner

        runner, devices = (
            ClusterRunner(scheduler, jobs, limits),
            [DeviceSpec(name, REMOTE, is_reference=name.startswith("reference")) for name in names],
        )
    else:
        runner, devices = Runner(jobs, limits), [find_device(name) for name in names]
    with closing(runner):
        compilers = [find_compiler(name) for name in dict.fromkeys(compiler_names or [DEFAULT_COMPILER])]
        for device in devices:
            runner.info(device)
        cache.prune()
        yield Job(runner, suites, seed, cases, compilers, devices)
