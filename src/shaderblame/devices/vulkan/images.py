"""Textures and samplers. A texture's bytes lie in the arena too, and are copied in and out."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from shaderblame.devices.vulkan.context import Context
from shaderblame.devices.vulkan.descriptors import texel
from shaderblame.devices.vulkan.memory import LOCAL, allocate
from shaderblame.model import Binding, Fault, Kind, Sampler, Verdict
from shaderblame.model.resources import DEPTH_TESTS, Address

LAYOUT = vk.VK_IMAGE_LAYOUT_GENERAL
COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT
COPIED = vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
BORDERS = {
    (0, 0, 0, 0): vk.VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK,
    (0, 0, 0, 1): vk.VK_BORDER_COLOR_FLOAT_OPAQUE_BLACK,
    (1, 1, 1, 1): vk.VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE,
}
DEPTH_FORMATS = {
    vk.VK_FORMAT_R32_SFLOAT: vk.VK_FORMAT_D32_SFLOAT,
    vk.VK_FORMAT_R16_UNORM: vk.VK_FORMAT_D16_UNORM,
}


def owned(context: Context, cleanup: ExitStack, create: Callable, destroy: Callable, request: Any) -> Any:
    handle = create(context.device, request, None)
    cleanup.callback(destroy, context.device, handle, None)
    return handle


def create_sampler(context: Context, sampler: Sampler, cleanup: ExitStack) -> Any:
    if Address.MIRROR_ONCE in sampler.address and "samplerMirrorClampToEdge" not in context.flags:
        raise Fault(Verdict.UNSUPPORTED, "the device lacks samplerMirrorClampToEdge")
    if sampler.reduction:
        raise Fault(
            Verdict.UNSUPPORTED, f"a sampler with the {sampler.reduction} filter is not bound on Vulkan"
        )
    u, v, w = map(list(Address).index, sampler.address)
    request = vk.VkSamplerCreateInfo(
        magFilter=int(sampler.linear_mag),
        minFilter=int(sampler.linear_min),
        mipmapMode=int(sampler.linear_mip),
        addressModeU=u,
        addressModeV=v,
        addressModeW=w,
        mipLodBias=sampler.lod_bias,
        compareEnable=sampler.depth_test is not None,
        compareOp=DEPTH_TESTS.index(sampler.depth_test or "Never"),
        minLod=sampler.min_lod,
        maxLod=sampler.max_lod,
        borderColor=BORDERS[sampler.border],
    )
    return owned(context, cleanup, vk.vkCreateSampler, vk.vkDestroySampler, request)


def view_type(kind: Kind) -> int:
    shape = "CUBE" if "Cube" in kind else f"{kind.axes}D"
    return getattr(vk, f"VK_IMAGE_VIEW_TYPE_{shape}_ARRAY" if kind.layered else f"VK_IMAGE_VIEW_TYPE_{shape}")


class Image:
    def __init__(
        self, context: Context, binding: Binding, offset: int, as_depth: bool, cleanup: ExitStack
    ) -> None:
        """Vulkan compares only with a depth format, so `as_depth` asks for one where there is one."""
        self.binding, self.offset = binding, offset
        (format, self.texel_bytes), extent, kind = texel(binding), binding.extent, binding.kind
        self.aspect = COLOUR
        if as_depth and format in DEPTH_FORMATS and kind.axes == 2 and not kind.writable:
            format, self.aspect = DEPTH_FORMATS[format], vk.VK_IMAGE_ASPECT_DEPTH_BIT
        usage = COPIED | (vk.VK_IMAGE_USAGE_STORAGE_BIT if kind.writable else vk.VK_IMAGE_USAGE_SAMPLED_BIT)
        self.require_support(context, format, usage)
        request = vk.VkImageCreateInfo(
            flags=vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT if "Cube" in kind else 0,
            imageType=kind.axes - 1,
            format=format,
            extent=vk.VkExtent3D(*extent[:3]),
            mipLevels=extent.mips,
            arrayLayers=extent.layers,
            samples=1,
            usage=usage,
        )
        self.handle = owned(context, cleanup, vk.vkCreateImage, vk.vkDestroyImage, request)
        memory, _ = allocate(context, vk.vkGetImageMemoryRequirements(context.device, self.handle), LOCAL, 0)
        cleanup.callback(vk.vkFreeMemory, context.device, memory, None)
        vk.vkBindImageMemory(context.device, self.handle, memory, 0)
        request = vk.VkImageViewCreateInfo(
            image=self.handle,
            viewType=view_type(kind),
            format=format,
            subresourceRange=self.mips(1 if kind.writable else extent.mips),
        )
        self.view = owned(context, cleanup, vk.vkCreateImageView, vk.vkDestroyImageView, request)

    def require_support(self, context: Context, format: int, usage: int) -> None:
        extent, name = self.binding.extent, self.binding.buffers[0]
        try:
            most = vk.vkGetPhysicalDeviceImageFormatProperties(
                context.physical, format, self.binding.kind.axes - 1, vk.VK_IMAGE_TILING_OPTIMAL, usage, 0
            )
        except vk.VkErrorFormatNotSupported:
            raise Fault(Verdict.UNSUPPORTED, f"the device has no texture of the format of {name}") from None
        size = most.maxExtent
        limits = size.width, size.height, size.depth, most.maxArrayLayers, most.maxMipLevels
        if any(amount > limit for amount, limit in zip(extent, limits, strict=False)):
            raise Fault(Verdict.UNSUPPORTED, f"the device has no texture as large as {name}")

    def mips(self, count: int) -> Any:
        return vk.VkImageSubresourceRange(self.aspect, 0, count, 0, self.binding.extent.layers)

    def regions(self) -> list[Any]:
        extent = self.binding.extent
        return [
            vk.VkBufferImageCopy(
                bufferOffset=self.offset + self.texel_bytes * extent.first_texel(mip, layer),
                imageSubresource=vk.VkImageSubresourceLayers(self.aspect, mip, layer, 1),
                imageExtent=vk.VkExtent3D(*extent.of_mip(mip)),
            )
            for layer in range(extent.layers)
            for mip in range(extent.mips)
        ]

    def upload(self, commands: Any, arena: Any) -> None:
        ready = vk.VkImageMemoryBarrier(
            dstAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT,
            newLayout=LAYOUT,
            srcQueueFamilyIndex=vk.VK_QUEUE_FAMILY_IGNORED,
            dstQueueFamilyIndex=vk.VK_QUEUE_FAMILY_IGNORED,
            image=self.handle,
            subresourceRange=self.mips(self.binding.extent.mips),
        )
        stages, regions = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, self.regions()
        vk.vkCmdPipelineBarrier(commands, stages, stages, 0, 0, None, 0, None, 1, [ready])
        vk.vkCmdCopyBufferToImage(commands, arena, self.handle, LAYOUT, len(regions), regions)

    def download(self, commands: Any, arena: Any) -> None:
        if self.binding.kind.writable:
            regions = self.regions()
            vk.vkCmdCopyImageToBuffer(commands, self.handle, LAYOUT, arena, len(regions), regions)
