"""Run a draft with added code that reports on it, built by DXC, on the reference device."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.model import Binding, Buffers, Fault, Kind, Test
from shaderblame.reduce.draft import Draft
from shaderblame.reduce.hlsl_types import Type
from shaderblame.reduce.syntax import Node
from shaderblame.reduce.tokens import Edit, edited
from shaderblame.runner import Lab

REPORT = "ProbeReport"
REPORT_BINDING = Binding(Kind.RW_BYTE_ADDRESS, (REPORT,), register=0, space=999)
REPORT_DECLARATION = f"RWByteAddressBuffer {REPORT} : register(u0, space999);"
VALUES_KEPT = 32
HEADER_BYTES = 16


def wrapped(wrappers: Iterable[tuple[Node, str, str]]) -> list[Edit]:
    """Text before and after nodes, which must come outermost first."""
    wrappers = list(wrappers)
    closings = [Edit(node.end, node.end, after) for node, _, after in reversed(wrappers)]
    return closings + [Edit(node.start, node.start, before) for node, before, _ in wrappers]


@dataclass(frozen=True, slots=True)
class Prober:
    lab: Lab
    dxc: Compiler

    def run(
        self,
        draft: Draft,
        prelude: str,
        edits: list[Edit],
        report: bytes,
        device: DeviceSpec,
        flags: tuple[str, ...] = (),
    ) -> Buffers:
        """Raises a `Fault`."""
        shader = draft.dispatch.shader
        source = f"{REPORT_DECLARATION}\n{prelude}\n{edited(draft.program.source, edits)}"
        dispatch = replace(
            draft.dispatch,
            shader=replace(shader, source=source, flags=shader.flags + flags),
            bindings=(*draft.dispatch.bindings, REPORT_BINDING),
        )
        return self.lab.outputs(Test({**draft.buffers, REPORT: report}, (dispatch,), ()), self.dxc, device)

    def values(self, draft: Draft, expression: Node, device: DeviceSpec) -> list[NDArray]:
        """The distinct finite values among its first evaluations, each a flat array."""
        type = draft.program.type_of(expression)
        stored = Type("uint" if type.name == "bool" else type.name, (type.components,))
        dtype = type.dtype(draft.native_half)
        size = dtype.itemsize * type.components
        places = ("".join(f"[{i}]" for i in index) for index in np.ndindex(type.shape))
        stores = "".join(
            f"{REPORT}.Store<{stored.name}>({HEADER_BYTES + i * dtype.itemsize} + n * {size}, value{place});"
            for i, place in enumerate(places)
        )
        prelude = f"""{type} Probe({type} value) {{
            uint n;
            {REPORT}.InterlockedAdd(0, 1, n);
            if (n < {VALUES_KEPT}) {{ {stores} }}
            return value;
        }}"""
        edits = wrapped([(expression, "Probe (", ")")])
        try:
            report = self.run(draft, prelude, edits, bytes(HEADER_BYTES + VALUES_KEPT * size), device)[REPORT]
        except Fault:
            return []
        count = int.from_bytes(report[:4], "little")
        rows = np.frombuffer(report, dtype, offset=HEADER_BYTES).reshape(VALUES_KEPT, -1)[:count]
        return list({row.tobytes(): row for row in rows if np.isfinite(row).all()}.values())
