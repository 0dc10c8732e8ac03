"""Refuse what a device does not promise: past a limit, a driver may look like a miscompile."""

from collections import Counter
from typing import Any

import vulkan as vk

from shaderblame.devices.common import require
from shaderblame.devices.vulkan.descriptors import Descriptor
from shaderblame.model import Buffers, Dispatch

# For each type of descriptor: the limit on its size, and that on their number.
LIMITS = {
    vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER: ("maxStorageBufferRange", "maxPerStageDescriptorStorageBuffers"),
    vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER: ("maxUniformBufferRange", "maxPerStageDescriptorUniformBuffers"),
    vk.VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER: (
        "maxTexelBufferElements",
        "maxPerStageDescriptorSampledImages",
    ),
    vk.VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER: (
        "maxTexelBufferElements",
        "maxPerStageDescriptorStorageImages",
    ),
    vk.VK_DESCRIPTOR_TYPE_SAMPLER: (None, "maxPerStageDescriptorSamplers"),
    vk.VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE: (None, "maxPerStageDescriptorSampledImages"),
    vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE: (None, "maxPerStageDescriptorStorageImages"),
}


def require_dispatch_fits(limits: Any, dispatch: Dispatch, bound: list[Descriptor], buffers: Buffers) -> None:
    for count, limit in zip(dispatch.groups, limits.maxComputeWorkGroupCount, strict=True):
        require(count, "maxComputeWorkGroupCount", limit)
    amounts = Counter(maxPushConstantsSize=len(dispatch.push_constants))
    for descriptor in bound:
        size_limit, number_limit = LIMITS[descriptor.type]
        size = max(len(buffers[name]) for name in descriptor.buffers) // (descriptor.texel_bytes or 1)
        amounts |= Counter(maxBoundDescriptorSets=descriptor.set + 1) | Counter(
            {size_limit: size} if size_limit else {}
        )
        amounts.update(dict.fromkeys((number_limit, "maxPerStageResources"), len(descriptor.buffers)))
    for name, amount in amounts.items():
        require(amount, name, getattr(limits, name))


def require_group_fits(limits: Any, threads: tuple[int, ...]) -> None:
    x, y, z = threads
    require(x * y * z, "maxComputeWorkGroupInvocations", limits.maxComputeWorkGroupInvocations)
    for count, limit in zip(threads, limits.maxComputeWorkGroupSize, strict=True):
        require(count, "maxComputeWorkGroupSize", limit)
