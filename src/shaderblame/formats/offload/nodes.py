"""YAML as LLVM reads it: scalars stay text, unknown keys are errors, and every value knows its line."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import yaml

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.errors import Malformed

T = TypeVar("T")
DEEPEST = 32
LARGEST_TEXT = 16 << 20
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
REPEATED_COMMA = re.compile(r",(?=\s*,)")  # LLVM's parser takes it for one
LONG_LIST = re.compile(r"(?<=[:-] )( *)\[(?=[^\]]{200})((?:[-+\w.,()\s]++|(?<=\s)#.*+)++)\]", re.ASCII)
COMMENT = re.compile("#.*")
STAND_IN = "numbers@"
TRUTH = dict.fromkeys(("true", "yes", "y", "on"), True) | dict.fromkeys(("false", "no", "n", "off"), False)


class Numbers(NamedTuple):
    """The text between the brackets of a long, flat list. YAML's parser would take far longer over it."""

    text: str
    line: int
    wanted: bool
    """False if the caller needs only the list's length."""

    @property
    def length(self) -> int:
        return self.text.count(",") + (not self.text.rstrip().endswith(","))

    def nodes(self) -> "list[YamlNode]":
        lines = enumerate(self.text.split("\n"), self.line)
        return [YamlNode(line, word) for line, text in lines for word in text.replace(",", " ").split()]


@dataclass(slots=True)
class YamlNode:
    line: int
    value: "str | list[YamlNode] | dict[str, YamlNode] | Numbers"

    def error(self, message: str) -> Malformed:
        return Malformed(self.line, message)

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.error("expected a single value")
        return self.value

    def parsed(self, parse: Callable[..., T], *arguments: Any) -> T:
        try:
            return parse(self.text(), *arguments)
        except ValueError as error:
            raise self.error(str(error)) from None

    def integer(self) -> int:
        return self.parsed(scalars.parse_integer)

    def real(self) -> float:
        return self.parsed(scalars.parse_double)

    def boolean(self) -> bool:
        return TRUTH[YamlNode(self.line, self.text().lower()).choice(TRUTH)]

    def choice(self, names: Collection[str]) -> str:
        if self.text() not in names:
            raise self.error(f"unknown enumerated scalar {self.text()[:40]!r}. Write {', '.join(names)}")
        return self.text()

    def items(self) -> "list[YamlNode]":
        if isinstance(self.value, Numbers):
            return self.value.nodes()
        if isinstance(self.value, list):
            return self.value
        if self.value:
            raise self.error("not a sequence")
        return []

    def mapping(self) -> "dict[str, YamlNode]":
        if isinstance(self.value, dict):
            return self.value
        if self.value:
            raise self.error("not a mapping")
        return {}

    @contextmanager
    def fields(self) -> "Iterator[Fields]":
        """The mapping's keys. When the block ends, a key that was never read is an error."""
        fields = Fields(self, dict(self.mapping()))
        yield fields
        for key, node in fields.unread.items():
            raise node.error(f"unknown key {key[:40]!r}")


@dataclass(slots=True)
class Fields:
    node: YamlNode
    unread: dict[str, YamlNode]

    def __contains__(self, key: str) -> bool:
        return key in self.unread

    def __getitem__(self, key: str) -> YamlNode:
        if key not in self.unread:
            raise self.node.error(f"missing required key {key!r}")
        return self.unread.pop(key)

    def get(self, key: str, default: str = "") -> YamlNode:
        return self.unread.pop(key, YamlNode(self.node.line, default))

    def optional(self, key: str, read: Callable[[YamlNode], T]) -> T | None:
        return read(self[key]) if key in self else None


def has_plain_commas(text: str) -> bool:
    """Whether a comma follows each word, except perhaps the last, and stands nowhere else."""
    characters = np.frombuffer(text.encode(), np.uint8)
    commas = characters == ord(",")
    in_word = (characters > ord(" ")) & ~commas
    starts = in_word & ~np.concatenate([[False], in_word[:-1]])
    order = commas[commas | starts]
    return bool(order.size and not order[::2].any() and order[1::2].all())


def first_document(text: str, first_line: int = 1, with_data: bool = True) -> YamlNode:
    def compose(event: Any, depth: int) -> YamlNode:
        line = first_line + event.start_mark.line
        if isinstance(event, yaml.ScalarEvent):
            return YamlNode(line, event.value)
        if isinstance(event, yaml.AliasEvent):
            raise Malformed(line, "the format has no YAML aliases")
        if depth > DEEPEST:
            raise Malformed(line, f"nested more than {DEEPEST} deep")
        children = []
        while not isinstance(child := next(events), yaml.CollectionEndEvent):
            children.append(compose(child, depth + 1))
        if isinstance(event, yaml.SequenceStartEvent):
            first = children[0].value if children else None
            return YamlNode(
                line,
                Numbers(lists[first], line, with_data)
                if isinstance(first, str) and first in lists
                else children,
            )
        mapping = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if key.text() in mapping:
                raise key.error(f"duplicated mapping key {key.text()[:40]!r}")
            mapping[key.text()] = YamlNode(key.line, value.value)
        return YamlNode(line, mapping)

    if len(text) > LARGEST_TEXT:
        raise Malformed(first_line, f"larger than {LARGEST_TEXT >> 20} MiB")
    lists: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        in_comment = "#" in text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        if in_comment or not has_plain_commas(numbers := COMMENT.sub("", found[2])):
            return found[0]
        lists[name := f"{STAND_IN}{len(lists)}"] = numbers
        return f"{found[1]}[{name}" + "\n" * found[2].count("\n") + " ]"

    text = REPEATED_COMMA.sub("", LONG_LIST.sub(stand_in, text))
    try:
        events = yaml.parse(text, LOADER)
        root = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        return compose(root, 1) if root else YamlNode(first_line, "")
    except yaml.MarkedYAMLError as error:
        line, column = (mark.line, mark.column) if (mark := error.problem_mark) else (0, 0)
        rest = "".join(text.split("\n")[line : line + 1])[column : column + 20]
        problem = " ".join(filter(None, (error.problem, error.context, rest and f"at {rest!r}")))
        raise Malformed(first_line + line, problem) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n")
        raise Malformed(first_line + line, str(error.reason)) from None
