"""Arguments that several commands take, and what is done to the command line before Typer reads it."""

import glob
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from inspect import Parameter, signature
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from shaderblame.api.options import DEFAULT_COMPILER, DEFAULT_MEMORY, DEFAULT_TIMEOUT
from shaderblame.model.verdicts import UsageError

TAKE_TEXT = ("--name", "--only", "--flag", "--command", "--note", "--url", "--device", "-D", "-E", "-T")
"""The word after one of these is neither a file nor an option."""
ONE_COMPILER = {"compiler": "--compiler", "baseline": "--baseline", "since": "--since"}
"""By parameter, the options that Typer would let a later value replace without a word."""
COMPILERS = (
    "dxc, clang-21, clang-22, clang-23, clang-snapshot, the path of a clang or dxc "
    "or of its build folder, or a folder of prebuilt binaries."
)

Suites = Annotated[
    list[str] | None,
    Argument(
        metavar="[SUITE]...",
        help="core (the default), operators, random, a shader, a .test file, a folder of them, "
        "or a compile_commands.json.",
        show_default=False,
    ),
]
CompilerName = Annotated[str, Option("--compiler", metavar="C", help=COMPILERS)]
CompilerNames = Annotated[
    list[str] | None,
    Option(
        "--compiler",
        metavar="C",
        help=f"{COMPILERS} Further ones are tried on each finding. [default: {DEFAULT_COMPILER}]",
    ),
]
Baseline = Annotated[str, Option("--baseline", metavar="C", help="The compiler that is trusted.")]
Devices = Annotated[
    list[str] | None,
    Option(
        "--device",
        metavar="D",
        help="reference (the default), reference:wave=N, lavapipe, vulkan, vulkan:NAME, d3d12, "
        "d3d12:NAME, d3d12:warp or offloader:PATH. Repeatable.",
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
        Option(
            "-T", metavar="PROFILE", help="A shader's profile, of any stage. [default: the lowest that works]"
        ),
    ] = None,
    flags: Annotated[
        list[str] | None,
        repeatable(
            "--flag", "OPTION", "Options of DXC for a shader. Most can also be given as they are: -HV 2018."
        ),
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


def arguments_for(app: Typer, words: Sequence[str], windows: bool = os.name == "nt") -> list[str]:
    parameters = parameters_of(app, words[0]) if words else set()
    for option in (option for name, option in ONE_COMPILER.items() if name in parameters):
        if len(values := values_of(option, words)) > 1:
            raise UsageError(f"`{words[0]}` takes one {option}, not {len(values)}: {', '.join(values)}")
    words = list(with_dxc_options(words)) if "flags" in parameters and "--help" not in words else words
    return list(with_wildcards_expanded(words) if windows else words)


def parameters_of(app: Typer, name: str) -> set[str]:
    for command in app.registered_commands:
        if command.callback and (command.name or command.callback.__name__) == name:
            return set(signature(command.callback).parameters)
    return set()


def values_of(option: str, words: Sequence[str]) -> list[str]:
    joined = [word.partition("=")[2] for word in words if word.startswith(f"{option}=")]
    return list(dict.fromkeys([b for a, b in pairwise(words) if a == option] + joined))


def with_dxc_options(words: Sequence[str]) -> Iterator[str]:
    """DXC's options as they were pasted, such as `-HV 2021` and `/Zi`, become values of `--flag`."""
    from shaderblame.suites.options import INTERPRETED, value_count, with_dash

    rest, previous = iter(words), ""
    for word in rest:
        could_be_path = word.startswith("/") and (previous.startswith(("--", "-I")) or Path(word).exists())
        option = word if could_be_path or word.startswith("--") else with_dash(word)
        count = None if previous in TAKE_TEXT else value_count(option)
        if word == "--":
            yield from (word, *rest)
        elif count is None:
            yield word
        elif INTERPRETED.fullmatch(option):
            yield option
        else:
            yield "--flag=" + shlex.join([option, *(next(rest, "") for _ in range(count))])
        previous = option if count is None or INTERPRETED.fullmatch(option) else ""


def with_wildcards_expanded(words: Sequence[str]) -> Iterator[str]:
    """Windows' shells leave that to each program. Typer would also expand the glob of `--name`."""
    for previous, word in pairwise(["", *words]):
        if previous in TAKE_TEXT or word.startswith("-"):
            yield word
        else:
            path = os.path.expanduser(word)  # noqa: PTH111
            pattern = path.replace("[", "[[]")  # brackets are plain characters on Windows
            yield from sorted(glob.glob(pattern, recursive=True)) or [path]  # noqa: PTH207
