"""Arguments that several commands take."""

from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from shaderblame.api.options import DEFAULT_MEMORY, DEFAULT_TIMEOUT

COMPILERS = "dxc, clang-21, clang-22, clang-23, the path of a clang or dxc, or a folder of prebuilt binaries."

Suites = Annotated[
    list[str] | None,
    Argument(
        metavar="[SUITE]...",
        help="core (the default), operators, random, a shader, a .test file, or a folder of them.",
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
Seed = Annotated[int, Option("--seed", min=0, metavar="N", help="Draw other shapes, data and programs.")]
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
    Path | None,
    Option(
        "--known", metavar="FILE", help="Earlier results, or known bugs. Only new failures give status 1."
    ),
]
OutFolder = Annotated[Path, Option("--out", file_okay=False, metavar="DIR", help="The folder to write to.")]
ReduceSeconds = Annotated[
    float, Option("--reduce-seconds", min=1, metavar="SECONDS", help="The budget for one reduction.")
]

DEFAULT_OUT = Path("shaderblame-out")
Command = Callable[..., None]


def repeatable(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help} Repeatable.")


def selection(
    names: Names = None,
    seed: Seed = 0,
    count: Annotated[
        int, Option(min=1, max=1_000_000, metavar="N", help="How many programs `random` makes.")
    ] = 100,
    include_folders: Annotated[
        list[Path] | None, repeatable("-I", "DIR", "Where a shader's includes are.")
    ] = None,
    defines: Annotated[
        list[str] | None, repeatable("-D", "NAME[=VALUE]", "Define a macro in a shader.")
    ] = None,
    entries: Annotated[
        list[str] | None, repeatable("-E", "ENTRY", "A shader's entry point, if not all.")
    ] = None,
    profile: Annotated[
        str | None,
        Option("-T", metavar="PROFILE", help="A shader's profile. [default: the lowest that works]"),
    ] = None,
    flags: Annotated[
        list[str] | None,
        repeatable("--flag", "OPTION", "Another option of DXC for a shader: --flag '-HV 2018'."),
    ] = None,
) -> None: ...


def placement(devices: Devices = None, scheduler: Scheduler = None) -> None: ...


def limits(
    jobs: Jobs = None, timeout: Timeout = DEFAULT_TIMEOUT, memory: Memory = DEFAULT_MEMORY
) -> None: ...


def sharing(*groups: Command) -> Callable[[Command], Command]:
    """Give a command the options of these groups. It gets their values in its `**options`."""

    def extend(command: Command) -> Command:
        parameters = [p for function in (command, *groups) for p in signature(function).parameters.values()]
        named = [p for p in parameters if p.kind is not Parameter.VAR_KEYWORD]
        command.__signature__ = signature(command).replace(parameters=named)  # type: ignore[attr-defined]
        return command

    return extend
