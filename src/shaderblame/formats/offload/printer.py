"""Print a pipeline in the layout of LLVM's YAML library, on which FileCheck lines depend."""

import json
import re
from collections.abc import Iterator
from typing import Any

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.pipeline import (
    COMPUTE,
    NO_EXTENT,
    Buffer,
    Comparison,
    Pipeline,
    PipelineResource,
    RootKind,
    RootParameter,
    Rule,
)
from shaderblame.formats.offload.textures import extent_tree, sampler_tree

KEY_WIDTH = 17
WRAP_COLUMN = 70
PLAIN = re.compile(r"[\w.+-]+(?: [\w.+-]+)*")

Tree = dict[str, Any]
"""A tuple in it is a flow sequence, and None is a key that is left out."""


def print_pipeline(pipeline: Pipeline) -> str:
    """The pipeline as the offloader prints it after a run."""
    return document(pipeline_tree(pipeline, source=False))


def print_buffer(buffer: Buffer) -> str:
    return document(buffer_tree(buffer, source=False))


def write_pipeline(pipeline: Pipeline) -> str:
    """The pipeline for a test file. Reading it back gives the same pipeline."""
    return document(pipeline_tree(pipeline, source=True), key_width=0)


def document(tree: Tree, key_width: int = KEY_WIDTH) -> str:
    return "\n".join(["---", *lines(tree, "", key_width), "...", ""])


def lines(value: Any, lead: str, key_width: int) -> Iterator[str]:
    """`lead` starts the first line, and is as wide as the indent of the others."""
    indent = " " * len(lead)
    if isinstance(value, tuple):
        yield from flow(value, lead)
    elif not value and isinstance(value, list | dict):
        yield f"{lead}{value}"
    elif isinstance(value, list):
        for item in value:
            yield from lines(item, indent + "- ", key_width)
    elif isinstance(value, dict):
        for key, item in value.items():
            if item is None:
                continue
            if item and isinstance(item, list | dict):
                yield f"{lead}{key}:"
                yield from lines(item, indent + "  ", key_width)
            else:
                yield from lines(item, lead + f"{key}: ".ljust(key_width), key_width)
            lead = indent
    else:
        text = str(value)
        yield lead + (text if PLAIN.fullmatch(text) and text != "-" else json.dumps(text, ensure_ascii=False))


def flow(items: tuple[Any, ...], lead: str) -> Iterator[str]:
    line = lead + "[ "
    for place, item in enumerate(items):
        line += ", " if place else ""
        if len(line) > WRAP_COLUMN:
            yield line.rstrip()
            line = " " * (len(lead) + 2)
        line += str(item)
    yield line + " ]"


def pipeline_tree(pipeline: Pipeline, source: bool) -> Tree:
    constants = [{"ConstantID": c.id, "Type": c.format, "Value": c.value} for c in pipeline.specialization]
    semantics = [{"Name": r.name, "Kind": r.kind, "Semantic": r.semantic} for r in pipeline.semantics]
    roots = [root_tree(parameter) for parameter in pipeline.root_parameters]
    # The offloader prints no push constant's data, so a CHECK line cannot match it by accident.
    push = [
        {
            "Format": value.format,
            "Offset": value.offset,
            "Data": tuple(scalars.exact(value.data, value.format) if source else ()),
        }
        for value in pipeline.push_values
    ]
    return {
        "Shaders": [
            {"Stage": pipeline.stage, "Entry": pipeline.entry, "SpecializationConstants": constants or None}
        ],
        "RuntimeSettings": {"DirectX": {"RootParameters": roots}} if roots else None,
        "Buffers": [buffer_tree(buffer, source) for buffer in pipeline.buffers],
        "Samplers": [sampler_tree(*sampler) for sampler in pipeline.samplers] or None,
        "Results": [comparison_tree(comparison) for comparison in pipeline.results] or None,
        "DescriptorSets": [{"Resources": list(map(resource_tree, resources))} for resources in pipeline.sets],
        "Semantics": None if pipeline.stage == COMPUTE else semantics,
        "PushConstants": [{"Stage": "Compute", "Values": push}] if push else None,
        "DispatchParameters": {"DispatchGroupCount": pipeline.groups},
    }


def buffer_tree(buffer: Buffer, source: bool) -> Tree:
    count = len(buffer.entries)
    tree: Tree = {
        "Name": buffer.name,
        "Format": buffer.format,
        "Channels": buffer.channels if buffer.channels != 1 else None,
        "Stride": buffer.stride or None,
        "ArraySize": count if count > 1 else None,
    }
    if buffer.counters and not source:
        tree |= {"Counter": buffer.counters[0]} if count == 1 else {"Counters": buffer.counters}
    if source and (fill := fill_tree(buffer)):
        tree |= fill
    else:
        show = scalars.exact if source else scalars.printed
        data = [tuple(show(entry, buffer.format)) for entry in buffer.entries]
        tree["Data"] = data if count > 1 else data[0]
    if buffer.extent != NO_EXTENT or not source:
        tree["OutputProps"] = extent_tree(buffer.extent)
    return tree


def fill_tree(buffer: Buffer) -> Tree | None:
    """`FillSize` and `FillValue`, if the buffer repeats one scalar."""
    size, first = len(buffer.entries[0]), buffer.entries[0][: scalars.scalar_size(buffer.format)]
    if size <= len(first) or set(buffer.entries) != {(first * -(-size // len(first)))[:size]}:
        return None
    return {"FillSize": size, "FillValue": scalars.exact(first, buffer.format)[0] if any(first) else None}


def comparison_tree(comparison: Comparison) -> Tree:
    return {
        "Result": comparison.label,
        "Rule": comparison.rule,
        "Actual": comparison.actual,
        "Expected": comparison.expected,
        "ULPT": comparison.ulps if comparison.rule is Rule.ULP else None,
        "Epsilon": comparison.epsilon if comparison.rule is Rule.EPSILON else None,
        "DenormMode": comparison.denorm_mode if comparison.denorm_mode != "Any" else None,
        "ZeroTolerance": comparison.zero_tolerance or None,
    }


def resource_tree(resource: PipelineResource) -> Tree:
    directx = {"Register": resource.register, "Space": resource.space}
    vulkan = {"Binding": resource.binding, "CounterBinding": resource.counter_binding}
    return {
        "Name": resource.name,
        "Kind": resource.kind,
        "HasCounter": "true" if resource.has_counter else None,
        "DirectXBinding": None if resource.register is None else directx,
        "VulkanBinding": None if resource.binding is None else vulkan,
        "HeapIndex": resource.heap_index,
    }


def root_tree(parameter: RootParameter) -> Tree:
    if parameter.resource is None:
        return {"Kind": parameter.kind}
    if parameter.kind is RootKind.CONSTANT:
        return {"Kind": parameter.kind, "Name": parameter.resource.name}
    return {"Kind": parameter.kind, "Resource": resource_tree(parameter.resource)}
