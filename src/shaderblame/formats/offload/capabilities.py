"""The output of `api-query`, from which upstream's lit configuration takes a device's features."""

import re
from typing import Any

import yaml

from shaderblame.model import Target
from shaderblame.model.devices import DeviceInfo

FLAGS = {
    "DirectX": {
        "Half": "Native16BitShaderOpsSupported",
        "Int16": "Native16BitShaderOpsSupported",
        "Int64": "Int64ShaderOps",
        "Double": "DoublePrecisionFloatShaderOps",
        "Int64GroupSharedAtomics": "AtomicInt64OnGroupSharedSupported",
        "Int64TypedResourceAtomics": "AtomicInt64OnTypedResourceSupported",
    },
    "Vulkan": {
        "Half": "shaderFloat16",
        "Int16": "shaderInt16",
        "Int64": "shaderInt64",
        "Double": "shaderFloat64",
        "Int64GroupSharedAtomics": "shaderSharedInt64Atomics",
        "Int64TypedResourceAtomics": "shaderImageInt64Atomics",
        "VulkanInt64BufferAtomics": "shaderBufferInt64Atomics",
    },
}
METAL_TYPES = ("Half", "Int16", "Int64")
MAKERS = {
    "WARP": "Microsoft Basic Render Driver",
    "Lavapipe": "llvmpipe",
    "NV": "NVIDIA",
    "AMD": "AMD",
    "QC": "Qualcomm",
    "Intel": "Intel",
}
NEWEST_MINOR = 9


def numbered(info: DeviceInfo, prefix: str) -> list[int]:
    return [int(name.removeprefix(prefix)) for name in info.features if name.startswith(prefix)]


def device_entry(info: DeviceInfo, version: str) -> dict[str, Any]:
    api = "Vulkan" if info.target is Target.SPIRV else "DirectX"
    features: dict[str, Any] = {flag: name in info.features for name, flag in FLAGS[api].items()}
    entry = {"API": api, "Description": info.description, "Driver": "shaderblame", "Driver Version": version}
    entry |= {"GPUGeneration": "Unknown"}
    if api == "Vulkan":
        extensions = [{"ExtensionName": name} for name in sorted(info.features) if name.startswith("VK_")]
        return {**entry, "FamilyPrefix": 0, "Features": features, "Extensions": extensions}
    features["HighestShaderModel"] = float(f"6.{max(numbered(info, 'SM_6_'), default=0)}")
    if waves := numbered(info, "WaveSize_"):
        features |= {"WaveOps": True, "WaveLaneCountMin": min(waves), "WaveLaneCountMax": max(waves)}
    return {**entry, "FamilyPrefix": 0, "Features": features}


def print_devices(infos: list[DeviceInfo], version: str) -> str:
    return yaml.safe_dump({"Devices": [device_entry(info, version) for info in infos]}, sort_keys=False)


def device_info(entry: dict[str, Any]) -> DeviceInfo:
    api, description, flags = entry["API"], str(entry["Description"]), entry.get("Features") or {}
    features = {api, *(name for name, flag in FLAGS.get(api, {}).items() if flags.get(flag))}
    features |= {maker for maker, words in MAKERS.items() if words in description}
    features |= {extension["ExtensionName"] for extension in entry.get("Extensions") or ()}
    features |= {f"Apple{chip}" for chip in re.findall(r"Apple (M\d+)", description)}
    features |= {name for name in ("MoltenVK", "KosmicKrisp") if name in str(entry.get("Driver"))}
    features |= set(METAL_TYPES if api == "Metal" else ())
    newest = NEWEST_MINOR
    if api == "DirectX":
        newest = int(str(flags.get("HighestShaderModel", 6.0)).partition(".")[2])
        low, high = flags.get("WaveLaneCountMin", 0), flags.get("WaveLaneCountMax", 0)
        features |= {f"WaveSize_{1 << power}" for power in range(8) if low <= 1 << power <= high}
        features |= {"DerivativesInCompute"} if newest >= 6 else set()
    features |= {f"SM_6_{minor}" for minor in range(newest + 1)}
    driver = " ".join(str(entry[key]) for key in ("Driver", "Driver Version") if entry.get(key))
    target = Target.SPIRV if api == "Vulkan" else Target.DXIL
    return DeviceInfo(f"{description} ({api}, {driver})", target, frozenset(features))


def read_devices(text: str) -> list[DeviceInfo]:
    """The devices in the output of `api-query`. Empty for any other text."""
    try:
        return [device_info(entry) for entry in yaml.safe_load(text[text.index("Devices:") :])["Devices"]]
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
        return []
