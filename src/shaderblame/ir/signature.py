"""The input and output signatures of a vertex or pixel shader, from a module's metadata."""

from typing import Any, NamedTuple

from shaderblame.ir.text.module import Module
from shaderblame.model.resources import SIGNATURE_FIELDS

BOOL, UINT32 = 1, 5
FORMATS = {**dict.fromkeys((2, 4, 6), "int32"), **dict.fromkeys((3, UINT32, 7), "uint32")}
"""How integers are bound, by DXIL's `ComponentType`. Every other type is bound as `float32`."""
CONSTANT_INTERPOLATION = 1


class Element(NamedTuple):
    """One entry of a signature. An array or a matrix has several rows, and each row has its own semantic."""

    semantics: tuple[str, ...]
    component_type: int
    components: int
    system_value: int
    interpolation: int
    register: int
    """Of the first row. It is -1 for a system value that takes no register."""
    first_component: int

    @property
    def format(self) -> str:
        return FORMATS.get(self.component_type, "float32")


class Signature(NamedTuple):
    inputs: tuple[Element, ...] = ()
    outputs: tuple[Element, ...] = ()
    """Both are in the order of the identifiers by which the code refers to them."""

    @property
    def semantics(self) -> list[str]:
        return [semantic for element in self.inputs + self.outputs for semantic in element.semantics]

    def declaration(self, semantic: str) -> tuple[int, ...]:
        """The `SIGNATURE_FIELDS` of a semantic as an input, and then as an output."""

        def fields(elements: tuple[Element, ...]) -> tuple[int, ...]:
            for element in elements:
                if semantic in element.semantics:
                    row = element.semantics.index(semantic)
                    return element._replace(register=element.register + row)[1:]
            return (0,) * len(SIGNATURE_FIELDS)

        return fields(self.inputs) + fields(self.outputs)


def read_signature(module: Module) -> Signature | None:
    """None if the module does not record it, which is so for Clang's IR before version 24."""
    if entries := module.metadata("!dx.entryPoints"):
        inputs, outputs, *_ = entries[0][2] or (None, None)
    elif entries := module.metadata("!dx.semantic.signatures"):
        _, inputs, outputs, *_ = entries[0]
    else:
        return None
    return Signature(_elements(inputs), _elements(outputs))


def _elements(records: Any) -> tuple[Element, ...]:
    def element(record: Any) -> Element:
        _, name, type_, system_value, indices, interpolation, _, components, register, first, *_ = record
        semantics = tuple(f"{name.upper()}{index}" for index in indices)
        # A bool is passed as a 32-bit integer, whichever of the two a compiler calls it.
        type_ = UINT32 if type_ == BOOL else type_
        return Element(semantics, type_, components, system_value, interpolation, register, first)

    return tuple(map(element, sorted(records or (), key=lambda record: record[0])))
