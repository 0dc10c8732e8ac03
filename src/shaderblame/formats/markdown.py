"""Put users' text into Markdown so that it stays text."""

import re


def ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text, fence = " ".join(text.splitlines()), ticks(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def block(text: str, language: str = "") -> str:
    fence = ticks(text, 3)
    return "\n".join([fence + language, text.strip("\n"), fence])
