"""A test in the course of reduction, and changes to it."""

import functools
import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shaderblame.model import Binding, Buffers, Dispatch, Kind, Test
from shaderblame.reduce.dead_code import dead_code
from shaderblame.reduce.effects import Effects
from shaderblame.reduce.hlsl_types import Type, integer_value
from shaderblame.reduce.layout import rearranged
from shaderblame.reduce.program import Program
from shaderblame.reduce.resources import Resource, declared_resources, structured_buffer
from shaderblame.reduce.symbols import Symbol
from shaderblame.reduce.syntax import Node
from shaderblame.reduce.tokens import Edit, edited, spaced, tokens, unused_name
from shaderblame.reduce.weight import weight

NUMTHREADS = re.compile(r"(?i)\[ numthreads \( (.+?) , (.+?) , (.+?) \) \]")
CONTEXT = 16
PLAINEST_TYPES = ("int", "uint", "float")


@dataclass(frozen=True, slots=True)
class Change:
    edits: Sequence[Edit] = ()
    buffers: Buffers = field(default_factory=dict)
    """New contents for some buffers."""
    bindings: tuple[Binding, ...] | None = None
    groups: tuple[int, int, int] | None = None


@dataclass(frozen=True, slots=True)
class Deferred:
    """A change that is costly to work out."""

    identity: Hashable
    """Equal for the same move at the same place in a later draft."""
    work_out: Callable[[], Change | None]


def ends(text: str) -> str:
    """A move that failed seldom works after a change deep inside the code that it concerns."""
    return text[:CONTEXT] + text[CONTEXT:][-CONTEXT:]


@dataclass(frozen=True, eq=False)
class Draft:
    dispatch: Dispatch
    buffers: Buffers

    @property
    def source(self) -> str:
        return self.dispatch.shader.source

    @property
    def native_half(self) -> bool:
        return "-enable-16bit-types" in self.dispatch.shader.flags

    @property
    def test(self) -> Test:
        return Test(self.buffers, (self.dispatch,), ())

    @property
    def key(self) -> object:
        return self.dispatch, tuple(self.buffers.items())

    @functools.cached_property
    def program(self) -> Program:
        return Program(spaced(self.source))

    @functools.cached_property
    def effects(self) -> Effects:
        return Effects(self.program)

    @functools.cached_property
    def dead(self) -> list[Node]:
        return dead_code(self.program, self.dispatch.shader.entry)

    @property
    def entry(self) -> Symbol | None:
        return self.program.function(self.dispatch.shader.entry)

    @functools.cached_property
    def values(self) -> list[Node]:
        """The expressions that are only read. Later statements come first, as they depend on more."""
        read = [node for node in self.program.expressions if node not in self.effects.places]
        return sorted(read, key=lambda node: -(node.statement or node).start)

    @functools.cached_property
    def resources(self) -> list[Resource]:
        return declared_resources(self.program)

    @functools.cached_property
    def bound(self) -> dict[Binding, Resource]:
        """The bindings whose declarations name their slots."""
        return {b: r for b in self.dispatch.bindings for r in self.resources if r.is_bound_by(b)}

    @property
    def threads(self) -> tuple[int, ...]:
        """In a group. Empty unless the source gives plain numbers."""
        found = NUMTHREADS.search(self.program.source)
        counts = tuple(integer_value(text) or 0 for text in found.groups()) if found else ()
        return counts if all(counts) else ()

    @functools.cached_property
    def size(self) -> tuple[int, ...]:
        """Every step makes this smaller, so reduction ends."""
        words = tokens(self.source)
        data = b"".join(self.buffers.values())
        numbers = [word for word in words if word[0].isdigit()]
        types = [node.text for node in self.program.root.find("primitive_type")]
        return (
            weight(self.program),
            len(words),
            self.thread_count,
            sum(len(name) - (name in PLAINEST_TYPES) for name in types),
            len(data),
            sum(len(number) + (number not in ("0", "1")) + (number != "0") for number in numbers),
            len(data) - data.count(0),
        )

    def place(self, part: Node | Edit) -> tuple[str, str, str]:
        """With enough on either side to tell it from others like it."""
        source, start, end = self.program.source, part.start, part.end
        return source[max(start - CONTEXT, 0) : start], ends(source[start:end]), source[end : end + CONTEXT]

    def scalar_type(self, binding: Binding) -> np.dtype:
        """How to read a binding's data."""
        resource = self.bound.get(binding)
        layout = resource and resource.layout(self.program, self.dispatch.shader.flags)
        if layout and not binding.kind.typed and len(kinds := {t for _, t in layout.scalars.values()}) == 1:
            return kinds.pop()
        return np.dtype(binding.format)

    def with_source(self, source: str) -> "Draft":
        return Draft(
            replace(self.dispatch, shader=replace(self.dispatch.shader, source=source)), self.buffers
        )

    @property
    def thread_count(self) -> int:
        return math.prod(self.dispatch.groups) * math.prod(self.threads)

    def new_buffer(self, kind: Kind, element: Type, stem: str, data: bytes) -> tuple[str, Change]:
        """The name of a new structured buffer, and the change that declares and binds it."""
        bindings = self.dispatch.bindings
        name = unused_name(" ".join([self.source, *self.buffers]), stem)
        slot = max(
            (
                n + len(b.buffers)
                for b in bindings
                for n in (b.register or 0, b.vulkan_binding or 0, b.counter_binding or 0)
            ),
            default=0,
        )
        declaration, binding = structured_buffer(kind, element, name, slot, self.native_half)
        place = next(
            (item.start for item in self.program.root.children if item.find("function_definition")), 0
        )
        return name, Change([Edit(place, place, declaration)], {name: data}, (*bindings, binding))

    def changed(self, change: Change, tidy: bool = False) -> "Draft":
        """With `tidy`, the code that the change leaves dead goes too."""
        dispatch = replace(
            self.dispatch,
            bindings=self.dispatch.bindings if change.bindings is None else change.bindings,
            groups=change.groups or self.dispatch.groups,
        )
        draft = Draft(dispatch, {**self.buffers, **change.buffers})
        draft = draft.with_source(edited(self.program.source, change.edits))
        if tidy and (
            dead := dead_code(draft.program, dispatch.shader.entry, {node.text for node in self.dead})
        ):
            draft = draft.with_source(edited(draft.source, [node.removed() for node in dead]))
        return draft.rebound(self)

    def rebound(self, earlier: "Draft") -> "Draft":
        """Bindings and data follow the declarations, which were as in the earlier draft."""
        bindings, buffers = [], dict(self.buffers)
        for binding in self.dispatch.bindings:
            before, now = earlier.bound.get(binding), self.bound.get(binding)
            old = before and before.layout(earlier.program, earlier.dispatch.shader.flags)
            new = now and now.layout(self.program, self.dispatch.shader.flags)
            if old and new and old.scalars != new.scalars:
                buffers |= {name: rearranged(self.buffers[name], old, new) for name in binding.buffers}
                first = next(iter(new.scalars.values()))[1]
                channels = len(new.scalars) if binding.kind.typed else 1
                binding = replace(
                    binding, stride=binding.stride and new.size, format=first.name, channels=channels
                )
            if now or not before:
                bindings.append(binding)
        used = {name: buffers[name] for binding in bindings for name in binding.buffers + binding.counters}
        pushed = self.dispatch.push_constants if "push_constant" in self.source else b""
        draft = Draft(replace(self.dispatch, bindings=tuple(bindings), push_constants=pushed), used)
        draft.__dict__["program"] = self.program  # the source is the same
        return draft


Pass = Callable[[Draft], Iterable[Change | Deferred]]
"""Proposes changes, boldest first. A proposal may be wrong in any way: the judge decides."""
