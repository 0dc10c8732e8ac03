"""The result file: what ran, with what, and each verdict."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from shaderblame import __version__
from shaderblame.files import read_text, write_atomically
from shaderblame.model import Result, UsageError, Verdict
from shaderblame.model.findings import Finding, FuzzRecord, Refusal, Unblamed

FORMAT = 1
TOOL = f"shaderblame {__version__}"


class CompilerRecord(msgspec.Struct, frozen=True):
    name: str
    version: str
    build: str


class DeviceRecord(msgspec.Struct, frozen=True):
    name: str
    description: str


class SuiteRecord(msgspec.Struct, frozen=True):
    names: tuple[str, ...]
    seed: int
    tests: int
    """How many were chosen, over all shards."""
    digest: str


class ResultFile(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    tool: str = TOOL
    suite: SuiteRecord
    compilers: list[CompilerRecord]
    """The compiler under test comes first."""
    devices: list[DeviceRecord]
    results: list[Result]

    def under_test(self) -> list[Result]:
        return [result for result in self.results if result.compiler == self.compilers[0].name]


class TriageFile(ResultFile, kw_only=True):
    findings: list[Finding]
    unblamed: list[Unblamed]
    date: str = ""
    porting: list[Refusal] = []
    fuzz: FuzzRecord | None = None


class Header(msgspec.Struct):
    format: int


def to_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def write_json(path: Path, document: object) -> None:
    write_atomically(path, to_json(document))


def read_results(path: Path) -> ResultFile:
    text = read_text(path)
    try:
        if (version := msgspec.json.decode(text, type=Header).format) != FORMAT:
            raise UsageError(f"{path} has format {version}, and {TOOL} reads format {FORMAT}")
        file = msgspec.json.decode(text, type=ResultFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a result file of `run --json` or `triage`: {error}") from None
    if not file.compilers:
        raise UsageError(f"{path} names no compiler")
    return file


def tally(results: Iterable[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]) or "no tests"
