"""Debian's build of LLVM's trunk, for tests that need the real DirectX back end.

The build changes every few weeks. A test that uses it may assert only what any snapshot must satisfy, and
a test of a particular bug uses recorded IR.
"""

import functools

import pytest

from shaderblame.compilers import find_compiler
from shaderblame.model import UsageError


@functools.cache
def snapshot_or_reason():
    try:
        return find_compiler("clang-snapshot")
    except UsageError as error:
        return str(error).splitlines()[0]


def clang_snapshot():
    """The compiler. Where it cannot be had, the calling test or fixture is skipped with the reason."""
    if isinstance(found := snapshot_or_reason(), str):
        pytest.skip(found)
    return found
