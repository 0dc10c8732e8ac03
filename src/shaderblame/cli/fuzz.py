"""The `fuzz` command."""

from typing import Annotated, Any

from typer import Exit, Option

from shaderblame import api
from shaderblame.api import options as defaults
from shaderblame.cli import options as o
from shaderblame.cli import printing


@o.sharing(o.placement)
def fuzz(
    compilers: o.CompilerNames = None,
    minutes: Annotated[float, Option(metavar="M", help="How long to go on.")] = defaults.FUZZ_MINUTES,
    seed: o.Seed = 0,
    baseline: o.Baseline = defaults.DEFAULT_BASELINE,
    out: o.OutFolder = o.DEFAULT_OUT,
    reduce_seconds: o.ReduceSeconds = defaults.FUZZ_REDUCE_SECONDS,
    known: o.KnownFile = None,
    junit: o.JunitFile = None,
    jobs: o.Jobs = None,
    timeout: o.Timeout = defaults.FUZZ_TIMEOUT,
    memory: o.Memory = defaults.FUZZ_MEMORY,
    **options: Any,
) -> None:
    """Hunt for bugs with random programs: one issue a bug."""
    report = api.fuzz(
        compilers,
        minutes=minutes,
        baseline=baseline,
        out=out,
        reduce_seconds=reduce_seconds,
        known=known,
        junit=junit,
        on_finding=printing.print_finding,
        seed=seed,
        jobs=jobs,
        timeout=timeout,
        memory=memory,
        **options,
    )
    if record := report.file.fuzz:
        print(
            f"{record.programs:,} programs in {record.seconds:.0f} s covered {record.pairs_covered:,} of "
            f"{record.pairs_possible:,} pairs of features. The results are of the failures that were shrunk."
        )
    raise Exit(printing.print_report(report))
