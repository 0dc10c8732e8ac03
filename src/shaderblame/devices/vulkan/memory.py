"""One reusable allocation that holds all the buffers of a dispatch."""

from typing import Any

import vulkan as vk

from shaderblame.devices.vulkan.context import Context

USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
UNIFIED = MAPPABLE | CACHED | LOCAL


def allocate(context: Context, needs: Any, *choices: int) -> tuple[Any, int]:
    """Memory of the first type that has all the flags of the earliest choice, and that type's flags."""
    memory = vk.vkGetPhysicalDeviceMemoryProperties(context.physical)
    allowed = [i for i in range(memory.memoryTypeCount) if needs.memoryTypeBits >> i & 1]
    index = next(
        i for flags in choices for i in allowed if memory.memoryTypes[i].propertyFlags & flags == flags
    )
    request = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=index)
    return vk.vkAllocateMemory(context.device, request, None), memory.memoryTypes[index].propertyFlags


class Allocation:
    def __init__(self, context: Context, size: int, *choices: int) -> None:
        self.device = context.device
        self.buffer = vk.vkCreateBuffer(self.device, vk.VkBufferCreateInfo(size=size, usage=USAGE), None)
        self.memory, self.flags = allocate(
            context, vk.vkGetBufferMemoryRequirements(self.device, self.buffer), *choices
        )
        vk.vkBindBufferMemory(self.device, self.buffer, self.memory, 0)

    def free(self) -> None:
        vk.vkDestroyBuffer(self.device, self.buffer, None)
        vk.vkFreeMemory(self.device, self.memory, None)


class Arena:
    """Shaders use device-local memory. Where the host cannot read that quickly, a copy goes each way."""

    def __init__(self, context: Context, size: int) -> None:
        self.size = size
        self.host = Allocation(context, size, UNIFIED, MAPPABLE | CACHED, MAPPABLE)
        self.local = self.host if self.host.flags & UNIFIED == UNIFIED else Allocation(context, size, LOCAL)
        self.bytes = vk.vkMapMemory(context.device, self.host.memory, 0, size, 0)

    def free(self) -> None:
        for allocation in {self.host, self.local}:
            allocation.free()

    def upload(self, commands: Any, size: int) -> None:
        if self.local is not self.host:
            copy(commands, self.host, self.local, size)
            barrier(commands)

    def download(self, commands: Any, size: int) -> None:
        barrier(commands)
        if self.local is not self.host:
            copy(commands, self.local, self.host, size)
            barrier(commands)


def copy(commands: Any, source: Allocation, target: Allocation, size: int) -> None:
    vk.lib.vkCmdCopyBuffer(
        commands, source.buffer, target.buffer, 1, vk.ffi.new("VkBufferCopy*", [0, 0, size])
    )


WRITES_BEFORE_ALL = vk.ffi.new(
    "VkMemoryBarrier*",
    {
        "sType": vk.VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        "srcAccessMask": vk.VK_ACCESS_MEMORY_WRITE_BIT,
        "dstAccessMask": vk.VK_ACCESS_MEMORY_READ_BIT
        | vk.VK_ACCESS_MEMORY_WRITE_BIT
        | vk.VK_ACCESS_HOST_READ_BIT,
    },
)


def barrier(commands: Any) -> None:
    stages, null = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, vk.ffi.NULL
    later = stages | vk.VK_PIPELINE_STAGE_HOST_BIT
    vk.lib.vkCmdPipelineBarrier(commands, stages, later, 0, 1, WRITES_BEFORE_ALL, 0, null, 0, null)
