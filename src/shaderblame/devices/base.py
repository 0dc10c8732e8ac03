"""What every device offers."""

from dataclasses import dataclass
from typing import Protocol

from shaderblame.model import Binary, Buffers, Dispatch, Fault, Features, Target


@dataclass(frozen=True, slots=True)
class DeviceInfo:
    description: str
    """The hardware and driver, for reports."""
    target: Target
    features: Features


class DeviceLost(Fault):
    """The device is of no more use in this process."""


class Device(Protocol):
    """An open device. It lives in a worker process, and keeps what it has made of each binary."""

    info: DeviceInfo

    def run(self, dispatch: Dispatch, binary: Binary, buffers: Buffers) -> dict[str, bytes]:
        """Run one dispatch and return the buffers that it could write, counters included.

        Raises a `Fault`: `unsupported`, `undefined`, `invalid`, `timeout` or `device-error`.
        """
