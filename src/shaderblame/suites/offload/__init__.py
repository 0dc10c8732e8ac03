"""Test files of LLVM's offload-test-suite as cases."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from shaderblame.files import open_text
from shaderblame.formats.offload.errors import Malformed
from shaderblame.formats.offload.nodes import LARGEST_TEXT
from shaderblame.model import MALFORMED, Fault, Features, Plan, Test, Verdict
from shaderblame.suites.folders import files_under, printable, shader_names
from shaderblame.suites.offload.interpreter import interpret
from shaderblame.suites.offload.script import Directive, Script

KEPT_BYTES = 128 << 10
# Upstream keeps these in lit.local.cfg files, which are Python, and which we therefore never run.
FOLDER_RULES = {
    "Feature/RootSignatures": Directive(0, "REQUIRES", "DirectX"),
    "Feature/CBuffer": Directive(0, "UNSUPPORTED", "Metal"),
}


@dataclass(frozen=True, slots=True)
class OffloadCase:
    name: str
    shader_name: str
    text: str
    folder_rules: tuple[Directive, ...] = ()
    unreadable: str = ""
    known: dict[Features, tuple[Plan, Test | None]] = field(default_factory=dict, compare=False, repr=False)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.text, self.folder_rules)).encode()).hexdigest()

    def plan(self, features: Features) -> Plan:
        """A large file's data is left to `build`, in a worker that the time limit can stop."""
        if features not in self.known:
            is_small = len(self.text) <= KEPT_BYTES
            with self.script(features) as script:
                shaders, test = interpret(script, self.name, self.shader_name, with_data=is_small)
                unchecked = bool(test.dispatches) and not test.checks
                plan = Plan(shaders, script.expects_failure(), checks_nothing=unchecked)
            is_kept = is_small and sum(map(len, test.buffers.values())) <= KEPT_BYTES
            self.known[features] = plan, test if is_kept else None
        return self.known[features][0]

    def build(self, features: Features) -> Test:
        if features in self.known and (test := self.known[features][1]):
            return test
        with self.script(features) as script:
            return interpret(script, self.name, self.shader_name, with_data=True)[1]

    @contextmanager
    def script(self, features: Features) -> Iterator[Script]:
        try:
            if self.unreadable:
                raise Malformed(1, self.unreadable)
            script = Script.read(self.text, features, self.folder_rules)
            if reason := script.reason_to_skip():
                raise Fault(Verdict.SKIPPED, reason)
            yield script
        except Malformed as error:
            detail = f"malformed: {self.name}:{error.line}: {error.message}"
            raise Fault(Verdict.UNSUPPORTED, detail, MALFORMED) from None


def read_case(path: Path, name: str, shader_name: str) -> OffloadCase:
    name = printable(name)
    try:
        with open_text(path) as file:
            text = file.read(LARGEST_TEXT + 1)
    except OSError as error:
        return OffloadCase(name, shader_name, "", unreadable=error.strerror or str(error))
    if len(text) > LARGEST_TEXT:
        return OffloadCase(name, shader_name, "", unreadable=f"larger than {LARGEST_TEXT >> 20} MiB")
    folder = f"{path.resolve().parent.as_posix()}/"
    rules = tuple(rule for under, rule in FOLDER_RULES.items() if f"/{under}/" in folder)
    return OffloadCase(name, shader_name, text, rules)


def is_test(path: Path) -> bool:
    """A file of any other suffix is one if it has a RUN line that calls the offloader."""
    if path.suffix.lower() in (".test", ".yaml") or not path.is_file():
        return True
    return bool(re.search(r"RUN:.*%offloader", read_case(path, "", "").text))


def load(path: Path) -> list[OffloadCase]:
    if not path.is_dir():
        return [read_case(path, path.name, shader_names([path.name])[0])]
    names = [name for name in files_under(path) if name.lower().endswith((".test", ".yaml"))]
    cases = map(read_case, [path / name for name in names], names, shader_names(names))
    # A YAML file with no RUN line is some other tool's, or a pipeline on its own.
    return [c for c in cases if c.name.lower().endswith(".test") or "RUN:" in c.text or c.unreadable]
