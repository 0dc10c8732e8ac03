"""Write edited files as a patch for `git apply`."""

import base64
import difflib
import hashlib
import io
import os
import string
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

LENGTH_LETTERS = string.ascii_uppercase + string.ascii_lowercase
"""A line of a binary patch starts with the letter for its number of bytes."""


def patch_folder(roots: Sequence[Path], files: Sequence[Path]) -> Path:
    """Where the patch's paths start: at the root of the repository, if the files are in one.

    Git reads them from there, and silently skips files whose paths start anywhere else.
    """
    common = Path(os.path.commonpath([*(root.resolve() for root in roots), *(file.parent for file in files)]))
    return next((folder for folder in (common, *common.parents) if (folder / ".git").exists()), common)


def quoted(prefix: str, name: str) -> bytes:
    raw = os.fsencode(prefix + name)
    if all(32 < byte < 127 and byte not in b'"\\' for byte in raw):
        return raw
    return b'"%s"' % b"".join(b"\\%03o" % b if not 32 <= b < 127 or b in b'"\\' else bytes([b]) for b in raw)


def file_patch(name: str, old: bytes, new: bytes) -> bytes:
    a, b = quoted("a/", name), quoted("b/", name)
    lines = binary_lines(old, new) if b"\0" in old else text_lines(a, b, old, new)
    return b"diff --git %s %s\n" % (a, b) + b"".join(lines)


def text_lines(a: bytes, b: bytes, old: bytes, new: bytes) -> Iterator[bytes]:
    sides = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, *sides, a, b):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def binary_lines(old: bytes, new: bytes) -> Iterator[bytes]:
    """Git takes a UTF-16 file for a binary one."""
    ids = (hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest() for data in (old, new))
    yield f"index {'..'.join(ids)}\nGIT binary patch\nliteral {len(new)}\n".encode()
    packed = io.BytesIO(zlib.compress(new))
    while part := packed.read(len(LENGTH_LETTERS)):
        yield LENGTH_LETTERS[len(part) - 1].encode() + base64.b85encode(part, pad=True) + b"\n"
    yield b"\n"
