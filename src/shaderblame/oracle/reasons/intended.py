"""Where HLSL 202x, or Clang, differs from DXC on purpose."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.source.syntax import wrapped
from shaderblame.hlsl.source.tokens import Edit, spaced
from shaderblame.hlsl.types import integer_value
from shaderblame.model import Fault, Target
from shaderblame.model.tests import Masks, common
from shaderblame.oracle.difference import Difference, Excuse
from shaderblame.oracle.reasons.rewriting import Rewrite, as_the_accused_reads_it, first_deciding

INTENDED = "an intended difference"
LAYOUTS = ("-fvk-use-scalar-layout", "-fvk-use-dx-layout", "-fvk-use-gl-layout")
MINIMUM_PRECISION = re.compile(r"\bmin1[026](?=float|int|uint)")


def conditional_code(difference: Difference) -> Iterator[Excuse]:
    """The shader asks which compiler it meets."""
    if "__" not in difference.shader.source or not difference.oracle.dxc:
        return
    with suppress(Fault):
        theirs = preprocess(difference.shader, difference.target, difference.trusted.compiler).source.split(
            "\n"
        )
        ours = difference.parsed.source.split("\n")
        pairs = enumerate(zip(map(spaced, ours), map(spaced, theirs), strict=False), 1)
        if line := next((number for number, (a, b) in pairs if a != b), 0):
            decided = difference.sides_with_accused(difference.outputs_of(difference.literal))
            yield Excuse(f"{INTENDED}: the preprocessor gives each compiler other code", decided, line)


def literals(difference: Difference) -> Iterator[Excuse]:
    """Also whatever else differs between HLSL 2021 and 202x."""
    seen = difference.as_written
    if not (difference.literal_flags and seen and (decided := difference.sides_with_accused(seen.buffers))):
        return
    if not (
        decided := common(decided, difference.moved(difference.outputs_of(difference.by_dxc()), seen.buffers))
    ):
        return
    program = difference.parsed.program
    plain = (n for n in program.expressions if n.kind == "number_literal" and program.type_of(n).literal)
    typed = [
        Rewrite(node.start, [node.becomes(f"int ( {node.text} )" if number is not None else f"{node.text}f")])
        for node in plain
        if (number := integer_value(node.text)) is None or number < 1 << 31
    ]

    def decides(edits: list[Edit]) -> Masks:
        return difference.sides_with_accused(difference.outputs_of(difference.by_dxc(edits)))

    def line() -> int:
        explained = decides([edit for rewrite in typed for edit in rewrite.edits])
        return first_deciding(difference, typed, decides) if explained else 0

    yield Excuse(
        f"{INTENDED}: HLSL 202x, whose literals have 32 bits, gives this value with DXC too", decided, line
    )


def narrow_integers(difference: Difference) -> list[Excuse]:
    program = difference.parsed.program
    promoted = [
        Rewrite(node.start, wrapped([(node, "( int ) (", ")")]))
        for node in difference.parsed.values
        if node.parent.kind in ("binary_expression", "unary_expression")
        and (type := program.type_of(node)).name.endswith("int16_t")
        and not type.shape
    ]
    return as_the_accused_reads_it(difference, f"{INTENDED}: 16-bit integers are promoted to int", promoted)


def minimum_precision(difference: Difference) -> list[Excuse]:
    found = MINIMUM_PRECISION.finditer(source := difference.parsed.program.source)
    names = (re.compile(r"\w+").match(source, prefix.start()) for prefix in found)
    widened = [Rewrite(name.start(), [Edit(*name.span(), name[0][5:])]) for name in names if name]
    reason = "left open by the language: a minimum-precision type may have more bits"
    return as_the_accused_reads_it(difference, reason, widened)


def vulkan_layouts(difference: Difference) -> Iterator[Excuse]:
    """Unless the test chooses one, each compiler has its own default."""
    if difference.target is not Target.SPIRV or set(LAYOUTS) & set(difference.shader.flags):
        return
    for layout in LAYOUTS[:2]:
        with suppress(Fault):
            outputs = difference.oracle.outputs(difference.test, difference.trusted._replace(flags=(layout,)))
            if decided := difference.sides_with_accused(outputs):
                reason = f"{INTENDED}: the default layout of buffers on Vulkan. DXC agrees under {layout}"
                yield Excuse(reason, decided)


def spare_channels(difference: Difference) -> Iterator[Excuse]:
    """On Vulkan, a store may leave anything in the channels that the shader's type lacks."""
    for binding, resource in difference.parsed.bound.items() if difference.target is Target.SPIRV else ():
        used = resource.type.element.components if resource.type.element else binding.channels
        if binding.kind.typed and binding.kind.writable and used < binding.channels:
            width = np.dtype(binding.format).itemsize
            places = {name: np.arange(len(difference.expected[name])) for name in binding.buffers}
            spare = {name: place // width % binding.channels >= used for name, place in places.items()}
            yield Excuse("left open by the language: a channel that the shader's type lacks", spare)
