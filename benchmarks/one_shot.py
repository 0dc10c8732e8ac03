"""The baseline of `processes.py`: one process does one compile or one dispatch, as under lit.

It prints the seconds that it worked after its imports, which is about what a native tool would take.
"""

import ctypes
import pickle
import sys
import time
from pathlib import Path

job, folder = sys.argv[1], Path(sys.argv[2])
if job == "compile":
    from shaderblame.toolchains import dxcompiler

    started = time.perf_counter()
    library, source, options = pickle.loads((folder / "compile").read_bytes())
    dxcompiler.load(library).compile(source, options)
else:
    from shaderblame.devices.vulkan import load_binding

    device, test, binary = pickle.loads((folder / "dispatch").read_bytes())
    ctypes.CDLL(str(device.arguments[0]))
    load_binding()
    import shaderblame.devices.vulkan.device  # noqa: F401

    started = time.perf_counter()
    device.open().run(test.dispatches[0], binary, test.buffers)
print(time.perf_counter() - started)
