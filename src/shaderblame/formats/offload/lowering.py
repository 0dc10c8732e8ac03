"""A pipeline as a test of our model, and its buffers back again."""

from dataclasses import replace

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.errors import Refused
from shaderblame.formats.offload.pipeline import Buffer, Pipeline, PipelineResource, RootKind, RootParameter
from shaderblame.formats.offload.rules import RuleCheck
from shaderblame.model import Binding, Buffers, Dispatch, Extent, Kind, Shader, Target, Test

COUNTER, SAMPLER = ".counter", "sampler "
SPECIALIZATION_TYPES = {
    "Bool": "bool",
    "Int16": "int16",
    "UInt16": "uint16",
    "Int32": "int32",
    "UInt32": "uint32",
    "Float32": "float",
    "Float64": "double",
}


def entry_names(buffer: Buffer) -> tuple[str, ...]:
    count = len(buffer.entries)
    return (buffer.name,) if count == 1 else tuple(f"{buffer.name}[{i}]" for i in range(count))


def contents_of(pipeline: Pipeline) -> dict[str, bytes]:
    return {
        name: data
        for buffer in reversed(pipeline.buffers)
        for name, data in zip(entry_names(buffer), buffer.entries, strict=True)
    }


def lower(pipeline: Pipeline, shader: Shader, target: Target) -> Test:
    """The test that runs the pipeline with that shader. Raises `Refused`."""
    buffers = contents_of(pipeline)
    bindings = unaliased(bind_all(pipeline, target), buffers)
    buffers |= {name: bytes(4) for binding in bindings for name in binding.counters}
    buffers |= {binding.buffers[0]: b"" for binding in bindings if binding.sampler}
    dispatch = Dispatch(shader, bindings, pipeline.groups)
    if target is Target.SPIRV:
        dispatch = replace(dispatch, push_constants=push_block(pipeline), specialization=specialize(pipeline))
    return Test(buffers, (dispatch,), rule_checks(pipeline))


def rule_checks(pipeline: Pipeline) -> tuple[RuleCheck, ...]:
    checks = []
    for number, comparison in enumerate(pipeline.results):
        actual, expected = pipeline.buffer(comparison.actual), pipeline.buffer(comparison.expected)
        image = (actual.extent.height, actual.extent.width, actual.channels) if actual.extent.width else None
        names = entry_names(actual), entry_names(expected)
        checks.append(
            RuleCheck(comparison, expected.format, *names, number, None if actual.stride else image)
        )
    return tuple(checks)


def with_contents(pipeline: Pipeline, contents: Buffers) -> Pipeline:
    def filled(buffer: Buffer) -> Buffer:
        names = entry_names(buffer)
        counters = (contents[name + COUNTER] for name in names if name + COUNTER in contents)
        return replace(
            buffer,
            entries=tuple(contents[name] for name in names),
            counters=tuple(int.from_bytes(counter, "little") for counter in counters),
        )

    return replace(
        pipeline, buffers=tuple(filled(b) if b is pipeline.buffer(b.name) else b for b in pipeline.buffers)
    )


def bind(
    pipeline: Pipeline, resource: PipelineResource, root_slot: tuple[str, int, int], set: int = 0
) -> Binding:
    kind, sampler = resource.kind, dict(pipeline.samplers).get(resource.name)
    is_sampler = kind is Kind.SAMPLER
    buffer = (
        Buffer(SAMPLER + resource.name, "Hex32", (b"",)) if is_sampler else pipeline.buffer(resource.name)
    )
    names = entry_names(buffer)
    return Binding(
        kind,
        names,
        resource.register,
        resource.space,
        resource.binding,
        set,
        buffer.element_size if kind.structured else 0,
        scalars.FORMATS[buffer.format],
        buffer.channels,
        tuple(name + COUNTER for name in names if resource.has_counter),
        resource.counter_binding,
        resource.heap_index,
        root_slot if resource.heap_index is None and not kind.by_semantic else None,
        extent=buffer.extent if kind.axes else Extent(),
        sampler=sampler if is_sampler else None,
        semantic=resource.semantic,
    )


def bind_all(pipeline: Pipeline, target: Target) -> list[Binding]:
    bindings, sets = [], enumerate(pipeline.sets)
    parameters = pipeline.root_parameters or (RootParameter(RootKind.TABLE),) * len(pipeline.sets)
    for place, parameter in enumerate(parameters):
        if parameter.resource is None:
            (number, resources), offset = next(sets), 0
            for resource in resources:
                bindings.append(bind(pipeline, resource, (parameter.kind, place, offset), number))
                offset += len(bindings[-1].buffers) if resource.heap_index is None else 0
        elif target is Target.DXIL:
            bindings.append(bind(pipeline, parameter.resource, (parameter.kind, place, 0)))
            if len(bindings[-1].buffers) > 1:
                what = "constant" if parameter.kind is RootKind.CONSTANT else "descriptor"
                raise Refused(f"Root {what} cannot refer to resource arrays.")
    return bindings + [bind(pipeline, resource, ("", 0, 0)) for resource in pipeline.semantics]


def unaliased(bindings: list[Binding], buffers: dict[str, bytes]) -> tuple[Binding, ...]:
    """Each resource has its own copy of its buffer, and the last that is writable is read back."""
    owners = {b.buffers: place for place, b in enumerate(bindings) if b.kind.writable}
    for place, binding in enumerate(bindings):
        if owners.get(binding.buffers, place) != place:
            copies = {f"{name}.copy{place}": buffers[name] for name in binding.buffers}
            counters = tuple(name + COUNTER for name in copies if binding.counters)
            bindings[place] = replace(binding, buffers=tuple(copies), counters=counters)
            buffers |= copies
    return tuple(bindings)


def push_block(pipeline: Pipeline) -> bytes:
    block = bytearray(max((value.offset + len(value.data) for value in pipeline.push_values), default=0))
    for value in pipeline.push_values:
        block[value.offset : value.offset + len(value.data)] = value.data
    return bytes(block)


def specialize(pipeline: Pipeline) -> tuple[tuple[int, bytes], ...]:
    values = {}
    for constant in pipeline.specialization:
        if constant.id in values:
            raise Refused(
                f"Test configuration contains multiple entries for specialization constant ID {constant.id}."
            )
        if constant.format not in SPECIALIZATION_TYPES:
            raise Refused(f"Unsupported specialization constant type {constant.format}")
        try:
            if constant.format == "Bool":
                scalars.parse_integer(constant.value, bits=1)
            values[constant.id] = scalars.parse(constant.value, constant.format)
        except ValueError:
            kind = SPECIALIZATION_TYPES[constant.format]
            raise Refused(f"Invalid {kind} value for specialization constant '{constant.value}'") from None
    return tuple(values.items())
