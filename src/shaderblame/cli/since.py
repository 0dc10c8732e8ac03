"""The options that compare the suspect with an older build."""

from pathlib import Path
from typing import Annotated

from typer import Option


def since_options(
    since: Annotated[
        str | None,
        Option("--since", metavar="C", help="An older build. Only failures that it lacks give status 1."),
    ] = None,
    repo: Annotated[
        Path | None,
        Option("--repo", metavar="DIR", help="With --since, print `bisect` commands for this llvm-project."),
    ] = None,
) -> None: ...
