"""One Markdown issue a finding: first what a compiler engineer needs, then the form of the manual reports."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape

import jinja2

from shaderblame.formats import markdown
from shaderblame.formats.offload.export import NEEDS_OUR_OFFLOADER
from shaderblame.formats.results import TOOL
from shaderblame.model.findings import FindingKind
from shaderblame.model.resources import SIGNATURE_FIELDS
from shaderblame.reports.presentation import Presentation, without_private_source
from shaderblame.reports.values import Input, Output
from shaderblame.wording import count, join

GITHUB_LIMIT = 65_536
ROOMS = (30_000, 12_000, 5_000, 2_000, 500, 100)
"""Characters for each piece of text. The first at which the issue fits is used."""
LINE_ROOM = 400


def value_table(inputs: Sequence[Input], outputs: Sequence[Output], labels: tuple[str, str]) -> str:
    """Aligned text, since a Markdown table would not survive every name."""
    rows = []
    for each in inputs:
        rest = f" ... ({each.total} in all)" if each.total > len(each.values) else ""
        rows.append((f"input {each.name} ({each.type})", ", ".join(each.values) + rest))
    for name, first, expected, actual, wrong, total in outputs:
        widths = [max(len(a), len(b)) for a, b in zip(expected, actual, strict=False)]
        partial = len(expected) < total
        span = f"[{first}..{first + len(expected) - 1}]" if partial else ""
        for label, side in zip(labels, (expected, actual), strict=True):
            rows.append(
                (f"{label:{max(map(len, labels))}} {name}{span}", ", ".join(map(str.rjust, side, widths)))
            )
        if re.match("signature[._]", name):
            rows.append(("", f"(DXIL's numbers for the {join(SIGNATURE_FIELDS)}: as input, then as output)"))
        if partial:
            rows.append(("", f"({wrong} of {total} elements differ)"))
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{width}}  {numbers}" for label, numbers in rows)


def clip(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    kept = text[:room].rpartition("\n")[0] or text[:room]
    return f"{kept}\n[{count(len(text) - len(kept), 'character')} left out]"


@cache
def template(room: int) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shaderblame.reports"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    line_room = min(room, LINE_ROOM)
    environment.filters |= {
        "block": lambda text, language="": markdown.block(clip(text, room), language),
        "code": lambda text: markdown.code(clip(str(text), line_room)),
        "prose": lambda text: markdown.prose(clip(text, 4 * line_room)),
        "html": lambda text: escape(" ".join(clip(text, line_room).split())),
        "few": lambda items: list(items)[: max(3, room // 1000)],
        "count": count,
        "and": join,
    }
    return environment.get_template("issue.md.jinja")


def issue(shown: Presentation) -> str:
    shown = without_private_source(shown)
    labels = (
        ("other", "this build") if shown.finding.kind is FindingKind.DISAGREEMENT else ("expected", "actual")
    )
    table = value_table(shown.inputs, shown.outputs, labels) if shown.inputs or shown.outputs else ""
    for room in ROOMS:
        text = template(room).render(
            it=shown,
            finding=shown.finding,
            table=table,
            regression=shown.regression_test,
            needs_our_offloader=NEEDS_OUR_OFFLOADER in shown.test_file,
            tool=TOOL,
        )
        if len(text.encode()) < GITHUB_LIMIT:
            break
    return text + "\n"
