"""Every command and its own options. Each calls one job of `api`, and prints what that returns."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from shaderblame import __version__, api
from shaderblame.api import options as defaults
from shaderblame.cli import options as o
from shaderblame.cli import printing
from shaderblame.cli.accept import accept
from shaderblame.cli.bisect import BisectCommand, bisect
from shaderblame.cli.fuzz import fuzz
from shaderblame.cli.since import since_options
from shaderblame.model import Target
from shaderblame.progress import say
from shaderblame.wording import count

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
@o.sharing(since_options, o.selection, o.placement, o.limits)
def triage(
    suites: o.Suites = None,
    compilers: o.CompilerNames = None,
    baseline: o.Baseline = defaults.DEFAULT_BASELINE,
    out: o.OutFolder = o.DEFAULT_OUT,
    no_reduce: Annotated[
        bool, Option("--no-reduce", help="Stop once the shaders and stages are known.")
    ] = False,
    reduce_seconds: o.ReduceSeconds = defaults.DEFAULT_REDUCE_SECONDS,
    budget: Annotated[
        float, Option(min=1, metavar="SECONDS", help="The budget for all reductions.")
    ] = defaults.DEFAULT_BUDGET,
    known: o.KnownFile = None,
    junit: o.JunitFile = None,
    **options: Any,
) -> None:
    """Do the whole job: from tests to one issue a bug."""
    report = api.triage(
        suites,
        compilers,
        baseline=baseline,
        out=out,
        reduce_seconds=reduce_seconds,
        budget=0 if no_reduce else budget,
        known=known,
        junit=junit,
        on_finding=printing.print_finding,
        **options,
    )
    raise Exit(printing.print_report(report))


app.command()(fuzz)
app.command()(accept)


@app.command()
@o.sharing(since_options, o.selection, o.placement, o.limits)
def run(
    suites: o.Suites = None,
    compiler: o.CompilerName = defaults.DEFAULT_COMPILER,
    json: o.JsonFile = None,
    junit: o.JunitFile = None,
    shard: Annotated[str, Option(metavar="I/N", help="Run the I-th of N parts, for `merge`.")] = "1/1",
    known: o.KnownFile = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="SHADER", help="Build all other shaders with the baseline. Repeatable."),
    ] = None,
    baseline: o.Baseline = defaults.DEFAULT_BASELINE,
    **options: Any,
) -> None:
    """Compile and run tests, and compare the results."""
    results = api.run(
        suites,
        compiler,
        shard=shard,
        only=only,
        baseline=baseline,
        known=known,
        json=json,
        junit=junit,
        **options,
    )
    printing.print_logs_of(results)
    raise Exit(printing.print_results(results))


@app.command()
@o.sharing(o.selection, o.placement, o.limits)
def locate(
    suites: o.Suites = None,
    compilers: o.CompilerNames = None,
    baseline: o.Baseline = defaults.DEFAULT_BASELINE,
    **options: Any,
) -> None:
    """Find the shader and the stage that break one test."""
    raise Exit(printing.print_location(api.locate(suites, compilers, baseline=baseline, **options)))


@app.command()
@o.sharing(o.selection, o.placement, o.limits)
def reduce(
    suites: o.Suites = None,
    compilers: o.CompilerNames = None,
    baseline: o.Baseline = defaults.DEFAULT_BASELINE,
    out: o.OutFolder = o.DEFAULT_OUT,
    reduce_seconds: o.ReduceSeconds = defaults.DEFAULT_REDUCE_SECONDS,
    **options: Any,
) -> None:
    """Shrink one failing test to a minimal reproducer."""
    report = api.reduce(
        suites, compilers, baseline=baseline, out=out, reduce_seconds=reduce_seconds, **options
    )
    for details in report.all_details:
        if details.reproducer:
            print(details.reproducer.source)
    raise Exit(printing.print_report(report))


@app.command("compile")
@o.sharing(o.selection, o.limits)
def compile_(
    target: Annotated[Target, Option(help="The kind of binary.")],
    out: o.OutFolder,
    suites: o.Suites = None,
    compiler: o.CompilerName = defaults.DEFAULT_COMPILER,
    **options: Any,
) -> None:
    """Build a folder of binaries, to run elsewhere."""
    built = api.compile(suites, compiler, target=target, out=out, **options)
    if any(file.suffix == ".ll" for file in built.files):
        say(
            f"{compiler} has no DirectX back end, so these are .ll files: the IR that the back end would get."
        )
    raise Exit(
        printing.print_artifacts(built, "Not built", f"{count(len(built.files), 'shader')} built in {out}")
    )


@app.command()
@o.sharing(o.selection, o.limits)
def export(
    out: o.OutFolder,
    suites: o.Suites = None,
    baseline: o.Baseline = defaults.DEFAULT_BASELINE,
    **options: Any,
) -> None:
    """Write each dispatch as an offload-test-suite file."""
    exported = api.export(suites, out=out, baseline=baseline, **options)
    outcome = f"{count(len(exported.files), 'file')} written in {out}"
    raise Exit(printing.print_artifacts(exported, "Not exported", outcome))


class Listing(StrEnum):
    TESTS = "tests"
    SHADERS = "shaders"
    COMPILERS = "compilers"
    DEVICES = "devices"


@app.command("list")
@o.sharing(o.selection)
def list_(what: Listing, suites: o.Suites = None, **selection: Any) -> None:
    """Name the tests, shaders, compilers or devices."""
    if what in (Listing.TESTS, Listing.SHADERS):
        print(*(api.list_tests if what is Listing.TESTS else api.list_shaders)(suites, **selection), sep="\n")
    else:
        for name, description in (
            api.list_compilers if what is Listing.COMPILERS else api.list_devices
        )().items():
            print(f"{name:24} {description}" if sys.stdout.isatty() else name)


@app.command()
def merge(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Files from `run --json`.")],
    json: o.JsonFile = None,
    junit: o.JunitFile = None,
    known: o.KnownFile = None,
) -> None:
    """Combine the result files of shards and machines."""
    raise Exit(printing.print_results(api.merge(files, known=known, json=json, junit=junit)))


app.command(cls=BisectCommand)(bisect)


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
    ] = defaults.DEFAULT_HARNESS_TIMEOUT,
) -> None:
    """Find the guilty shaders under an outside harness, such as TE.exe."""
    report = api.blame(
        good=good,
        suspect=suspect,
        install=install,
        tests=tests,
        commands=commands,
        uses=uses,
        out=out,
        timeout=timeout,
    )
    raise Exit(printing.print_report(report))


@app.command()
def logs(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="TAEF logs, one a device.")],
    json: o.JsonFile = None,
) -> None:
    """Read TAEF logs, and compare them across devices."""
    raise Exit(printing.print_log_comparison(api.logs(files, json=json)))
