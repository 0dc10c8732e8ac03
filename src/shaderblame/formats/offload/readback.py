"""Get every bit of a pipeline's outputs from an offloader.

It prints integers exactly and floats to six digits, and a typed buffer's format cannot be changed. But the
report of a failed Result has the bit patterns. So where floats come back, every output gets a Result that
must fail: a comparison with a buffer of another size.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.lifting import unique
from shaderblame.formats.offload.nodes import YamlNode, first_document
from shaderblame.formats.offload.pipeline import Buffer, Comparison, Pipeline, Rule
from shaderblame.formats.offload.reader import read_data

FAILURE = re.compile(
    r"^Got:\s*^(---$.*?^\.\.\.$).*?"
    r"^Full Hex representation of Actual Buffer Values:((?:\s*-?\s*\[[^\]]*\])+)",
    re.MULTILINE | re.DOTALL,
)


class Contents(NamedTuple):
    entries: list[bytes]
    counters: list[int]


def is_float(buffer: Buffer) -> bool:
    return buffer.format.startswith("Float")


def revealing(pipeline: Pipeline, outputs: Sequence[Buffer]) -> Pipeline:
    if not any(map(is_float, outputs)):
        return pipeline
    taken = {buffer.name for buffer in pipeline.buffers}
    decoys, results = [], []
    for buffer in outputs:
        size = scalars.scalar_size(buffer.format)
        size *= 2 if size == len(buffer.entries[0]) else 1
        decoys.append(Buffer(unique("Decoy", taken), buffer.format, (bytes(size),)))
        rule = Rule.ULP if is_float(buffer) else Rule.EXACT
        results.append(Comparison(buffer.name, buffer.name, decoys[-1].name, rule))
    return replace(pipeline, buffers=(*pipeline.buffers, *decoys), results=tuple(results))


def read_output(node: YamlNode) -> tuple[str, Contents]:
    fields = node.mapping()
    rows = fields["Data"].items() if "ArraySize" in fields else [fields["Data"]]
    counters = [fields["Counter"]] if "Counter" in fields else fields.get("Counters", YamlNode(0, "")).items()
    format = fields["Format"].text()
    entries = [] if format.startswith("Float") else [read_data(row, format) for row in rows]
    return fields["Name"].text(), Contents(entries, [counter.integer() for counter in counters])


def from_pipeline(text: str) -> dict[str, Contents]:
    return dict(map(read_output, first_document(text).mapping()["Buffers"].items()))


def from_failures(text: str) -> dict[str, Contents]:
    outputs = {}
    for document, patterns in FAILURE.findall(text):
        name, output = read_output(node := first_document(document))
        size = scalars.scalar_size(node.mapping()["Format"].text())
        rows = (re.findall(r"[^\s,]+", row) for row in re.findall(r"\[([^\]]*)\]", patterns))
        entries = output.entries or [
            b"".join(int(p, 16).to_bytes(size, "little") for p in row) for row in rows
        ]
        outputs[name] = output._replace(entries=entries)
    return outputs
