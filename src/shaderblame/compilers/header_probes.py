"""The experiments that show how well borrowed headers fit a build of Clang. They run once for each build."""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import msgspec

from shaderblame import cache
from shaderblame.compilers.base import SOURCE, run_in_scratch
from shaderblame.compilers.clang_driver import FRONT_END_ONLY, ClangDriver
from shaderblame.compilers.clang_headers import (
    ALIAS,
    DEFINITION,
    OWN_BODIES,
    Borrowed,
    Doubt,
    MatrixCall,
    read_headers,
    refusing_matrices,
    without_builtins,
    written,
)
from shaderblame.compilers.signatures import first_error
from shaderblame.isolation import Died, Limits
from shaderblame.model import Binding, Fault, Kind, Shader, Target, UsageError

ENTRY = "[numthreads(1, 1, 1)] void main()"
EVERY_TYPE = Shader("probe", f"{ENTRY} {{}}", flags=("-enable-16bit-types",), profile="cs_6_6")
ALL_ERRORS = ("-Xclang", "-ferror-limit", "-Xclang", "0", "-Xclang", "-fno-caret-diagnostics")
A, B = (0.5, -1.5, 2.0, 7.25), (3.0, 0.25, -1.0, -2.0)
VARIABLES = """
    float4 a = {Data[0], Data[1], Data[2], Data[3]}, b = {Data[4], Data[5], Data[6], Data[7]};
    int4 i = (int4)(a * 4);
    float2x3 m = {a.x, a.y, a.z, b.x, b.y, b.z};
"""
"""Each probe may use these. They come from a buffer, so that nothing is folded."""
MATRICES = r"\dx\d|\bmatrix\b"
TOLERANCE = 1e-3


class Probe(NamedTuple):
    """A call of an intrinsic that headers may define, and the value that HLSL gives it."""

    name: str
    expression: str
    value: float
    condition: str = ""
    """Limits the doubt, if the probe fails, to the shaders that match."""
    flags: tuple[str, ...] = ()


MATRIX_PROBES = (
    Probe("asuint", "asfloat(asuint(m)[0][1])", -1.5, MATRICES),
    Probe("asint", "asfloat(asint(m)[1][0])", 3, MATRICES),
    Probe("asfloat", "asfloat(m)[0][2]", 2, MATRICES),
    Probe("mul", "mul(m, b.x)[0][1] + mul(a.x, m)[1][0]", -3, MATRICES),
)
PROBES = (
    Probe("abs", "abs((uint)i.w) + abs(a.y)", 30.5),
    Probe("asfloat", "asfloat(0x3F800000 + i.z * 0x100000)", 2),
    Probe("asint", "asint(a.z) >> 24", 64),
    Probe("asuint", "asuint(a).y >> 24", 191),
    Probe("countbits", "countbits(i).y", 30),
    Probe("cross", "cross(a.xyz, b.xyz).y", 6.5),
    Probe("D3DCOLORtoUBYTE4", "D3DCOLORtoUBYTE4(a).z", 127),
    Probe("degrees", "degrees(a).x", 28.6479),
    Probe("distance", "distance(a.xy, b.xy)", 3.05164),
    Probe("dst", "dot(dst(a, b), float4(1, 2, 4, 8))", -7.75),
    Probe("faceforward", "faceforward(a, b, a).x", 0.5),
    Probe("firstbithigh", "firstbithigh((uint)i.w) * 100 + firstbithigh(i).y", 402),
    Probe("fmod", "fmod(a, b).w * 10 + fmod(a.y, a.z)", 11),
    Probe("ldexp", "ldexp(a, b).x", 4),
    Probe("length", "length(a.yz)", 2.5),
    Probe("lerp", "lerp(a, b, a).y", -4.125),
    Probe("lit", "dot(lit(a.x, a.z, b.x), float4(1, 2, 4, 8))", 42),
    Probe("mul", "mul(a, b) + mul(a.x, b).x", -13.875),
    Probe("normalize", "normalize(a.yz).x", -0.6),
    Probe("radians", "radians(a).w", 0.126536),
    Probe("reflect", "reflect(a.xy, b.xy).x", -6.25),
    Probe("refract", "refract(a.xy, b.xy, a.x).x", -4.53551),
    Probe("smoothstep", "smoothstep(a.x, b.x, a.z)", 0.648),
    Probe("step", "dot(step(a, b), float4(1, 2, 4, 8))", 3),
    *MATRIX_PROBES,
    *(probe._replace(condition="row_major|Zpr", flags=("-Zpr",)) for probe in MATRIX_PROBES),
)


class Fit(msgspec.Struct):
    dropped: frozenset[str]
    """The builtins that the headers use, and that the build lacks."""
    truncating: frozenset[MatrixCall]
    borrowed: Borrowed


def with_borrowed_headers(clang: ClangDriver, folder: Path, lender: str) -> tuple[Path, Borrowed]:
    """The folder of the headers as fitted to this build, and what is known of them."""
    originals = read_headers(folder)

    def fitted(dropped: frozenset[str], truncating: frozenset[MatrixCall] = frozenset()) -> Path:
        headers = {path: without_builtins(text, dropped) for path, text in originals.items()}
        headers["hlsl.h"] += refusing_matrices(truncating)
        return written(headers)

    key = cache.key("header probes", clang.build, originals, OWN_BODIES, PROBES, Fit.__struct_fields__)
    if stored := cache.load(key):
        fit = msgspec.msgpack.decode(stored, type=Fit)
    else:
        text = re.sub(r"//.*", "", "\n".join(originals.values()))
        dropped = dropped_builtins(clang, text)
        lent = replace(clang, headers=fitted(dropped), borrowed_headers=True)
        borrowed = examined(lent, text, dropped, lender)
        fit = Fit(dropped, truncating_calls(lent, borrowed.declared), borrowed)
        cache.save(key, msgspec.msgpack.encode(fit))
    return fitted(fit.dropped, fit.truncating), fit.borrowed


def front_end_errors(clang: ClangDriver, source: str, *options: str) -> str:
    options += (*ALL_ERRORS, *FRONT_END_ONLY)
    shader = replace(EVERY_TYPE, source=f"{source}\n{EVERY_TYPE.source}")
    return replace(clang, ir_target=Target.DXIL).messages(shader, Target.DXIL, Limits(), *options)


def dropped_builtins(clang: ClangDriver, text: str) -> frozenset[str]:
    aliased = sorted(set(re.findall(r"_HLSL_BUILTIN_ALIAS\((__builtin_\w+)\)", text)))
    source = "".join(f"#if !__has_builtin({name})\n#error {name}\n#endif\n" for name in aliased)
    return frozenset(
        re.findall(r"error: (__builtin_\w+)", front_end_errors(clang, source, "-hlsl-no-stdinc"))
    )


def examined(clang: ClangDriver, text: str, dropped: frozenset[str], lender: str) -> Borrowed:
    try:
        replace(clang, ir_target=Target.DXIL).compile(EVERY_TYPE, Target.DXIL, Limits())
    except (Fault, Died) as failure:
        raise UsageError(
            f"{clang.name} has no HLSL headers, and cannot use those of Clang {lender}: "
            f"{first_error(str(failure))}\nPass a clang that was built with -DCLANG_ENABLE_HLSL=ON."
        ) from None
    builtin_of = re.findall(r"_HLSL_BUILTIN_ALIAS\((__builtin_\w+)\)[^;]*?\b(?!__)(\w+)\([^()]*\);", text)
    orphans = {name for builtin, name in builtin_of if builtin in dropped}
    defined = set(DEFINITION.findall(text)) | orphans.intersection(OWN_BODIES)
    doubts = [
        Doubt(name, f"need a builtin for {name} that it lacks")
        for name in sorted(orphans.difference(OWN_BODIES))
    ]
    for probe in failing(clang, [probe for probe in PROBES if probe.name in defined]):
        doubts.append(Doubt(probe.name, f"get {probe.name} wrong with it", probe.condition))
    declared = frozenset(name for _, name in builtin_of) | defined
    return Borrowed(lender, declared, tuple(dict.fromkeys(doubts)), rejections(clang, text))


def rejections(clang: ClangDriver, text: str) -> frozenset[tuple[str, str]]:
    """Call each alias with the types that it declares. The builtin may have come to expect others."""
    aliases = [alias for alias in ALIAS.finditer(text) if alias["result"] != "T"]
    lines = []
    for number, alias in enumerate(aliases):
        types = list(filter(None, alias["types"].split(", ")))
        parameters = ", ".join(f"{type} p{index}" for index, type in enumerate(types))
        arguments = ", ".join(f"p{index}" for index in range(len(types)))
        lines.append(f"{alias['result']} f{number}({parameters}) {{ return {alias['name']}({arguments}); }}")
    errors = re.findall(rf"{SOURCE}:(\d+):\d+: error: (.*)", front_end_errors(clang, "\n".join(lines)))
    names = dict(enumerate((alias["name"] for alias in aliases), 1))
    return frozenset((names.get(int(line), ""), error) for line, error in errors)


def truncating_calls(clang: ClangDriver, names: frozenset[str]) -> frozenset[MatrixCall]:
    """The calls that take only the first element of a matrix. Later headers may have overloads for them."""
    shapes = [each for count in (1, 2, 3) for each in product((False, True), repeat=count) if any(each)]
    calls = list(product((MatrixCall(*each) for each in product(sorted(names), shapes)), ("float", "uint")))
    lines = []
    for number, ((name, matrices), type) in enumerate(calls):
        arguments = ", ".join("m" if is_matrix else "s" for is_matrix in matrices)
        lines.append(f"void f{number}({type}2x2 m, {type} s) {{ {name}({arguments}); }}")
    shader = replace(EVERY_TYPE, source="\n".join([*lines, EVERY_TYPE.source]))
    job = replace(clang, ir_target=Target.DXIL).driver_job(shader, Target.DXIL, *ALL_ERRORS, *FRONT_END_ONLY)
    messages = run_in_scratch(job, shader.source, Limits()).messages
    warned = re.findall(rf"{SOURCE}:(\d+):\d+: warning: implicit conversion turns matrix to scalar", messages)
    return frozenset(calls[int(line) - 1][0] for line in warned)


def probe_shader(probes: Sequence[Probe]) -> Shader:
    stores = "".join(f"    Data[{index}] = {probe.expression};\n" for index, probe in enumerate(probes))
    source = f"RWStructuredBuffer<float> Data : register(u0);\n{ENTRY} {{{VARIABLES}{stores}}}\n"
    return Shader("probe", source, flags=probes[0].flags)


def values_from(module: str, count: int) -> tuple[float, ...]:
    from shaderblame import ir  # it is slow to import, and is needed once for each build

    binding = Binding(Kind.RW_STRUCTURED, ("Data",), register=0, stride=4)
    resource = ir.BoundResource("Data", (ir.Place("u", 0, 0),), binding)
    data = struct.pack("8f", *A, *B) + bytes(4 * count)
    try:
        outputs = ir.load(module).run(ir.Launch((1, 1, 1), [resource], {"Data": data}))
    except ir.IRError:
        return (math.nan,) * count
    return struct.unpack_from(f"{count}f", outputs["Data"])


def failing(clang: ClangDriver, probes: Sequence[Probe]) -> list[Probe]:
    """The probes that do not give their value, as the front end compiles them.

    No pass runs, since a pass's bug is a real finding. Probes share a shader unless that does not build.
    """
    front_end = replace(clang, ir_target=Target.DXIL).with_options(*FRONT_END_ONLY)

    def among(some: Sequence[Probe]) -> list[Probe]:
        try:
            module = front_end.compile(probe_shader(some), Target.DXIL, Limits()).code.decode()
            values = values_from(module, len(some))
        except (Fault, Died):
            values = (math.nan,) * len(some)
        if len(some) > 1 and all(map(math.isnan, values)):
            return among(some[: len(some) // 2]) + among(some[len(some) // 2 :])
        pairs = zip(some, values, strict=True)
        return [probe for probe, value in pairs if not math.isclose(value, probe.value, rel_tol=TOLERANCE)]

    options = dict.fromkeys(probe.flags for probe in probes)
    return [probe for flags in options for probe in among([each for each in probes if each.flags == flags])]
