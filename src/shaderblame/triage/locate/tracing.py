"""Make each thread log the values that it computes.

The statements stay as they are, since wrapping an expression in a call often hides a front-end bug. Copies
of a statement's expressions are logged before it, and what it wrote is logged after it.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.effects import access_path
from shaderblame.hlsl.source.resources import REGISTER, VULKAN_BINDING, structured_buffer
from shaderblame.hlsl.source.symbols import Sort
from shaderblame.hlsl.source.syntax import Node, wrapped
from shaderblame.hlsl.source.tokens import Edit, edited
from shaderblame.hlsl.types import UINT, Type, leaves, scalar_count
from shaderblame.model import Kind, Test
from shaderblame.model.resources import QUAD, stage_binding
from shaderblame.model.shaders import Stage
from shaderblame.triage.locate.runs import with_source

LOG, THREAD = "TraceLog", "TRACETHREAD0"
MOST_ENTRIES, MOST_IN_A_THREAD, MOST_OF_A_VALUE = 1 << 18, 1 << 13, 32
LARGEST_VALUE = 4096
PRELUDE = """RWStructuredBuffer<uint> {log} : register(u{slot});
static uint TraceStart; static uint TraceCount;
static void Trace(uint probe, uint word) {{
    uint at = TraceStart + 2u * min(TraceCount, {last}u);
    {log}[at] = probe; {log}[at + 1u] = word; TraceCount = TraceCount + 1u;
}}"""
HEADS = {"if_statement": "condition", "switch_statement": "condition", "for_statement": "initializer"}
SIMPLE = ("expression_statement", "declaration", "return_statement")


def words(value: str, scalar: Type) -> list[str]:
    if scalar.floating:
        return [f"asuint((float){value})"]
    if scalar.name == "bool":
        return [f"{value} ? 1u : 0u"]
    return [f"(uint){value}", *[f"(uint)({value} >> 32u)"] * ("64" in scalar.name)]


def free_slot(parsed: ParsedDispatch) -> int:
    """A number that no resource has as its register or its Vulkan binding."""
    bindings = parsed.dispatch.bindings
    ends = (
        max(b.register or 0, b.vulkan_binding or 0, b.counter_binding or 0) + len(b.buffers) for b in bindings
    )
    declared = (slot[0] for r in parsed.resources for p in (REGISTER, VULKAN_BINDING) if (slot := r.slot(p)))
    return max(0, *ends, max(declared, default=0) + sum(len(binding.buffers) for binding in bindings))


@dataclass
class Tracer:
    parsed: ParsedDispatch
    probes: list[tuple[Node, Type]] = field(default_factory=list)
    """For each probe number in the log, from 1 on, the code that it watches and the scalar's type."""

    @property
    def threads(self) -> int:
        if self.is_compute:
            return max(self.parsed.thread_count, 1)
        return QUAD * math.prod(self.parsed.dispatch.groups)

    @property
    def is_compute(self) -> bool:
        return self.parsed.dispatch.shader.stage is Stage.COMPUTE

    @property
    def room(self) -> int:
        return max(min(MOST_ENTRIES // self.threads, MOST_IN_A_THREAD), 2)

    def logged(self, value: str, type: Type, blamed: Node) -> str:
        calls = []
        parts = leaves(type, by_subscript=True) if scalar_count(type) <= LARGEST_VALUE else ()
        for path, scalar in [(leaf.path, Type(leaf.scalar)) for leaf in parts if leaf.scalar][
            :MOST_OF_A_VALUE
        ]:
            for word in words(f"{value}{path}", scalar):
                self.probes.append((blamed, scalar))
                calls.append(f"Trace({len(self.probes)}u, {word});")
        return "".join(calls)

    def can_repeat(self, node: Node) -> bool:
        program = self.parsed.program
        return not self.parsed.effects.writes(node) and not any(
            program.callees(call) for call in node.find("call_expression")
        )

    def before(self, part: Node) -> str:
        """Code that logs a statement's expressions, innermost first.

        A variable that the statement declares or changes cannot be read ahead of it.
        """
        program, effects, copies = self.parsed.program, self.parsed.effects, []
        declared = {s for s in program.symbols.all if s.identifier in part}
        for node in sorted((n for n in self.parsed.values if n in part), key=lambda n: (n.end, len(n))):
            type = replace(program.type_of(node), literal=False)
            is_plain = program.is_constant(node) or node.kind == "parenthesized_expression"
            is_base = node.role == "argument" and node.parent.kind in (
                "subscript_expression",
                "field_expression",
            )
            is_wanted = type.numeric and not is_plain and not is_base
            if is_wanted and self.can_repeat(node) and not effects.mentions(node) & declared:
                copies.append(f"{{ {type} Traced = {node.text}; {self.logged('Traced', type, node)} }}")
        return "".join(copies)

    def after(self, part: Node) -> str:
        """Code that logs what a statement has declared or written."""
        program, effects = self.parsed.program, self.parsed.effects
        calls = [
            self.logged(symbol.name, program.declared_type(symbol), part)
            for symbol in program.symbols.sorted(Sort.VARIABLE)
            if symbol.declaration is part and symbol.value
        ]
        for target in sorted((target for target in effects.targets if target in part), key=lambda t: t.start):
            for place in filter(self.can_repeat, access_path(target)):
                if (type := program.type_of(place)).numeric:
                    calls.append(f"{{ {type} Traced = {place.text}; {self.logged('Traced', type, part)} }}")
                else:
                    calls.append(self.logged(place.text, type, part))
                break
        return "".join(calls)

    def wrappers(self) -> Iterator[tuple[Node, str, str]]:
        for node in self.parsed.program.root.find(*SIMPLE, *HEADS):
            if not node.enclosing("function_definition") or node.enclosing("template_declaration"):
                continue
            if node.kind == "for_statement":
                yield node["body"], f"{{ {self.after(node['initializer'])}", "}"
            if node.statement is node or node.hangs:
                part = node[HEADS[node.kind]] if node.kind in HEADS else node
                before, after = self.before(part), self.after(part) * (node.kind in SIMPLE[:2])
                yield (node, f"{{ {before}", f"{after} }}") if node.hangs else (node, before, after)

    def thread_number(self) -> list[Edit]:
        parsed, entry = self.parsed, self.parsed.entry
        if not entry or self.threads == 1:
            return []
        added: list[str] = []

        def system_value(semantic: str, type: Type) -> tuple[str, int]:
            for parameter in parsed.program.parameters(entry):
                if parameter.declaration.text.lower().endswith(f"sv_{semantic.lower()}"):
                    return parameter.name, parsed.program.declared_type(parameter).components
            added.append(f"{type} Trace{semantic} : SV_{semantic}")
            return f"Trace{semantic}", type.components

        if self.is_compute:
            index, _ = system_value("GroupIndex", UINT)
            group, axes = system_value("GroupID", Type("uint", (3,)))
            sizes = [math.prod(parsed.threads), *parsed.dispatch.groups]
            terms = [f"(uint){group}.{'xyz'[i]} * {math.prod(sizes[: i + 1])}u" for i in range(axes)]
            number = " + ".join([f"(uint){index}", *terms])
        else:
            added.append(f"float TraceThread : {THREAD}")  # an integer would need `nointerpolation`
            number = "(uint)TraceThread"
        parameters, body = entry.declarator["parameters"].start + 1, entry.declaration["body"].start + 1
        return [
            Edit(parameters, parameters, ", ".join(added + [""] * bool(entry.parameters and added))),
            Edit(body, body, f"TraceStart = ({number}) * {2 * self.room}u;"),
        ]

    def traced(self) -> Test:
        parsed, bindings = self.parsed, self.parsed.dispatch.bindings
        free = free_slot(parsed)
        _, binding = structured_buffer(Kind.RW_STRUCTURED, UINT, LOG, free, parsed.native_half)
        source = edited(parsed.program.source, self.thread_number() + wrapped(self.wrappers()))
        source = re.sub(r'(?i)\[ RootSignature \( (?:"[^"]*" )+\) \]', "", source)
        prelude = PRELUDE.format(log=LOG, slot=free, last=self.room - 1)
        buffers = {**parsed.buffers, LOG: bytes(8 * self.room * self.threads)}
        if not self.is_compute:
            thread = stage_binding(Kind.STAGE_INPUT, THREAD, "float32")
            bindings = (*bindings, thread)
            buffers[thread.buffers[0]] = np.arange(self.threads, dtype=np.float32).tobytes()
        test = Test(buffers, (replace(parsed.dispatch, bindings=(*bindings, binding)),), ())
        return with_source(test, f"{prelude}\n{source}")
