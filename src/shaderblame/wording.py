"""Small pieces of English."""

import re
from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def join(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def with_articles(text: str) -> str:
    """`a` becomes `an` before a vowel. A `uint` starts with none."""
    return re.sub(r"\b([aA]) (?=`?(?:[aeio]|un))", r"\1n ", text)
