"""Vulkan devices: the pinned lavapipe, or one of the system's."""

import ctypes
import importlib
import os
import sys
from pathlib import Path

from shaderblame.devices.base import Device
from shaderblame.model import UsageError
from shaderblame.toolchains.store import cache_root


def load_binding() -> None:
    try:
        if sys.platform == "linux":
            ctypes.CDLL("libvulkan.so.1")  # this fails sooner than the import
        importlib.import_module("vulkan")
    except OSError:
        raise UsageError(
            "this machine has no Vulkan loader. Install one, or pass --device lavapipe."
        ) from None


def system_device_names() -> list[str]:
    """The names of the system's Vulkan devices, with GPUs first."""
    load_binding()
    from shaderblame.devices.vulkan.context import create_instance, physical_devices

    return [properties.deviceName for properties, _ in physical_devices(create_instance())]


def device_names_in_order() -> list[str]:
    """The names of the Vulkan devices in the loader's order, which is how vkd3d numbers them."""
    load_binding()
    import vulkan as vk

    from shaderblame.devices.vulkan.context import create_instance

    devices = vk.vkEnumeratePhysicalDevices(create_instance())
    return [vk.vkGetPhysicalDeviceProperties(device).deviceName for device in devices]


def open_system(name_part: str) -> Device:
    load_binding()
    from shaderblame.devices.vulkan.device import VulkanDevice

    return VulkanDevice(name_part)


def use_lavapipe(loader: Path, manifest: Path) -> None:
    """Make the pinned driver the only one in this process."""
    os.environ |= {
        "VK_DRIVER_FILES": str(manifest),
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        "MESA_SHADER_CACHE_DIR": str(cache_root() / "mesa"),
        "MESA_SHADER_CACHE_MAX_SIZE": "256M",
        "LP_NUM_THREADS": "1",  # workers are the parallelism, and one thread makes results repeat
    }
    os.environ.setdefault("GALLIVM_PERF", "nopt")  # most tests take far longer to optimise than to run
    ctypes.CDLL(str(loader))  # the binding asks for the loader by name, and so gets this one


def open_lavapipe(loader: Path, manifest: Path) -> Device:
    use_lavapipe(loader, manifest)
    return open_system("")
