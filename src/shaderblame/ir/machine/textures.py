"""The actions on textures, by Direct3D's rules. A texel is reached as an element of a typed buffer."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shaderblame.ir.errors import UndefinedBehaviour, Unsupported
from shaderblame.ir.machine.accesses import by_value
from shaderblame.ir.machine.batch import Batch
from shaderblame.ir.machine.resources import FIRST_HANDLE, TypedView
from shaderblame.ir.reading import Open
from shaderblame.ir.semantics.values import Data, Value, data_of, inherit, signed
from shaderblame.model import Binding, Sampler
from shaderblame.model.resources import DEPTH_TESTS, Address

NO_TEXEL = np.uint32(0xFFFFFFFF)
FRACTIONS = 256
"""A device need only place a sample to this part of a texel, or of a mip level."""
GATHERED = ((0, 1), (1, 1), (1, 0), (0, 0))


def binding_of(batch: Batch, handle: int, is_sampler: bool = False) -> Binding:
    binding = batch.run.resources.resource(handle).binding if handle >= FIRST_HANDLE else None
    if not binding or not (binding.sampler if is_sampler else binding.kind.axes):
        wanted = "sampler" if is_sampler else "texture"
        raise UndefinedBehaviour(f"use of a missing {wanted}", batch.describe(batch.lanes.first(np.True_)))
    return binding


def sizes_at(binding: Binding, mip: Data) -> list[Data]:
    return [np.maximum(size >> mip, 1) for size in binding.extent[: binding.kind.axes]]


def texel_at(binding: Binding, mip: Data, layer: Data, place: Sequence[Data]) -> Data:
    """Its number in the buffer, or -1."""
    extent = binding.extent
    inside = (mip >= 0) & (mip < extent.mips) & (layer >= 0) & (layer < extent.layers)
    mip, index = mip * inside, np.int64(0)
    for coordinate, size in reversed(list(zip(place, sizes_at(binding, mip), strict=True))):
        inside, index = inside & (coordinate >= 0) & (coordinate < size), index * size + coordinate
    starts = np.array([extent.first_texel(level) for level in range(extent.mips)])
    return np.where(inside, layer * extent.first_texel(0, 1) + starts[mip] + index, -1)


def texel_index(batch: Batch, handle: Value, mip: Value, *coordinates: Value) -> Value:
    """The coordinates end with the layer, where there are layers. Any further ones are ignored."""
    result: Value = NO_TEXEL
    for number, lanes in by_value(batch.lanes, batch.defined(handle, "an address")):
        binding = binding_of(batch, number)
        axes, used = binding.kind.axes, (mip, *coordinates[: binding.kind.axes + binding.kind.layered])
        level, *place = (signed(data_of(value)).astype(np.int64) for value in used)
        index = texel_at(binding, level, place[axes] if binding.kind.layered else np.int64(0), place[:axes])
        index = functools.reduce(
            inherit, used, np.where(lanes.mask, index.astype(np.uint32), data_of(result))
        )
        result = inherit(index, result)
    return result


def dimension(position: int, batch: Batch, handle: Value, mip: Value) -> Value:
    """As DXIL orders them: the axes, the layers, and in the fourth place the mips."""
    result: Data = np.uint32(0)
    for number, lanes in by_value(batch.lanes, batch.defined(handle, "an address")):
        binding, level = binding_of(batch, number), data_of(mip).astype(np.int64)
        sizes = [*sizes_at(binding, level.clip(0, 31)), binding.extent.layers, 0, 0]
        size = binding.extent.mips if position == 3 else sizes[position] * (level < binding.extent.mips)
        result = np.where(lanes.mask, size, result).astype(np.uint32)
    return result if position == 3 else inherit(result, mip)


class Request(NamedTuple):
    """The operands of a sample or a gather. Each list is as long as the widest texture needs, or empty."""

    coordinates: Sequence[Value]
    offsets: Sequence[Value] = ()
    level: Sequence[Value] = ()
    """The level of detail, or with gradients a bias."""
    dx: Sequence[Value] = ()
    dy: Sequence[Value] = ()
    least_level: Sequence[Value] = ()
    depth: Sequence[Value] = ()
    """To compare each texel with."""


@dataclass(frozen=True, slots=True)
class Sample:
    """Gives four values, as a tuple. The operands are the texture, the sampler, and a flattened `Request`."""

    lengths: tuple[int, ...]
    dtype: np.dtype
    gathered_channel: int | None = None

    def __call__(self, batch: Batch, texture: Value, sampler: Value, *operands: Value) -> tuple[Value, ...]:
        ends = list(itertools.accumulate(self.lengths, initial=0))
        request = Request(*(operands[start:end] for start, end in itertools.pairwise(ends)))
        results, used = np.zeros((batch.threads.count, 4), self.dtype), []
        for number, lanes in by_value(batch.lanes, batch.defined(texture, "an address")):
            for state, holders in by_value(lanes, batch.defined(sampler, "an address")):
                sampling = Sampling(
                    batch, number, binding_of(batch, state, True).sampler or Sampler(), request
                )
                channel = self.gathered_channel
                values = sampling.filtered() if channel is None else sampling.gathered(channel)
                results[holders.mask], used = values[holders.mask].astype(self.dtype), sampling.used
        return tuple(
            functools.reduce(inherit, used, batch.opened(channel, sampling.inexact, Open.ROUNDING))
            for channel in np.ascontiguousarray(results.T)
        )


def component(position: int, batch: Batch, values: tuple[Value, ...]) -> Value:
    return values[position]


class Sampling:
    def __init__(self, batch: Batch, texture: int, sampler: Sampler, request: Request) -> None:
        self.batch, self.sampler, self.binding = batch, sampler, binding_of(batch, texture)
        if self.binding.kind.writable:
            raise Unsupported("sampling of a writable texture", f"`{batch.site}`")
        view = batch.region(texture)
        assert isinstance(view, TypedView)
        self.texels, axes = view.texels, self.binding.kind.axes
        self.used: list[Value] = []
        self.inexact: Data = np.False_
        self.place = self.take(request.coordinates[:axes])
        layers = self.take(request.coordinates[axes : axes + self.binding.kind.layered]) or [np.zeros(())]
        self.layer = np.rint(layers[0]).clip(0, self.binding.extent.layers - 1).astype(np.int64)
        self.offsets = self.take(request.offsets[:axes]) or [0] * axes
        self.dx, self.dy = self.take(request.dx[:axes]), self.take(request.dy[:axes])
        self.level, self.least_level, self.depth = map(
            self.take, (request.level, request.least_level, request.depth)
        )

    def take(self, values: Sequence[Value]) -> list[Data]:
        self.used += values
        numbers = (x if x.dtype.kind == "f" else signed(x) for x in map(data_of, values))
        count = self.batch.threads.count
        return [np.broadcast_to(np.nan_to_num(x.astype(np.float64)).clip(-1e9, 1e9), count) for x in numbers]

    def snapped(self, position: Data, slack: float = 1 / FRACTIONS) -> Data:
        """A position that falls between the fractions is a matter of rounding."""
        between = (position * FRACTIONS % 1 != 0) | (slack > 1 / FRACTIONS)
        self.inexact = self.inexact | between
        if not self.batch.run.reading.rounding:
            return position
        self.batch.run.inspection.raised.add((Open.ROUNDING, self.batch.site.line))
        return position + between * slack * self.batch.directions()

    def level_of_detail(self) -> Data:
        level = sum(self.level, np.zeros(self.batch.threads.count)) + self.sampler.lod_bias
        if self.dx:
            sizes = self.binding.extent[: len(self.dx)]
            squares = (sum((d * n) ** 2 for d, n in zip(ds, sizes, strict=True)) for ds in (self.dx, self.dy))
            level = level + np.log2(functools.reduce(np.maximum, squares)).clip(-64) / 2
        # A device may estimate the length of a gradient by its longest component, or by their sum.
        level = self.snapped(level, 0.5 if self.dx and self.batch.run.reading.coarse else 1 / FRACTIONS)
        return functools.reduce(np.maximum, self.least_level, level).clip(
            self.sampler.min_lod, self.sampler.max_lod
        )

    def filtered(self) -> Data:
        level, sampler, last = self.level_of_detail(), self.sampler, self.binding.extent.mips - 1
        linear = np.where(level > 0, sampler.linear_min, sampler.linear_mag)
        level = level.clip(0, last)
        if not sampler.linear_mip:
            return self.in_mip(np.floor(level + 0.5).astype(np.int64), linear)
        finer, share = np.floor(level).astype(np.int64), (level % 1)[:, None]
        near, far = self.in_mip(finer, linear), self.in_mip(np.minimum(finer + 1, last), linear)
        return np.where(share == 0, near, near * (1 - share) + far * share)

    def positions(self, mip: Data) -> list[Data]:
        """In texels, from the centre of the first."""
        parts = zip(self.place, sizes_at(self.binding, mip), self.offsets, strict=True)
        return [self.snapped(coordinate * size) + offset - 0.5 for coordinate, size, offset in parts]

    def in_mip(self, mip: Data, linear: Data) -> Data:
        positions = [np.where(linear, x, np.floor(x + 0.5)) for x in self.positions(mip)]
        total = np.zeros((len(linear), 4))
        for corner in itertools.product((0, 1), repeat=len(positions)):
            weight = np.prod(
                [x % 1 if far else 1 - x % 1 for x, far in zip(positions, corner, strict=True)], 0
            )
            if weight.any():
                total += np.where(
                    weight[:, None] == 0, 0, weight[:, None] * self.fetch(mip, positions, corner)
                )
        return total

    def gathered(self, channel: int) -> Data:
        mip = np.zeros(self.batch.threads.count, np.int64)
        positions = self.positions(mip)
        return np.stack([self.fetch(mip, positions, corner)[:, channel] for corner in GATHERED], axis=1)

    def fetch(self, mip: Data, positions: Sequence[Data], corner: Sequence[int]) -> Data:
        parts = zip(positions, corner, sizes_at(self.binding, mip), self.sampler.address, strict=False)
        place = [addressed(np.floor(x).astype(np.int64) + far, size, mode) for x, far, size, mode in parts]
        index = texel_at(self.binding, mip, self.layer, place)
        border = np.where(np.arange(4) < self.binding.channels, self.sampler.border, (0, 0, 0, 1))
        values = np.where(index[:, None] < 0, border.astype(self.texels.dtype), self.texels[index])
        if not self.depth:
            return values
        test, depth = DEPTH_TESTS.index(self.sampler.depth_test or "Never"), self.depth[0][:, None]
        depth = depth.clip(0, 1) if self.binding.normalized else depth
        return (test >> np.where(depth < values, 0, np.where(depth == values, 1, 2)) & 1).astype(np.float64)


def addressed(index: Data, size: Data, mode: Address) -> Data:
    match mode:
        case Address.REPEAT:
            return index % size
        case Address.MIRROR:
            return np.minimum(index % (2 * size), ~index % (2 * size))
        case Address.CLAMP:
            return index.clip(0, size - 1)
        case Address.MIRROR_ONCE:
            return np.minimum(np.maximum(index, ~index), size - 1)
    return index
