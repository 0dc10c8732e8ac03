"""The sizes of textures and the addresses of their texels, which are read like a typed buffer's elements."""

import functools
from collections.abc import Sequence

import numpy as np

from shaderblame.ir.errors import UndefinedBehaviour
from shaderblame.ir.machine.accesses import by_value
from shaderblame.ir.machine.batch import Batch
from shaderblame.ir.machine.resources import FIRST_HANDLE
from shaderblame.ir.semantics.values import Data, Value, data_of, inherit, signed
from shaderblame.model import Binding, Extent
from shaderblame.model.resources import CUBE_FACES

NO_TEXEL = np.uint32(0xFFFFFFFF)
LEVELS = 3
"""In DXIL's list of a texture's dimensions, the position of the number of mips or samples."""


def binding_of(batch: Batch, handle: int, is_sampler: bool = False) -> Binding:
    binding = batch.resources.resource(handle).binding if handle >= FIRST_HANDLE else None
    if not binding or not (binding.sampler if is_sampler else binding.kind.axes):
        wanted = "sampler" if is_sampler else "texture"
        raise UndefinedBehaviour(f"use of a missing {wanted}", batch.describe(batch.lanes.first(np.True_)))
    return binding


def sizes_at(binding: Binding, mip: Data) -> list[Data]:
    return [np.maximum(size >> mip, 1) for size in binding.extent[: binding.kind.axes]]


@functools.lru_cache(256)
def _image_starts(extent: Extent) -> Data:
    """The number of the first texel of each image, by layer and then by mip or sample."""
    images = [(mip, sample) for mip in range(extent.mips) for sample in range(extent.samples)]
    within = [extent.first_texel(mip) + sample * extent.width * extent.height for mip, sample in images]
    return np.add.outer(np.arange(extent.layers) * extent.first_texel(0, 1), within)


def texel_at(binding: Binding, level: Data, layer: Data, place: Sequence[Data]) -> Data:
    """The texel's number in the buffer, or -1 outside the texture. The level is a mip, or else a sample."""
    starts = _image_starts(binding.extent)
    inside = (level >= 0) & (level < starts.shape[1]) & (layer >= 0) & (layer < starts.shape[0])
    level, index = level * inside, np.int64(0)
    start = starts[layer * inside, level]
    sizes = sizes_at(binding, np.int64(0) if binding.kind.multisampled else level)
    for coordinate, size in reversed(list(zip(place, sizes, strict=True))):
        inside, index = inside & (coordinate >= 0) & (coordinate < size), index * size + coordinate
    return np.where(inside, start + index, -1)


def texel_index(batch: Batch, handle: Value, level: Value, *coordinates: Value) -> Value:
    """The coordinates end with the layer, where there are layers. Any further ones are ignored."""
    result: Value = NO_TEXEL
    for number, lanes in by_value(batch.lanes, batch.defined(handle, "an address")):
        binding = binding_of(batch, number)
        axes, used = binding.kind.axes, (level, *coordinates[: binding.kind.axes + binding.kind.layered])
        image, *place = (signed(data_of(value)).astype(np.int64) for value in used)
        index = texel_at(binding, image, place[axes] if binding.kind.layered else np.int64(0), place[:axes])
        index = functools.reduce(
            inherit, used, np.where(lanes.mask, index.astype(np.uint32), data_of(result))
        )
        result = inherit(index, result)
    return result


def dimension(position: int, batch: Batch, handle: Value, mip: Value) -> Value:
    """One of a texture's dimensions, in DXIL's order: the axes, the array's length, and then `LEVELS`."""
    result: Data = np.uint32(0)
    for number, lanes in by_value(batch.lanes, batch.defined(handle, "an address")):
        binding, level = binding_of(batch, number), data_of(mip).astype(np.int64)
        extent, kind = binding.extent, binding.kind
        length = extent.layers // CUBE_FACES if kind.cube else extent.layers
        if position == LEVELS:
            size = extent.samples if kind.multisampled else extent.mips
        else:
            size = [*sizes_at(binding, level.clip(0, 31)), length, 0][position] * (level < extent.mips)
        result = np.where(lanes.mask, size, result).astype(np.uint32)
    return result if position == LEVELS else inherit(result, mip)
