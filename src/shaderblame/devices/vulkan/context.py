"""Choose a physical device, and open it with every feature that compute shaders can use."""

import itertools
from typing import Any

import vulkan as vk

from shaderblame.formats.spirv import Needs
from shaderblame.model import Fault, Features, UsageError, Verdict

API_VERSION = vk.VK_MAKE_VERSION(1, 3, 0)
FEATURE_STRUCT_WORDS = 64
# Optional extensions: the type of the structure that holds their features, and their SPIR-V extension.
EXTENSIONS = {
    "VK_EXT_robustness2": (1000286000, ""),
    "VK_EXT_shader_atomic_float": (1000260000, "SPV_EXT_shader_atomic_float_add"),
    "VK_EXT_shader_image_atomic_int64": (1000234000, "SPV_EXT_shader_image_int64"),
    "VK_KHR_compute_shader_derivatives": (1000201000, "SPV_KHR_compute_shader_derivatives"),
    "VK_NV_compute_shader_derivatives": (1000201000, "SPV_NV_compute_shader_derivatives"),
    "VK_KHR_shader_maximal_reconvergence": (1000434000, "SPV_KHR_maximal_reconvergence"),
    "VK_KHR_shader_quad_control": (1000235000, "SPV_KHR_quad_control"),
    "VK_KHR_shader_float_controls2": (1000528000, "SPV_KHR_float_controls2"),
    "VK_KHR_workgroup_memory_explicit_layout": (1000336000, "SPV_KHR_workgroup_memory_explicit_layout"),
    "VK_NV_shader_subgroup_partitioned": (0, "SPV_NV_shader_subgroup_partitioned"),
    "VK_KHR_portability_subset": (0, ""),
}
CAPABILITY_FEATURES = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    12: "shaderBufferInt64Atomics",
    22: "shaderInt16",
    28: "shaderUniformBufferArrayDynamicIndexing",
    30: "shaderStorageBufferArrayDynamicIndexing",
    39: "shaderInt8",
    4433: "storageBuffer16BitAccess",
    4434: "uniformAndStorageBuffer16BitAccess",
    4435: "storagePushConstant16",
    4436: "storageInputOutput16",
    4441: "variablePointersStorageBuffer",
    4442: "variablePointers",
    4448: "storageBuffer8BitAccess",
    4449: "uniformAndStorageBuffer8BitAccess",
    4450: "storagePushConstant8",
    5302: "runtimeDescriptorArray",
    5304: "shaderUniformTexelBufferArrayDynamicIndexing",
    5305: "shaderStorageTexelBufferArrayDynamicIndexing",
    5306: "shaderUniformBufferArrayNonUniformIndexing",
    5308: "shaderStorageBufferArrayNonUniformIndexing",
    5311: "shaderUniformTexelBufferArrayNonUniformIndexing",
    5312: "shaderStorageTexelBufferArrayNonUniformIndexing",
    5345: "vulkanMemoryModel",
    5346: "vulkanMemoryModelDeviceScope",
    5347: "bufferDeviceAddress",
    6019: "shaderIntegerDotProduct",
}
# Their SPIR-V capabilities, from 61 on, are in the order of their bits in subgroupSupportedOperations.
WAVE_OPERATIONS = [
    f"{kind} subgroup operations"
    for kind in ("basic", "vote", "arithmetic", "ballot", "shuffle", "relative shuffle", "clustered", "quad")
]
CAPABILITY_FEATURES |= dict(enumerate(WAVE_OPERATIONS, 61))
SUITE_FEATURES = {
    "Half": "shaderFloat16",
    "Int16": "shaderInt16",
    "Int64": "shaderInt64",
    "Double": "shaderFloat64",
    "Int64GroupSharedAtomics": "shaderSharedInt64Atomics",
    "VulkanInt64BufferAtomics": "shaderBufferInt64Atomics",
}
VENDORS = {0x10DE: "NV", 0x1002: "AMD", 0x8086: "Intel", 0x5143: "QC"}


def physical_devices(instance: Any) -> list[tuple[Any, Any]]:
    """Properties and handles, GPUs first."""
    try:
        devices = vk.vkEnumeratePhysicalDevices(instance)
    except vk.VkError:
        return []
    found = [(vk.vkGetPhysicalDeviceProperties(device), device) for device in devices]
    return sorted(found, key=lambda pair: pair[0].deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU)


def choose(instance: Any, name_part: str) -> Any:
    found = physical_devices(instance)
    for properties, device in found:
        if name_part.lower() in properties.deviceName.lower() and properties.apiVersion >= API_VERSION:
            return device
    names = ", ".join(properties.deviceName for properties, _ in found) or "none"
    wanted = f" with {name_part!r} in its name" if name_part else ""
    raise UsageError(f"there is no Vulkan 1.3 device{wanted}. This machine has: {names}.")


def create_instance() -> Any:
    application = vk.VkApplicationInfo(apiVersion=API_VERSION)
    try:
        return vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    except vk.VkError:
        raise UsageError(
            "this machine has no Vulkan driver. Install one, or pass --device lavapipe."
        ) from None


def set_flags(*structures: Any) -> set[str]:
    return {name for structure in structures for name in dir(structure) if getattr(structure, name) == 1}


class Context:
    def __init__(self, name_part: str) -> None:
        self.instance = create_instance()
        self.physical = choose(self.instance, name_part)
        self.properties = vk.vkGetPhysicalDeviceProperties(self.physical)
        self.limits = self.properties.limits
        self.extensions = {
            e.extensionName for e in vk.vkEnumerateDeviceExtensionProperties(self.physical, None)
        }
        self.driver = vk.VkPhysicalDeviceVulkan12Properties()
        waves = vk.VkPhysicalDeviceVulkan11Properties(pNext=vk.ffi.addressof(self.driver))
        properties = vk.VkPhysicalDeviceProperties2(pNext=vk.ffi.addressof(waves))
        vk.vkGetPhysicalDeviceProperties2(self.physical, properties)
        self.wave_size = waves.subgroupSize
        self.flags = set_flags(self.driver) | {
            name for bit, name in enumerate(WAVE_OPERATIONS) if waves.subgroupSupportedOperations >> bit & 1
        }

        families = vk.vkGetPhysicalDeviceQueueFamilyProperties(self.physical)
        self.family = next(
            i for i, family in enumerate(families) if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
        )
        enabled = [name for name in EXTENSIONS if name in self.extensions]
        chain = self.query_features({EXTENSIONS[name][0] for name in enabled} - {0})
        queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self.family, pQueuePriorities=[1.0])]
        request = vk.VkDeviceCreateInfo(
            pNext=chain[0], pQueueCreateInfos=queues, ppEnabledExtensionNames=enabled
        )
        self.device = vk.vkCreateDevice(self.physical, request, None)
        self.queue = vk.vkGetDeviceQueue(self.device, self.family, 0)

    def query_features(self, extension_types: set[int]) -> list[Any]:
        """A filled chain of structures. Handing it back to the driver turns on all that it has."""
        core = {
            "VkPhysicalDeviceFeatures2": vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
            "VkPhysicalDeviceVulkan11Features": vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
            "VkPhysicalDeviceVulkan12Features": vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
            "VkPhysicalDeviceVulkan13Features": vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        }
        named = [vk.ffi.new(f"{name}*", [kind]) for name, kind in core.items()]
        # Every such structure is a header and some flags, so the binding need not know the newer ones.
        chain = named + [vk.ffi.new(f"uint32_t[{FEATURE_STRUCT_WORDS}]", [kind]) for kind in extension_types]
        for link, following in itertools.pairwise(chain):
            vk.ffi.cast("VkPhysicalDeviceFeatures2*", link).pNext = following
        vk.lib.vkGetPhysicalDeviceFeatures2(self.physical, chain[0])
        self.flags |= set_flags(named[0].features, *named[1:])
        return chain

    @property
    def description(self) -> str:
        driver = (vk.ffi.string(text).decode() for text in (self.driver.driverName, self.driver.driverInfo))
        return f"{self.properties.deviceName}, {' '.join(driver)}"

    @property
    def features(self) -> Features:
        names = {name for name, flag in SUITE_FEATURES.items() if flag in self.flags}
        names |= {"Vulkan", *self.extensions, *(f"SM_6_{minor}" for minor in range(10))}
        if self.driver.driverID == vk.VK_DRIVER_ID_MESA_LLVMPIPE:
            names.add("Lavapipe")
        if any(name.endswith("compute_shader_derivatives") for name in self.extensions):
            names.add("DerivativesInCompute")
        if "VK_EXT_shader_image_atomic_int64" in self.extensions:
            names.add("Int64TypedResourceAtomics")
        return frozenset(
            names | {name for vendor, name in VENDORS.items() if vendor == self.properties.vendorID}
        )

    def require(self, needs: Needs) -> None:
        wanted = {CAPABILITY_FEATURES[c] for c in needs.capabilities if c in CAPABILITY_FEATURES}
        missing = (wanted | needs.float_controls) - self.flags
        missing |= {
            name for name, (_, spirv) in EXTENSIONS.items() if spirv in needs.extensions
        } - self.extensions
        if missing:
            raise Fault(Verdict.UNSUPPORTED, f"the device lacks {', '.join(sorted(missing))}")
