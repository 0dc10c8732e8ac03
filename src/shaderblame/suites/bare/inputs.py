"""Draw the inputs of a shader that nobody wrote a test for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderblame.formats.offload.errors import unsupported
from shaderblame.model import Binding, Dispatch, Extent, Kind, Sampler, Shader, Test
from shaderblame.model.resources import Address
from shaderblame.suites.bare.interface import Field, Interface, Slot
from shaderblame.suites.bare.settings import LARGEST_RESOURCES, MOST_THREADS, Settings, listed

USUAL_BYTES = 128 << 10
"""The most that a buffer gets unless its size is pinned."""
PUSHED = re.compile(r"vk::push_constant\s*\]\][^;:]*?(\w+)\s*[;:]")
"""DXIL has such a variable as a constant buffer."""
LAYERS, MIPS = 4, 3
EDGE_SHARE, KEPT_SHARE = 0.1, 0.75


class Style(NamedTuple):
    """Constants are mostly sizes and strides. Large or wild ones leave few shaders anything to compute."""

    constants: Sequence[int]
    """With none, they are near the integers that the code compares with."""
    integers: int | None
    """Those of buffers lie below it. With none, they may be any."""
    floats: str
    groups: int


STYLES = (
    Style((2, 4, 8, 16), 16, "eighths", 2),
    Style((1, 2, 3, 4), None, "signed", 1),
    Style((0, 1, 1, 2), 4, "unit", 1),
    Style((1, 16, 64, 100), 256, "unit", 2),
    Style((), 64, "eighths", 1),
    Style((1, 1, 2, 32, 256), None, "powers", 1),
)
BOOLS = ((2,), (0,), (0, 1, 1, 2, 0xFFFFFFFF))
"""The constants of the first usable draw, the second, and the rest. Any word but 0 is true."""


@dataclass(frozen=True, slots=True)
class Drawing:
    shader: Shader
    interface: Interface
    settings: Settings
    style: Style
    bools: Sequence[int]
    random: np.random.Generator

    def test(self, parent: Test | None = None) -> Test:
        """It keeps most of the constants of a parent."""
        wanted = self.settings.groups or [
            self.style.groups if axis in self.interface.axes else 1 for axis in (0, 1)
        ]
        x, y, z = (*wanted, 1, 1)[:3]
        threads = [count * size for count, size in zip((x, y, z), self.interface.threads, strict=True)]
        if math.prod(threads) > MOST_THREADS:
            raise unsupported(f"a dispatch may have {MOST_THREADS} threads at most")
        sized = [(slot, *self.sized(slot, threads)) for slot in self.interface.slots]
        if sum(s.element_size * count * len(b.buffers) for s, b, count in sized) > LARGEST_RESOURCES:
            raise unsupported(f"a dispatch may have {LARGEST_RESOURCES >> 20} MiB of resources at most")
        buffers = {}
        for slot, binding, count in sized:
            for name in binding.buffers:
                buffers[name] = self.contents(slot, count, parent.buffers[name] if parent else None)
            buffers |= dict.fromkeys(binding.counters, (count * slot.counts_down).to_bytes(4, "little"))
        pushed = (buffers[name] for name in PUSHED.findall(self.shader.source) if name in buffers)
        bindings = tuple(binding for _, binding, _ in sized)
        return Test(buffers, (Dispatch(self.shader, bindings, (x, y, z), next(pushed, b"")),), ())

    def sized(self, slot: Slot, threads: list[int]) -> tuple[Binding, int]:
        """With the number of elements in each of its buffers."""
        binding, kind = slot.binding, slot.binding.kind
        pinned = listed(self.settings.sizes.get(binding.variable, ()))
        if kind is Kind.SAMPLER:
            return replace(binding, sampler=binding.sampler or self.sampler(slot.compares)), 0
        if kind is Kind.CONSTANT:
            return binding, 1
        if not kind.axes:
            usual = min(
                max(4096, 16 * math.prod(threads)), max(USUAL_BYTES // slot.element_size, math.prod(threads))
            )
            return binding, math.prod(pinned) if pinned else usual
        least, most = {1: (64, 2048), 2: (32, 64), 3: (8, 16)}[kind.axes]
        sides = [
            *(min(max(count, least), most) for count in threads[: kind.axes]),
            LAYERS if kind.layered else 1,
        ]
        sides[: len(pinned)] = pinned
        width, height, depth = (*sides[: kind.axes], 1, 1)[:3]
        mips = 1 if kind.writable else min(MIPS, max(width, height, depth).bit_length())
        extent = Extent(width, height, depth, sides[kind.axes] if kind.layered else 1, mips)
        return replace(binding, extent=extent), extent.texels

    def sampler(self, compares: bool) -> Sampler:
        linear, address = bool(self.random.integers(2)), list(Address)[self.random.integers(4)]
        depth_test = str(self.random.choice(["Less", "GreaterEqual"])) if compares else None
        return Sampler(linear, linear, False, (address,) * 3, depth_test=depth_test)

    def contents(self, slot: Slot, count: int, inherited: bytes | None) -> bytes:
        data, is_constant = np.zeros((count, slot.element_size), np.uint8), slot.binding.kind is Kind.CONSTANT
        if is_constant and inherited:
            data[:] = np.frombuffer(inherited, np.uint8)
        for field in slot.fields or self.raw_fields(slot):
            if not is_constant:
                values = self.elements(field, count * field.offsets.size)
            elif (pinned := self.pinned(field)) is not None:
                values = pinned
            elif inherited and self.random.random() < min(KEPT_SHARE, 1 - 1 / len(slot.fields)):
                continue
            else:
                values = self.constant(field)
            places = np.add.outer(field.offsets, np.arange(field.dtype.itemsize)).ravel()
            data[:, places] = values.astype(field.dtype).view(np.uint8).reshape(count, -1)
        return data.tobytes()

    def raw_fields(self, slot: Slot) -> list[Field]:
        """Nothing says what a raw buffer holds, so the styles take turns."""
        if slot.binding.kind not in (Kind.BYTE_ADDRESS, Kind.RW_BYTE_ADDRESS):
            return []
        return [Field("", np.dtype("f4" if self.style.floats == "unit" else "u4"), np.zeros(1, int))]

    def pinned(self, field: Field) -> NDArray | None:
        names = (name for name in self.settings.constants if f".{field.name}".endswith(f".{name}"))
        if not (name := max(names, key=len, default="")):
            return None
        given = listed(self.settings.constants[name])
        if field.offsets.size % len(given):
            raise unsupported(f"{name} has {field.offsets.size} scalars, and its settings give {len(given)}")
        try:
            if field.dtype.kind != "f" and any(value != int(value) for value in given):
                raise ValueError
            return np.resize(np.array(given, field.dtype), field.offsets.size)
        except (OverflowError, ValueError):
            raise unsupported(f"{name} is {field.dtype}, and cannot hold what its settings give") from None

    def constant(self, field: Field) -> NDArray:
        size, choose = field.offsets.size, self.random.choice
        if field.is_bool:
            return choose(self.bools, size)
        if field.dtype.kind == "f":
            return self.floats("powers" if self.style.floats == "eighths" else self.style.floats, size)
        if self.style.constants:
            return choose(self.style.constants, size)
        return choose(self.interface.thresholds or [1], size) + choose([-1, 0, 0, 0, 1], size)

    def elements(self, field: Field, size: int) -> NDArray:
        if field.is_bool:
            return self.random.choice([0, 0, 1, 2], size)
        if field.dtype.kind == "f":
            values, edges = self.floats(self.style.floats, size), [0, 1, -1, 0.5, 255]
        elif self.style.integers:
            return self.random.integers(self.style.integers, size=size)
        else:
            limits = np.iinfo(field.dtype)
            values = self.random.integers(limits.min, limits.max, size, field.dtype, endpoint=True)
            shifts = self.random.integers(-limits.bits // 2, limits.bits, size).clip(0)
            values >>= shifts.astype(field.dtype)  # so that every magnitude occurs
            edges = [0, 1, limits.min, limits.max, limits.max // 2 + 1]
        if self.style.integers:
            return values
        at_edge = self.random.random(size) < EDGE_SHARE
        return np.where(at_edge, self.random.choice(np.array(edges, field.dtype), size), values)

    def floats(self, manner: str, size: int) -> NDArray:
        """Eighths and powers of two make most arithmetic exact, so that little tolerance is needed."""
        if manner == "eighths":
            return self.random.integers(1, 17, size) / 8
        if manner == "powers":
            return 2.0 ** self.random.integers(-5, 2, size)
        low, high = (-2, 2) if manner == "signed" else (0.02, 1)
        return self.random.uniform(low, high, size)
