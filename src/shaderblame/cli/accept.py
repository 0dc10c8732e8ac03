"""`accept`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shaderblame import api
from shaderblame.cli import options as o
from shaderblame.files import DEFAULT_KNOWN_BUGS
from shaderblame.model import UsageError
from shaderblame.wording import count


def accept(
    ids: Annotated[
        list[str] | None, Argument(metavar="ID...", help="Of findings.", show_default=False)
    ] = None,
    everything: Annotated[bool, Option("--all", help="Accept every finding of the report.")] = False,
    report: Annotated[Path, Option("--from", metavar="DIR", help="The report's folder.")] = o.DEFAULT_OUT,
    known: Annotated[Path, Option(metavar="FILE", help="The file of known bugs.")] = DEFAULT_KNOWN_BUGS,
    note: Annotated[str, Option(metavar="TEXT", help="For those who read the file.")] = "",
    url: Annotated[str, Option("--url", metavar="URL", help="The bug's page in a tracker.")] = "",
) -> None:
    """Add findings to the file of known bugs, for `--known`."""
    if bool(ids) == everything:
        raise UsageError("give the ids of findings, or else --all")
    added = api.accept(ids, report=report, known=known, note=note, url=url)
    for id in sorted(set(ids or ()) - {bug.id for bug in added}):
        print(f"{id} is in {known} already, and stays as it is there.")
    folder = f" and {known.with_suffix('')}" if any(bug.reproducer for bug in added) else ""
    print(f"Added {count(len(added), 'bug')}." + f" Commit {known}{folder}." * bool(added))
