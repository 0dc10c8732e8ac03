"""What a device says of itself."""

from dataclasses import dataclass

from shaderblame.model.shaders import Features, Target


@dataclass(frozen=True, slots=True)
class DeviceInfo:
    description: str
    """The hardware and driver, for reports."""
    target: Target
    features: Features
    wave_size: int = 32
    is_translated: bool = False
    """Whether a layer such as vkd3d translates the binary for another API. It has bugs of its own."""
