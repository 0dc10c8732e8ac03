"""Keep the results of costly, repeatable runs on disk, so that a later command can reuse them."""

import functools
import hashlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from shaderblame import cache
from shaderblame.runner import Runner

T = TypeVar("T")
DECIDING_PACKAGES = ("devices", "evidence", "hlsl", "ir", "model", "oracle", "suites/bare")


@functools.cache
def own_code() -> bytes:
    """A digest of the code that draws, runs and compares. A checkout can change it within one version."""
    root = Path(__file__).parents[1]
    files = sorted(path for package in DECIDING_PACKAGES for path in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


def remembered(
    runner: Runner, make: Callable[[], T], *parts: object, is_lasting: Callable[[T], bool] = lambda _: True
) -> T:
    """The parts must be all that the value depends on, and their `repr` must be the same in every run."""
    if not runner.builds.on_disk:
        return make()
    if stored := cache.load(key := cache.key(own_code(), *parts)):
        return pickle.loads(zlib.decompress(stored))
    if is_lasting(value := make()):
        cache.save(key, zlib.compress(pickle.dumps(value), 1))
    return value
