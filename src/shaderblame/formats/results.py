"""The result file: what ran, with what, and each verdict."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from shaderblame import __version__
from shaderblame.files import open_text, read_text, without_home, write_output
from shaderblame.formats.migration import from_format_1
from shaderblame.model import Form, Result, UsageError, Verdict
from shaderblame.model.findings import Finding, Unblamed
from shaderblame.model.fuzzing import FuzzRecord
from shaderblame.model.porting import BEFORE_BACK_END, Refusal
from shaderblame.model.since import SinceRecord

FORMAT = 1
"""Of the JSON files other than result files."""
RESULT_FORMAT = 2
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
    format: int = RESULT_FORMAT
    tool: str = TOOL
    suite: SuiteRecord
    compilers: list[CompilerRecord]
    """The compiler under test comes first."""
    devices: list[DeviceRecord]
    only: list[str] = []
    """After `run --only`, the shaders that the first compiler built. The second built the others."""
    merged: bool = False
    since: SinceRecord | None = None
    results: list[Result]

    def under_test(self) -> list[Result]:
        return [result for result in self.results if result.compiler == self.compilers[0].name]

    @property
    def lacks_back_end(self) -> bool:
        """Whether the compiler under test gave LLVM IR in place of DXIL throughout."""
        forms = {result.form for result in self.under_test() if not result.test.endswith(BEFORE_BACK_END)}
        return Form.LLVM_IR in forms and Form.DXIL not in forms


class TriageFile(ResultFile, kw_only=True):
    findings: list[Finding]
    unblamed: list[Unblamed]
    date: str = ""
    porting: list[Refusal] = []
    fuzz: FuzzRecord | None = None
    test_runs: int = 0
    """How often `blame` ran the harness."""
    gaps: list[str] = []
    """What `blame` was unable to test."""


class Header(msgspec.Struct):
    format: int
    findings: msgspec.Raw = msgspec.Raw()


def to_json(document: object) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(document), indent=1).decode()
    return without_home(text).encode() + b"\n"


def write_json(path: Path, document: object) -> None:
    write_output(path, to_json(document))


def fields_of(path: Path) -> set[str]:
    """The names of the fields of the JSON object in a file. Any other file has none."""
    with open_text(path) as file, suppress(msgspec.DecodeError, RecursionError):
        if (start := file.read(100)).lstrip().startswith("{"):
            return set(msgspec.json.decode(start + file.read(), type=dict[str, msgspec.Raw]))
    return set()


def read_results(path: Path) -> ResultFile:
    text = without_home(read_text(path))
    try:
        header = msgspec.json.decode(text, type=Header)
        if not 1 <= header.format <= RESULT_FORMAT:
            raise UsageError(
                f"{path} has format {header.format}, and {TOOL} reads formats 1 to {RESULT_FORMAT}"
            )
        file = msgspec.json.decode(text, type=TriageFile if header.findings else ResultFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a result file of `run --json` or `triage`: {error}") from None
    if not file.compilers:
        raise UsageError(f"{path} names no compiler")
    if file.format == 1:
        file.format, file.results = RESULT_FORMAT, list(map(from_format_1, file.results))
    return file


def tally(results: Iterable[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]) or "no tests"
