"""A store of bytes by key. It only saves time: a damaged entry is a miss, and a full disk stores nothing."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from shaderblame import __version__
from shaderblame.files import write_atomically
from shaderblame.toolchains.store import cache_root

DAY = 24 * 3600
KEPT_DAYS = 14
CHECKSUM_BYTES = 32


def key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def folder() -> Path:
    return cache_root() / "entries"


def entry(key: str) -> Path:
    return folder() / __version__ / key[:2] / key


def checksum(key: str, value: bytes) -> bytes:
    return hashlib.sha256(key.encode() + value).digest()


def load(key: str) -> bytes | None:
    with suppress(OSError):
        stored = entry(key).read_bytes()
        if stored[:CHECKSUM_BYTES] == checksum(key, stored[CHECKSUM_BYTES:]):
            entry(key).touch()
            return stored[CHECKSUM_BYTES:]
    return None


def save(key: str, value: bytes) -> None:
    with suppress(OSError):
        write_atomically(entry(key), checksum(key, value) + value)


def prune() -> None:
    """Once a day, drop the entries that have gone unused, such as those of earlier nightly builds."""
    stamp = folder() / "pruned"
    with suppress(OSError):
        if stamp.exists() and time.time() - stamp.stat().st_mtime < DAY:
            return
        write_atomically(stamp, "")
        for path in folder().glob("*/*/*"):
            if time.time() - path.stat().st_mtime > KEPT_DAYS * DAY:
                path.unlink()
