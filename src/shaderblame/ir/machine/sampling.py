"""Sampling and gathering. The section numbers are those of the Direct3D 11.3 functional specification."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shaderblame.ir.errors import Unsupported
from shaderblame.ir.machine import cubes
from shaderblame.ir.machine.accesses import by_value
from shaderblame.ir.machine.batch import Batch
from shaderblame.ir.machine.resources import TypedView
from shaderblame.ir.machine.textures import binding_of, sizes_at, texel_at
from shaderblame.ir.reading import Open
from shaderblame.ir.semantics.values import Data, Value, data_of, inherit, signed
from shaderblame.model import Sampler
from shaderblame.model.resources import CUBE_FACES, DEPTH_TESTS, Address

FRACTIONS = 256
"""A device need only place a sample to this part of a texel, or of a mip level."""
FARTHEST = 1e9
CORNERS = {axes: np.array(list(itertools.product((0, 1), repeat=axes))).T[:, :, None] for axes in (1, 2, 3)}
"""The steps from the first texel of a filter's footprint to each of its texels, by axis and by texel."""
GATHERED = np.array([(0, 1, 1, 0), (1, 1, 0, 0)])[:, :, None]
SAMPLE_OFFSET_BITS, GATHER_OFFSET_BITS = 4, 6
"""Only the low bits of an offset count, as a signed number (22.4.4, and shader model 6.7)."""
MISSING_CHANNELS = np.array([0, 0, 0, 1])


class Request(NamedTuple):
    """The operands of a sample or a gather. Each list is as long as the widest texture needs, or empty."""

    coordinates: Sequence[Value]
    offsets: Sequence[Value] = ()
    level: Sequence[Value] = ()
    """The level of detail or, if there are gradients, a bias."""
    dx: Sequence[Value] = ()
    dy: Sequence[Value] = ()
    least_level: Sequence[Value] = ()
    depth: Sequence[Value] = ()
    """The value that each texel is compared with."""


class Sampling:
    """One instruction's use of one texture and one sampler. Its results have a row for each lane."""

    def __init__(self, batch: Batch, texture: int, sampler: Sampler, request: Request) -> None:
        self.batch, self.sampler, self.binding = batch, sampler, binding_of(batch, texture)
        kind, view = self.binding.kind, batch.region(texture)
        if kind.writable or kind.multisampled or not isinstance(view, TypedView):
            raise Unsupported("sampling of a writable or multisampled texture", f"`{batch.site}`")
        self.view = view
        self.used: list[Value] = []
        """The operands on which the result depends."""
        self.inexact: Data = np.False_
        count = 3 if kind.cube else kind.axes
        self.place = self.take(request.coordinates[:count])
        self.gradients = [self.take(part[:count]) for part in (request.dx, request.dy) if part]
        self.offsets = self.take(() if kind.cube else request.offsets[:count])
        self.level, self.least_level, self.depth = map(
            self.take, (request.level, request.least_level, request.depth)
        )
        self.layer: Data = np.int64(0)
        faces = CUBE_FACES if kind.cube else 1
        for index in self.take(request.coordinates[count : count + kind.layered]):
            self.layer = faces * np.rint(index).clip(0, self.binding.extent.layers // faces - 1).astype(int)
        if kind.cube:
            self.face = cubes.face_of(self.place)
            self.gradients = [cubes.projected_gradient(self.face, self.place, x) for x in self.gradients]
            self.place = cubes.projected(self.face, self.place)

    def take(self, values: Sequence[Value]) -> Data:
        """A row of finite doubles for each operand."""
        self.used += values
        rows = np.empty((len(values), self.batch.threads.count))
        for row, data in zip(rows, map(data_of, values), strict=True):
            row[:] = data if data.dtype.kind == "f" else signed(data)
        return (
            rows
            if not values or np.abs(rows).max() < FARTHEST
            else np.nan_to_num(rows).clip(-FARTHEST, FARTHEST)
        )

    def snapped(self, position: Data, slack: float = 1 / FRACTIONS) -> Data:
        """Notes that a position between two `FRACTIONS` is inexact, and moves it if the reading says so."""
        reading = self.batch.run.reading
        if not reading.rounding and Open.ROUNDING not in reading.open:
            return position
        between = (position * FRACTIONS % 1 != 0) | (slack > 1 / FRACTIONS)
        self.inexact = self.inexact | between
        if not reading.rounding:
            return position
        self.batch.run.inspection.raised.add((Open.ROUNDING, self.batch.site.line))
        return position + between * slack * self.batch.directions()

    def unclamped_level(self) -> Data:
        """The level of detail, with its biases (7.18.11)."""
        level = self.level.sum(axis=0) + self.sampler.lod_bias
        if self.gradients:
            sizes = np.array(self.binding.extent[: self.binding.kind.axes])[:, None]
            dx, dy = (np.square(gradient * sizes).sum(axis=0) for gradient in self.gradients)
            level = level + np.maximum(np.log2(np.maximum(dx, dy)), -64) / 2
        # A device may estimate the length of a gradient by its longest component, or by their sum.
        return self.snapped(level, 0.5 if self.gradients and self.batch.run.reading.coarse else 1 / FRACTIONS)

    def limited(self, level: Data) -> Data:
        """Where the sampler's limits cross, the lower one wins (7.18.11), and the shader's own beats both."""
        level = np.maximum(np.minimum(level, self.sampler.max_lod), self.sampler.min_lod)
        return functools.reduce(np.maximum, self.least_level, level)

    def levels(self) -> Data:
        """The clamped and the unclamped level of detail (22.5.6)."""
        level = self.unclamped_level()
        return np.stack([self.limited(level).clip(0, self.binding.extent.mips - 1), level], axis=1)

    def filtered(self) -> Data:
        level, sampler, last = (
            self.limited(self.unclamped_level()),
            self.sampler,
            self.binding.extent.mips - 1,
        )
        linear = np.where(level > 0, sampler.linear_min, sampler.linear_mag)
        level = np.minimum(np.maximum(level, 0), last)
        finer = np.floor(level if sampler.linear_mip else level + 0.5)
        values, weights = self.footprint(finer.astype(int), linear)
        if sampler.linear_mip and (share := level - finer).any():
            more_values, more_weights = self.footprint(np.minimum(finer + 1, last).astype(int), linear)
            values = np.concatenate([values, more_values])
            weights = np.concatenate([weights * (1 - share), more_weights * share])
        result = self.combined(values, weights[:, :, None])
        for least in self.least_level:  # a clamp past the last mip leaves nothing to read (5.9.4.5.4)
            result = np.where((least > last)[:, None], self.with_missing_channels((0, 0, 0, 0)), result)
        return result

    def combined(self, values: Data, weights: Data) -> Data:
        """A texel with no weight plays no part, even if it is infinite (5.9.4.5.6 for the extremes)."""
        if self.sampler.reduction:
            extreme = np.fmin if self.sampler.reduction == "min" else np.fmax
            return extreme.reduce(np.where(weights == 0, np.nan, values))
        return np.where(weights == 0, 0, weights * values).sum(axis=0)

    def positions(self, mip: Data, offset_bits: int) -> Data:
        """For each axis, the distance in texels from the centre of the first."""
        parts = zip(self.place, sizes_at(self.binding, mip), strict=True)
        positions = np.array([self.snapped(coordinate * size) for coordinate, size in parts]) - 0.5
        half = 1 << offset_bits - 1
        return positions + ((self.offsets + half) % (2 * half) - half) if len(self.offsets) else positions

    def footprint(self, mip: Data, linear: Data) -> tuple[Data, Data]:
        """The texels that the filter reads in one mip, and their weights."""
        positions = self.positions(mip, SAMPLE_OFFSET_BITS)
        nearest = np.floor(positions + 0.5)
        if self.binding.kind.cube:
            nearest = nearest.clip(0, sizes_at(self.binding, mip)[0] - 1)
        positions = np.where(linear, positions, nearest)[:, None]
        first, corners = np.floor(positions), CORNERS[len(positions)]
        corners, share = corners if linear.any() else corners[:, :1], positions - first
        weights = np.where(corners, share, 1 - share).prod(axis=0)
        return self.values_at(mip, first.astype(int) + corners), weights

    def gathered_place(self) -> Data:
        return np.floor(self.positions(np.int64(0), GATHER_OFFSET_BITS))[:, None].astype(int) + GATHERED

    def gathered(self, channel: int) -> Data:
        return self.values_at(np.int64(0), self.gathered_place())[:, :, channel].T

    def gathered_raw(self) -> Data:
        """The bits of whole texels, with no conversion."""
        memory, index = self.view.memory, self.texels_at(np.int64(0), self.gathered_place())
        if self.view.element_size not in (2, 4, 8):
            raise Unsupported("raw gather from a format of another size", f"`{self.batch.site}`")
        return (memory.data.array[: memory.size].view(f"u{self.view.element_size}")[index] * (index >= 0)).T

    def texels_at(self, mip: Data, place: Data) -> Data:
        """The numbers of the texels after addressing, with -1 for the border."""
        sizes = sizes_at(self.binding, mip)
        if self.binding.kind.cube:
            face, place = cubes.across_edges(self.face, place, sizes[0])
            return texel_at(self.binding, mip, self.layer + face, place)
        return texel_at(
            self.binding, mip, self.layer, list(map(addressed, place, sizes, self.sampler.address))
        )

    def with_missing_channels(self, colour: Sequence[int]) -> Data:
        return np.where(np.arange(4) < self.binding.channels, colour, MISSING_CHANNELS)

    def values_at(self, mip: Data, place: Data) -> Data:
        """Indexed by texel of the footprint, lane and channel. With a depth, the results of comparing it."""
        index = self.texels_at(mip, place)
        values = self.view.texels[index]
        if Address.BORDER in self.sampler.address:
            values[index < 0] = self.with_missing_channels(self.sampler.border)
        for depth in self.depth[:, :, None]:
            test = DEPTH_TESTS.index(self.sampler.depth_test or "Never")
            depth = depth.clip(0, 1) if self.binding.normalized else depth
            values = (test >> np.where(depth < values, 0, np.where(depth == values, 1, 2)) & 1).astype(float)
        if self.binding.kind.cube:  # at a corner, the texel that does not exist is the mean of the others
            is_absent = ((place < 0) | (place >= sizes_at(self.binding, mip)[0])).all(axis=0)[:, :, None]
            values = np.where(is_absent, np.where(is_absent, 0, values).sum(axis=0) / 3, values)
        return values


def addressed(index: Data, size: Data, mode: Address) -> Data:
    match mode:
        case Address.REPEAT:
            return index % size
        case Address.MIRROR:
            return np.minimum(index % (2 * size), ~index % (2 * size))
        case Address.CLAMP:
            return np.minimum(np.maximum(index, 0), size - 1)
        case Address.MIRROR_ONCE:
            return np.minimum(np.maximum(index, ~index), size - 1)
    return index


Method = Callable[[Sampling], Data]


@dataclass(frozen=True, slots=True)
class Sample:
    """Gives a tuple of values. The operands are the texture, the sampler, and a flattened `Request`."""

    method: Method
    lengths: tuple[int, ...]
    dtype: np.dtype

    def __call__(self, batch: Batch, texture: Value, sampler: Value, *operands: Value) -> tuple[Value, ...]:
        ends = list(itertools.accumulate(self.lengths, initial=0))
        request = Request(*(operands[start:end] for start, end in itertools.pairwise(ends)))
        results, inexact = self.dtype.type(0), np.False_
        for number, lanes in by_value(batch.lanes, batch.defined(texture, "an address")):
            for state, holders in by_value(lanes, batch.defined(sampler, "an address")):
                sampling = Sampling(
                    batch, number, binding_of(batch, state, True).sampler or Sampler(), request
                )
                results = np.where(holders.mask, self.method(sampling).T.astype(self.dtype), results)
                inexact = inexact | holders.mask & sampling.inexact
        return tuple(
            functools.reduce(inherit, sampling.used, batch.opened(channel, inexact, Open.ROUNDING))
            for channel in np.ascontiguousarray(results)
        )


def component(position: int, batch: Batch, values: tuple[Value, ...]) -> Value:
    return values[position]
