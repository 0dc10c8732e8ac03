"""The shaders of edges.txt as tests that expect exactly what DXC's build gives, as a user's would."""

import re
from pathlib import Path

import numpy as np

from shaderblame.evidence import Build
from shaderblame.ir.reading import Reading
from shaderblame.model import Binding, Dispatch, FixedCase, Kind, Shader, Test
from shaderblame.model.compare import ExpectedTensor

INTEGERS = {"ZERO": 0, "ONE": 1, "MINUS": -1, "SEVEN": 7, "MAX": 2**31 - 1, "MIN": -(2**31)}
FLOATS = {"ZERO": 0, "ONE": 1, "MINUS": -1, "HALF": 0.5, "TENTH": 0.1, "MINUS_ZERO": -0.0}
FLOATS |= {"HUGE": 3e38, "TINY": 1e-40, "INF": np.inf, "NAN": np.nan}
PLACES = {name: place for names in (INTEGERS, FLOATS) for place, name in enumerate(names)}
TYPES = {"I": "int32", "F": "float32", "O": "int32", "P": "float32"}
BUFFERS = {
    "I": np.array(list(INTEGERS.values()), np.int32).tobytes(),
    "F": np.array(list(FLOATS.values()), np.float32).tobytes(),
    "O": bytes(16),
    "P": bytes(16),
}
COMPARISON_BUG = "((int2)(int2(I[ONE], 0) > 0)).x"
RESOURCES = """StructuredBuffer<int> I : register(t0);
StructuredBuffer<float> F : register(t1);
RWStructuredBuffer<int> O : register(u2);
RWStructuredBuffer<float> P : register(u3);
"""
BINDINGS = tuple(
    Binding(kind, (name,), register=slot, vulkan_binding=slot, stride=4, format=TYPES[name])
    for slot, name in enumerate(TYPES)
    for kind in [Kind.RW_STRUCTURED if name in "OP" else Kind.STRUCTURED]
)


def shader_of(name, text, flags=()):
    declarations, _, body = re.sub(r"\w+", lambda word: str(PLACES.get(word[0], word[0])), text).rpartition(
        "==>"
    )
    threads = 4 if "THREADS" in body else 1
    body = body.replace("THREADS", "").strip().replace("; O", ";\nO").replace("; P", ";\nP")
    main = f"[numthreads({threads}, 1, 1)]\nvoid main(uint id : SV_GroupIndex) {{\n{body}\n}}\n"
    return Shader(name, f"{RESOURCES}{declarations.strip()}\n{main}", profile="cs_6_5", flags=tuple(flags))


def shaders(file="edges.txt"):
    text = Path(__file__).with_name(file).read_text(encoding="utf-8").replace("BUG", COMPARISON_BUG)
    entries = re.findall(r"(?m)^([a-z][\w-]*)((?: -[\w-]+)*): (.*(?:\n  .*)*)", text)
    return [shader_of(name, body, flags.split()) for name, flags, body in entries]


def case_of(oracle, shader, device=None):
    """Where DXC's own build has undefined behaviour, it expects what that happened to leave."""
    test = Test(BUFFERS, (Dispatch(shader, BINDINGS),), ())
    if device:
        outputs = oracle.outputs(test, Build(oracle.dxc, device))
    else:
        outputs = BUFFERS | oracle.runner.inspect(test, oracle.dxc, oracle.reference, [Reading()])[0].buffers
    checks = (ExpectedTensor(name, np.frombuffer(outputs[name], TYPES[name])) for name in "OP")
    return FixedCase(shader.name, Test(BUFFERS, test.dispatches, tuple(checks)))
