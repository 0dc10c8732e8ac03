"""Tell one build of a user's compiler from another at the same path, between runs and during one."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from shaderblame import cache
from shaderblame.model import UsageError

T = TypeVar("T")
LIBRARIES = ("*.dll", "../lib/libclang*", "../lib/libLLVM*", "../lib/libdxcompiler*", "../lib/libdxil*")
SHARED_SUFFIXES = {".so", ".dylib", ".dll"}


def stamp(path: Path) -> tuple[int, ...]:
    """It changes whenever the file is written, replaced or removed."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def file_digest(path: Path) -> str:
    """Compilers are large, so a digest is kept for as long as the file is untouched."""
    key = cache.key("file", path, *stamp(path))
    if (digest := cache.load(key)) is None:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest().encode()
        cache.save(key, digest)
    return digest.decode()


def shared_libraries(executable: Path) -> list[Path]:
    """A build with shared libraries changes without its executable changing."""
    found = (path for pattern in LIBRARIES for path in executable.resolve().parent.glob(pattern))
    return [path for path in found if SHARED_SUFFIXES.intersection(path.suffixes)]


class BuildFiles:
    """The files of a user's compiler, as they were when it was first looked at."""

    def __init__(self, name: str = "", files: Iterable[Path] = ()) -> None:
        self.name, self.files = name, [file for file in dict.fromkeys(files) if file.is_file()]
        self.stamps = self.current_stamps()
        self.digests = self.current_digests()

    def current_stamps(self) -> list[tuple[int, ...]]:
        return [stamp(file) for file in self.files]

    def current_digests(self) -> list[str]:
        return sorted(map(file_digest, {file.resolve() for file in self.files}))

    def identity(self, version: str) -> str:
        return cache.key(version, self.digests)

    def unchanged_during(self, work: Callable[[], T]) -> T:
        """What `work` returns or raises, provided that this build did it. Otherwise the run must stop."""
        while True:
            before = self.stamps
            try:
                result = work()
            except Exception:
                if self.current_stamps() == before:
                    raise
            else:
                if self.current_stamps() == before:
                    return result
            self.require_same_content()

    def require_same_content(self) -> None:
        """A file that was only touched, or was put back, is still the same build."""
        stamps = self.current_stamps()
        with suppress(OSError):
            if self.current_digests() == self.digests:
                self.stamps = stamps
                return
        raise UsageError(
            f"{self.name} changed during the run, so the run has stopped. "
            "Nothing from the new build was kept. Run again when the build is done, or test a copy of it."
        )
