"""Lend HLSL headers to a Clang that has none, and keep them from making findings.

The headers declare the intrinsics, and define some. Those of another version may name builtins that this
build has dropped, lack what it has gained, and mean something else by what both have. Experiments on each
build find the first and the last. Whatever they find, and any error that other headers might cure, makes a
shader `unsupported`.
"""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shaderblame import cache
from shaderblame.compilers.base import SOURCE
from shaderblame.compilers.signatures import first_error
from shaderblame.files import write_atomically
from shaderblame.model import Fault, Shader, Verdict
from shaderblame.toolchains.store import cache_root

BORROWED = "borrowed headers"
"""The signature of an `unsupported` that is due to them."""
ALIAS = re.compile(
    r"_HLSL_BUILTIN_ALIAS\((?P<builtin>__builtin_\w+)\)\s+(?:__attribute__\(\(\w+\)\)\s+)?"
    r"(?P<result>\w+) (?P<name>\w+)\((?P<types>[\w, ]*)\);"
)
"""The declaration of an intrinsic that is another name for a builtin."""
DEFINITION = re.compile(r"(?m)(?:^|[\w>] )(?!_)(\w+)\([^(){};]*\)\s*\{")
EMITTED = re.compile(r"(?m)^define .*?@_ZN4hlsl(\d+)(\w+)")
BIT_CAST = re.compile(r"as(?:float|u?int)(?:16)?")
OWN_BODIES = {
    "lerp": "a + c * (b - a)",
    "step": "__builtin_hlsl_select(({bools})(b < a), ({type})0, ({type})1)",
    "normalize": "a * __builtin_hlsl_elementwise_rsqrt(__builtin_hlsl_dot(a, a))",
    "degrees": "a * ({type})57.29577951308232",
    "radians": "a * ({type})0.017453292519943295",
    "cross": "a.yzx * b.zxy - a.zxy * b.yzx",
}
"""For the intrinsics whose builtins LLVM has replaced with code in its headers. Parameters are a, b, c."""
NAMES_IN_HEADERS = (
    r"Wave[A-Z]\w+|Quad[A-Z]\w+|\w*Barrier\w*|Interlocked[A-Z]\w+|(?:Resource|Sampler)DescriptorHeap"
    r"|[A-Z_]+_(?:MEMORY|SYNC|SCOPE)|(?:RAY_FLAG|HIT_KIND|COMMITTED|CANDIDATE)_\w+|\w+_TYPE_FLAG|\w+_SEMANTIC_FLAG"
    r"|Evaluate\w+|Get(?:RenderTarget|Attribute)\w+|IsHelperLane|NonUniformResourceIndex|DebugBreak|DispatchMesh"
    r"|SetMeshOutputCounts|Process\w+TessFactors\w*|(?:Trace|World|Object|Dispatch)Ray\w*|RayT\w+|RayFlags"
    r"|(?:Instance|Primitive|Geometry)(?:ID|Index)|ObjectToWorld\w*|WorldToObject\w*|HitKind|(?:Report|Ignore)Hit"
    r"|AcceptHitAndEndSearch|CallShader|as(?:float16|u?int16|double)|is(?:finite|normal|inf|nan)|sincos|modf"
    r"|frexp|determinant|transpose|mul|msad4|fma|(?:un)?pack_\w+|f(?:16tof32|32tof16)|dd[xy]\w*|fwidth|abort"
    r"|printf|vk|dx|dword\w*|u?int8_t4_packed|min1[026](?:float|u?int)[1-4x]*"
    r"|(?:bool|half|double|(?:float|u?int)(?:\d\d_t)?)[1-4](?:x[1-4])?|(?:float|u?int)\d\d_t"
)
"""The parts of HLSL that Clang declares in its headers once it has them. Resources are built in."""
UNDECLARED = re.compile(
    rf"(?:undeclared identifier|unknown type name|no template named) '(?:{NAMES_IN_HEADERS})'"
)
NOT_IN_NAMESPACE = re.compile(r"no (?:member|type|template) named '\w+' in namespace '(?:hlsl|vk|dx)\b")
BAD_CALL = re.compile(
    r"(?:no matching function for call to|call to deleted function) '(\w+)'|call to '(\w+)' is ambiguous"
    r"|^'(\w+)' is (?:un|only )available"
)
ERROR = re.compile(r"(?m)^(.*?):\d+:\d+: (?:fatal )?error: ")


class MatrixCall(NamedTuple):
    name: str
    matrices: tuple[bool, ...]
    """For each argument, whether it is a matrix."""


@dataclass(frozen=True, slots=True)
class Doubt:
    """An intrinsic that the headers cannot be trusted with."""

    name: str
    reason: str
    condition: str = ""
    """A pattern that a shader's source or options must also match."""


@dataclass(frozen=True, slots=True)
class Borrowed:
    """What is known of the headers that one build has borrowed."""

    lender: str
    """The version of Clang that they belong to."""
    declared: frozenset[str] = frozenset()
    doubts: tuple[Doubt, ...] = ()
    rejections: frozenset[tuple[str, str]] = frozenset()
    """Each is an intrinsic, and the build's error for a call that fits one of its declarations exactly."""

    def unsupported(self, what: str) -> Fault:
        detail = f"this Clang has no HLSL headers of its own, and those of Clang {self.lender} {what}"
        return Fault(Verdict.UNSUPPORTED, detail, BORROWED)

    def check(self, shader: Shader) -> None:
        """Raises a `Fault` if the shader calls an intrinsic that is in doubt."""
        for doubt in self.doubts:
            text = text_of(shader)
            if doubt.name in called(text) and re.search(doubt.condition, text):
                raise self.unsupported(doubt.reason)

    def excuse(self, refusal: Fault, shader: Shader) -> Fault | None:
        """What to raise in place of a compile error that the build's own headers might not give."""
        error, place = first_error(refusal.detail), ERROR.search(refusal.detail)
        call, rejected = BAD_CALL.search(error), {name for name, said in self.rejections if said == error}
        if (
            (place and place[1] != SOURCE and "hlsl_" in place[1])
            or (rejected and not rejected.isdisjoint(called(text_of(shader))))
            or UNDECLARED.search(error)
            or NOT_IN_NAMESPACE.search(error)
            or (call and self.declared.intersection(call.groups()))
        ):
            return self.unsupported(f"may be why it refuses the shader:\n{refusal.detail}")
        return None


def text_of(shader: Shader) -> str:
    return "\n".join([shader.source, *shader.flags, *(value for _, value in shader.defines)])


def called(text: str) -> set[str]:
    """The names that are called, or that a macro may call."""
    text = re.sub(r"//.*|/\*[\s\S]*?\*/", "", text)
    return set(re.findall(r"(?m)\b(\w+)\s*(?:[(<),]|$)", text))


def emitted_intrinsics(module: str, declared: frozenset[str]) -> list[str]:
    """Those that the front end's IR defines, by their mangled names. Bit casts hold no code to doubt."""
    names = declared.intersection(rest[: int(length)] for length, rest in EMITTED.findall(module))
    return sorted(name for name in names if not BIT_CAST.fullmatch(name))


def header_files(folder: Path) -> list[Path]:
    return [file for pattern in ("hlsl*", "hlsl/*") for file in folder.glob(pattern) if file.is_file()]


def read_headers(folder: Path) -> dict[str, str]:
    files = sorted(header_files(folder))
    return {file.relative_to(folder).as_posix(): file.read_text(encoding="utf-8") for file in files}


def are_complete(folder: Path) -> bool:
    """Debian ships `hlsl.h` without the files that it includes."""
    if not (folder / "hlsl.h").is_file():
        return False
    included = re.findall(r'#include "(.+)"', (folder / "hlsl.h").read_text(encoding="utf-8"))
    return all((folder / name).is_file() for name in included)


def without_builtins(text: str, dropped: frozenset[str]) -> str:
    """Each alias of a dropped builtin gets a body of ours, or else stays as a bare declaration."""

    def replacement(alias: re.Match[str]) -> str:
        if alias["builtin"] not in dropped or alias["name"] not in OWN_BODIES:
            return alias[0]
        type = alias["result"]
        parameters = ", ".join(map(" ".join, zip(alias["types"].split(", "), "abc", strict=False)))
        body = OWN_BODIES[alias["name"]].format(type=type, bools=re.sub("[a-z]+", "bool", type))
        return f"inline {type} {alias['name']}({parameters}) {{ return {body}; }}"

    text = ALIAS.sub(replacement, text)
    return re.sub(
        r"_HLSL_BUILTIN_ALIAS\((\w+)\)", lambda found: "" if found[1] in dropped else found[0], text
    )


def refusing_matrices(calls: Iterable[MatrixCall]) -> str:
    """A deleted overload for each call, so that it is an error and not a silent truncation."""
    lines = []
    for name, matrices in sorted(calls):
        parameters, types = [], []
        for i, is_matrix in enumerate(matrices):
            parameters.append(f"typename T{i}, int R{i}, int C{i}" if is_matrix else f"typename T{i}")
            types.append(f"matrix<T{i}, R{i}, C{i}>" if is_matrix else f"T{i}")
        lines.append(f"template <{', '.join(parameters)}>\nT0 {name}({', '.join(types)}) = delete;\n")
    return f"\nnamespace hlsl {{\n{''.join(lines)}}}\n"


def written(headers: dict[str, str]) -> Path:
    """A folder that holds them. Builds that need the same headers share it."""
    name = f"hlsl-headers-{cache.key(headers)[:16]}"

    def write(folder: Path) -> Path:
        for path, text in headers.items():
            if not (folder / path).is_file() or (folder / path).read_text(encoding="utf-8") != text:
                write_atomically(folder / path, text)
        return folder

    try:
        return write(cache_root() / name)
    except OSError:  # a cache that cannot be written must only cost time
        return write(Path(tempfile.mkdtemp(prefix="shaderblame-")))
