"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

COMPILERS = "dxc, clang-21, clang-22, clang-23, the path of a clang or dxc, or a folder of prebuilt binaries."

Suites = Annotated[
    list[str] | None,
    Argument(
        metavar="[SUITE]...",
        help="core (the default), operators, a .test file, or a folder of tests.",
        show_default=False,
    ),
]
CompilerName = Annotated[str, Option("--compiler", metavar="C", help=COMPILERS)]
CompilerNames = Annotated[
    list[str] | None,
    Option(
        "--compiler",
        metavar="C",
        help=f"{COMPILERS} Further ones are tried on each finding. [default: clang-21]",
    ),
]
Baseline = Annotated[str, Option("--baseline", metavar="C", help="The compiler that is trusted.")]
Devices = Annotated[
    list[str] | None,
    Option(
        "--device",
        metavar="D",
        help="reference (the default), reference:wave=N, lavapipe, vulkan, vulkan:NAME or offloader:PATH. "
        "Repeatable.",
    ),
]
Names = Annotated[
    list[str] | None, Option("--name", metavar="GLOB", help="Only the tests whose name matches. Repeatable.")
]
OneName = Annotated[
    list[str] | None, Option("--name", metavar="GLOB", help="The test, where the suite has several.")
]
Seed = Annotated[
    int, Option("--seed", min=0, metavar="N", help="Draw other shapes and data for operator tests.")
]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, max=1024, metavar="N", help="Parallel workers. [default: one a core]"),
]
Timeout = Annotated[
    float, Option("--timeout", min=0.1, metavar="SECONDS", help="The limit for one compile or one test.")
]
Memory = Annotated[
    int, Option("--memory", min=64, metavar="MIB", help="The limit for one compiler or driver process.")
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run dispatches on this Dask scheduler's workers."),
]
JsonFile = Annotated[
    Path | None, Option("--json", dir_okay=False, metavar="FILE", help="Write the results as JSON.")
]
JunitFile = Annotated[
    Path | None, Option("--junit", dir_okay=False, metavar="FILE", help="Write the results as JUnit XML.")
]
KnownFile = Annotated[
    Path | None, Option("--known", metavar="FILE", help="Earlier results. Only new failures give status 1.")
]
OutFolder = Annotated[Path, Option("--out", file_okay=False, metavar="DIR", help="The folder to write to.")]
ReduceSeconds = Annotated[
    float, Option("--reduce-seconds", min=1, metavar="SECONDS", help="The budget for one reduction.")
]

DEFAULT_COMPILER = "clang-21"
DEFAULT_OUT = Path("shaderblame-out")
DEFAULT_TIMEOUT = 60.0
DEFAULT_MEMORY = 4096
DEFAULT_REDUCE_SECONDS = 120.0
