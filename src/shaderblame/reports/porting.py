"""The porting report: why the suspect refuses shaders that the baseline builds."""

from collections.abc import Iterator, Sequence

from shaderblame.formats.markdown import block, code
from shaderblame.model.porting import Refusal, RefusalKind
from shaderblame.wording import count

PORTING_FILE = "porting.md"
CAUSES_SHOWN = 12
HEADINGS = {
    RefusalKind.INTENDED: "Intended differences: change the shader",
    RefusalKind.MISSING: "Missing features",
    RefusalKind.BUG: "Possible bugs",
}


def refused(refusals: Sequence[Refusal]) -> int:
    return len({test for refusal in refusals for test in refusal.tests})


def headline(compiler: str, refusals: Sequence[Refusal]) -> str:
    return f"{compiler} refuses {count(refused(refusals), 'shader')}, for {count(len(refusals), 'cause')}"


def place(refusal: Refusal) -> str:
    return f"{refusal.line.file}:{refusal.line.line}" if refusal.line else refusal.tests[0]


def porting_lines(compiler: str, refusals: Sequence[Refusal]) -> Iterator[str]:
    """For a terminal."""
    if refusals:
        yield f"\nPorting: {headline(compiler, refusals)}"
    for refusal in refusals[:CAUSES_SHOWN]:
        yield f"{len(refusal.tests):5}  {refusal.kind:<19}  {refusal.cause}, first at {place(refusal)}"
    if rest := refusals[CAUSES_SHOWN:]:
        yield f"{refused(rest):5}  for {count(len(rest), 'other cause')}: see {PORTING_FILE}"


def porting_markdown(compiler: str, refusals: Sequence[Refusal]) -> str:
    parts = [
        "# Porting report",
        f"{headline(code(compiler), refusals)}. Each counts under its first error, which may hide others.",
    ]
    for kind, heading in HEADINGS.items():
        own = [refusal for refusal in refusals if refusal.kind is kind]
        parts += [f"## {heading} ({refused(own)})"] * bool(own)
        for refusal in own:
            parts += [
                f"### {code(refusal.cause)}: {count(len(refusal.tests), 'shader')}",
                refusal.advice.replace("<", "&lt;"),
                f"First at {code(place(refusal))}:",
                block(
                    "\n".join([*([refusal.line.text] if refusal.line else []), f"error: {refusal.message}"])
                ),
                ", ".join(map(code, refusal.tests)),
            ]
    return "\n\n".join(parts) + "\n"
