"""A whole program, and the test that one or several of them make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shaderblame.hlsl.packing import ROW
from shaderblame.model import Binding, Dispatch, Kind, Shader, Test
from shaderblame.model.compare import ExpectedTensor
from shaderblame.model.resources import Address, Extent, Sampler
from shaderblame.suites.random.tree.layout import LeafOffsets
from shaderblame.suites.random.tree.machine import Machine, run_block
from shaderblame.suites.random.tree.nodes import Block, Expression, Node, Value, children
from shaderblame.suites.random.tree.printer import Printer, indented
from shaderblame.suites.random.tree.resources import SAMPLER, ResourceVariable
from shaderblame.suites.random.tree.scalars import DTYPES
from shaderblame.suites.random.tree.types import leaves, traits

SMALLEST_WAVE = 4
UNWRITTEN = 77
NEAREST = Sampler(linear_min=False, linear_mag=False, address=(Address.REPEAT,) * 3)


@dataclass(frozen=True)
class Settings(Node):
    """What the programs of one shader have in common."""

    threads: int = 1
    wave_size: int = 0
    """If set, the shader asks for it. Otherwise its wave operations mean the same at every size."""
    options: tuple[str, ...] = ()

    def features(self) -> Iterator[str]:
        yield from (*self.options, *["threads"] * (self.threads > 1), *["WaveSize"] * bool(self.wave_size))

    def simpler(self) -> Iterator["Settings"]:
        yield from (Settings(threads, 0, self.options) for threads in (1, 2, 4) if threads < self.threads)
        for option in self.options:
            yield replace(self, options=tuple(other for other in self.options if other != option))

    def machine(self) -> Machine:
        return Machine(self.threads, self.wave_size or SMALLEST_WAVE)


@dataclass(eq=False)
class RandomProgram(Node):
    settings: Settings
    body: Block

    def run(self) -> Machine:
        """Raises `Undefined`."""
        machine = self.settings.machine()
        run_block(self.body, machine.threads)
        return machine


def features_of(root: Node) -> frozenset[str]:
    if root.known_features is None:
        own = frozenset(root.features()) | (traits(root.type) if isinstance(root, Expression) else set())
        vars(root)["known_features"] = own.union(*map(features_of, children(root)))
    return root.known_features  # type: ignore[return-value]


class Assembly:
    """Programs with the same settings, one after another in one shader. Raises `Invalid`."""

    def __init__(self, name: str, programs: Sequence[RandomProgram]) -> None:
        self.programs, self.settings = programs, programs[0].settings
        self.printer = printer = Printer(self.settings.threads)
        body = []
        self.resources: list[dict[str, ResourceVariable]] = []
        for number, program in enumerate(programs):
            printer.suffix, printer.resources = f"_{number}" * (len(programs) > 1), {}
            lines = printer.block(program.body, "thread")
            body += indented(["{", *lines, "}"]) if programs[1:] else lines
            self.resources.append(printer.resources)
        head = [f"StructuredBuffer<{s}> In_{s} : {printer.register(f'In_{s}', 't')};" for s in printer.inputs]
        head += [
            f"RWStructuredBuffer<{s}> Out_{s} : {printer.register(f'Out_{s}', 'u')};" for s in printer.outputs
        ]
        head += [line for lines in printer.declarations.values() for line in lines]
        wave_size, uses_thread = self.settings.wave_size, any("thread" in line for line in body)
        head += [f"[WaveSize({wave_size})]"] * bool(wave_size)
        head += [f"[numthreads({self.settings.threads}, 1, 1)]"]
        head += [f"void main({'uint thread : SV_GroupIndex' * uses_thread}) {{"]
        flags = ("-enable-16bit-types", "-fvk-use-dx-layout", *self.settings.options)
        source = "\n".join([*head, *body, "}", ""])
        self.shader = Shader(name, source, (), flags, "cs_6_6" if wave_size else "cs_6_5")

    def test(self) -> Test:
        """A check's `number` is its program's. Raises `Undefined`."""
        buffers: dict[str, bytes] = {}
        bindings, checks = [], []

        def bind(name: str, kind: Kind, data: bytes, **details: object) -> None:
            number, buffers[name] = self.printer.registers[name], data
            bindings.append(Binding(kind, (name,), number, vulkan_binding=number, **details))  # type: ignore[arg-type]

        def bind_numbers(name: str, kind: Kind, scalar: str, numbers: Value) -> None:
            dtype = DTYPES[scalar]
            bind(name, kind, np.array(numbers, dtype).tobytes(), stride=dtype.itemsize, format=dtype.name)

        for scalar, numbers in self.printer.inputs.items():
            bind_numbers(f"In_{scalar}", Kind.STRUCTURED, scalar, numbers)
        for scalar, count in self.printer.outputs.items():
            bind_numbers(f"Out_{scalar}", Kind.RW_STRUCTURED, scalar, [UNWRITTEN] * count)
        for name in (name for name in self.printer.registers if name.startswith(SAMPLER)):
            bind(name, Kind.SAMPLER, b"", sampler=NEAREST)

        written = dict.fromkeys(self.printer.outputs, 0)
        for number, (program, resources) in enumerate(zip(self.programs, self.resources, strict=True)):
            machine = program.run()
            for scalar in machine.threads[0].outputs:
                values = np.array([thread.outputs[scalar] for thread in machine.threads], DTYPES[scalar])
                start = written[scalar]
                written[scalar] += values.size
                expected = np.concatenate([np.zeros(start, values.dtype), values.T.ravel()])
                others = np.arange(expected.size) < start if start else None
                checks.append(ExpectedTensor(f"Out_{scalar}", expected, number=number, ignored=others))
            for name, resource in resources.items():
                first = resource.initial.of_thread(0)  # type: ignore[union-attr]
                data = self.contents(resource, first)
                bind(name, resource.kind, data.tobytes(), format=data.dtype.name, **view_of(resource))
                if resource.writable:
                    last = self.contents(resource, machine.shared.get(resource.name, first))
                    checks.append(ExpectedTensor(name, last, number=number))
        return Test(buffers, (Dispatch(self.shader, tuple(bindings)),), tuple(checks))

    def contents(self, resource: ResourceVariable, value: Value) -> np.ndarray:
        """The words of its buffer. All padding is zero, so copies of it change nothing."""
        layout = LeafOffsets(resource.kind is Kind.CONSTANT, "-Zpr" in self.settings.options).add(
            resource.type
        )
        length = layout.size + -layout.size % (
            ROW if layout.in_rows else 1 if resource.kind.structured else 4
        )
        data = np.zeros(length, np.uint8)
        dtypes = {DTYPES[leaf.scalar] for leaf in leaves(resource.type)}
        for (_, scalar, *_), offset, number in zip(leaves(resource.type), layout.offsets, value, strict=True):
            place = slice(offset, offset + DTYPES[scalar].itemsize)
            stored = number * (2 if scalar == "bool" and resource.loose_bools else 1)
            data[place] = np.array([stored], DTYPES[scalar]).view(np.uint8)
        word = np.dtype(f"u{min(4, *(d.itemsize for d in dtypes))}") if len(dtypes) > 1 else dtypes.pop()
        return data.view(word)


def view_of(resource: ResourceVariable) -> dict[str, object]:
    kind, sizes = resource.kind, resource.type.lengths[::-1]
    if kind.structured:
        return {"stride": resource.stride}
    view: dict[str, object] = {"channels": resource.element.components} if kind.typed else {}
    if kind.axes:
        view["extent"] = Extent(*sizes[: kind.axes])._replace(layers=sizes[-1] if kind.layered else 1)
    return view
