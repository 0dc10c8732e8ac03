"""Every command and its options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from shaderblame import __version__
from shaderblame.cli import options as o
from shaderblame.model import Target

app = Typer(rich_markup_mode=None, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def show_version(asked: bool) -> None:
    if asked:
        print(f"shaderblame {__version__}")
        raise Exit


@app.callback()
def shaderblame(
    version: Annotated[
        bool, Option("--version", callback=show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find, locate and reduce HLSL compiler bugs, with no GPU.

    Exit status: 0 nothing found, 1 failures or findings, 2 the command could not do its job.
    """


@app.command()
def triage(
    suites: o.Suites = None,
    compilers: o.CompilerNames = None,
    baseline: o.Baseline = "dxc",
    devices: o.Devices = None,
    names: o.Names = None,
    no_reduce: Annotated[
        bool, Option("--no-reduce", help="Stop once the shaders and stages are known.")
    ] = False,
    out: o.OutFolder = o.DEFAULT_OUT,
    jobs: o.Jobs = None,
    seed: o.Seed = 0,
    reduce_seconds: o.ReduceSeconds = o.DEFAULT_REDUCE_SECONDS,
    budget: Annotated[float, Option(min=1, metavar="SECONDS", help="The budget for all reductions.")] = 600,
    known: o.KnownFile = None,
    junit: o.JunitFile = None,
    timeout: o.Timeout = o.DEFAULT_TIMEOUT,
    memory: o.Memory = o.DEFAULT_MEMORY,
    scheduler: o.Scheduler = None,
) -> None:
    """Do the whole job: from tests to one issue a bug."""
    from shaderblame.cli.setup import prepare
    from shaderblame.cli.triage import triage_suite

    with prepare(suites, names, seed, compilers, devices, jobs, timeout, memory, scheduler) as job:
        raise Exit(triage_suite(job, baseline, out, reduce_seconds, 0 if no_reduce else budget, known, junit))


@app.command()
def run(
    suites: o.Suites = None,
    compiler: o.CompilerName = o.DEFAULT_COMPILER,
    devices: o.Devices = None,
    names: o.Names = None,
    json: o.JsonFile = None,
    junit: o.JunitFile = None,
    jobs: o.Jobs = None,
    seed: o.Seed = 0,
    shard: Annotated[str, Option(metavar="I/N", help="Run the I-th of N parts, for `merge`.")] = "1/1",
    known: o.KnownFile = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="SHADER", help="Build all other shaders with the baseline. Repeatable."),
    ] = None,
    baseline: o.Baseline = "dxc",
    timeout: o.Timeout = o.DEFAULT_TIMEOUT,
    memory: o.Memory = o.DEFAULT_MEMORY,
    scheduler: o.Scheduler = None,
) -> None:
    """Compile and run tests, and compare the results."""
    from shaderblame.cli.run import run_suite
    from shaderblame.cli.setup import prepare

    with prepare(suites, names, seed, [compiler], devices, jobs, timeout, memory, scheduler) as job:
        raise Exit(run_suite(job, shard, only or [], baseline, known, json, junit))


@app.command()
def locate(
    suites: o.Suites = None,
    names: o.OneName = None,
    compilers: o.CompilerNames = None,
    baseline: o.Baseline = "dxc",
    devices: o.Devices = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
) -> None:
    """Find the shader and the stage that break one test."""
    from shaderblame.cli.setup import prepare
    from shaderblame.cli.triage import locate_test

    with prepare(suites, names, seed, compilers, devices, jobs) as job:
        raise Exit(locate_test(job, baseline))


@app.command()
def reduce(
    suites: o.Suites = None,
    names: o.OneName = None,
    compilers: o.CompilerNames = None,
    baseline: o.Baseline = "dxc",
    devices: o.Devices = None,
    out: o.OutFolder = o.DEFAULT_OUT,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    reduce_seconds: o.ReduceSeconds = o.DEFAULT_REDUCE_SECONDS,
) -> None:
    """Shrink one failing test to a minimal reproducer."""
    from shaderblame.cli.setup import prepare
    from shaderblame.cli.triage import reduce_test

    with prepare(suites, names, seed, compilers, devices, jobs) as job:
        raise Exit(reduce_test(job, baseline, out, reduce_seconds))


@app.command("compile")
def compile_(
    target: Annotated[Target, Option(help="The kind of binary.")],
    out: o.OutFolder,
    suites: o.Suites = None,
    compiler: o.CompilerName = o.DEFAULT_COMPILER,
    names: o.Names = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    timeout: o.Timeout = o.DEFAULT_TIMEOUT,
) -> None:
    """Build a folder of binaries, to run elsewhere."""
    from shaderblame.cli.artifacts import compile_suite

    raise Exit(compile_suite(suites or [], names or [], seed, compiler, target, out, jobs, timeout))


@app.command()
def export(
    out: o.OutFolder,
    suites: o.Suites = None,
    names: o.Names = None,
    baseline: o.Baseline = "dxc",
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
) -> None:
    """Write each dispatch as an offload-test-suite file."""
    from shaderblame.cli.artifacts import export_suite
    from shaderblame.cli.setup import prepare

    with prepare(suites, names, seed, [baseline], None, jobs) as job:
        raise Exit(export_suite(job, out))


class Listing(StrEnum):
    TESTS = "tests"
    SHADERS = "shaders"
    COMPILERS = "compilers"
    DEVICES = "devices"


@app.command("list")
def list_(what: Listing, suites: o.Suites = None, names: o.Names = None, seed: o.Seed = 0) -> None:
    """Name the tests, shaders, compilers or devices."""
    from shaderblame.cli import listing

    if what is Listing.COMPILERS:
        listing.compilers()
    elif what is Listing.DEVICES:
        listing.devices()
    else:
        listing.suite(suites or [], names or [], seed, shaders=what is Listing.SHADERS)


@app.command()
def merge(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Files from `run --json`.")],
    json: o.JsonFile = None,
    junit: o.JunitFile = None,
    known: o.KnownFile = None,
) -> None:
    """Combine the result files of shards and machines."""
    from shaderblame.cli.run import merge_files

    raise Exit(merge_files(files, known, json, junit))


@app.command()
def blame(
    good: Annotated[
        Path, Option(exists=True, file_okay=False, metavar="DIR", help="Shaders from the trusted compiler.")
    ],
    suspect: Annotated[
        Path,
        Option(exists=True, file_okay=False, metavar="DIR", help="The same shaders from the suspect one."),
    ],
    install: Annotated[
        Path, Option(exists=True, file_okay=False, metavar="DIR", help="The folder that the harness loads.")
    ],
    tests: Annotated[Path, Option(metavar="FILE", help="One test name a line.")],
    commands: Annotated[
        list[str],
        Option(
            "--command",
            metavar="'[DEVICE=]COMMAND'",
            help="Runs one test, whose name replaces {test}. Repeat it for each device.",
        ),
    ],
    out: o.OutFolder = o.DEFAULT_OUT,
    uses: Annotated[
        Path | None, Option(metavar="FILE", help="JSON: each test's name to the shaders that it uses.")
    ] = None,
    timeout: Annotated[
        float, Option(min=0.1, metavar="SECONDS", help="The limit for one run of the command.")
    ] = 600,
) -> None:
    """Find the guilty shaders under an outside harness, such as TE.exe."""
    from shaderblame.cli.external import blame_shaders

    raise Exit(blame_shaders(good, suspect, install, tests, commands, uses, out, timeout))


@app.command()
def logs(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="TAEF logs, one a device.")],
    json: o.JsonFile = None,
) -> None:
    """Read TAEF logs, and compare them across devices."""
    from shaderblame.cli.external import read_logs

    raise Exit(read_logs(files, json))
