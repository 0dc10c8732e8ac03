"""A Direct3D 12 adapter that is removed during a dispatch."""

from shaderblame.devices.d3d12.com import CallFailed
from shaderblame.devices.workers import run_dispatches


def run_on_removed_device(device, test, binaries):
    """In the worker. The adapter's answers are replaced by those of one that has hung."""
    opened, hung = device.open(), 0x887A0006

    def fail(*_):
        opened.device.call = lambda *_: hung
        raise CallFailed("GetDeviceRemovedReason", hung)

    opened.execute = fail
    return run_dispatches(device, test, binaries)
