"""What every device offers."""

from typing import Protocol

from shaderblame.model import Binary, Buffers, Dispatch, Fault
from shaderblame.model.devices import DeviceInfo


class DeviceLost(Fault):
    """The device is of no more use in this process."""


class Device(Protocol):
    """An open device. It lives in a worker process, and keeps what it has made of each binary."""

    info: DeviceInfo

    def run(self, dispatch: Dispatch, binary: Binary, buffers: Buffers) -> dict[str, bytes]:
        """Run one dispatch and return the buffers that it could write, counters included.

        Raises a `Fault`: `unsupported`, `undefined`, `invalid`, `timeout` or `device-error`.
        """
