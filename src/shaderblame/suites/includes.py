"""Make a shader self-contained, so that its text alone identifies it and can travel."""

import hashlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from shaderblame.files import read_text
from shaderblame.model import UsageError

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
LARGEST_SOURCE = 8 << 20

Reader = Callable[[Path], str | None]


def read_if_present(path: Path) -> str | None:
    return read_text(path) if path.is_file() else None


def inline_includes(
    source: str, path: Path, folders: Sequence[Path] = (), read: Reader = read_if_present
) -> str:
    """Search beside the including file, then in `folders`. What is not found is left to the compiler."""

    def expand(text: str, chain: tuple[Path, ...]) -> str:
        def included(directive: re.Match[str]) -> str:
            for folder in (chain[-1].parent, *folders):
                file = (folder / directive[1]).resolve()
                if (content := read(file)) is not None:
                    # A file that includes itself has a guard, which makes the inner copy empty.
                    return "" if file in chain else guarded(expand(content, (*chain, file)), content) + "\n"
            return directive[0]

        text = INCLUDE.sub(included, text)
        if len(text) > LARGEST_SOURCE:
            raise UsageError(f"{path} is larger than {LARGEST_SOURCE >> 20} MiB with its included files")
        return text

    return expand(source, (path.resolve(),))


def guarded(expanded: str, original: str) -> str:
    if not PRAGMA_ONCE.search(original):
        return expanded
    guard = f"INCLUDED_{hashlib.sha256(original.encode()).hexdigest()[:12]}"
    return f"#ifndef {guard}\n#define {guard}\n{PRAGMA_ONCE.sub('', expanded)}\n#endif"
