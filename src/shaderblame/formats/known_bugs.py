"""The file of known bugs, which people edit and commit: a YAML list with an entry for each bug."""

import codecs
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from typing import Any

import msgspec
import yaml

from shaderblame.formats.offload.errors import Malformed
from shaderblame.formats.offload.nodes import YamlNode, first_document
from shaderblame.model import UsageError
from shaderblame.model.findings import Description, FindingKind

ENCODINGS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
END = re.compile(r"^(?:\[\]|\.\.\.)\s*\Z", re.MULTILINE)
SECOND_DOCUMENT = re.compile(r"\A(?>.*?^ *- ).*?^(?:---|\.\.\.\s+-)\s", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class KnownBug:
    id: str = ""
    title: str = ""
    note: str = ""
    url: str = ""
    reproducer: Path | None = None
    kind: FindingKind | None = None
    devices: tuple[str, ...] = ()
    """The devices on which it shows. If there are none, it shows on all."""
    baseline: bool = False
    """Whether it is the baseline's bug."""
    tests: tuple[str, ...] = ()
    """Globs of tests that may fail where no finding says why."""
    aliases: tuple[str, ...] = ()
    """Further ids that stand for this bug."""
    cause: Description | None = None
    """With it, a failure is recognised without studying the reproducer."""
    avoid: tuple[tuple[str, ...], ...] = ()
    """Sets of features that `fuzz` leaves out of its programs while the bug is there."""

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id, *self.aliases) if self.id else ()

    def shows_on(self, device: str) -> bool:
        return not self.devices or device in self.devices


def texts(node: YamlNode) -> tuple[str, ...]:
    return tuple(item.text() for item in node.items())


def read_kind(node: YamlNode) -> FindingKind:
    return FindingKind(node.choice(list(FindingKind)))


def read_cause(node: YamlNode) -> Description:
    with node.fields() as fields:
        words = {key: fields.get(key).text() for key in ("vendor", "stage", "message", "operation", "source")}
        lists = {key: texts(fields.get(key)) for key in ("cures", "calls", "features", "changes")}
        return msgspec.convert({"kind": read_kind(fields.get("kind")), **words, **lists}, Description)


def read_bug(node: YamlNode, folder: Path) -> KnownBug:
    with node.fields() as fields:
        id, title, note, url = (fields.get(key).text().strip() for key in ("id", "title", "note", "url"))
        devices, tests, aliases = (texts(fields.get(key)) for key in ("devices", "tests", "aliases"))
        kind, cause = fields.optional("kind", read_kind), fields.optional("cause", read_cause)
        avoid = tuple(map(texts, fields.get("avoid").items()))
        baseline = fields.get("baseline", "false").boolean()
        file = fields.get("reproducer")
    reproducer = folder / file.text().replace("\\", "/") if file.text() else None
    if not id and (reproducer or not tests):
        raise node.error("an entry needs an `id`, or else only `tests`")
    if url and not url.startswith(("https://", "http://")):
        raise node.error(f"the url {url[:60]!r} does not start with https://")
    if reproducer and not reproducer.is_file():
        raise file.error(f"the reproducer {reproducer} does not exist")
    return KnownBug(id, title, note, url, reproducer, kind, devices, baseline, tests, aliases, cause, avoid)


def parse_known_bugs(text: str, path: Path) -> list[KnownBug]:
    bugs: list[KnownBug] = []
    try:
        if second := SECOND_DOCUMENT.search(text):
            raise Malformed(text.count("\n", 0, second.end() - 1) + 1, "a second YAML document starts here")
        if (root := first_document(text)).value and not isinstance(root.value, list):
            raise root.error("expected a list, whose entries start with `- id:`")
        for node in root.items():
            bug = read_bug(node, path.parent)
            if bug.id and any(bug.id == other.id for other in bugs):
                raise node.error(f"the id {bug.id[:40]} is listed twice")
            bugs.append(bug)
    except Malformed as error:
        raise UsageError(
            f"{path} is not a result file or a valid file of known bugs. Line {error.line}: {error.message}"
        ) from None
    return bugs


class Dumper(yaml.SafeDumper):
    """It writes a list of words on one line."""

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, all(isinstance(item, str) for item in sequence))

    def ignore_aliases(self, data: object) -> bool:
        return True


def entry(bug: KnownBug, folder: Path, allow_unicode: bool) -> str:
    """The entry for a file in that folder. The fields that people fill in are written even when empty."""
    fields = {
        "id": bug.id,
        "title": bug.title,
        "note": bug.note,
        "url": bug.url,
        "reproducer": bug.reproducer and Path(os.path.relpath(bug.reproducer, folder)).as_posix(),
        "kind": bug.kind and str(bug.kind),
        "devices": list(bug.devices),
        "baseline": bug.baseline,
        "aliases": list(bug.aliases),
        "cause": bug.cause and msgspec.to_builtins(bug.cause),
        "avoid": bug.avoid,
    }
    written = {key: value for key, value in fields.items() if value or key in ("note", "url")}
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": allow_unicode, "width": 1 << 20}
    return yaml.dump([written], Dumper=Dumper, **options)


def with_bugs(stored: bytes, bugs: Sequence[KnownBug], path: Path) -> bytes:
    """The file's bytes with entries appended, in its own encoding, line ending and indentation.

    The stored bytes stay as they are, except for a final `[]` or `...`, which would end the list.
    """
    mark = next((mark for mark in ENCODINGS if stored.startswith(mark)), b"")
    encoding = ENCODINGS.get(mark, "latin-1")  # Latin-1 carries the bytes of any 8-bit encoding unchanged
    try:
        kept = END.sub("", stored[len(mark) :].decode(encoding))
    except UnicodeDecodeError as error:
        raise UsageError(f"cannot add to {path}: it is not valid {encoding}: {error.reason}") from None
    first, newline = re.search(r"^( *)- ", kept, re.MULTILINE), "\r\n" if b"\r" in stored else "\n"
    # An 8-bit file of unknown encoding gets only ASCII, with YAML's escapes for other characters.
    is_unicode = bool(mark) or stored == stored.decode(errors="replace").encode()
    entries = [indent(entry(bug, path.parent, is_unicode), first[1] if first else "") for bug in bugs]
    gap = "" if not kept else "\n" if kept.endswith("\n") else "\n\n"
    added = (gap + "\n".join(entries)).replace("\n", newline)
    written = encoding if mark else "utf-8"
    joined = kept.encode(encoding) + added.encode(written)
    with suppress(UsageError):
        read_back = parse_known_bugs(joined.decode(written, errors="replace"), path)
        if {bug.id for bug in bugs} <= {bug.id for bug in read_back}:
            return mark + joined
    raise UsageError(f"cannot add to {path}: write its list with a `- ` before each entry")
