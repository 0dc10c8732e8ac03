"""Instrument a shader to show whether its result is one that every correct compiler must give.

The checks are in the source, since DXC folds many such operations away before any device sees them.
The audited build also does whatever a correct Clang may do differently: it rounds every float operation
another way, fills uninitialised variables with junk, and follows C's rules for literals and promotion.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.dispatch import ParsedDispatch
from shaderblame.hlsl.program import Program
from shaderblame.hlsl.resources import element_bytes
from shaderblame.hlsl.symbols import Sort, Symbol
from shaderblame.hlsl.syntax import LOOPS, Node, arguments, callee, receiver, wrapped
from shaderblame.hlsl.tokens import Edit
from shaderblame.hlsl.types import RESOURCES
from shaderblame.oracle.doubts import Doubt, Weight
from shaderblame.oracle.probes import REPORT

FLAGS = ("-HV", "202x")
"""The language version in which DXC's literals have the types that Clang gives them."""
PRELUDE = f"""
static uint ProbeFound = 0, ProbeTurns = 0;
template<typename T> T ProbeNonzero(T x, uint bit) {{ ProbeFound |= any(x == 0) ? bit : 0; return x; }}
template<typename T> T ProbeWithin(T x, float low, float high, uint bit) {{
    ProbeFound |= any(or(x < low, x >= high)) ? bit : 0;
    return x;
}}
template<typename T> T ProbeOrdinary(T x, float tiny, uint bit) {{
    ProbeFound |= all(and(isfinite(x), or(x == 0, abs(x) >= tiny))) ? 0 : bit;
    return x;
}}
template<typename T> T ProbeNudged(T x, float by) {{ return x + x * (T)(by * asfloat({REPORT}.Load(4))); }}
"""
REPORTING = f"{REPORT} . InterlockedOr ( 0 , ProbeFound | ProbeTurns >> 31 ) ;"
JUNK = f"{REPORT} . Load ( 8 )"
JUNK_VALUE = 77
SETTINGS = [
    bytes(4) + np.float32(direction).tobytes() + np.uint32(junk).tobytes()
    for direction, junk in ((1, JUNK_VALUE), (-1, 0))
]
"""The report's initial contents, for each of the runs."""
NUDGES_IN_ULPS = (2, 5, 3, 7, 4)
"""They differ from one operation to the next, so that they do not cancel."""
Wrapper = tuple[Node, str, str]


@dataclass(slots=True)
class Audit:
    parsed: ParsedDispatch
    checked: list[Doubt] = field(default_factory=list)
    """Bit i of the report stands for the i-th."""

    def found(self, report: bytes) -> list[Doubt]:
        bits = int.from_bytes(report[:4], "little")
        return [doubt for i, doubt in enumerate(self.checked) if bits >> i % 32 & 1]

    def check(self, node: Node, function: str, *bounds: float, doubt: Doubt) -> Wrapper:
        if doubt not in self.checked:
            self.checked.append(doubt)
        rest = [*(f"{bound:e}" for bound in bounds), f"{1 << self.checked.index(doubt) % 32}u"]
        return node, f"Probe{function} (", f", {' , '.join(rest)} )"

    def edits(self) -> list[Edit]:
        parsed = self.parsed
        values = set(parsed.values)
        running = [node for node in parsed.program.expressions if node in values and self.runs(node)]
        wrappers = [
            wrapper for node in running for check in (self.operand, self.result) for wrapper in check(node)
        ]
        # DXC may drop a loop that never ends, unless its turns are counted.
        wrappers += ((loop["body"], "{ ProbeTurns ++ ;", "}") for loop in parsed.program.root.find(*LOOPS))
        edits = wrapped(wrappers) + list(initialisers(parsed.program, JUNK))
        if parsed.entry:
            body = parsed.entry.declaration["body"]
            edits[:0] = self.escapes(parsed.entry)
            edits += (node.becomes(f"{{ {REPORTING} return ; }}") for node in body.find("return_statement"))
            edits.append(Edit(body.end - 1, body.end - 1, REPORTING))
        return edits

    def runs(self, node: Node) -> bool:
        """A constant that may size an array has to stay a constant."""
        symbol = node.statement and self.parsed.program.symbols.of(node.statement)
        fixed = (
            symbol
            and symbol.value
            and "const" in symbol.qualifiers
            and self.parsed.program.constant(symbol.value)
        )
        return bool(node.statement) and not fixed and node.parent.kind != "expression_statement"

    def operand(self, node: Node) -> Iterator[Wrapper]:
        """Checks of a value for the place in which it stands."""
        program, parent = self.parsed.program, node.parent
        type, wanted = program.type_of(node), program.wanted_type(node)
        if type.name and not type.numeric:
            return
        operator, whole = parent.operator.removesuffix("="), program.type_of(parent)
        if operator in ("/", "%") and node.role == "right":
            yield self.check(node, "Nonzero", doubt=Doubt("division by zero"))
        if operator == "%" and whole.name.startswith("int"):
            yield self.check(
                node, "Within", 0, 2.0**64, doubt=Doubt("a negative remainder", Weight.ON_VULKAN)
            )
        if operator in ("<<", ">>") and node.role == "right":
            width = 8 * whole.dtype(True).itemsize if whole.numeric else 32
            yield self.check(node, "Within", 0, width, doubt=Doubt("an oversized shift", Weight.ON_VULKAN))
        if type.floating and wanted.numeric and "int" in wanted.name:
            limits = np.iinfo(wanted.dtype(True))
            yield self.check(
                node, "Within", limits.min - 0.99, limits.max, doubt=Doubt("a float that does not fit")
            )
        if parent.kind == "subscript_argument_list":
            yield from self.index(node, parent.parent["argument"])
        elif parent.kind == "argument_list" and program.is_intrinsic(call := parent.parent):
            name, first = callee(call).text, node is parent.children[0]
            if type.floating and (name in intrinsics.BIT_CASTS or name in ("atan2", "f32tof16")):
                yield self.check(node, "Nonzero", doubt=Doubt("the sign of a zero"))
            if name == "pow" and first:
                yield self.check(node, "Within", 1e-30, 1e38, doubt=Doubt("a power of what is not positive"))
            if first and (owner := receiver(call)) and re.match("Load|Store|Interlocked", name):
                yield from self.index(node, owner, self.access_bytes(call))
        if (
            parent.kind in ("binary_expression", "unary_expression")
            and type.name.endswith("int16_t")
            and not type.shape
        ):
            yield node, "( int ) (", ")"

    def access_bytes(self, call: Node) -> int:
        program = self.parsed.program
        moved = program.type_of(arguments(call)[-1] if callee(call).text.startswith("Store") else call)
        return moved.components * moved.dtype(self.parsed.native_half).itemsize if moved.numeric else 4

    def index(self, node: Node, owner: Node, access_bytes: int = 0) -> Iterator[Wrapper]:
        type = self.parsed.program.type_of(owner)
        if length := next(iter(type.lengths or type.shape), 0):
            yield self.check(node, "Within", 0, length, doubt=Doubt("an index out of range"))
        for binding, resource in self.parsed.bound.items():
            if (
                resource.symbol
                and resource.symbol is self.parsed.program.symbols.meaning(owner)
                and not type.lengths
            ):
                size = len(self.parsed.buffers[binding.buffers[0]])
                end = size // element_bytes(binding) if type.element else size - access_bytes + 1
                # With its size in the doubt, a buffer that is overrun already cannot be cut further.
                doubt = Doubt(f"an access beyond a buffer of {size} bytes", Weight.ON_VULKAN)
                yield self.check(node, "Within", 0, end, doubt=doubt)

    def result(self, node: Node) -> Iterator[Wrapper]:
        program = self.parsed.program
        type = program.type_of(node)
        if not type.floating or node.kind == "parenthesized_expression":
            return
        limits = np.finfo(type.dtype(self.parsed.native_half))
        yield self.check(
            node, "Ordinary", max(float(limits.tiny), 1e-37), doubt=Doubt("an infinity, a NaN or a denormal")
        )
        computes = node.kind == "call_expression" and callee(node).text in intrinsics.INEXACT
        accumulates = node.role == "right" and node.parent.operator in ("+=", "-=", "*=", "/=")
        if node.kind == "binary_expression" or computes or accumulates:
            ulps = NUDGES_IN_ULPS[node.end % len(NUDGES_IN_ULPS)]
            yield node, "ProbeNudged (", f", {min(ulps * float(limits.eps), ulps * 3e-4):e} )"

    def escapes(self, entry: Symbol) -> Iterator[Edit]:
        """Stores that never run. They stop DXC from guessing what unwritten groupshared memory holds."""
        program, start = self.parsed.program, entry.declaration["body"].start + 1
        for variable in program.symbols.sorted(Sort.VARIABLE):
            if "groupshared" in variable.qualifiers and variable.declaration.parent is program.root:
                indices = "".join(f"[ {JUNK} ]" for _ in program.declared_type(variable).lengths)
                store = f"{variable.name} {indices} = ( {variable.declaration['type'].text} ) {JUNK} ;"
                yield Edit(start, start, f"if ( {JUNK} > {JUNK_VALUE} ) {store}")


def initialisers(program: Program, number: str) -> Iterator[Edit]:
    """For the locals and the `out` parameters that start with no value."""
    for variable in program.symbols.sorted(Sort.VARIABLE):
        type = program.declared_type(variable)
        if not variable.function or variable.value or type.name in RESOURCES or 0 in type.lengths:
            continue
        # An alias brings its own lengths.
        lengths = program.source[variable.identifier.end : variable.declarator.end]
        value = f"( {variable.declaration['type'].text} {lengths} ) {number}"
        if variable.is_parameter and "out" in variable.qualifiers and "in" not in variable.qualifiers:
            start = variable.function["body"].start + 1
            yield Edit(start, start, f"{variable.name} = {value} ;")
        elif not (variable.is_parameter or variable.is_member or "static" in variable.qualifiers):
            yield Edit(variable.declarator.end, variable.declarator.end, f"= {value}")
