"""The `bisect` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from shaderblame import api
from shaderblame.api.options import DEFAULT_BASELINE
from shaderblame.cli import options as o
from shaderblame.model import UsageError
from shaderblame.progress import say

if TYPE_CHECKING:
    from shaderblame.api.bisection import Bisection

FOR_GIT = {"good": 0, "bad": 1, "skip": 125}
STOP_GIT = 255
"""`git bisect run` would take our usual 2 to mean bad."""


def text_option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


@o.sharing(o.selection, o.placement, o.limits)
def bisect(
    test: Annotated[str, Argument(metavar="TEST", help="A .test file, a shader, or a suite with --name.")],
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
    if compilers and not compilers[1:] and not any((repo, good, bad, checkout, json)):
        raise Exit(one_step(test, compilers[0], options))
    found = api.bisect(
        test, compilers, repo=repo, good=good, bad=bad, checkout=checkout, json=json, **options
    )
    raise Exit(print_bisection(found))


def one_step(test: str, compiler: str, options: dict[str, Any]) -> int:
    try:
        status, reason = api.bisect_step(test, compiler, **options)
    except (UsageError, OSError) as error:
        say(f"shaderblame: error: {error}")
        return STOP_GIT
    print(f"{status}: {reason}")
    return FOR_GIT[status]


def print_bisection(found: "Bisection") -> int:
    print(f"{found.test}: {found.bug}" + f", at stage {found.stage}" * bool(found.stage))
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
