"""Add code to a shader that records values as it runs, build it with DXC, and read the record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.evidence.experiments import for_direct3d
from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.syntax import Node, wrapped
from shaderblame.hlsl.source.tokens import Edit, edited
from shaderblame.hlsl.types import Type
from shaderblame.model import Binding, Buffers, Fault, Kind, Test
from shaderblame.oracle.literal import with_shader
from shaderblame.runner import Runner

REPORT = "ProbeReport"
REPORT_BINDING = Binding(Kind.RW_BYTE_ADDRESS, (REPORT,), register=0, space=999)
REPORT_DECLARATION = f"RWByteAddressBuffer {REPORT} : register(u0, space999);"
ROOT_SIGNATURE = re.compile(r'(?i)\[\sRootSignature\s\(\s(?:"[^"]*"\s)+\)\s\]')
ROWS_KEPT = 512
HEADER_BYTES = 16


def with_report(test: Test, contents: bytes) -> Test:
    """Binds the buffer that probes write to. A root signature would have no slot for it, so it goes."""
    (dispatch,) = test.dispatches
    shader = replace(dispatch.shader, source=ROOT_SIGNATURE.sub("", dispatch.shader.source))
    dispatch = replace(dispatch, shader=shader, bindings=(*dispatch.bindings, REPORT_BINDING))
    return Test({**test.buffers, REPORT: contents}, (dispatch,), ())


@dataclass(frozen=True, slots=True)
class Prober:
    runner: Runner
    dxc: Compiler

    def run(
        self, parsed: ParsedDispatch, prelude: str, edits: list[Edit], report: bytes, device: DeviceSpec
    ) -> Buffers:
        """Raises a `Fault`."""
        source = f"{REPORT_DECLARATION}\n{prelude}\n{edited(parsed.program.source, edits)}"
        test = with_report(with_shader(parsed.test, source), report)
        return self.runner.outputs(for_direct3d(test), self.dxc, device)

    def samples(
        self, parsed: ParsedDispatch, expressions: Sequence[Node], device: DeviceSpec
    ) -> list[NDArray]:
        """The first values of each expression, one row each. There are no rows if the probe fails."""
        types = [parsed.program.type_of(expression) for expression in expressions]
        dtypes = [type.dtype(parsed.native_half) for type in types]
        sizes = [dtype.itemsize * type.components for type, dtype in zip(types, dtypes, strict=True)]
        *starts, end = accumulate((HEADER_BYTES + ROWS_KEPT * size for size in sizes), initial=0)
        recorders = {recorder(type, dtype.itemsize) for type, dtype in zip(types, dtypes, strict=True)}
        wrappers = [
            (node, f"Probe{type} (", f", {start} )")
            for node, type, start in zip(expressions, types, starts, strict=True)
        ]
        edits = wrapped(wrappers)
        try:
            report = self.run(parsed, "\n".join(sorted(recorders)), edits, bytes(end), device)[REPORT]
        except Fault:
            report = bytes(end)
        counts = (min(int.from_bytes(report[start : start + 4], "little"), ROWS_KEPT) for start in starts)
        return [
            np.frombuffer(report, dtype, count * type.components, start + HEADER_BYTES).reshape(
                count, type.components
            )
            for type, dtype, start, count in zip(types, dtypes, starts, counts, strict=True)
        ]


def recorder(type: Type, scalar_bytes: int) -> str:
    """A function that appends its argument to the list at `start` in the report, and returns it."""
    scalar = "uint" if type.name == "bool" else type.name
    places = ("".join(f"[{i}]" for i in index) for index in np.ndindex(type.shape))
    stores = "".join(
        f"{REPORT}.Store<{scalar}>(at + {i * scalar_bytes}, value{place});" for i, place in enumerate(places)
    )
    return f"""{type} Probe{type}({type} value, uint start) {{
        uint n;
        {REPORT}.InterlockedAdd(start, 1, n);
        uint at = start + {HEADER_BYTES} + n * {scalar_bytes * type.components};
        if (n < {ROWS_KEPT}) {{ {stores} }}
        return value;
    }}"""
