"""Whether a stored result file opens with nothing lost."""

import json

import msgspec

from shaderblame.formats.results import read_results


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return all(holds(*pair) for pair in zip(new, old, strict=True))
    return new == old


def opens_whole(path, migrated=()):
    """`migrated` names the fields whose values a migration changes."""
    old = json.loads(
        path.read_text(),
        object_hook=lambda item: {k: v for k, v in item.items() if k not in ("format", *migrated)},
    )
    return holds(json.loads(msgspec.json.encode(read_results(path))), old)
