"""The `bisect` command."""

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option
from typer.core import TyperCommand

from shaderblame import api
from shaderblame.api.options import DEFAULT_BASELINE
from shaderblame.cli import options as o
from shaderblame.model import UsageError
from shaderblame.model.verdicts import Status
from shaderblame.progress import say

if TYPE_CHECKING:
    from shaderblame.api.bisection import Bisection

FOR_GIT = {"good": 0, "bad": 1, "skip": 125}
STOP_GIT = 255
"""`git bisect run` would take our usual 2 to mean bad."""


class BisectCommand(TyperCommand):
    """Under `git bisect run`, a mistyped option must stop git, and not mark the commit as bad."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_step = not names_a_range(args)
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Typer does not export the class of its usage errors
            if is_step and getattr(error, "exit_code", None) == Status.NOT_DONE:
                error.exit_code = STOP_GIT  # type: ignore[attr-defined]
            raise


def names_a_range(words: Sequence[str]) -> bool:
    options = [word.partition("=")[0] for word in words]
    return "--repo" in options or options.count("--compiler") > 1


def text_option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


@o.sharing(o.selection, o.placement, o.limits)
def bisect(
    test: Annotated[
        list[str], Argument(metavar="TEST", help="A .test file, a shader, or suites with --name.")
    ],
    compilers: Annotated[
        list[str] | None,
        Option(
            "--compiler",
            metavar="C",
            help="With --repo, the path that the build makes. Else two or more builds, the oldest first.",
        ),
    ] = None,
    repo: Annotated[
        Path | None, text_option("DIR", "The compiler's git repository. It is only read.")
    ] = None,
    good: Annotated[str | None, text_option("REV", "A commit without the bug.")] = None,
    bad: Annotated[
        str | None, text_option("REV", "A commit with it. If it is the older, the fix is found.")
    ] = None,
    build: Annotated[
        str | None, text_option("COMMAND", "Runs at the top of a checkout of each commit.")
    ] = None,
    checkout: Annotated[Path | None, text_option("DIR", "Where to build. [default: in the cache]")] = None,
    verdict: Annotated[
        str | None, text_option("VERDICT", "How the bug shows: wrong, compiler-crash, ...")
    ] = None,
    signature: Annotated[str, text_option("TEXT", "Words of the failure's signature.")] = "",
    baseline: o.Baseline = DEFAULT_BASELINE,
    json: o.JsonFile = None,
    **options: Any,
) -> None:
    """Find the commit, or the build, that broke or fixed a test.

    With one --compiler and no --repo, it serves `git bisect run`: 0 good, 1 bad, 125 skip.
    """
    options |= {"build": build, "verdict": verdict, "signature": signature, "baseline": baseline}
    if len(compilers or ()) < 2 and not any((repo, good, bad, checkout)):
        raise Exit(one_step(test, compilers, json, options))
    found = api.bisect(
        test, compilers, repo=repo, good=good, bad=bad, checkout=checkout, json=json, **options
    )
    raise Exit(print_bisection(found))


def one_step(test: list[str], compilers: list[str] | None, json: Path | None, options: dict[str, Any]) -> int:
    try:
        if not compilers or json:
            raise UsageError(
                "give --repo, or two or more --compiler, the oldest first. "
                "For `git bisect run`, give one --compiler and no --json."
            )
        status, reason = api.bisect_step(test, compilers[0], **options)
    except (UsageError, OSError) as error:
        say(f"shaderblame: error: {error}")
        return STOP_GIT
    except Exception:  # a bug of ours says nothing about the commit either
        traceback.print_exc()
        return STOP_GIT
    print(f"{status}: {reason}")
    return FOR_GIT[status]


def print_bisection(found: "Bisection") -> int:
    print(f"{found.test}: {found.bug}" + (f", at stage {found.stage}" if found.stage else ""))
    if found.first_bad:
        print(
            f"{'Broken' if found.change == 'broke' else 'Fixed'} by {found.first_bad} {found.subject}".strip()
        )
        return 0
    reasons = {step.revision: step.reason for step in found.steps}
    print(f"Some could not be judged, so any of these {found.change} it:")
    for candidate in found.candidates:
        print(f"  {candidate}  {reasons.get(candidate, '')}")
    return 1
