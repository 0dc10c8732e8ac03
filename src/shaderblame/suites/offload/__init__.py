"""Test files of LLVM's offload-test-suite as cases."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from shaderblame.files import open_text
from shaderblame.formats.offload.errors import Malformed
from shaderblame.formats.offload.nodes import LARGEST_TEXT
from shaderblame.model import MALFORMED, Case, Fault, Features, Plan, Test, Verdict
from shaderblame.suites.offload.interpreter import interpret
from shaderblame.suites.offload.script import Directive, Script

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

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.text, self.folder_rules)).encode()).hexdigest()

    def plan(self, features: Features) -> Plan:
        with self.script(features) as script:
            return Plan(interpret(script, self.shader_name)[0], script.expects_failure())

    def build(self, features: Features) -> Test:
        with self.script(features) as script:
            return interpret(script, self.shader_name)[1]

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


def shader_names(test_names: list[str]) -> list[str]:
    """Safe as file names, and distinct even where case is ignored."""
    stems = [re.sub(r"\.(test|yaml)$", "", name)[-200:] for name in test_names]
    stems = [re.sub(r"(?a)[^\w.+-]", "-", stem).strip(".-") or "shader" for stem in stems]
    uses = Counter(stem.casefold() for stem in stems)
    return [
        stem
        if uses[stem.casefold()] == 1
        else f"{stem}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
        for stem, name in zip(stems, test_names, strict=True)
    ]


def load(path: Path) -> list[Case]:
    if not path.is_dir():
        return [read_case(path, path.name, shader_names([path.name])[0])]
    files = (file for suffix in ("test", "yaml") for file in path.rglob(f"*.{suffix}"))
    found = (file.relative_to(path) for file in files if file.is_file() or not file.exists())
    names = sorted(file.as_posix() for file in found if "Inputs" not in file.parts)
    cases = map(read_case, [path / name for name in names], names, shader_names(names))
    # A YAML file with no RUN line is some other tool's, or a pipeline on its own.
    return [case for case in cases if case.name.endswith(".test") or "RUN:" in case.text or case.unreadable]
