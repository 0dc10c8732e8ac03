"""A folder of binaries, `<shader>.spv`, `.dxil` or `.ll`, as a compiler."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shaderblame import cache
from shaderblame.compilers.validation import validated
from shaderblame.files import read_text
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Fault, Features, Form, Shader, Target, UsageError, Verdict

SUFFIXES = {Form.SPIRV: ".spv", Form.DXIL: ".dxil", Form.LLVM_IR: ".ll"}
FORMS = {Target.SPIRV: (Form.SPIRV,), Target.DXIL: (Form.DXIL, Form.LLVM_IR)}
MANIFEST = "shaderblame.json"


class Entry(msgspec.Struct, omit_defaults=True):
    """What `shaderblame compile` knew: with it, a run needs no validator and sees a failed compile."""

    source: str
    sha256: str = ""
    fault: tuple[Verdict, str, str] | None = None


class Manifest(msgspec.Struct):
    format: int
    version: str
    identity: str
    features: Features
    shaders: dict[Target, dict[str, Entry]]


def source_digest(shader: Shader) -> str:
    return cache.key(shader.source, shader.defines, shader.flags, shader.profile, shader.entry)


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return msgspec.json.decode(read_text(folder / MANIFEST), type=Manifest)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise UsageError(f"{folder / MANIFEST} is damaged: {error}. Compile again, or delete it.") from None


@dataclass(frozen=True, slots=True, eq=False)
class Prebuilt:
    name: str
    version: str
    identity: str
    origin: str
    """The identity of the compiler that built them, where that is known."""
    features: Features
    folder: Path
    entries: dict[Target, dict[str, Entry]]

    def command(self, shader: Shader, target: Target) -> list[str]:
        return []

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        entry = self.entries.get(target, {}).get(shader.name)
        if entry and entry.source != source_digest(shader):
            raise Fault(Verdict.UNSUPPORTED, f"{self.name} holds a build of another version of {shader.name}")
        if entry and entry.fault:
            raise Fault(*entry.fault)
        for form in FORMS[target]:
            if (path := self.folder / (shader.name + SUFFIXES[form])).exists():
                binary = Binary(form, path.read_bytes())
                known_valid = entry and entry.sha256 == hashlib.sha256(binary.code).hexdigest()
                return binary if known_valid else validated(binary, limits)
        raise Fault(Verdict.UNSUPPORTED, f"{self.name} has no {shader.name}{SUFFIXES[Form(target)]}")


def prebuilt(name: str, folder: Path) -> Prebuilt:
    binaries = sorted(path for path in folder.iterdir() if path.suffix in SUFFIXES.values())
    manifest = read_manifest(folder)
    if not binaries and not manifest:
        raise UsageError(
            f"{name} holds no .spv, .dxil or .ll file. `shaderblame compile` makes such a folder."
        )
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in binaries}
    if not manifest:
        identity = cache.key(digests)
        return Prebuilt(name, "prebuilt binaries", identity, identity, frozenset(), folder, {})
    identity = cache.key(manifest.shaders, digests)
    recorded = {entry.sha256 for entries in manifest.shaders.values() for entry in entries.values()}
    origin = manifest.identity if recorded.issuperset(digests.values()) else identity
    version = f"prebuilt by {manifest.version}"
    return Prebuilt(name, version, identity, origin, manifest.features, folder, manifest.shaders)
