"""Devices run dispatches: the reference device, Vulkan, or the user's offloader."""

import functools
import importlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shaderblame.devices.base import Device
from shaderblame.model import UsageError
from shaderblame.toolchains import dxcompiler, pinned

WAVE_SIZES = (4, 8, 16, 32, 64, 128)
USUAL_WAVE_SIZE = 32


@dataclass(frozen=True, slots=True)
class DeviceSpec:
    """How a worker opens a device. The main process never loads a driver."""

    name: str
    opener: str
    """`module:callable`"""
    arguments: tuple[Any, ...] = ()
    is_reference: bool = False
    """Whether it is our own interpreter, which repeats exactly and checks for undefined behaviour."""
    step_limit: int | None = None
    lenient: bool = False
    """Whether it also takes invalid binaries. Like `step_limit`, it is only for the reference device."""

    @functools.cache  # noqa: B019 (a worker keeps its device for life)
    def open(self) -> Device:
        module, _, function = self.opener.partition(":")
        return getattr(importlib.import_module(module), function)(
            *self.arguments, *filter(None, [self.step_limit])
        )


def find_device(name: str) -> DeviceSpec:
    """Also fetches what the device needs."""
    kind, _, detail = name.partition(":")
    if kind == "reference":
        wave = re.fullmatch(r"wave=(\d+)", detail)
        if detail and not (wave and int(wave[1]) in WAVE_SIZES):
            raise UsageError(f"unknown device {name!r}. Write reference:wave=N, with N one of {WAVE_SIZES}.")
        dxcompiler.reader_path()
        return DeviceSpec(
            name,
            "shaderblame.devices.reference:ReferenceDevice",
            (int(wave[1]) if wave else USUAL_WAVE_SIZE,),
            is_reference=True,
        )
    if name == "lavapipe":
        return DeviceSpec(name, "shaderblame.devices.vulkan:open_lavapipe", pinned.lavapipe())
    if kind == "vulkan":
        return DeviceSpec(name, "shaderblame.devices.vulkan:open_system", (detail,))
    if kind == "offloader" and detail:
        if not (
            program := shutil.which(str(Path(detail).expanduser()) if detail.startswith("~") else detail)
        ):
            raise UsageError(f"unknown device {name!r}: {detail} is not a program")
        return DeviceSpec(name, "shaderblame.devices.offloader:OffloaderDevice", (Path(program).absolute(),))
    raise UsageError(
        f"unknown device {name!r}. Give reference, lavapipe, vulkan, vulkan:NAME or offloader:PATH."
    )
