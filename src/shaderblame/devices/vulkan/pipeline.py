"""A compute pipeline with its own descriptor sets."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import vulkan as vk

from shaderblame.devices.common import unbound
from shaderblame.devices.vulkan.context import Context
from shaderblame.devices.vulkan.limits import require_group_fits
from shaderblame.formats import spirv
from shaderblame.formats.spirv_layout import needs_scalar_layout
from shaderblame.model import Fault, Verdict

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT


class Slot(NamedTuple):
    set: int
    binding: int
    type: int
    size: int


class Recipe(NamedTuple):
    """All that a pipeline depends on."""

    code: bytes
    entry: str
    slots: tuple[Slot, ...]
    specialization: tuple[tuple[int, bytes], ...]
    narrow_views: bool
    writes_textures: bool
    places: tuple[tuple[str, tuple[int, int]], ...]
    """The set and binding of each resource that goes by its name."""


def require_bound(needs: spirv.Needs, slots: tuple[Slot, ...]) -> None:
    """Refuse a shader that does not match the layout. Lavapipe may run it anyway, and a GPU may be lost."""
    types = {(slot.set, slot.binding): slot.type for slot in slots}
    for number, binding, wanted in needs.descriptors:
        if binding >= spirv.UNLINKED:
            raise Fault(
                Verdict.UNSUPPORTED, "the binary has a resource of a name that the test does not know"
            )
        place = f"set {number}, binding {binding}"
        if (number, binding) not in types and wanted == vk.VK_DESCRIPTOR_TYPE_SAMPLER:
            raise Fault(
                Verdict.UNSUPPORTED, f"the sampler at {place} is unbound: Vulkan has no static samplers"
            )
        if (number, binding) not in types:
            raise unbound(place)
        if types[number, binding] != wanted:
            raise Fault(
                Verdict.DEVICE_ERROR,
                f"the shader uses {place} as another kind than is bound",
                "wrong kind of resource",
            )


class ComputePipeline:
    def __init__(self, context: Context, recipe: Recipe) -> None:
        code = spirv.without_idle_partitions(recipe.code)
        recipe = recipe._replace(code=spirv.linked(code, dict(recipe.places)) if recipe.places else code)
        needs = spirv.needs(recipe.code)
        context.require(needs)
        if "scalarBlockLayout" not in context.flags and needs_scalar_layout(code):
            raise Fault(Verdict.UNSUPPORTED, "the device lacks scalarBlockLayout")
        self.compares_depths = needs.compares_depths
        require_group_fits(context.limits, needs.threads)
        require_bound(needs, recipe.slots)
        self.device = context.device
        # The whole range, so that a shader which reads past the test's constants finds zeros.
        self.push_bytes = context.limits.maxPushConstantsSize
        with ExitStack() as self.owned:
            self.create_layout(recipe)
            self.create_pipeline(recipe, recipe.entry if recipe.entry in needs.entries else needs.entries[0])
            self.owned = self.owned.pop_all()

    def own(self, create: Callable, destroy: Callable, request: Any) -> Any:
        handle = create(self.device, request, None)
        self.owned.callback(destroy, self.device, handle, None)
        return handle

    def create_layout(self, recipe: Recipe) -> None:
        layouts = []
        for number in range(1 + max((slot.set for slot in recipe.slots), default=0)):
            bindings = [
                vk.VkDescriptorSetLayoutBinding(slot.binding, slot.type, slot.size, COMPUTE)
                for slot in recipe.slots
                if slot.set == number
            ]
            request = vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings or None)
            layouts.append(self.own(vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout, request))
        ranges = [vk.VkPushConstantRange(COMPUTE, 0, self.push_bytes)]
        request = vk.VkPipelineLayoutCreateInfo(pSetLayouts=layouts, pPushConstantRanges=ranges)
        self.layout = self.own(vk.vkCreatePipelineLayout, vk.vkDestroyPipelineLayout, request)

        counts = Counter(slot.type for slot in recipe.slots for _ in range(slot.size))
        sizes = [vk.VkDescriptorPoolSize(*count) for count in counts.items()]
        request = vk.VkDescriptorPoolCreateInfo(maxSets=len(layouts), pPoolSizes=sizes or None)
        pool = self.own(vk.vkCreateDescriptorPool, vk.vkDestroyDescriptorPool, request)
        request = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        self.sets = vk.vkAllocateDescriptorSets(self.device, request)

    def create_pipeline(self, recipe: Recipe, entry: str) -> None:
        code = recipe.code
        if recipe.narrow_views or recipe.writes_textures:
            code = spirv.with_formats_from_views(code, keep_atomic=not recipe.narrow_views)
        request = vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
        module = self.own(vk.vkCreateShaderModule, vk.vkDestroyShaderModule, request)
        entries, data = [], b""
        for constant, value in recipe.specialization:
            entries.append(vk.VkSpecializationMapEntry(constant, len(data), len(value)))
            data += value
        # Locals keep every nested structure alive until the driver has read it.
        values, name = vk.ffi.from_buffer(data), vk.ffi.new("char[]", entry.encode())
        constants = (
            vk.VkSpecializationInfo(pMapEntries=entries, dataSize=len(data), pData=values) if data else None
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=COMPUTE, module=module, pName=name, pSpecializationInfo=constants
        )
        request = vk.VkComputePipelineCreateInfo(stage=stage, layout=self.layout)
        self.handle = vk.vkCreateComputePipelines(self.device, vk.VK_NULL_HANDLE, 1, [request], None)[0]
        self.owned.callback(vk.vkDestroyPipeline, self.device, self.handle, None)

    def destroy(self) -> None:
        self.owned.close()
