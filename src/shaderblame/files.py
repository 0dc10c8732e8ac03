"""Reading users' text files, and writing ours so that no reader sees half of one."""

import codecs
import io
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO


def open_text(path: Path) -> TextIO:
    """UTF-8 or, as PowerShell writes, UTF-16 with a byte-order mark. Any line ending reads as `\\n`."""
    file = path.open("rb")
    wide = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", errors="replace")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def write_atomically(path: Path, content: bytes | str | Iterator[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        with partial.open("wb") as file:
            content = content.encode() if isinstance(content, str) else content
            file.writelines([content] if isinstance(content, bytes) else content)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
