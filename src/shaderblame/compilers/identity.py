"""Tell one build of a user's compiler from another at the same path."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from shaderblame import cache

LIBRARIES = ("*.dll", "../lib/libclang*", "../lib/libLLVM*", "../lib/libdxcompiler*", "../lib/libdxil*")
SHARED_SUFFIXES = {".so", ".dylib", ".dll"}


def file_digest(path: Path) -> str:
    """Compilers are large, so a digest is kept for as long as the file is untouched."""
    status = path.stat()
    key = cache.key("file", path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    if (digest := cache.load(key)) is None:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest().encode()
        cache.save(key, digest)
    return digest.decode()


def shared_libraries(executable: Path) -> list[Path]:
    """A build with shared libraries changes without its executable changing."""
    found = (path for pattern in LIBRARIES for path in executable.resolve().parent.glob(pattern))
    return [path for path in found if SHARED_SUFFIXES.intersection(path.suffixes)]


def build_identity(version: str, files: Iterable[Path]) -> str:
    return cache.key(
        version, sorted(file_digest(path) for path in {file.resolve() for file in files} if path.is_file())
    )
