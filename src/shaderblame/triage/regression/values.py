"""Turn a reproducer into functions that return its outputs, from constant inputs.

An optimiser folds those to the right numbers whichever way the bug is fixed.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.resources import DeclaredResource
from shaderblame.hlsl.source.syntax import Node, operands
from shaderblame.hlsl.source.tokens import Edit, edited, unused_name
from shaderblame.hlsl.types import Type, leaves, written
from shaderblame.model import Binding, Buffers, Kind
from shaderblame.model.tests import Masks

MOST_SCALARS, MOST_THREADS, MOST_CHECKS = 128, 8, 4
NEEDS_A_DEVICE = re.compile(r"\b(?:Wave[A-Z]|Quad[A-Z]|Interlocked|groupshared)|Barrier")
SLOTS = re.compile(r"\[ \[ .*? \] \] | : (?:register|packoffset) \( [^)]*\)")
OPERATIONS = ("call_expression", "binary_expression", "unary_expression", "cast_expression")
LIKE_ARRAYS = (Kind.STRUCTURED, Kind.RW_STRUCTURED, Kind.TYPED, Kind.RW_TYPED)


class NotConstant(Exception):
    """The shader cannot be turned into functions that fold to constants."""


class Cell(NamedTuple):
    """One scalar of a buffer."""

    expression: str
    type: Type
    buffer: str
    offset: int
    dtype: np.dtype

    def value(self, buffers: Buffers) -> np.generic:
        return np.frombuffer(buffers[self.buffer], self.dtype, 1, self.offset)[0]

    def literal(self, buffers: Buffers) -> str:
        if not np.isfinite(value := self.value(buffers)):
            raise NotConstant
        return written(self.type, [value])


class Output(NamedTuple):
    function: str
    instruction: str
    """The `ret` that the function must fold to."""


def as_variables(
    parsed: ParsedDispatch, binding: Binding, resource: DeclaredResource
) -> tuple[Edit, list[Cell]]:
    """The edit that turns a resource into static variables, and the scalars of those."""
    program, (buffer, *more) = parsed.program, binding.buffers
    layout, size = resource.layout(program, parsed.dispatch.shader.flags), len(parsed.buffers[buffer])
    if more or not layout or binding.normalized or binding.kind not in (*LIKE_ARRAYS, Kind.CONSTANT):
        raise NotConstant
    if resource.symbol and (element := resource.type.element):
        name = re.sub(r"^\w+ < (.*) > .*", r"\1", SLOTS.sub("", resource.declaration.text))
        count = 1 if binding.kind is Kind.CONSTANT else size // layout.size
        length = f"[{count}]" * (binding.kind is not Kind.CONSTANT)
        text = f"static {name} {resource.name}{length};"
        starts = [f"{resource.name}[{i}]" if length else resource.name for i in range(count)]
    else:
        element, starts = program.struct_type(resource.declaration), [""]
        text = "".join(
            f"static {SLOTS.sub('', child.text)}" for child in resource.declaration["body"].children
        )
    cells = []
    for i, start in enumerate(starts[: MOST_SCALARS + 1]):
        for leaf, (offset, dtype) in zip(leaves(element), layout.scalars.values(), strict=True):
            if leaf.bits:
                raise NotConstant  # a bit-field shares its bytes with others
            if (at := i * layout.size + offset) + dtype.itemsize <= size:
                cells.append(
                    Cell((start + leaf.path).removeprefix("."), Type(leaf.scalar), buffer, at, dtype)
                )
    return resource.declaration.removed()._replace(text=text), cells


def calls(parsed: ParsedDispatch, name: str) -> Iterator[str]:
    """A call of the entry function for each thread."""
    assert parsed.entry
    for group in np.ndindex(parsed.dispatch.groups):
        for index, thread in enumerate(place[::-1] for place in np.ndindex(parsed.threads[::-1])):
            whole = [g * size + t for g, size, t in zip(group, parsed.threads, thread, strict=True)]
            known = {
                "groupindex": [index],
                "groupid": group,
                "groupthreadid": thread,
                "dispatchthreadid": whole,
            }
            arguments = []
            for parameter in parsed.program.parameters(parsed.entry):
                type = parsed.program.declared_type(parameter)
                values = known[parameter.declaration.text.lower().rpartition("sv_")[2]]
                arguments.append(written(type, list(values)[: type.components]))
            yield f"{name}({', '.join(arguments)});"


def returning(cell: Cell, right: Buffers, wrong: Buffers) -> tuple[str, str, str]:
    """A function's type, its result, and that result in IR. Folding may round, so a float is compared."""
    value = cell.value(right)
    if cell.type.floating:
        error = abs(float(value) - float(cell.value(wrong)))
        margin = min(abs(float(value)) / 256, error / 2 if 0 < error < math.inf else math.inf)
        low, high = (written(cell.type, [cell.dtype.type(float(value) + step)]) for step in (-margin, margin))
        is_exact = float(value).is_integer()
        test = f"@ == {cell.literal(right)}" if is_exact else f"@ >= {low} && @ <= {high}"
        return "bool", test.replace("@", cell.expression), "i1 true"
    if cell.type.name == "bool":
        return "bool", cell.expression, f"i1 {'true' if value else 'false'}"
    return (
        str(cell.type),
        cell.expression,
        f"i{8 * cell.dtype.itemsize} {value.astype(f'i{cell.dtype.itemsize}')}",
    )


def as_functions(
    parsed: ParsedDispatch, right: Buffers, wrong: Buffers, bad: Masks
) -> tuple[str, dict[str, Output]]:
    """The shader as a library, and by name a function that returns each of the first wrong outputs.

    Raises `NotConstant`.
    """
    entry, source = parsed.entry, parsed.program.source
    is_small = 0 < parsed.thread_count <= MOST_THREADS and len(parsed.bound) == len(parsed.resources)
    if not entry or not is_small or NEEDS_A_DEVICE.search(source):
        raise NotConstant
    variables = [as_variables(parsed, binding, resource) for binding, resource in parsed.bound.items()]
    cells = [cell for _, some in variables for cell in some]
    if len(cells) > MOST_SCALARS:
        raise NotConstant
    shader, run = unused_name(source, "shader"), unused_name(source, "run")
    parameters = re.sub(r"(?i) : SV_\w+", "", entry.declarator["parameters"].text)
    head = Edit(
        entry.declaration.start, entry.declaration["body"].start, f"static void {shader} {parameters}"
    )
    inputs = "".join(f"{cell.expression} = {cell.literal(parsed.buffers)};" for cell in cells)
    library = edited(source, [head, *(edit for edit, _ in variables)])
    library += f" static void {run}() {{ {inputs} {''.join(calls(parsed, shader))} }}"

    outputs: dict[str, Output] = {}
    for cell in cells:
        is_bad = cell.buffer in bad and bad[cell.buffer][cell.offset :][: cell.dtype.itemsize].any()
        if is_bad and len(outputs) < MOST_CHECKS and np.isfinite(cell.value(right)):
            name = "test_" + "_".join(re.findall(r"\w+", cell.expression))
            type, value, folded = returning(cell, right, wrong)
            function = formatted(f"export {type} {name}() {{ {run}(); return {value}; }}")
            outputs[name] = Output(function, f"ret {folded}")
    if not outputs:
        raise NotConstant
    return formatted(library), outputs


def on_its_own(program: Program, node: Node) -> str:
    """A library whose one function applies the operation to its parameters. Raises `NotConstant`."""
    parts = operands(node)
    result, *types = (replace(program.type_of(each), literal=False) for each in (node, *parts))
    is_operation = node.kind in OPERATIONS and (node.kind != "call_expression" or program.is_intrinsic(node))
    if not is_operation or not parts or not all(type.numeric for type in (result, *types)):
        raise NotConstant
    names = [f"p{i}" for i in range(len(parts))]
    edits = (
        Edit(p.start - node.start, p.end - node.start, name) for p, name in zip(parts, names, strict=True)
    )
    parameters = ", ".join(f"{type} {name}" for type, name in zip(types, names, strict=True))
    return formatted(f"export {result} test({parameters}) {{ return {edited(node.text, edits)}; }}")
