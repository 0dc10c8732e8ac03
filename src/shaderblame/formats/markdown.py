"""Put users' text into Markdown so that it stays text."""

import re

CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
MARKUP = re.compile(r"[\\`*<~]|(?<=\])[(\[:]|&(?=#?\w+;)|(?<!\w)_|^[#>]")


def ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text, fence = " ".join(text.splitlines()), ticks(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def block(text: str, language: str = "") -> str:
    fence = ticks(text, 3)
    return "\n".join([fence + language, text.strip("\n"), fence])


def spans(text: str) -> list[str]:
    """The pieces of a line: plain text at even positions, and the contents of code spans at odd ones."""
    pieces = CODE_SPAN.split(text)
    del pieces[1::3]
    return [
        piece[1:-1] if n % 2 and piece[0] == piece[-1] == " " else piece for n, piece in enumerate(pieces)
    ]


def prose(text: str) -> str:
    """The text on one line, with all markup escaped except its code spans."""
    pieces = enumerate(spans(" ".join(text.splitlines())))
    return "".join(code(piece) if n % 2 else MARKUP.sub(r"\\\g<0>", piece) for n, piece in pieces)
