"""Finished work, written as it comes, so that an interrupted command goes on where it stopped."""

from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from shaderblame import __version__, cache
from shaderblame.files import write_atomically

T = TypeVar("T")


class Journal(Generic[T]):
    def __init__(self, path: Path, value_type: type[T]) -> None:
        self.path = path
        self.earlier: dict[str, T] = {}
        decoder = msgspec.json.Decoder(tuple[str, value_type])  # type: ignore[valid-type]
        with suppress(OSError), path.open("rb") as lines:
            for line in lines:
                with suppress(msgspec.DecodeError, UnicodeError):  # a kill tears the last line
                    key, self.earlier[key] = decoder.decode(line)

    def record(self, key: str, value: T) -> None:
        with suppress(OSError):  # with a full disk the run goes on, and only cannot resume
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode((key, value)))

    def replace(self, key: str, value: T) -> None:
        """Replace the whole journal with this one entry."""
        with suppress(OSError):
            write_atomically(self.path, msgspec.json.encode((key, value)))

    def finish(self) -> None:
        with suppress(OSError):
            self.path.unlink()


def journal_for(value_type: type[T], *job: object) -> Journal[T]:
    """The journal of a job. `job` must hold everything that its results depend on."""
    return Journal(cache.folder() / __version__ / "journals" / cache.key(*job), value_type)
