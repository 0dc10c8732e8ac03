"""A test in the course of reduction, and changes to it."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from shaderblame.hlsl.source.dispatch import ParsedDispatch
from shaderblame.hlsl.source.resources import structured_buffer
from shaderblame.hlsl.source.syntax import Node
from shaderblame.hlsl.source.tokens import Edit, edited, tokens, unused_name
from shaderblame.hlsl.types import Type
from shaderblame.model import Binding, Buffers, Kind
from shaderblame.reduce.dead_code import dead_code
from shaderblame.reduce.relayout import rearranged
from shaderblame.reduce.weight import weight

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
    """Equal for the same move at the same place in a later candidate."""
    work_out: Callable[[], Change | None]


def ends(text: str) -> str:
    """A move that failed seldom works after a change deep inside the code that it concerns."""
    return text[:CONTEXT] + text[CONTEXT:][-CONTEXT:]


@dataclass(frozen=True, eq=False)
class Candidate(ParsedDispatch):
    @functools.cached_property
    def dead(self) -> list[Node]:
        return dead_code(self.program, self.dispatch.shader.entry)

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

    def with_source(self, source: str) -> "Candidate":
        return Candidate(
            replace(self.dispatch, shader=replace(self.dispatch.shader, source=source)), self.buffers
        )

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

    def changed(self, change: Change, tidy: bool = False) -> "Candidate":
        """With `tidy`, the code that the change leaves dead goes too."""
        dispatch = replace(
            self.dispatch,
            bindings=self.dispatch.bindings if change.bindings is None else change.bindings,
            groups=change.groups or self.dispatch.groups,
        )
        current = Candidate(dispatch, {**self.buffers, **change.buffers})
        current = current.with_source(edited(self.program.source, change.edits))
        if tidy and (
            dead := dead_code(current.program, dispatch.shader.entry, {node.text for node in self.dead})
        ):
            current = current.with_source(edited(current.source, [node.removed() for node in dead]))
        return current.rebound(self)

    def rebound(self, earlier: "Candidate") -> "Candidate":
        """Bindings and data follow the declarations, which were as in the earlier candidate."""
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
        current = Candidate(replace(self.dispatch, bindings=tuple(bindings), push_constants=pushed), used)
        current.__dict__["program"] = self.program  # the source is the same
        return current


Pass = Callable[[Candidate], Iterable[Change | Deferred]]
"""Proposes changes, boldest first. A proposal may be wrong in any way: the judge decides."""
